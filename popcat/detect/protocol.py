"""What the labelling pass needs of a detector."""

from collections.abc import Sequence
from typing import Protocol

from popcat.core.boxes import Array
from popcat.core.tracks import Tracks

LOWEST_SCORE = 0.1  # ByteTrack's. A half-hidden object may score little more, and lower boxes are mostly clutter.


class Detector(Protocol):
    class_names: tuple[str, ...]
    speed: float  # How fast its objects are expected to move, in their own sizes a second.

    def scale_for(self, size_wh: tuple[int, int]) -> float:
        """The factor by which a video of this size is best resized before `detect` sees it."""
        ...

    def detect(self, pictures: Sequence[Array]) -> list[Tracks]:
        """Find objects in BGR pictures of one size, in those pictures' pixels.

        Scores reach down to `LOWEST_SCORE`: weak boxes continue a track, but never make one.
        """
        ...
