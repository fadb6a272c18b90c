"""Link boxes from one examined frame to the next, as OmniTrack does: predict by flow, match by overlap.

A link is left out where it is in doubt, because joining can weigh the whole of both pieces later.
"""

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import best_pairs
from popcat.detect.observations import Observations

STRONG = 0.35
LEAST_OVERLAP = 0.45
LEAST_WEAK_OVERLAP = 0.5
DOUBT = 0.25  # A rival within this much overlap of the best match puts it in doubt.
OTHER_CLASS = 0.75


def link(seen: Observations) -> list[Array]:
    """Unbroken pieces of track, each the rows of its boxes in frame order."""
    found = seen.boxes
    bounds = np.searchsorted(seen.steps, np.arange(len(seen.frames) + 1))
    moved = found.xyxy + np.tile(np.nan_to_num(seen.shifts), 2)
    piece, strength = np.arange(len(found)), found.scores.copy()
    for step in np.flatnonzero(np.diff(seen.scenes) == 0):
        old, new = np.arange(*bounds[step : step + 2]), np.arange(*bounds[step + 1 : step + 3])
        overlap = boxes.iou(moved[old], found.xyxy[new])
        overlap *= np.where(found.classes[old, None] == found.classes[new], 1, OTHER_CLASS)
        both_strong = overlap * (strength[old, None] >= STRONG) * (found.scores[new] >= STRONG)
        rows, columns = best_pairs(both_strong, LEAST_OVERLAP)
        best = both_strong[rows, columns]
        both_strong[rows, columns] = overlap[rows] = overlap[:, columns] = 0
        rival = np.maximum(both_strong[rows].max(axis=1, initial=0), both_strong[:, columns].max(axis=0, initial=0))
        sure = best - rival > DOUBT
        weak_rows, weak_columns = best_pairs(overlap * (1 + strength[old, None]) * (overlap >= LEAST_WEAK_OVERLAP), 0.1)
        before, after = old[np.r_[rows[sure], weak_rows]], new[np.r_[columns[sure], weak_columns]]
        piece[after] = piece[before]
        strength[after] = np.maximum(strength[after], 0.85 * strength[before])
    order = np.argsort(piece, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(piece[order])) + 1) if len(order) else []
