"""Tracks, and their geometry."""

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import IDENTICAL, matching_rows, nearest_in_time, taken
from popcat.core.sampling import complete_frames, spread
from popcat.core.tracks import NO_ID, Provenance, Tracks

__all__ = [
    "IDENTICAL",
    "NO_ID",
    "Array",
    "Provenance",
    "Tracks",
    "boxes",
    "complete_frames",
    "matching_rows",
    "nearest_in_time",
    "spread",
    "taken",
]
