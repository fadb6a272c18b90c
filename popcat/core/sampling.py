"""Choosing a few rows or frames out of many."""

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.tracks import Tracks

# A frame with fewer boxes than this share of the fullest frame's is taken to be partly drawn. Objects come and go, so
# whole frames differ too.
COMPLETE = 0.6
MOST_HIDDEN = 0.45  # A box that a neighbour covers more than this may hold the wrong object's mask.
CLUSTERED = 0.25  # The share of a box that another covers. Objects that only touch share less, at their corners.


def spread(items: Array, most: int) -> Array:
    """At most this many items, evenly spaced, the last among them."""
    return items if len(items) <= most else items[np.linspace(len(items) - 1, 0, most).round().astype(int)[::-1]]


def nearest(marks: Array, values: Array) -> Array:
    """For each value, the position of the closest of the sorted `marks`."""
    return np.searchsorted((marks[1:] + marks[:-1]) / 2, values)


def fully_visible(objects: Tracks, size_wh: tuple[int, int]) -> Array:
    """Which boxes are clear of the picture's edge, and not mostly behind a larger one."""
    visible = boxes.clear_of_edge(objects.xyxy, size_wh)
    for frame in np.unique(objects.frames):
        xyxy = objects.xyxy[objects.frames == frame]
        covered = boxes.coverage(xyxy, xyxy) * (boxes.areas(xyxy)[:, None] < boxes.areas(xyxy))
        visible[objects.frames == frame] &= covered.max(axis=1) <= MOST_HIDDEN
    return visible


def in_cluster(objects: Tracks) -> Array:
    clustered = np.zeros(len(objects), bool)
    for frame in np.unique(objects.frames):
        here = objects.frames == frame
        covered = boxes.coverage(objects.xyxy[here], objects.xyxy[here]) - np.eye(here.sum())
        clustered[here] = covered.max(axis=1) > CLUSTERED
    return clustered


def complete_frames(objects: Tracks) -> Array:
    frames, counts = np.unique(objects.frames, return_counts=True)
    return frames[counts >= COMPLETE * counts.max()]
