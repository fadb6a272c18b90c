"""A class that has one or two boxes on a frame where another has many, as the ball has among the players.

Whoever drew so many drew all of that class. So it has few objects, and most of its detections may be false.
"""

import numpy as np

from popcat.core.boxes import Array
from popcat.detect.observations import Observations

FEW, MANY = 2, 3
AS_GOOD = 0.85  # Share of the score of the class's best few on a frame, from which one more may be an object too.


def counts(seen: Observations) -> Array:
    """For each class, the most boxes that people have on one frame if it is rare, and otherwise 0."""
    vouched, most = seen.boxes[seen.boxes.vouched], np.zeros(len(seen.boxes.class_names), int)
    for index in np.unique(vouched.classes):
        most[index] = np.unique(vouched.frames[vouched.classes == index], return_counts=True)[1].max()
    return most * (most <= FEW) * (most.max(initial=0) >= MANY)


def of(seen: Observations) -> Array:
    return counts(seen) > 0


def among_the_best(seen: Observations) -> Array:
    """Which boxes score nearly as well as the best few of their class on their frame. All of a common class do."""
    found, is_peer = seen.boxes, np.ones(len(seen.boxes), bool)
    for index, count in enumerate(counts(seen)):
        if count:
            rows = np.flatnonzero(found.classes == index)
            rows = rows[np.lexsort((-found.scores[rows], found.frames[rows]))]
            firsts, stops = (
                np.searchsorted(found.frames[rows], found.frames[rows], side) for side in ("left", "right")
            )
            is_peer[rows] = found.scores[rows] >= AS_GOOD * found.scores[rows[np.minimum(firsts + count, stops) - 1]]
    return is_peer
