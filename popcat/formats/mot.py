"""MOTChallenge text: `frame,id,left,top,width,height,score,class,...`."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.tracks import Tracks
from popcat.errors import InputError
from popcat.formats.table import parse_table
from popcat.formats.text import read_text

COLUMNS = ("frame", "id", "left", "top", "width", "height", "score", "class", "visibility")
_ROWS_AT_ONCE = 4096  # Formatting many rows in one call is several times quicker than one by one.


def class_numbers(class_names: Sequence[str]) -> Array:
    """The number that stands for each class: its name if all are numbers, else its position from 1."""
    if all(re.fullmatch(r"0|[1-9][0-9]{0,8}", name) for name in class_names):
        return np.array([int(name) for name in class_names])
    return np.arange(len(class_names)) + 1


def read_tracks(path: Path, class_names: Sequence[str]) -> Tracks:
    """A run's own `tracks.txt`."""
    try:
        with warnings.catch_warnings(action="ignore"):  # NumPy warns of an empty file.
            rows = np.loadtxt(path, delimiter=",", usecols=range(8), ndmin=2, encoding="utf-8")
    except (ValueError, FileNotFoundError):
        # Someone has edited it. The slower reader takes what a spreadsheet saves, and names the line at fault.
        table = parse_table(read_text(path), path.name)
        rows = np.column_stack([table.numbers(column, name) for column, name in enumerate(COLUMNS[:8])])
    numbers, classes = np.unique(rows[:, 7], return_inverse=True)
    known = class_numbers(class_names).tolist()
    if unknown := [number for number in numbers if number not in known]:
        raise InputError(f"{path} has a box of class {unknown[0]:g}, and the run has no such class.")
    return Tracks.of(
        boxes.from_ltwh(rows[:, 2:6]),
        frames=rows[:, 0] - 1,
        ids=rows[:, 1],
        scores=rows[:, 6],
        classes=np.array([known.index(number) for number in numbers], int)[classes],
        class_names=class_names,
    )


def write_tracks(path: Path, tracks: Tracks, *, as_truth: bool = False) -> None:
    """Results, or with `as_truth` a `gt.txt`, in which a box that scores 0 is an ignore region."""
    tracks = tracks.in_order()
    scores = tracks.scores > 0 if as_truth else np.maximum(tracks.scores, 0.001)
    numbers = class_numbers(tracks.class_names)[tracks.classes]
    columns = np.column_stack([tracks.frames + 1, tracks.ids, boxes.to_ltwh(tracks.xyxy), scores, numbers])
    line = b"%d,%d,%.2f,%.2f,%.2f,%.2f," + (b"%d,%d,1\n" if as_truth else b"%.3f,%d,-1\n")
    with path.open("wb") as file:
        for start in range(0, len(columns), _ROWS_AT_ONCE):
            rows = columns[start : start + _ROWS_AT_ONCE]
            file.write(line * len(rows) % tuple(rows.ravel().tolist()))


def write_sequence(folder: Path, tracks: Tracks, frame_count: int, size_wh: tuple[int, int], fps: float) -> None:
    """The truth and description of a MOTChallenge sequence whose pictures are in `img1`."""
    (folder / "gt").mkdir()
    write_tracks(folder / "gt" / "gt.txt", tracks, as_truth=True)
    (folder / "gt" / "labels.txt").write_text("".join(f"{name}\n" for name in tracks.class_names), encoding="utf-8")
    facts = {"name": folder.name, "imDir": "img1", "frameRate": max(round(fps), 1), "seqLength": frame_count}
    facts |= {"imWidth": size_wh[0], "imHeight": size_wh[1], "imExt": ".jpg"}
    (folder / "seqinfo.ini").write_text(
        "[Sequence]\n" + "".join(f"{k}={v}\n" for k, v in facts.items()), encoding="utf-8"
    )
