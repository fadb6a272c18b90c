"""Polygons against true masks."""

import re
from pathlib import Path

import numpy as np
from PIL import Image

from popcat.core import outlines
from popcat.core.matching import matching_rows
from popcat.core.tracks import Tracks
from popcat.evaluation.truth import MATCH_IOU

IGNORED = 255


def mask_iou(found: Tracks, truth: Tracks, folder: Path) -> float | None:
    """The mean over boxes that match a true box. Files are numbered by frame, from 1 unless there is a 0."""
    numbered = {int(match[1]): file for file in folder.glob("*.png") if (match := re.search(r"(\d+)$", file.stem))}
    first = 0 if 0 in numbered else 1
    matches = matching_rows(found, truth, MATCH_IOU)
    scores = []
    for frame, rows in found[matches >= 0].changed(ids=truth.ids[matches[matches >= 0]]).by_frame():
        if frame + first not in numbered:
            continue
        owners = np.asarray(Image.open(numbered[frame + first]))
        counted = owners != IGNORED
        for id_, polygon in zip(rows.ids, rows.polygons, strict=True):
            ours, theirs = np.zeros(owners.shape, np.uint8), owners == id_
            drawn = (ours if polygon is None else outlines.fill(ours, polygon, 1)).view(bool) & counted
            scores.append(np.count_nonzero(drawn & theirs) / max(int(np.count_nonzero(drawn | theirs)), 1))
    return float(np.mean(scores)) if scores and found.has_polygon.any() else None
