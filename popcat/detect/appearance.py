"""What an object looks like, as a short vector."""

import cv2
import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array

BANDS = 6  # Enough to tell a head, a coat and trousers apart, when the box is a little off.
_THUMBNAIL = (16, BANDS * 4)
EXTREMES = (4, 16, 64, 256)  # Numbers of pixels, from an eye's to a body's. Their lightness is the same at any angle.
SIZE = BANDS * 8 + len(EXTREMES) + 1
UPRIGHT, BUILD = slice(BANDS * 8), slice(BANDS * 8, SIZE)


def describe(picture: Array, xyxy: Array) -> Array:
    """For each box, (N, SIZE) float32: its `UPRIGHT` look, and its `BUILD`, which stays the same when it turns."""
    if not len(xyxy):
        return np.zeros((0, SIZE), np.float32)
    height, width = picture.shape[:2]
    low = np.clip(xyxy[:, :2], 0, [width - 1, height - 1]).astype(int)
    high = np.maximum(np.ceil(boxes.clip(xyxy, (width, height))[:, 2:]).astype(int), low + 1)
    crops = [picture[t:b, a:r] for (a, t), (r, b) in zip(low.tolist(), high.tolist(), strict=True)]
    # In hundredths, which vary about as much as levels of lightness do.
    length = 100 * np.log(np.maximum(np.linalg.norm(boxes.sizes(xyxy), axis=1), 1))
    return np.column_stack([_bands(crops), [_extremes(crop) for crop in crops], length]).astype(np.float32)


def _bands(crops: list[Array]) -> Array:
    """The colour and texture of each crop's middle, in horizontal bands."""
    thumbnails = np.concatenate([cv2.resize(crop, _THUMBNAIL) for crop in crops])
    lab = cv2.cvtColor(thumbnails, cv2.COLOR_BGR2Lab).reshape(len(crops), BANDS, 4, 16, 3)
    middle = lab[:, :, :, 4:12].reshape(len(crops), BANDS, -1, 3).astype(np.float32)
    lightness = np.sort(middle[..., 0], axis=2)
    parts = [middle.mean(axis=2), middle.std(axis=2), lightness[..., [6, 25]]]
    return np.concatenate(parts, axis=2).reshape(len(crops), -1)


def _extremes(crop: Array) -> Array:
    """The mean lightness of the darkest pixels, or of the lightest where those stand out more."""
    greys = np.sort(cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY), axis=None, kind="stable")
    darkest, usual, lightest = (int(greys[len(greys) * share // 100]) for share in (2, 50, 98))
    sums = np.cumsum((greys if usual - darkest > lightest - usual else greys[::-1])[: EXTREMES[-1]])
    counts = np.minimum(EXTREMES, len(sums))
    return sums[counts - 1] / counts
