"""How well objects are followed: TrackEval's figures, and TLD's for a single target."""

from dataclasses import dataclass

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.tracks import Tracks
from popcat.evaluation.detection import average_precision
from popcat.evaluation.truth import MATCH_IOU


@dataclass(frozen=True)
class TrackingScores:
    hota: float
    mota: float
    idf1: float
    tracks: int
    true_tracks: int


@dataclass(frozen=True)
class TargetScores:
    """From 0 to 1. `ids` is how many different ids the target was found under."""

    average_overlap: float
    average_precision: float
    ids: int


def tracking_scores(found: Tracks, truth: Tracks) -> TrackingScores | None:
    """None where TrackEval is not installed."""
    try:
        from trackeval.metrics import CLEAR, HOTA, Identity
    except ImportError:
        return None
    frames = np.union1d(found.frames, truth.frames)

    def per_frame(tracks: Tracks) -> tuple[int, list[Array], list[Array]]:
        tracks = tracks.in_order()
        distinct, ids = np.unique(tracks.ids, return_inverse=True)
        cuts = np.searchsorted(tracks.frames, frames[1:])
        return len(distinct), np.split(ids, cuts), np.split(tracks.xyxy, cuts)

    (true_count, true_ids, true_boxes), (count, ids, xyxy) = per_frame(truth), per_frame(found)
    data = {
        "num_timesteps": len(frames),
        "num_gt_ids": true_count,
        "num_tracker_ids": count,
        "num_gt_dets": len(truth),
        "num_tracker_dets": len(found),
        "gt_ids": true_ids,
        "tracker_ids": ids,
        "similarity_scores": [boxes.iou(a, b).astype(float) for a, b in zip(true_boxes, xyxy, strict=True)],
    }
    quiet = {"PRINT_CONFIG": False}
    metrics = (HOTA(), "HOTA"), (CLEAR(quiet), "MOTA"), (Identity(quiet), "IDF1")
    hota, mota, idf1 = (100 * float(np.mean(metric.eval_sequence(data)[name])) for metric, name in metrics)
    return TrackingScores(hota, mota, idf1, count, true_count)


def target_scores(found: Tracks, truth: Tracks) -> TargetScores:
    """Each frame's answer is its most confident box. A frame with the target and no answer has an overlap of 0."""
    ranked = found[np.argsort(-found.scores, kind="stable")]
    answers = ranked[np.unique(ranked.frames, return_index=True)[1]]
    _, ours, theirs = np.intersect1d(answers.frames, truth.frames, return_indices=True)
    overlap = boxes.paired_iou(answers.xyxy[ours], truth.xyxy[theirs])
    ids = len(np.unique(answers.ids[ours[overlap >= MATCH_IOU]]))
    return TargetScores(float(overlap.sum() / len(truth)), average_precision(answers, truth)[0] / 100, ids)
