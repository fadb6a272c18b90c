"""Median flow: a box moves as most of its Lucas-Kanade points do, counting only points that track back again."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array

GRID = 4  # Points along each side of a box: enough for a median, and cheap in a crowd.
CORE = 0.55  # Points cover this share of a box's sides, as its rim is mostly background.
FEWEST_POINTS = 3  # The fewest whose median can outvote a wrong one.
_OFFSETS = np.stack(np.meshgrid(*[np.linspace(-CORE / 2, CORE / 2, GRID)] * 2), axis=-1).reshape(-1, 2)


def grey(picture: Array) -> Array:
    return cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)


def track_points(before: Array, after: Array, points_xy: Array) -> tuple[Array, Array]:
    """Each point's shift between two grey pictures, and its forward-backward error: infinite for a lost point."""
    start = points_xy.reshape(-1, 1, 2).astype(np.float32)
    if not len(start):
        return np.zeros_like(points_xy), np.zeros(points_xy.shape[:-1])
    there, found = _lucas_kanade(before, after, start)
    back, returned = _lucas_kanade(after, before, there)
    errors = np.where(found & returned, np.linalg.norm(back - start, axis=-1), np.inf)
    return (there - start).reshape(points_xy.shape), errors.reshape(points_xy.shape[:-1])


def _lucas_kanade(before: Array, after: Array, points: Array) -> tuple[Array, Array]:
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03)
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, points.copy(), winSize=(8, 8), maxLevel=3, criteria=stop
    )
    return moved, found


def box_points(xyxy: Array) -> Array:
    return boxes.centres(xyxy)[:, None] + boxes.sizes(xyxy)[:, None] * _OFFSETS


def median_shift(shifts: Array, errors: Array) -> tuple[Array, Array]:
    """Reduce point shifts (N, P, 2) to each box's shift (N, 2) and error (N,), from its more reliable half."""
    finite = np.isfinite(errors).sum(axis=1)
    used = np.minimum(np.maximum(finite // 2, FEWEST_POINTS), errors.shape[1])
    ranks = errors.argsort(axis=1).argsort(axis=1)
    ordered = np.sort(np.where((ranks < used[:, None])[..., None], shifts, np.inf), axis=1)
    rows = np.arange(len(shifts))
    shift = (ordered[rows, (used - 1) // 2] + ordered[rows, used // 2]) / 2
    error = np.sort(errors, axis=1)[rows, used - 1]
    return np.where(np.isfinite(error)[:, None], shift, 0), error


class FlowTracker:
    name = "flow"

    def follow(self, pictures: Sequence[Array], xyxy: Array) -> tuple[Array, Array]:
        greys = [grey(picture) for picture in pictures]
        path, errors = [xyxy], [np.zeros(len(xyxy))]
        for before, after in pairwise(greys):
            shift, error = median_shift(*track_points(before, after, box_points(path[-1])))
            path.append(path[-1] + np.tile(shift, 2))
            errors.append(errors[-1] + error)
        return np.stack(path), np.stack(errors)
