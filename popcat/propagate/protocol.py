"""What propagation needs of a point tracker."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from popcat.core.boxes import Array


class PointTracker(Protocol):
    name: str

    def follow(self, pictures: Sequence[Array], xyxy: Array) -> tuple[Array, Array]:
        """Follow boxes (N, 4) of the first BGR picture through all T pictures, and from the last back again.

        Returns the boxes on each picture (T, N, 4), and each one's forward-backward error in pixels (T, N):
        infinite where the tracker has lost the object.
        """
        ...


@dataclass(frozen=True)
class Standby:
    """A tracker too slow for every object. Once in a job, it follows so many lost objects through so many frames."""

    tracker: PointTracker
    objects: int
    frames: int

    @property
    def name(self) -> str:
        return self.tracker.name
