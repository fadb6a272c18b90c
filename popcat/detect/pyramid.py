"""Objects far larger than the seeds are found in smaller copies of the frame, where they have the seeds' size."""

import numpy as np

from popcat.core.boxes import Array

STEP = 0.45  # Each level's size, as a share of the last's: about the range of sizes that training's zoom covers.
MOST_LEVELS = 3  # Enough for objects ten times the seeds' size. The two small ones add a quarter to the time.
LARGEST = 88.0  # Twice the typical object, in a level's own pixels. A larger one is left to the next level.
OVERLAP = 1.25  # Two levels both report objects within this factor of the size between them, so none falls between.
OUTLIERS = 0.5  # Percent of the boxes that may be too large for the levels in use.


def level_of(extents: Array | float) -> Array:
    """The first level at which objects of these sizes are no larger than `LARGEST`."""
    steps = np.log(np.maximum(extents, 1) / LARGEST) / -np.log(STEP)
    return np.clip(np.ceil(steps), 0, MOST_LEVELS - 1).astype(int)


def largest_of(extents: Array) -> float:
    """The largest of these sizes, leaving aside a few outliers."""
    return float(np.percentile(extents, 100 - OUTLIERS))


def levels_for(extents: Array) -> int:
    """How many levels objects of these sizes need."""
    return int(level_of(largest_of(extents))) + 1 if len(extents) else 1


def belongs(extents: Array, level: int, levels: int) -> Array:
    """Which detections of one level, by their size in its pixels, are its to report."""
    large_enough = (extents >= LARGEST * STEP / OVERLAP) | (level == 0)
    small_enough = (extents <= LARGEST * OVERLAP) | (level == levels - 1)
    return large_enough & small_enough
