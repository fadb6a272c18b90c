"""Every figure for one result."""

from dataclasses import dataclass
from pathlib import Path

from popcat.core.tracks import Tracks
from popcat.evaluation.detection import DetectionScores, detection_scores
from popcat.evaluation.identity import TargetScores, TrackingScores, target_scores, tracking_scores
from popcat.evaluation.masks import mask_iou
from popcat.evaluation.truth import Truth, read_truth
from popcat.formats.mot import class_numbers
from popcat.runs.folder import Run, read_run


@dataclass(frozen=True)
class Scores:
    """`overall` and `tracking` pay no regard to class. `target` is set when the truth has one object."""

    overall: DetectionScores
    by_class: dict[str, DetectionScores]
    tracking: TrackingScores | None
    mask_iou: float | None
    target: TargetScores | None


def evaluate(run: Run | Path | str, truth: Path | str, masks: Path | None = None) -> Scores:
    """Score a run against a MOT truth file."""
    true = read_truth(truth, masks)
    return score(read_run(run, with_polygons=true.masks is not None).tracks, true)


def score(found: Tracks, truth: Truth) -> Scores:
    found, true = truth.scored_part(found), truth.objects
    # Truth files give classes by number.
    named = dict(zip(map(str, class_numbers(found.class_names)), found.class_names, strict=True))
    true = true.changed(class_names=tuple(named.get(name, name) for name in true.class_names))
    if len(true.class_names) == len(found.class_names) == 1:
        true = true.changed(class_names=found.class_names)
    overall = detection_scores(found, true)
    names = dict.fromkeys((*true.class_names, *found.class_names))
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
        target=target_scores(found, true) if len(set(true.ids.tolist())) == 1 else None,
    )
