"""The boxes that a job starts from."""

from collections import Counter
from pathlib import Path

import numpy as np

from popcat.core import boxes
from popcat.core.tracks import Tracks
from popcat.errors import InputError
from popcat.formats.box_files import in_use, read_boxes
from popcat.formats.text import MOST_LISTED, listed
from popcat.video import Video, open_video


def read_seeds(path: Path | str, video: Video | Path | str) -> Tracks:
    """What a person drew, from a file, folder or zip in any format of docs/seeds.md, in the video's frames and pixels.

    A centre point is a box of no size. A box to which the file gives no id has `NO_ID`.
    """
    path, opened = Path(path), open_video(video)
    rows = read_boxes(path, lambda: opened, interpolated=False)
    if not rows.scores.any():
        raise InputError(f"{path.name} has no boxes: a score of 0 marks a region to ignore, and every row has it.")
    return in_use(rows[rows.scores != 0])


def describe(seeds: Tracks) -> str:
    """One sentence on what was read, by which a person can tell that their file was understood."""
    if not len(seeds):
        return "Read no boxes."
    is_point = ~boxes.sizes(seeds.xyxy).any(axis=1)
    amounts = [(int((~is_point).sum()), "box", "boxes"), (int(is_point.sum()), "point", "points")]
    shapes = " and ".join(f"{count:,} {one if count == 1 else many}" for count, one, many in amounts if count)
    frames = [str(frame + 1) for frame in np.unique(seeds.frames)]
    if len(frames) > MOST_LISTED:
        where = f"{len(frames):,} frames from {frames[0]} to {frames[-1]}"
    else:
        where = f"{'frame' if len(frames) == 1 else 'frames'} {listed(frames)}"
    counts = Counter(seeds.class_names[index] for index in seeds.classes)
    classes = listed([f"{name!r} ({count:,})" for name, count in counts.most_common()])
    return f"Read {shapes} on {where}, of the {'class' if len(counts) == 1 else 'classes'} {classes}."
