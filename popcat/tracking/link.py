"""Link boxes from one examined frame to the next, as OmniTrack does: predict by flow, match by overlap.

A link is left out where it is in doubt, because joining can weigh the whole of both pieces later.
"""

from collections.abc import Iterator

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import best_pairs
from popcat.detect.observations import Observations

STRONG = 0.35  # The score from which a box gets the first pick, as in ByteTrack. Weaker ones take what is left.
STRENGTH_KEPT = 0.85  # By a piece at each step, so that it keeps the first pick through a few weak boxes.
LEAST_OVERLAP = 0.45  # Flow has moved the box already, so the same object overlaps well.
LEAST_WEAK_OVERLAP = 0.5  # More, since a weak box is often clutter.
DOUBT = 0.25  # A rival within this much overlap of the best match puts it in doubt.
OTHER_CLASS = 0.75  # The share of its overlap that a box of another class keeps: detectors do waver between classes.


def link(seen: Observations) -> list[Array]:
    """Unbroken pieces of track, each the rows of its boxes in frame order."""
    found = seen.boxes
    first_rows = np.searchsorted(seen.steps, np.arange(len(seen.frames) + 1)).tolist()
    predicted = found.xyxy + np.tile(np.nan_to_num(seen.shifts), 2)
    # A piece is known by its first row. Every box starts as a piece of its own.
    piece, strength = np.arange(len(found)), found.scores.copy()
    for step in np.flatnonzero(np.diff(seen.scenes) == 0).tolist():
        old, new = slice(*first_rows[step : step + 2]), slice(*first_rows[step + 1 : step + 3])
        overlap = boxes.iou(predicted[old], found.xyxy[new])
        overlap *= np.where(found.classes[old, None] == found.classes[new], 1, OTHER_CLASS)
        for rows, columns in _pairs(overlap, strength[old], found.scores[new]):
            before, after = old.start + rows, new.start + columns
            piece[after] = piece[before]
            strength[after] = np.maximum(strength[after], STRENGTH_KEPT * strength[before])
    order = np.argsort(piece, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(piece[order])) + 1) if len(order) else []


def _pairs(overlap: Array, old_strengths: Array, new_scores: Array) -> Iterator[tuple[Array, Array]]:
    """Rows and columns of `overlap` to link: first among the strong boxes, then among all that are left."""
    strong = overlap * (old_strengths[:, None] >= STRONG) * (new_scores >= STRONG)
    rows, columns = best_pairs(strong, LEAST_OVERLAP)
    best = strong[rows, columns]
    strong[rows, columns] = 0
    rival = np.maximum(strong.max(axis=1, initial=0)[rows], strong.max(axis=0, initial=0)[columns])
    sure = best - rival > DOUBT
    yield rows[sure], columns[sure]

    # The boxes of a doubtful pair are not offered again.
    left = overlap >= LEAST_WEAK_OVERLAP
    left[rows] = left[:, columns] = False
    if left.any():
        yield best_pairs(overlap * (1 + old_strengths[:, None]) * left, LEAST_WEAK_OVERLAP)
