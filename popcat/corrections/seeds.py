"""Check the boxes that a person gave, and complete them."""

import re
from collections import Counter

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.limits import MOST_CLASSES, MOST_SEEDS_A_FRAME
from popcat.core.tracks import Tracks
from popcat.errors import InputError
from popcat.video.base import Timeline


def with_size(seeds: Tracks, box_size: tuple[float, float] | None, rows: Array | bool = True) -> Tracks:
    """In fixed-box mode, these rows stand for their centres alone."""
    if box_size is None:
        return seeds
    fixed = boxes.from_centres(boxes.centres(seeds.xyxy), np.array(box_size))
    return seeds.changed(xyxy=np.where((rows & ~seeds.has_polygon)[:, None], fixed, seeds.xyxy))


def numbered(seeds: Tracks, highest_id: int = 0) -> tuple[Tracks, frozenset[int]]:
    """With a new id for each box that has none, and those new ids."""
    ids = seeds.ids.copy()
    ids[ids < 0] = new = max(highest_id, ids.max(initial=0)) + 1 + np.arange((ids < 0).sum())
    return seeds.changed(ids=ids), frozenset(new.tolist())


def in_the_picture(rows: Tracks, video: Timeline) -> Array:
    """Which boxes cover a pixel of some frame."""
    return (rows.frames < len(video)) & (boxes.sizes(boxes.clip(rows.xyxy, video.size_wh)).min(axis=1) >= 1)


def check_boxes(seeds: Tracks, video: Timeline) -> None:
    """Raise an `InputError` for the first fault in boxes that a person drew."""
    if not len(seeds):
        raise InputError("There are no boxes. Draw a box around each object on one frame.")
    if len(seeds.class_names) > MOST_CLASSES:
        raise InputError(f"There are {len(seeds.class_names)} classes; the limit is {MOST_CLASSES}.")
    for name in (name for name in seeds.class_names if re.search("[\x00-\x1f]", name)):
        raise InputError(f"The class {name!r} has a line break or another control character in it.")
    width, height = video.size_wh
    faults = {
        f"is past the end of the video, which has {len(video)} frames": seeds.frames >= len(video),
        "is before the first frame, which is 1": seeds.frames < 0,
        "has no size. For centre points, give a box size": ~(boxes.sizes(seeds.xyxy).min(axis=1) >= 1),
        f"is outside the {width}x{height} picture": ~in_the_picture(seeds, video),
    }
    for fault, faulty in faults.items():
        if faulty.any():
            first = seeds[faulty]
            left, top = first.xyxy[0, :2]
            raise InputError(f"The box at ({left:.0f}, {top:.0f}) on frame {first.frames[0] + 1} {fault}.")
    frame, count = Counter(seeds.frames.tolist()).most_common(1)[0]
    if count > MOST_SEEDS_A_FRAME:
        raise InputError(f"Frame {frame + 1} has {count} boxes; the limit is {MOST_SEEDS_A_FRAME}.")
    for id_, rows in seeds[seeds.ids >= 0].by_id():
        if len(repeats := rows.frames[1:][np.diff(rows.frames) == 0]):
            raise InputError(f"Id {id_} has two boxes on frame {repeats[0] + 1}. Give each object its own id.")
        if len(set(rows.classes.tolist())) > 1:
            raise InputError(f"Id {id_} has more than one class. Give each object its own id.")
