"""What the labelling pass needs of a detector."""

from collections.abc import Sequence
from typing import Protocol

from popcat.boxes import Array
from popcat.tracks import Tracks


class Detector(Protocol):
    name: str
    class_names: tuple[str, ...]

    def scale_for(self, size_wh: tuple[int, int]) -> float:
        """The factor by which a video of this size is best resized before `detect` sees it."""
        ...

    def detect(self, pictures: Sequence[Array]) -> list[Tracks]:
        """Find objects in BGR pictures of one size, in those pictures' pixels.

        Scores reach down to `LOWEST_SCORE`: the tracker uses weak boxes to continue tracks, never to start them.
        """
        ...


LOWEST_SCORE = 0.1
