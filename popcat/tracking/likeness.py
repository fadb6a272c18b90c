"""How much a likeness between two appearances is worth in this video."""

from dataclasses import dataclass

import numpy as np

from popcat.core.boxes import Array
from popcat.detect.appearance import BUILD, UPRIGHT

MOST_EVIDENCE = 4.0  # Log odds: appearance alone never decides against everything else.
SAME_BIAS = 0.5  # An object changes more across a real gap than within one unbroken track.
SHORTEST = 6  # Boxes of a track that is learnt from: two in each third.
MOST_TRACKS = 400  # The longest. Their pairs grow with the square of this.
LEAST_VARIANCE = 0.05  # Keeps a handful of tracks that happen to agree from giving great odds.


@dataclass(frozen=True)
class _Measure:
    """A distance between appearances. It needs no labels: one track is one object, and tracks seen together are not.

    Among cells or identical parts the two cannot be told apart, and the evidence comes out near zero.
    """

    whitening: Array
    midpoint: float
    slope: float
    strangers: float | None  # The usual distance between two objects, if two were ever seen together.

    @classmethod
    def learn(cls, appearances: Array, frames: Array, tracks: list[Array]) -> "_Measure":
        long = sorted((rows for rows in tracks if len(rows) >= SHORTEST), key=len, reverse=True)[:MOST_TRACKS]
        first, last = np.array([frames[rows[[0, -1]]] for rows in long]).reshape(-1, 2).T
        together = np.argwhere(np.triu((first[:, None] <= last) & (first <= last[:, None]), 1))
        if not len(together):
            return cls(np.eye(appearances.shape[1]), 0.0, 0.0, None)
        by_track = [appearances[rows].astype(np.float32) for rows in long]
        whitening = _whitening(by_track)

        # The first third of a track is compared with the last third of the same one, and of another.
        thirds = [np.array_split(track, 3) for track in by_track]
        early = np.array([parts[0].mean(axis=0) for parts in thirds]) @ whitening
        late = np.array([parts[2].mean(axis=0) for parts in thirds]) @ whitening
        same, other = _log_distance(early, late), _log_distance(early[together[:, 0]], late[together[:, 1]])
        # For two bell curves of one width, the log odds are a straight line of this slope.
        apart = max(float(np.median(other) - np.median(same)), 0.0)
        slope = apart / ((same.var() + other.var()) / 2 + LEAST_VARIANCE)
        return cls(whitening, float(np.median(same)) + SAME_BIAS * apart, slope, float(np.median(other)))

    def distance(self, a: Array, b: Array) -> Array:
        return _log_distance(a @ self.whitening, b @ self.whitening)

    def evidence(self, a: Array, b: Array) -> Array:
        return np.clip(self.slope * (self.midpoint - self.distance(a, b)), -MOST_EVIDENCE, MOST_EVIDENCE)


class Likeness:
    def __init__(self, appearances: Array, frames: Array, tracks: list[Array]) -> None:
        self.upright, self.build = (_Measure.learn(appearances[:, part], frames, tracks) for part in (UPRIGHT, BUILD))

    def resemblance(self, a: Array, b: Array) -> Array:
        """How much closer each pair of appearances is, pose and all, than those of two objects usually are."""
        if self.upright.strangers is None:
            return np.zeros(len(a))
        return np.clip(self.upright.strangers - self.upright.distance(a[:, UPRIGHT], b[:, UPRIGHT]), -1, 1.5)

    def evidence(self, a: Array, b: Array) -> Array:
        """Log odds that each pair of mean appearances is one object."""
        upright = self.upright.evidence(a[..., UPRIGHT], b[..., UPRIGHT])
        return np.clip(upright + self.build.evidence(a[..., BUILD], b[..., BUILD]), -MOST_EVIDENCE, MOST_EVIDENCE)


def _whitening(by_track: list[Array]) -> Array:
    """A transform after which one object's appearance varies by about 1 in every direction."""
    within = np.concatenate([track - track.mean(axis=0) for track in by_track])
    spread = within.T @ within / len(within)
    # Drawn towards its diagonal and given a floor, since a few tracks do not show every way of varying.
    values, vectors = np.linalg.eigh(0.7 * spread + 0.3 * np.diag(spread.diagonal()) + 0.5 * np.eye(len(spread)))
    return vectors / np.sqrt(values)


def _log_distance(a: Array, b: Array) -> Array:
    return np.log(np.linalg.norm(a - b, axis=-1) + 0.5)
