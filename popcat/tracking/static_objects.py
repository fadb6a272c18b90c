"""Scenery that the detector takes for an object: a bin or a post, in the same place on every frame."""

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import SAME_PLACE
from popcat.core.sampling import spread
from popcat.detect.observations import Observations

SAME_BOX = 0.7  # IoU with its usual place. A detector's jitter on scenery stays above this.
SAME_APPEARANCE = 4.0  # Mean Lab levels: about a video's noise, and less than a standing person sways.
SAMPLED_FRAMES = 60  # Enough to measure a share, however long the video.
MOSTLY_MOVING = 0.25  # If a larger share of the drawn objects stay put too, staying put says nothing.
STAYING = 0.6  # The share of the examined frames on which scenery is found unchanged; passers-by hide it on others.


def static_objects(seen: Observations) -> Array:
    """Which boxes are on something that the person saw and did not draw, and that stays put while the rest move."""
    found, drawn, vouched = seen.boxes, seen.boxes.drawn, seen.boxes.vouched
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
        place, appearances = np.median(found.xyxy[there], axis=0), seen.appearances[there].astype(np.float32)
        unchanged = boxes.paired_iou(found.xyxy[there], place) >= SAME_BOX
        unchanged &= np.abs(appearances - np.median(appearances, axis=0)).mean(axis=1) <= SAME_APPEARANCE
        return place if unchanged.sum() >= STAYING * len(frames) else None

    if np.mean([resting_place(box) is not None for box in found.xyxy[on_fullest & drawn]]) < MOSTLY_MOVING:
        for place in map(resting_place, found.xyxy[on_fullest & ~vouched]):
            there = place is not None and boxes.paired_iou(found.xyxy, place) >= SAME_BOX
            # One box of a person's on it, on any frame, makes it an object.
            marked |= there & ~(there & vouched).any()
    return marked
