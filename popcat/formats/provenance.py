"""provenance.csv: where the boxes of `tracks.txt` came from, as `id,first_frame,last_frame,provenance`."""

import csv
from pathlib import Path

import numpy as np

from popcat.core.matching import stretches, taken
from popcat.core.tracks import Provenance, Tracks
from popcat.errors import InputError


def write(path: Path, tracks: Tracks) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "first_frame", "last_frame", "provenance"])
        for rows in stretches(tracks, tracks.provenance):
            first, last = tracks.frames[rows[[0, -1]]] + 1
            writer.writerow([tracks.ids[rows[0]], first, last, Provenance(tracks.provenance[rows[0]]).name.lower()])


def read(path: Path, tracks: Tracks) -> Tracks:
    """`tracks` with the file's provenance. In a run of format 1, which has no such file, a drawn box scores 1."""
    if not path.exists():
        return tracks.changed(provenance=np.where(tracks.scores == 1, Provenance.DRAWN, Provenance.DETECTED))
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            rows = [
                (int(row["id"]), int(row["first_frame"]), int(row["last_frame"]), Provenance[row["provenance"].upper()])
                for row in csv.DictReader(file)
            ]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged. Restore it, or delete it.") from error
    ids, firsts, lasts, kinds = np.array(rows, np.int64).reshape(-1, 4).T
    lengths = lasts - firsts + 1
    frames = np.arange(lengths.sum()) + (firsts - 1 - lengths.cumsum() + lengths).repeat(lengths)
    listed = Tracks.of(np.zeros((len(frames), 4)), frames=frames, ids=ids.repeat(lengths))
    return tracks.changed(provenance=taken(kinds.repeat(lengths), tracks.rows_in(listed), Provenance.DETECTED))
