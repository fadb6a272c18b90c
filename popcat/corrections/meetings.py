"""Where two paths come close enough for a tracker to mix up their objects."""

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.sampling import nearest
from popcat.core.tracks import Tracks

TOUCHING = 0.8  # The distance between two boxes, in their own sizes, within which a tracker can mix them up.
COST_OF_A_FRAME = 0.02  # In those sizes, for each frame between a track's last box and the other's next.
LIES_ON = 0.5  # The share of the smaller box that the other covers, where two are on one object.
# Two tracks of one object may be apart for so many frames, or this share of them, as one fades out or in.
STRAY_FRAMES, STRAY_SHARE = 3, 0.2


def distances(ours: Tracks, theirs: Tracks) -> Array:
    """For each of their boxes, how far ours was from it."""
    near = ours[nearest(ours.frames, theirs.frames)]
    size = (boxes.sizes(near.xyxy) + boxes.sizes(theirs.xyxy)) / 2
    apart = np.linalg.norm((boxes.centres(near.xyxy) - boxes.centres(theirs.xyxy)) / np.maximum(size, 1), axis=1)
    return apart + COST_OF_A_FRAME * np.abs(near.frames - theirs.frames)


def meeting(frames: Array, apart: Array, otherwise: int) -> tuple[int, float]:
    """The closest moment of the first meeting in this order of frames, or else of them all, and its distance."""
    if not len(frames):
        return otherwise, np.inf
    touching = apart <= TOUCHING
    met_and_parted = np.logical_or.accumulate(np.logical_or.accumulate(touching) & ~touching)
    best = np.where(met_and_parted, np.inf, apart).argmin()
    return int(frames[best]), float(apart[best])


def doubles(ours: Tracks, theirs: Tracks) -> Tracks:
    """If two tracks are never seen apart, the boxes of the weaker on the frames that they share. Otherwise none.

    A track that someone drew on there is never the weaker.
    """
    ours, theirs = (a[np.isin(a.frames, b.frames)].in_order() for a, b in ((ours, theirs), (theirs, ours)))
    frames_apart = np.count_nonzero(boxes.paired_cover(ours.xyxy, theirs.xyxy) < LIES_ON)
    if frames_apart > max(STRAY_FRAMES, STRAY_SHARE * len(ours)):
        return ours[:0]
    undrawn = (track for track in (ours, theirs) if not track.drawn.any())
    return min(undrawn, key=lambda track: track.scores.sum(), default=ours[:0])
