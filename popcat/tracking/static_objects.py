"""Scenery that the detector takes for an object: a bin or a post, in the same place on every frame."""

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import SAME_PLACE
from popcat.core.sampling import spread
from popcat.core.tracks import NO_ID
from popcat.detect.observe import Observations

SAME_BOX = 0.7
SAME_LOOK = 4.0  # Mean Lab levels.
SAMPLED_FRAMES = 60
MOSTLY_MOVING = 0.25  # If a larger share of the drawn objects stay put too, staying put says nothing.
STAYING = 0.6  # The share of the examined frames on which a fixture is found unchanged.


def fixtures(seen: Observations) -> Array:
    """Which boxes are on something that the person saw and did not draw, and that stays put while the rest move."""
    found, drawn = seen.boxes, seen.boxes.ids != NO_ID
    marked = np.zeros(len(found), bool)
    if not drawn.any():
        return marked
    on_fullest = found.frames == np.bincount(found.frames[drawn]).argmax()
    frames = spread(seen.frames, SAMPLED_FRAMES)
    sample = np.flatnonzero(np.isin(found.frames, frames))
    sampled_xyxy = found.xyxy[sample]

    def resting_place(box: Array) -> Array | None:
        there = sample[boxes.paired_iou(sampled_xyxy, box) >= SAME_PLACE]
        if len(there) < STAYING * len(frames):
            return None
        place, looks = np.median(found.xyxy[there], axis=0), seen.looks[there].astype(np.float32)
        unchanged = boxes.paired_iou(found.xyxy[there], place) >= SAME_BOX
        unchanged &= np.abs(looks - np.median(looks, axis=0)).mean(axis=1) <= SAME_LOOK
        return place if unchanged.sum() >= STAYING * len(frames) else None

    if np.mean([resting_place(box) is not None for box in found.xyxy[on_fullest & drawn]]) < MOSTLY_MOVING:
        for place in map(resting_place, found.xyxy[on_fullest & ~drawn]):
            if place is not None:
                marked |= boxes.paired_iou(found.xyxy, place) >= SAME_BOX
    return marked & ~drawn
