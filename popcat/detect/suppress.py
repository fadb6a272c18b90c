"""Non-maximum suppression."""

import cv2
import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array

MOST_OVERLAP = 0.55  # Under Ultralytics' 0.7: a second box on one object makes a false track, and a miss is bridged.


def winners(xyxy: Array, scores: Array, classes: Array | None = None) -> Array:
    """The rows that no better box overlaps; with `classes`, no better box of their own class."""
    groups = np.zeros(len(xyxy), int) if classes is None else classes
    rows = np.array(
        cv2.dnn.NMSBoxesBatched(boxes.to_ltwh(xyxy).tolist(), scores.tolist(), groups.tolist(), 0, MOST_OVERLAP), int
    )
    return rows[boxes.sizes(xyxy[rows]).min(axis=1) >= 2]
