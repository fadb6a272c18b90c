"""Whether a run's score and warnings, which use no truth, tell how good it is."""

from dataclasses import dataclass
from pathlib import Path

from scipy.stats import spearmanr

import popcat
from benchmarks.clips import Clip
from benchmarks.running import print_header, print_row
from popcat.evaluation.detection import detection_scores
from popcat.runs.folder import REPORT

BAD, GOOD = 60, 85  # F1: under the first a run must have a warning, and over the second it seldom should.


@dataclass(frozen=True)
class Judged:
    name: str
    f1: float
    score: float
    warnings: list[str]


def transfer(clips: list[Clip], runs: Path, end: int, out: Path) -> None:
    settings = popcat.Settings.checked(end=str(end), boxes_only=True)
    for model in sorted(runs.glob("*/model")):
        for clip in clips:
            if clip.name != model.parent.name:
                popcat.apply(model, clip.video, out / f"{model.parent.name}-on-{clip.name}", settings)


def judge(clips: list[Clip], runs: Path) -> list[Judged]:
    """Each run is scored on the frames that it labelled, without regard to class. Runs of other videos are left out."""
    truths, judged = {clip.video.path.resolve(): clip.truth for clip in clips}, []
    for folder in sorted(report.parent for report in runs.rglob(REPORT)):
        run = popcat.read_run(folder, with_polygons=False)
        if truth := truths.get(run.report.video.path.resolve()):
            true = truth.objects.within(run.report.labelled_part.frames)
            f1 = detection_scores(truth.scored_part(run.tracks), true).f1
            judged.append(Judged(str(folder.relative_to(runs)), f1, run.report.score, run.report.warnings))
    if not judged:
        raise popcat.InputError(f"There is no run of these clips under {runs}.")
    return judged


def trust(clips: list[Clip], runs: Path) -> None:
    judged = sorted(judge(clips, runs), key=lambda run: run.f1)
    print_header("Run", "F1", "Score", "Warnings")
    for run in judged:
        print_row([run.name, run.f1, f"{run.score:.2f}", "; ".join(text.partition(".")[0] for text in run.warnings)])
    correlation = spearmanr([run.score for run in judged], [run.f1 for run in judged]).statistic
    bad, good = [run for run in judged if run.f1 < BAD], [run for run in judged if run.f1 > GOOD]
    print(f"\nRank correlation of score and F1, over {len(judged)} runs: {correlation:.2f}")
    for name, group in ((f"under {BAD}", bad), (f"over {GOOD}", good)):
        print(f"Runs {name} F1 with a warning: {sum(bool(run.warnings) for run in group)} of {len(group)}")
