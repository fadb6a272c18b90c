"""Label each clip from its true first-frame boxes, and score the result without regard to class."""

import shutil
import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

import popcat
from benchmarks.clips import Clip, largest_clear
from benchmarks.running import in_parallel, print_header, print_row
from popcat.core import boxes
from popcat.evaluation.scores import Scores, score
from popcat.settings import Settings


@dataclass(frozen=True)
class Variant:
    """`half` leaves out every second seed, and `three` all but three of each class.

    `points` gives only centres, with the seeds' mean size. `loose` makes each seed 20 to 50% wider and higher.
    """

    settings: Settings
    half: bool = False
    points: bool = False
    seed_frames: int = 1
    three: bool = False
    loose: bool = False


def measure(clip: Clip, variant: Variant, out: Path) -> tuple[Scores, float]:
    """The scores, and the job's CPU seconds."""
    seeds, settings = clip.seeds(variant.seed_frames)[:: 2 if variant.half else 1], variant.settings
    if variant.three:
        seeds = largest_clear(seeds, 3)
    if variant.loose:
        sizes = boxes.sizes(seeds.xyxy) * np.random.default_rng(0).uniform(1.2, 1.5, (len(seeds), 2))
        seeds = seeds.changed(xyxy=boxes.clip(boxes.from_centres(boxes.centres(seeds.xyxy), sizes), clip.video.size_wh))
    if variant.points:
        settings = settings.model_copy(update={"box_size": tuple(boxes.sizes(seeds.xyxy).mean(axis=0).tolist())})
    if len(set(clip.truth.objects.ids.tolist())) == 1:
        # Only the target is labelled in such a clip, so nothing else can be scored.
        settings = settings.model_copy(update={"only_seeded": True})
    shutil.rmtree(out, ignore_errors=True)
    start = time.process_time()
    run = popcat.annotate(clip.video, seeds, out, settings)
    seconds = time.process_time() - start
    return score(run.tracks, clip.truth), seconds


def figures(scores: Scores) -> list[float]:
    found = scores.overall
    return [
        found.map50,
        found.map,
        found.precision,
        found.recall,
        found.f1,
        scores.tracking.hota if scores.tracking else np.nan,
    ]


def accuracy(clips: list[Clip], variant: Variant, out: Path, jobs: int) -> None:
    print_header("Clip", "mAP50", "mAP", "Precision", "Recall", "F1", "HOTA", "CPU seconds", "Tracks / true", "Also")
    rows = []
    for clip, (scores, seconds) in zip(
        clips, in_parallel(measure, [(c, variant, out / c.name) for c in clips], jobs), strict=True
    ):
        also = f"mask IoU {scores.mask_iou:.3f}" if scores.mask_iou else ""
        if target := scores.target:
            also = f"overlap {target.average_overlap:.3f}, precision {target.average_precision:.3f}, {target.ids} id"
        rows.append([*figures(scores), seconds])
        counts = f"{scores.tracking.tracks} / {scores.tracking.true_tracks}" if scores.tracking else ""
        print_row([clip.name, *rows[-1], counts, also])
    print_row(["Mean", *np.mean(rows, axis=0), "", ""])


def ablation(clips: list[Clip], settings: Settings, out: Path, jobs: int) -> None:
    """The paper's: fixed or variable boxes, SAM or not, the positional filter or not."""
    switches = list(product(("none", "sam2"), (True, False), (False, True)))
    variants = [
        Variant(settings.model_copy(update={"segmenter": segmenter, "positional_filter": filtered}), points=fixed)
        for segmenter, fixed, filtered in switches
    ]
    cases = [(clip, variant, out / f"{clip.name}-{n}") for n, variant in enumerate(variants) for clip in clips]
    results = in_parallel(measure, cases, jobs)
    print_header(
        "Boxes", "SAM", "Filter", *(f"mAP50, {clip.name}" for clip in clips), "Mean mAP50", "Mean mAP", "Mean F1"
    )
    for segmenter, fixed, filtered in switches:
        rows = np.array([figures(next(results)[0]) for _ in clips])
        names = "fixed" if fixed else "variable", "no" if segmenter == "none" else "yes", "yes" if filtered else "no"
        print_row([*names, *rows[:, 0], *rows.mean(axis=0)[[0, 1, 4]]])
