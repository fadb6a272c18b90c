"""The size at which the network sees a video."""

import math
from collections.abc import Iterable

import numpy as np

from popcat.core import boxes
from popcat.core.tracks import Tracks
from popcat.video import Video

TYPICAL_OBJECT = 44.0  # Pixels. Smaller loses the edges; larger costs time.
ROOMY_OBJECT, CHEAP_SIDE = 56.0, 400.0  # Frames up to this size cost little, so there objects may be this large.
SMALL_OBJECT = 16.0
USUAL_SIDE = math.sqrt(1280 * 720)  # Frames are larger than this only if small objects would be lost otherwise.
LARGEST_SIDE = math.sqrt(2560 * 1440)
MOST_ENLARGEMENT = 2.0


def frame_side_for(drawn: Iterable[tuple[Video, Tracks]]) -> float:
    """The square root of the resized frame's area, for these boxes on these videos."""
    sides, shares = [], []
    for video, objects in drawn:
        sides.append(math.sqrt(math.prod(video.size_wh)))
        shares.append(boxes.extents(objects.xyxy) / sides[-1])
    small, typical = np.percentile(np.concatenate(shares), [20, 50])
    affordable = max(USUAL_SIDE, min(SMALL_OBJECT / small, LARGEST_SIDE))
    wanted = np.clip(CHEAP_SIDE, TYPICAL_OBJECT / typical, ROOMY_OBJECT / typical)
    return float(min(wanted, affordable, MOST_ENLARGEMENT * max(sides)))
