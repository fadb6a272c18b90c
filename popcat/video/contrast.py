"""One contrast stretch for a whole video whose pictures have more than 8 bits, or are floating point."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from popcat.core.boxes import Array

_SAMPLES = 16  # Enough to follow bleaching or a growing signal, and few enough to read whenever a video is opened.


def sample_indices(frame_count: int) -> list[int]:
    return np.unique(np.linspace(0, frame_count - 1, _SAMPLES).round().astype(int)).tolist()


@dataclass(frozen=True)
class Stretch:
    """The values that become black and white."""

    black: float
    white: float

    @classmethod
    def of(cls, samples: Iterable[Array]) -> "Stretch":
        """From the darkest to the brightest patch. A percentile would take a few small bright objects for outliers."""
        ranges = np.array([found for picture in samples if (found := _range_of(picture))]).reshape(-1, 2)
        if not len(ranges):
            return cls(0, 1)
        black, white = float(ranges.min()), float(ranges.max())
        return cls(black, white if white > black else black + 1)

    def apply(self, picture: Array) -> Array:
        """As uint8. What is not a number becomes black."""
        levels = (picture.astype(np.float32) - self.black) * (255 / (self.white - self.black))
        return np.nan_to_num(levels.clip(0, 255), copy=False).round().astype(np.uint8)


def _range_of(picture: Array) -> tuple[float, float] | None:
    """The lowest and highest values, apart from hot and dead pixels and those that are not numbers."""
    values = picture.astype(np.float32)
    finite = np.isfinite(values)
    if not finite.any():
        return None
    values[~finite] = values[finite].mean()
    patches = cv2.medianBlur(values, 3)
    return float(patches.min()), float(patches.max())
