"""What propagation needs of a point tracker."""

from collections.abc import Sequence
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
