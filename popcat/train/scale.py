"""The size at which the network sees a video."""

import math
from collections.abc import Sequence

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.tracks import Tracks
from popcat.settings import Settings
from popcat.train.effort import effort_for
from popcat.video.base import Timeline

TYPICAL_OBJECT = 44.0  # Pixels. Smaller loses the edges; larger costs time.
ROOMY_OBJECT, CHEAP_SIDE = 56.0, 400.0  # Frames up to this size cost little, so there objects may be this large.
SMALL_OBJECT = 16.0  # Two cells of the network's finest grid. Smaller objects are often missed.
USUAL_SIDE = math.sqrt(1280 * 720)  # Frames are larger than this only if small objects would be lost otherwise.
LARGEST_SIDE = math.sqrt(2560 * 1440)  # Four times the usual cost.
MOST_ENLARGEMENT = 2.0  # More adds time, and no detail.


def shares_of_frame(objects: Tracks, size_wh: tuple[int, int]) -> Array:
    """Each object's size, as a share of its frame's."""
    return boxes.extents(objects.xyxy) / math.sqrt(math.prod(size_wh))


def frame_side_of(video: Timeline, objects: Tracks, settings: Settings) -> float:
    return effort_for(settings).scale * frame_side_for([(video.size_wh, shares_of_frame(objects, video.size_wh))])


def frame_side_for(videos: Sequence[tuple[tuple[int, int], Array]]) -> float:
    """The square root of the resized frame's area. Each video is given by its size, and its `shares_of_frame`."""
    sides = [math.sqrt(math.prod(size_wh)) for size_wh, _ in videos]
    shares = [shares for _, shares in videos]
    small, typical = np.percentile(np.concatenate(shares), [20, 50])
    affordable = max(USUAL_SIDE, min(SMALL_OBJECT / small, LARGEST_SIDE))
    wanted = np.clip(CHEAP_SIDE, TYPICAL_OBJECT / typical, ROOMY_OBJECT / typical)
    return float(min(wanted, affordable, MOST_ENLARGEMENT * max(sides)))
