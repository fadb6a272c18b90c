"""Zoom, turn and shift a picture in the coordinates that boxes use."""

from collections.abc import Sequence

import cv2
import numpy as np

from popcat.core.boxes import Array


def warped(
    picture: Array,
    linear: Array,
    offset: Array,
    size_wh: Sequence[int],
    border: Sequence[float],
    interpolation: int = cv2.INTER_LINEAR,
) -> Array:
    """A picture of `size_wh`, in which each point `p` of this one lies at `linear @ p + offset`."""
    # OpenCV puts a pixel's centre at whole numbers, and boxes put it at +0.5.
    transform = np.column_stack([linear, offset + linear.sum(axis=1) / 2 - 0.5])
    return cv2.warpAffine(picture, transform, size_wh, flags=interpolation, borderValue=border)
