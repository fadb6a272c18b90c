"""Carry a person's fix of one box to the same track's boxes on the frames around it."""

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.sampling import nearest
from popcat.core.tracks import Provenance, Tracks

REACH = 15  # Frames on each side, over which a fix fades out: about as long as a detector repeats one mistake.
DOUBTFUL = 0.85  # Of the usual score of its track. Under this, a box was a guess or half hidden.
STILL_ON_IT = 0.2  # IoU. A box moved further than this was on something else, and so were its neighbours.


def around_fixes(tracks: Tracks, fixed: Array, fixes: Tracks) -> Tracks:
    """`tracks` with the boxes near each of `fixes` moved along with it. Rows marked in `fixed` stay, and end a fix."""
    xyxy, provenance = tracks.xyxy.copy(), tracks.provenance.copy()
    for id_, fix in fixes[fixes.among(tracks)].by_id():
        rows = np.flatnonzero(tracks.ids == id_)
        track = tracks[rows]
        old = track.xyxy[fix.rows_in(track)]
        # The shift is known at each fix, and is none at a fixed box or out of reach.
        far = np.abs(track.frames - fix.frames[nearest(fix.frames, track.frames)]) > REACH
        stays = far | fixed[rows] | _beyond_the_doubt(track, fix)
        still = np.setdiff1d(track.frames[stays], fix.frames)
        knots = np.concatenate([[fix.frames[0] - REACH - 1], fix.frames, still, [fix.frames[-1] + REACH + 1]])
        shifts, order = np.zeros((len(knots), 4)), np.argsort(knots, kind="stable")
        shifts[1 : len(fix) + 1] = fix.xyxy - old
        moved = track.xyxy + np.column_stack([np.interp(track.frames, knots[order], side) for side in shifts[order].T])
        follows = ~stays & ~track.among(fix) & (boxes.sizes(moved).min(axis=1) >= 1)
        xyxy[rows[follows]] = moved[follows]
        was_elsewhere = (boxes.paired_iou(old, fix.xyxy) < STILL_ON_IT)[nearest(fix.frames, track.frames)]
        provenance[rows[follows & was_elsewhere]] = Provenance.BRIDGED
    return tracks.changed(xyxy=xyxy, provenance=provenance)


def _beyond_the_doubt(track: Tracks, fix: Tracks) -> Array:
    """The fix of a doubtful box says nothing of the confident boxes around it. The fix of a confident one does."""
    confident = track.scores >= DOUBTFUL * np.percentile(track.scores, 75)
    return confident & ~confident[fix.rows_in(track)][nearest(fix.frames, track.frames)]
