"""How much a likeness between two appearances is worth in this video."""

from dataclasses import dataclass

import numpy as np

from popcat.core.boxes import Array
from popcat.detect.appearance import BUILD, UPRIGHT

MOST_EVIDENCE = 4.0  # Log odds: a look alone never decides against everything else.
SAME_BIAS = 0.5  # An object changes more across a real gap than within one unbroken track.


@dataclass(frozen=True)
class _Measure:
    """A distance between looks. It needs no labels: one track is one object, and tracks seen together are not.

    Among cells or identical parts the two cannot be told apart, and the evidence comes out near zero.
    """

    whitening: Array
    midpoint: float
    slope: float
    strangers: float | None  # The usual distance between two objects, if two were ever seen together.

    @classmethod
    def learn(cls, looks: Array, frames: Array, tracks: list[Array]) -> "_Measure":
        looks = looks.astype(np.float32)
        long = sorted((rows for rows in tracks if len(rows) >= 6), key=len, reverse=True)[:400]
        first, last = np.array([frames[rows[[0, -1]]] for rows in long]).reshape(-1, 2).T
        together = np.argwhere(np.triu((first[:, None] <= last) & (first <= last[:, None]), 1))
        if not len(together):
            return cls(np.eye(looks.shape[1]), 0.0, 0.0, None)
        within = np.concatenate([looks[rows] - looks[rows].mean(axis=0) for rows in long])
        spread = within.T @ within / len(within)
        values, vectors = np.linalg.eigh(0.7 * spread + 0.3 * np.diag(spread.diagonal()) + 0.5 * np.eye(len(spread)))
        whitening = vectors / np.sqrt(values)
        thirds = np.array([[looks[part].mean(axis=0) for part in np.array_split(rows, 3)] for rows in long]) @ whitening
        same = _log_distance(thirds[:, 0], thirds[:, 2])
        other = _log_distance(thirds[together[:, 0], 0], thirds[together[:, 1], 2])
        apart = max(float(np.median(other) - np.median(same)), 0.0)
        slope = apart / ((same.var() + other.var()) / 2 + 0.05)
        return cls(whitening, float(np.median(same)) + SAME_BIAS * apart, slope, float(np.median(other)))

    def distance(self, a: Array, b: Array) -> Array:
        return _log_distance(a @ self.whitening, b @ self.whitening)

    def evidence(self, a: Array, b: Array) -> Array:
        return np.clip(self.slope * (self.midpoint - self.distance(a, b)), -MOST_EVIDENCE, MOST_EVIDENCE)


class Likeness:
    def __init__(self, looks: Array, frames: Array, tracks: list[Array]) -> None:
        self.upright, self.build = (_Measure.learn(looks[:, part], frames, tracks) for part in (UPRIGHT, BUILD))

    def resemblance(self, a: Array, b: Array) -> Array:
        """How much closer each pair of looks is, pose and all, than those of two objects usually are."""
        if self.upright.strangers is None:
            return np.zeros(len(a))
        return np.clip(self.upright.strangers - self.upright.distance(a[:, UPRIGHT], b[:, UPRIGHT]), -1, 1.5)

    def evidence(self, a: Array, b: Array) -> Array:
        """Log odds that each pair of mean looks is one object."""
        upright = self.upright.evidence(a[..., UPRIGHT], b[..., UPRIGHT])
        return np.clip(upright + self.build.evidence(a[..., BUILD], b[..., BUILD]), -MOST_EVIDENCE, MOST_EVIDENCE)


def _log_distance(a: Array, b: Array) -> Array:
    return np.log(np.linalg.norm(a - b, axis=-1) + 0.5)
