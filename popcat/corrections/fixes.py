"""Carry a person's fix of one box to the same track's boxes on the frames around it."""

import numpy as np

from popcat.core import boxes
from popcat.core.sampling import nearest
from popcat.core.tracks import Tracks

REACH = 15  # Frames on each side, over which a fix fades out.
SAME_OBJECT = 0.2  # A box moved to less overlap than this was on something else, and so were its neighbours.
FIXED_SCORE = 0.9


def around_fixes(predicted: Tracks, fixes: Tracks) -> Tracks:
    """`predicted` without the boxes that `fixes` replace, which have the same id and frame."""
    parts = [predicted[~np.isin(predicted.ids, fixes.ids)]]
    for id_, fixed in fixes.by_id():
        parts.append(_mended(predicted[predicted.ids == id_].in_order(), fixed))
    return Tracks.concat(parts)


def _mended(track: Tracks, fixed: Tracks) -> Tracks:
    _, replaced, by = np.intersect1d(track.frames, fixed.frames, return_indices=True)
    if not len(replaced):
        return track
    fix = nearest(track.frames[replaced], track.frames)
    old, new = track[replaced[fix]], fixed[by[fix]]
    share = np.maximum(1 - np.abs(track.frames - old.frames) / (REACH + 1), 0)
    mended = track.changed(
        xyxy=track.xyxy + share[:, None] * (new.xyxy - old.xyxy),
        scores=track.scores + share * np.maximum(FIXED_SCORE - track.scores, 0),
    )
    sound = (boxes.paired_iou(old.xyxy, new.xyxy) >= SAME_OBJECT) & (boxes.sizes(mended.xyxy).min(axis=1) >= 1)
    return mended[(share == 0) | (sound & (share < 1))]
