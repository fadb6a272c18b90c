"""Ground truth, and the part of a result that is scored against it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from popcat.core import boxes
from popcat.core.matching import matching_rows
from popcat.core.tracks import Tracks
from popcat.errors import InputError
from popcat.formats import mot
from popcat.formats.table import read_table

MATCH_IOU = 0.5


@dataclass(frozen=True)
class Truth:
    """`masks` is a folder of indexed PNGs, one for each frame, whose values are track ids; 255 is ignored."""

    objects: Tracks
    ignored: Tracks
    masks: Path | None = None

    def scored_part(self, found: Tracks) -> Tracks:
        """Without the boxes that match no object and lie mostly in an ignore region."""
        kept = np.ones(len(found), bool)
        unmatched = np.flatnonzero(matching_rows(found, self.objects, MATCH_IOU) < 0)
        for frame, regions in self.ignored.by_frame():
            rows = unmatched[found.frames[unmatched] == frame]
            kept[rows] = boxes.coverage(found.xyxy[rows], regions.xyxy).max(axis=1) <= 0.5
        return found[kept]


def read_truth(path: Path | str, masks: Path | None = None) -> Truth:
    """MOT text, with frames from 1, or from 0 if it has a frame 0. Masks default to a `masks` folder beside it."""
    path = Path(path)
    table = read_table(path)
    rows = mot.parse(table, first_frame=0 if 0 in table.whole_numbers(0, "the frame") else 1)
    objects = rows[rows.scores != 0]
    if not len(objects):
        raise InputError(f"{path.name} has no true boxes.")
    if masks and not masks.is_dir():
        raise InputError(f"The folder of masks {masks} does not exist.")
    beside = path.parent / "masks"
    used = [objects.class_names[index] for index in np.unique(objects.classes)]
    return Truth(objects.with_class_names(used), rows[rows.scores == 0], masks or (beside if beside.is_dir() else None))
