"""Label a video from seeds, or correct an earlier run with more of them."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from popcat.core.tracks import Tracks
from popcat.corrections import seed_file
from popcat.corrections.guidance import Guidance
from popcat.corrections.reading import with_edits
from popcat.corrections.seeds import check_boxes, numbered, with_size
from popcat.formats.seeds import describe, read_seeds
from popcat.models.model import Model, load_model
from popcat.pipeline import Job
from popcat.progress import Progress
from popcat.runs.folder import REPORT, Run, VideoFacts, check_free, claimed, read_run
from popcat.runs.labelling import correct
from popcat.settings import Settings
from popcat.tracking.agreement import can_teach, is_no_worse
from popcat.video import Video, open_video

UNFINISHED_MODEL = "unfinished-model"


def annotate(
    video: Video | Path | str,
    seed: Guidance | Tracks | Path | str,
    out: Path | str,
    settings: Settings | None = None,
    *,
    start: Path | str | None = None,
    progress: Progress | None = None,
) -> Run:
    """Label a video from boxes on one or more frames. `start` is a model folder to train on from.

    If `out` holds a run of this video and the seeds have grown since, they correct that run.
    """
    video, out, settings, progress = open_video(video), Path(out), settings or Settings(), progress or Progress()
    check_free(out, seed)
    guidance = (
        seed if isinstance(seed, Guidance) else Guidance(seed if isinstance(seed, Tracks) else read_seeds(seed, video))
    )
    # A box that corrects a predicted one has its real size, even in fixed-box mode.
    seeds = with_size(guidance.seeds, settings.box_size, ~np.isin(guidance.seeds.ids, guidance.previous.ids))
    check_boxes(seeds, video)
    model = load_model(start) if start else None
    progress.tell(describe(seeds))
    with claimed(out):
        earlier = None if isinstance(seed, Guidance) else _run_to_correct(out, video, seeds)
        if earlier:
            return _correct_and_learn(Job(video, settings, progress, earlier.corrections(), earlier), seeds, model)
        seeds, unnamed = numbered(seeds, int(Tracks.concat([guidance.previous, guidance.rejected]).ids.max(initial=0)))
        corrections = replace(guidance, seeds=seeds).as_corrections(seed_file.SOURCE, unnamed)
        return _keeping_the_model(Job(video, settings, progress, corrections), out, out, model)


def _run_to_correct(out: Path, video: Video, seeds: Tracks) -> Run | None:
    if not (out / REPORT).exists():
        return None
    run = read_run(out, with_polygons=False)
    facts, given = run.report.video, run.corrections().said.boxes
    return run if facts == VideoFacts.of(video) and seed_file.has_grown(seeds, given[given.drawn]) else None


def _correct_and_learn(job: Job, seeds: Tracks, start: Model | None) -> Run:
    """Write the corrected run at once. Then learn, if there is something to learn, and keep the better of the two."""
    earlier, before, progress = job.earlier, job.corrections, job.progress
    assert earlier is not None
    out, shown, given = earlier.folder, replace(earlier.shown, known=before.numbers), before.said.boxes
    edits = seed_file.edits_from(seeds, given[given.drawn], shown, earlier.highest_id)
    corrections = with_edits(before, edits, shown)
    run = correct(earlier, corrections, job.video, out, progress)
    reading = " ".join(corrections.submissions[-1].reading)
    progress.tell(f"Corrected the run in {out}, keeping its track ids. {reading}".strip())
    has_a_lesson = can_teach(corrections.facts_since(before.numbers), run.observations())
    if not (has_a_lesson or start or _settings_differ(run, job.settings)):
        return run
    progress.tell("That run can be used now. Learning from the corrections may improve it further.")
    return learn_from_corrections(run, job.video, job.settings, progress, start)


def learn_from_corrections(
    run: Run, video: Video, settings: Settings, progress: Progress, start: Model | None = None
) -> Run:
    """Train a run's model on. The result replaces the run if it agrees as well with people, or has other settings."""
    out, corrections = run.folder, run.corrections()
    start = start or (load_model(run.model) if run.model.is_dir() else None)
    with tempfile.TemporaryDirectory(dir=out, prefix=".learning-") as scratch:
        learnt = _keeping_the_model(Job(video, settings, progress, corrections, run), Path(scratch), out, start)
        if _settings_differ(run, settings) or is_no_worse(learnt.observations(), run.observations(), corrections.said):
            return correct(learnt, corrections, video, out, progress, earlier=run)
    progress.tell("The new model agrees less with your boxes than the old one did, so it was not kept.")
    return run


def _settings_differ(run: Run, settings: Settings) -> bool:
    return Settings.model_validate(run.report.settings) != settings


def _keeping_the_model(job: Job, folder: Path, out: Path, start: Model | None) -> Run:
    """If the job fails after training, its model stays in `out`."""
    checkpoint = out / UNFINISHED_MODEL
    shutil.rmtree(checkpoint, ignore_errors=True)
    try:
        run = job.annotate(folder, start, checkpoint)
    except BaseException:
        if checkpoint.exists():
            job.progress.tell(f"The trained model is kept in {checkpoint}. `popcat apply` and `--model` take it.")
        raise
    shutil.rmtree(checkpoint)
    return run
