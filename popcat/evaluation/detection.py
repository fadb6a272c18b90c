"""Counts at IoU 0.5, and COCO's average precision."""

from dataclasses import dataclass

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from popcat.core import boxes
from popcat.core.matching import matching_rows
from popcat.core.tracks import Tracks
from popcat.evaluation.truth import MATCH_IOU

MOST_BOXES = 1000


@dataclass(frozen=True)
class DetectionScores:
    """Rates are in percent."""

    tp: int
    fp: int
    fn: int
    precision: float
    recall: float
    f1: float
    map50: float
    map: float


def detection_scores(found: Tracks, truth: Tracks) -> DetectionScores:
    """Without regard to class."""
    tp = int((matching_rows(found, truth, MATCH_IOU) >= 0).sum())
    precision, recall, f1 = (100 * tp / max(n, 1) for n in (len(found), len(truth), (len(found) + len(truth)) / 2))
    return DetectionScores(
        tp, len(found) - tp, len(truth) - tp, precision, recall, f1, *average_precision(found, truth)
    )


def average_precision(found: Tracks, truth: Tracks) -> tuple[float, float]:
    """At IoU 0.5, and over 0.5 to 0.95, in percent."""
    if not len(found) or not len(truth):
        return 0.0, 0.0
    images = [{"id": frame} for frame in np.union1d(found.frames, truth.frames).tolist()]

    def dataset(tracks: Tracks) -> COCO:
        columns = zip(tracks.frames.tolist(), boxes.to_ltwh(tracks.xyxy).tolist(), tracks.scores.tolist(), strict=True)
        annotations = [
            {
                "id": row,
                "image_id": frame,
                "category_id": 1,
                "bbox": box,
                "area": box[2] * box[3],
                "score": score,
                "iscrowd": 0,
            }
            for row, (frame, box, score) in enumerate(columns, 1)
        ]
        return COCO({"images": images, "annotations": annotations, "categories": [{"id": 1}]})

    evaluation = COCOeval_faster(dataset(truth), dataset(found), "bbox", print_function=lambda *_: None)
    evaluation.params.maxDets = [MOST_BOXES]
    evaluation.params.areaRng, evaluation.params.areaRngLbl = [[0, 1e10]], ["all"]
    evaluation.evaluate()
    evaluation.accumulate()
    precision = evaluation.eval["precision"][:, :, 0, 0, 0]
    return 100 * float(precision[0].mean()), 100 * float(precision.mean())
