"""Every figure for one result."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from popcat.core.tracks import Tracks
from popcat.evaluation.detection import DetectionScores, detection_scores
from popcat.evaluation.identity import TargetScores, TrackingScores, target_scores, tracking_scores
from popcat.evaluation.masks import mask_iou
from popcat.evaluation.truth import Truth, read_truth
from popcat.formats.mot import class_numbers
from popcat.runs.folder import Run, read_run


@dataclass(frozen=True)
class Scores:
    """`overall` and `tracking` pay no regard to class. `tracking` needs ids in the truth, and `target` one object."""

    overall: DetectionScores
    by_class: dict[str, DetectionScores]
    tracking: TrackingScores | None
    mask_iou: float | None
    target: TargetScores | None


def evaluate(run: Run | Path | str, truth: Path | str, masks: Path | None = None) -> Scores:
    """Score a run against ground truth, in any of the formats that seeds may have."""
    true = read_truth(truth, masks, lambda: read_run(run, with_polygons=False).open_video())
    return score(read_run(run, with_polygons=true.masks is not None).tracks, true)


def score(found: Tracks, truth: Truth) -> Scores:
    found, true = truth.scored_part(found), _named_as(found.class_names, truth.objects)
    overall = detection_scores(found, true)
    names = dict.fromkeys((*true.class_names, *found.class_names))
    is_one_object = len(np.unique(true.ids)) == 1 and len(np.unique(true.frames)) == len(true)
    return Scores(
        overall=overall,
        by_class={
            name: overall
            if len(names) == 1
            else detection_scores(found.with_class_names([name]), true.with_class_names([name]))
            for name in names
        },
        tracking=tracking_scores(found, true),
        mask_iou=mask_iou(found, true, truth.masks) if truth.masks else None,
        target=target_scores(found, true) if is_one_object else None,
    )


def _named_as(names: tuple[str, ...], truth: Tracks) -> Tracks:
    """With the run's names for the truth's classes, which may be numbers, or be in another letter case."""
    if len(truth.class_names) == len(names) == 1:
        return truth.changed(class_names=names)
    from_zero = "0" in truth.class_names and not all(name.isdecimal() for name in names)
    numbers = range(len(names)) if from_zero else class_numbers(names)
    meanings = dict(zip(map(str, numbers), names, strict=True)) | {name.casefold(): name for name in names}
    renamed = [name if name in names else meanings.get(name.casefold(), name) for name in truth.class_names]
    distinct = tuple(dict.fromkeys(renamed))
    return truth.changed(class_names=tuple(renamed)).with_class_names(distinct)
