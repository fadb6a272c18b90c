"""Small pictures of boxes, for comparing by correlation."""

import cv2
import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array

_PATCH = (16, 16)  # Coarse enough that a shift of a pixel or two changes little.


def patches(picture: Array, xyxy: Array) -> Array:
    """A zero-mean unit vector for each box, so that a dot product is the normalised cross-correlation."""
    crops = [
        cv2.resize(
            cv2.getRectSubPix(picture, np.maximum(size, 1).astype(int), centre), _PATCH, None, 0, 0, cv2.INTER_AREA
        )
        for centre, size in zip((boxes.centres(xyxy) - 0.5).tolist(), boxes.sizes(xyxy), strict=True)
    ]
    colours = np.array(crops, np.float32)
    vectors = (colours - colours.mean(axis=(1, 2), keepdims=True)).reshape(len(xyxy), -1)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
