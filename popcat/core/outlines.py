"""Masks to polygons and back. A polygon is (K, 2) float32, in which a pixel's centre is at +0.5."""

import cv2
import numpy as np

from popcat.core.boxes import Array

TOLERANCE = 0.6  # Pixels that a simplified outline may stray: below this, it only follows the staircase of the grid.
_FRACTION_BITS = 4


def trace(mask: Array) -> Array | None:
    """The outline of the largest blob in a boolean mask, or None if there is none."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return None
    points = cv2.approxPolyDP(max(contours, key=cv2.contourArea), TOLERANCE, closed=True)[:, 0]
    return points.astype(np.float32) + 0.5 if len(points) >= 3 else None


def fill(canvas: Array, polygon: Array, value: int) -> Array:
    points = np.round((polygon - 0.5) * 2**_FRACTION_BITS).astype(np.int32)
    return cv2.fillPoly(canvas, [points], (value,), shift=_FRACTION_BITS)
