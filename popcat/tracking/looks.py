"""What an object looks like, and how much a likeness between two looks is worth in this video."""

from dataclasses import dataclass

import cv2
import numpy as np

from popcat import boxes
from popcat.boxes import Array

BANDS = 6
_THUMBNAIL = (16, BANDS * 4)
SIZE = BANDS * 8
MOST_EVIDENCE = 4.0  # Log odds: a look alone never decides against everything else.
SAME_BIAS = 0.5  # An object changes more across a real gap than within one unbroken track.


def describe(picture: Array, xyxy: Array) -> Array:
    """For each box, the colour and texture of its middle in horizontal bands: (N, SIZE) float32."""
    if not len(xyxy):
        return np.zeros((0, SIZE), np.float32)
    height, width = picture.shape[:2]
    low = np.clip(xyxy[:, :2], 0, [width - 1, height - 1]).astype(int)
    high = np.maximum(np.ceil(boxes.clip(xyxy, (width, height))[:, 2:]).astype(int), low + 1)
    crops = [
        cv2.resize(picture[t:b, a:r], _THUMBNAIL) for (a, t), (r, b) in zip(low.tolist(), high.tolist(), strict=True)
    ]
    lab = cv2.cvtColor(np.concatenate(crops), cv2.COLOR_BGR2Lab).reshape(len(xyxy), BANDS, 4, 16, 3)
    middle = lab[:, :, :, 4:12].reshape(len(xyxy), BANDS, -1, 3).astype(np.float32)
    lightness = np.sort(middle[..., 0], axis=2)
    parts = [middle.mean(axis=2), middle.std(axis=2), lightness[..., [6, 25]]]
    return np.concatenate(parts, axis=2).reshape(len(xyxy), SIZE)


@dataclass(frozen=True)
class Likeness:
    """Learnt without labels: looks within one track are the same object, and tracks seen together are not.

    Among cells or identical parts the two cannot be told apart, and the evidence comes out near zero.
    """

    whitening: Array
    midpoint: float
    slope: float
    strangers: float | None  # The usual distance between two objects, if two were ever seen together.

    @classmethod
    def learn(cls, looks: Array, frames: Array, tracks: list[Array]) -> "Likeness":
        looks = looks.astype(np.float32)
        long = sorted((rows for rows in tracks if len(rows) >= 6), key=len, reverse=True)[:400]
        first, last = np.array([frames[rows[[0, -1]]] for rows in long]).reshape(-1, 2).T
        together = np.argwhere(np.triu((first[:, None] <= last) & (first <= last[:, None]), 1))
        if not len(together):
            return cls(np.eye(SIZE), 0.0, 0.0, None)
        within = np.concatenate([looks[rows] - looks[rows].mean(axis=0) for rows in long])
        spread = within.T @ within / len(within)
        values, vectors = np.linalg.eigh(0.7 * spread + 0.3 * np.diag(spread.diagonal()) + 0.5 * np.eye(SIZE))
        whitening = vectors / np.sqrt(values)
        thirds = np.array([[looks[part].mean(axis=0) for part in np.array_split(rows, 3)] for rows in long]) @ whitening
        same = _log_distance(thirds[:, 0], thirds[:, 2])
        other = _log_distance(thirds[together[:, 0], 0], thirds[together[:, 1], 2])
        apart = max(float(np.median(other) - np.median(same)), 0.0)
        slope = apart / ((same.var() + other.var()) / 2 + 0.05)
        return cls(whitening, float(np.median(same)) + SAME_BIAS * apart, slope, float(np.median(other)))

    def distance(self, a: Array, b: Array) -> Array:
        return _log_distance(a @ self.whitening, b @ self.whitening)

    def resemblance(self, a: Array, b: Array) -> Array:
        """How much closer each pair of looks is than those of two objects usually are."""
        return np.zeros(len(a)) if self.strangers is None else np.clip(self.strangers - self.distance(a, b), -1, 1.5)

    def evidence(self, a: Array, b: Array) -> Array:
        """Log odds that each pair of mean looks is one object."""
        return np.clip(self.slope * (self.midpoint - self.distance(a, b)), -MOST_EVIDENCE, MOST_EVIDENCE)


def _log_distance(a: Array, b: Array) -> Array:
    return np.log(np.linalg.norm(a - b, axis=-1) + 0.5)
