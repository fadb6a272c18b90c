"""How much of a place is behind the objects that were seen there."""

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.detect.observations import Observations

SOLID = 0.5  # The least score of a box that can hide another. A weaker one may not be there at all.


class Cover:
    def __init__(self, seen: Observations, pieces: list[Array]) -> None:
        rows = np.sort(np.concatenate(pieces))
        rows = rows[seen.boxes.scores[rows] > SOLID]
        self.xyxy = seen.boxes.xyxy[rows]
        self.bounds = np.searchsorted(seen.steps[rows], np.arange(len(seen.frames) + 1))

    def of(self, xyxy: Array, steps: Array) -> Array:
        """The share of each box that is covered on its examined frame, from 0 to 1."""
        shares, order = np.zeros(len(xyxy)), np.argsort(steps)
        present, starts = np.unique(steps[order], return_index=True)
        for step, rows in zip(present, np.split(order, starts)[1:], strict=True):
            shares[rows] = boxes.coverage(xyxy[rows], self.xyxy[self.bounds[step] : self.bounds[step + 1]]).sum(axis=1)
        return np.minimum(shares, 1)
