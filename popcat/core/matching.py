"""Pairing the rows of two `Tracks`: by place with the Hungarian method, or by id and time."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import linear_sum_assignment

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.tracks import Tracks

SAME_PLACE = 0.4  # IoU. Under the 0.5 of scoring, so that a loose box still finds its object.
IDENTICAL = 0.9  # IoU. No other box on the frame can be a better match, so the pair needs no solver.


def best_pairs(gain: Array, least: float) -> tuple[Array, Array]:
    """Row and column indices of the pairs with the greatest total gain, none of them below `least` (above 0)."""
    rows, columns = linear_sum_assignment(np.where(gain >= least, gain, 0), maximize=True)
    good = gain[rows, columns] >= least
    return rows[good], columns[good]


def matching_rows(found: Tracks, other: Tracks, least: float = SAME_PLACE) -> Array:
    """For each row of `found`, the row of `other` in the same place on the same frame, or -1."""
    matches = np.full(len(found), -1)
    for ours, theirs in shared_frames(found, other):
        rows, columns = best_pairs(boxes.iou(found.xyxy[ours], other.xyxy[theirs]), least)
        matches[ours[rows]] = theirs[columns]
    return matches


def matching_rows_by_id(found: Tracks, other: Tracks, least: float = SAME_PLACE) -> Array:
    """As `matching_rows`, for two versions of the same tracks: far quicker where most boxes have kept their ids."""
    matches = found.rows_in(other)
    paired = np.flatnonzero(matches >= 0)
    matches[paired[boxes.paired_iou(found.xyxy[paired], other.xyxy[matches[paired]]) < IDENTICAL]] = -1
    ours, theirs = np.flatnonzero(matches < 0), np.flatnonzero(~chosen(matches[matches >= 0], len(other)))
    matches[ours] = taken(theirs, matching_rows(found[ours], other[theirs], least), -1)
    return matches


def covered_share(found: Tracks, other: Tracks) -> Array:
    """For each row of `found`, the greatest share of its box that one box of `other` covers on the same frame."""
    shares = np.zeros(len(found), np.float32)
    for ours, theirs in shared_frames(found, other):
        shares[ours] = boxes.coverage(found.xyxy[ours], other.xyxy[theirs]).max(axis=1)
    return shares


def shared_frames(first: Tracks, second: Tracks) -> Iterator[tuple[Array, Array]]:
    """For each frame on which both have boxes, the rows of each."""
    orders = [np.argsort(tracks.frames, kind="stable") for tracks in (first, second)]
    frames = np.intersect1d(first.frames, second.frames)
    bounds = [
        np.searchsorted(tracks.frames[order], frames, side).tolist()
        for tracks, order in zip((first, second), orders, strict=True)
        for side in ("left", "right")
    ]
    for start, stop, other_start, other_stop in zip(*bounds, strict=True):
        yield orders[0][start:stop], orders[1][other_start:other_stop]


def taken(values: Array, matches: Array, otherwise: object) -> Array:
    """The value at each matched row, and `otherwise` where the match is -1."""
    return np.append(values, np.array(otherwise, values.dtype))[matches]


def chosen(rows: Array, count: int) -> Array:
    """A boolean mask of this length, true at `rows`."""
    mask = np.zeros(count, bool)
    mask[rows] = True
    return mask


def nearest_in_time(rows: Tracks, marks: Tracks) -> Array:
    """For each row, the row of `marks` with the same id on the nearest frame, or -1 if none has that id."""
    before, after = neighbours_in_time(rows, marks)
    since, until = (np.abs(taken(marks.frames, side, 2**40) - rows.frames) for side in (before, after))
    return np.where(since <= until, before, after)


def neighbours_in_time(rows: Tracks, marks: Tracks) -> tuple[Array, Array]:
    """For each row, the last row of `marks` with its id before its frame, and the first from its frame on, or -1."""
    order = np.argsort(marks.keys, kind="stable")
    position = np.searchsorted(marks.keys[order], rows.keys)
    before, after = (taken(order, side, -1) for side in (position - 1, position))
    return (
        np.where((before >= 0) & (taken(marks.ids, before, 0) == rows.ids), before, -1),
        np.where((after >= 0) & (taken(marks.ids, after, 0) == rows.ids), after, -1),
    )


def stretches(tracks: Tracks, *alike: Array) -> list[Array]:
    """The rows of each unbroken stretch of frames with one id, and with one value in each of `alike`."""
    order = np.argsort(tracks.keys, kind="stable")
    breaks = np.diff(tracks.keys[order]) != 1
    for column in alike:
        breaks |= column[order[1:]] != column[order[:-1]]
    return np.split(order, np.flatnonzero(breaks) + 1) if len(order) else []
