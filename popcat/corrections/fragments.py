"""A false object is often tracked in pieces. Deleting one piece speaks for the others."""

import numpy as np

from popcat.core import boxes
from popcat.core.sampling import nearest
from popcat.core.tracks import Tracks

SAME_SPOT, MOSTLY = 0.5, 0.9  # A fragment overlaps the deleted track's nearest box this much, on this share of frames.
SURER = 0.1  # A track that scores this much above the deleted one is another kind of thing, in the same spot.


def fragments_of(deleted: Tracks, others: Tracks) -> list[int]:
    """The ids among `others` that sit where a deleted track of their class sat, before or after it."""
    fragments = []
    false_tracks = [track for _, track in deleted.by_id()]
    for id_, track in others.by_id() if false_tracks else ():
        for false in false_tracks:
            if track.scores.mean() > false.scores.mean() + SURER or _class_of(track) != _class_of(false):
                continue
            overlap = boxes.paired_iou(track.xyxy, false.xyxy[nearest(false.frames, track.frames)])
            if (overlap >= SAME_SPOT).mean() >= MOSTLY and not np.isin(track.frames, false.frames).any():
                fragments.append(id_)
                break
    return fragments


def _class_of(track: Tracks) -> str:
    return track.class_names[track.classes[0]]
