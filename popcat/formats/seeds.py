"""Read seeds from any supported format."""

from collections import Counter
from pathlib import Path

import numpy as np

from popcat.core import boxes
from popcat.core.tracks import Tracks
from popcat.errors import InputError
from popcat.formats import csv_boxes, cvat, label_studio_seeds, mot, yolo_text
from popcat.formats.table import read_table, read_text
from popcat.formats.text import MOST_LISTED, listed
from popcat.video import Video, open_video


def read_seeds(path: Path | str, video: Video | Path | str) -> Tracks:
    """The content decides the format, not the file's ending."""
    path, video = Path(path), open_video(video)
    if path.is_dir():
        return yolo_text.read_seeds(path, video)
    start = read_text(path).lstrip()[:1]
    if start in ("[", "{"):
        return label_studio_seeds.read_seeds(path, video)
    if start == "<":
        return cvat.read_seeds(path)
    table = read_table(path)
    if not table.rows:
        raise InputError(f"{path.name} has no boxes, as rows of numbers, Label Studio JSON or CVAT XML.")
    if yolo_text.looks_like(table):
        return yolo_text.read_seeds(path, video)
    rows = mot.parse(table) if table.width >= 6 and not csv_boxes.has_named_columns(table) else csv_boxes.parse(table)
    if not rows.scores.any():
        raise InputError(f"{path.name} has no boxes: a score of 0 marks a region to ignore, and every row has it.")
    rows = rows[rows.scores != 0]
    return rows.with_class_names([name for index, name in enumerate(rows.class_names) if index in rows.classes])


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
