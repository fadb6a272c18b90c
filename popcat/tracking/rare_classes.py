"""A class of small things that has a box or two where another has many, as the ball has among the players.

Whoever drew so many drew all of that class, and a picture is full of specks that look like it. So only its best few
detections on a frame are likely to be objects.
"""

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.tracks import Tracks
from popcat.detect.observations import Observations

FEW, MANY = 2, 3
SMALL = 0.5  # Of the usual size of people's boxes.
AS_GOOD = 0.85  # Share of the score of the class's best few on a frame, from which one more may be an object too.


def counts(rows: Tracks) -> Array:
    """For each class, the most boxes that people have on one frame if it is rare, and otherwise 0."""
    vouched = rows[rows.vouched]
    most, extents = np.zeros(len(vouched.class_names), int), boxes.extents(vouched.xyxy)
    is_small = np.zeros(len(most), bool)
    for index in np.unique(vouched.classes):
        own = vouched.classes == index
        most[index] = np.unique(vouched.frames[own], return_counts=True)[1].max()
        is_small[index] = np.median(extents[own]) < SMALL * np.median(extents)
    return most * (is_small & (most <= FEW) & (most.max(initial=0) >= MANY))


def is_rare(rows: Tracks, held: Tracks) -> Array:
    """Which rows are of a class that is rare among people's boxes in `held`."""
    return np.isin(rows.class_names, np.array(held.class_names)[counts(held) > 0])[rows.classes]


def outranked(seen: Observations) -> Array:
    """Which boxes are of a rare class, and score well below the best few of it on their frame."""
    found, marked = seen.boxes, np.zeros(len(seen.boxes), bool)
    for index, count in enumerate(counts(found)):
        if count:
            rows = np.flatnonzero(found.classes == index)
            rows = rows[np.lexsort((-found.scores[rows], found.frames[rows]))]
            firsts, stops = (
                np.searchsorted(found.frames[rows], found.frames[rows], side) for side in ("left", "right")
            )
            marked[rows] = found.scores[rows] < AS_GOOD * found.scores[rows[np.minimum(firsts + count, stops) - 1]]
    return marked & ~found.vouched
