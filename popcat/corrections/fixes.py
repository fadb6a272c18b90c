"""Carry a person's fix of one box to the same track's boxes on the frames around it."""

import numpy as np
from scipy.ndimage import median_filter

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.sampling import nearest
from popcat.core.tracks import Provenance, Tracks

REACH = 20  # Frames on each side, over which a fix fades out: about as long as a detector repeats one mistake.
LEAP, STEADY_OVER = 0.25, 9  # An object has darted if a step differs by this share of its size from so many around it.
STILL_ON_IT = 0.2  # IoU. A box moved further than this was on something else, and so were its neighbours.
ARRIVES = 0.3  # IoU with where the object is expected. A box that would move only part of a long way is on nothing.
FIRM_SHARE = 0.8  # Of a track's usual score, from which its boxes are on something real.


def around_fixes(tracks: Tracks, fixed: Array, fixes: Tracks) -> Tracks:
    """`tracks` with the boxes near each of `fixes` moved along with it. Rows marked in `fixed` stay, and end a fix."""
    xyxy, provenance = tracks.xyxy.copy(), tracks.provenance.copy()
    for id_, fix in fixes[fixes.among(tracks)].by_id():
        rows = np.flatnonzero(tracks.ids == id_)
        track = tracks[rows]
        old = track.xyxy[fix.rows_in(track)]
        # The shift is known at each fix, and is none at a fixed box or out of reach.
        nearest_fix = nearest(fix.frames, track.frames)
        far = np.abs(track.frames - fix.frames[nearest_fix]) > REACH
        stays = far | fixed[rows]
        still = np.setdiff1d(track.frames[stays], fix.frames)
        knots = np.concatenate([[fix.frames[0] - REACH - 1], fix.frames, still, [fix.frames[-1] + REACH + 1]])
        shifts, order = np.zeros((len(knots), 4)), np.argsort(knots, kind="stable")
        shifts[1 : len(fix) + 1] = fix.xyxy - old
        faded = np.column_stack([np.interp(track.frames, knots[order], side) for side in shifts[order].T])
        # An edge goes no further than to where the fix puts it, so the boxes that were right stay right.
        expected = _expected(track, fix)
        moved = track.xyxy + (expected - track.xyxy).clip(np.minimum(faded, 0), np.maximum(faded, 0))
        follows = ~stays & ~track.among(fix) & (moved != track.xyxy).any(axis=1) & (boxes.sizes(moved).min(axis=1) >= 1)
        # After a far move, firm boxes are on something else, and are left to it.
        was_elsewhere = (boxes.paired_iou(old, fix.xyxy) < STILL_ON_IT)[nearest_fix]
        follows &= ~was_elsewhere | (~is_firm(track) & (boxes.paired_iou(moved, expected) >= ARRIVES))
        legs = _legs(track)
        follows &= legs == legs[fix.rows_in(track)][nearest_fix]
        xyxy[rows[follows]] = moved[follows]
        provenance[rows[follows & was_elsewhere]] = Provenance.BRIDGED
    return tracks.changed(xyxy=xyxy, provenance=provenance)


def is_firm(track: Tracks) -> Array:
    """Which of one track's boxes the detector is about as sure of as usual."""
    return track.scores >= FIRM_SHARE * np.median(track.scores)


def _is_too_fast(path: Tracks, usual: Tracks) -> Array:
    """Which rows dart from the last one, against the `usual` rows' motion. Both are in order of track and frame."""
    drift = np.median(_steps(usual)[1:], axis=0) if len(usual) > 1 else 0
    return np.linalg.norm(_steps(path) - drift, axis=1) > LEAP * boxes.extents(path.xyxy)


def _steps(rows: Tracks) -> Array:
    """How far each box has moved in a frame since the row before. The first has not."""
    centres = boxes.centres(rows.xyxy)
    return np.diff(centres, axis=0, prepend=centres[:1]) / np.maximum(np.diff(rows.frames, prepend=0), 1)[:, None]


def way_to(fix: Tracks, track: Tracks) -> Tracks:
    """Boxes on a straight line from one fix to its track's next box on either side, where that is within reach."""
    frame = int(fix.frames[0])
    before = track.within(range(frame - REACH - 1, frame)).in_order()[-1:]
    after = track.within(range(frame + 1, frame + REACH + 2)).in_order()[:1]
    known = Tracks.concat([before, fix, after])
    frames = np.arange(known.frames[0], known.frames[-1])
    way = fix[[0] * len(frames)].without_polygons().changed(frames=frames, xyxy=known.line_at(frames))
    return way[~np.isin(frames, known.frames) & ~_is_too_fast(way, track.in_order())]


def _legs(track: Tracks) -> Array:
    """For each box, how many leaps the track has made before it. After one, the detector errs in another way."""
    order, legs = np.argsort(track.frames), np.zeros(len(track), int)
    steps = np.diff(boxes.centres(track.xyxy[order]), axis=0)
    surprise = np.linalg.norm(steps - median_filter(steps, (STEADY_OVER, 1), mode="nearest"), axis=1)
    legs[order[1:]] = np.cumsum(surprise > LEAP * boxes.extents(track.xyxy[order[1:]]))
    return legs


def _expected(track: Tracks, fix: Tracks) -> Array:
    """For each box, the nearest fix, carried to its frame at the track's mean speed around there."""
    expected, fix_of = np.zeros((len(track), 4)), nearest(fix.frames, track.frames)
    for number, (frame, box) in enumerate(zip(fix.frames, fix.xyxy, strict=True)):
        near, rows = np.abs(track.frames - frame) <= REACH, fix_of == number
        times = track.frames[near] - track.frames[near].mean()
        velocity = times @ boxes.centres(track.xyxy[near]) / max(times @ times, 1e-9)
        expected[rows] = box + np.outer(track.frames[rows] - frame, np.tile(velocity, 2))
    return expected
