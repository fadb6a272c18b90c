"""Objects far larger than the seeds are found in smaller copies of the frame, where they have the seeds' size."""

import numpy as np

from popcat.core.boxes import Array

STEP = 0.45
MOST_LEVELS = 3
LARGEST = 88.0  # The size, in a level's own pixels, past which an object is left to the next level.
OVERLAP = 1.25  # Two levels both report objects within this factor of the size between them.


def level_of(extents: Array | float) -> Array:
    return np.clip(np.ceil(np.log(np.maximum(extents, 1) / LARGEST) / -np.log(STEP)), 0, MOST_LEVELS - 1).astype(int)


def levels_for(extents: Array) -> int:
    """How many levels objects of these sizes need, leaving aside a few outliers."""
    return int(level_of(float(np.percentile(extents, 99.5)))) + 1 if len(extents) else 1


def belongs(extents: Array, level: int, levels: int) -> Array:
    """Which detections of one level, by their size in its pixels, are its to report."""
    return ((extents >= LARGEST * STEP / OVERLAP) | (level == 0)) & (
        (extents <= LARGEST * OVERLAP) | (level == levels - 1)
    )
