"""Counts as CSV, for a spreadsheet."""

import csv
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from popcat.core.tracks import Tracks


def as_text(cell: str) -> str:
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell


def write(folder: Path, videos: Iterable[tuple[str, Tracks, range]]) -> None:
    """`frames.csv` has the objects of each class on each frame; `totals.csv` has the distinct objects."""
    # Excel reads UTF-8 only after a byte-order mark.
    with (
        (folder / "frames.csv").open("w", encoding="utf-8-sig", newline="") as frames_file,
        (folder / "totals.csv").open("w", encoding="utf-8-sig", newline="") as totals_file,
    ):
        by_frame, totals = csv.writer(frames_file), csv.writer(totals_file)
        by_frame.writerow(["video", "frame", "class", "objects"])
        totals.writerow(["video", "class", "distinct_objects"])
        for name, tracks, frames in videos:
            video, present = (
                as_text(name),
                {as_text(tracks.class_names[i]): tracks.classes == i for i in np.unique(tracks.classes)},
            )
            counts = {label: np.bincount(tracks.frames[rows], minlength=frames.stop) for label, rows in present.items()}
            by_frame.writerows([video, frame + 1, label, counts[label][frame]] for frame in frames for label in counts)
            totals.writerows([video, label, len(np.unique(tracks.ids[rows]))] for label, rows in present.items())
