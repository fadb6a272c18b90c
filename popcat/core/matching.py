"""Globally best one-to-one pairing, by the Hungarian method."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.tracks import Tracks

SAME_PLACE = 0.4


def best_pairs(gain: Array, least: float) -> tuple[Array, Array]:
    """Row and column indices of the pairs with the greatest total gain, none of them below `least` (above 0)."""
    rows, columns = linear_sum_assignment(np.where(gain >= least, gain, 0), maximize=True)
    good = gain[rows, columns] >= least
    return rows[good], columns[good]


def matching_rows(found: Tracks, other: Tracks, least: float = SAME_PLACE) -> Array:
    """For each row of `found`, the row of `other` in the same place on the same frame, or -1."""
    matches = np.full(len(found), -1)
    ours, theirs = np.argsort(found.frames, kind="stable"), np.argsort(other.frames, kind="stable")
    frames = np.intersect1d(found.frames, other.frames)
    bounds = [
        np.searchsorted(f, frames, side)
        for f in (found.frames[ours], other.frames[theirs])
        for side in ("left", "right")
    ]
    for a, b, c, d in zip(*bounds, strict=True):
        rows, columns = best_pairs(boxes.iou(found.xyxy[ours[a:b]], other.xyxy[theirs[c:d]]), least)
        matches[ours[a:b][rows]] = theirs[c:d][columns]
    return matches
