"""What every source of frames offers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import cv2

from popcat.core.boxes import Array
from popcat.core.limits import MOST_FRAMES, MOST_PIXELS
from popcat.errors import InputError
from popcat.progress import Advance


@dataclass(frozen=True, eq=False)
class Timeline:
    """A video's displayed size, the second at which a player shows each frame, and the second at which the last ends.

    A player goes on showing the last picture until `sound_end`, if that is later.
    """

    size_wh: tuple[int, int]
    times: Array
    duration: float
    sound_end: float = field(default=0.0, kw_only=True)

    def __len__(self) -> int:
        return len(self.times)

    @property
    def fps(self) -> float:
        """The mean rate."""
        return len(self) / (self.duration - float(self.times[0]))

    @property
    def playing_time(self) -> float:
        return max(self.duration, self.sound_end)

    def size_at(self, scale: float) -> tuple[int, int]:
        return max(round(self.size_wh[0] * scale), 8), max(round(self.size_wh[1] * scale), 8)


@dataclass(frozen=True, eq=False)
class Video(Timeline):
    path: Path
    plays_in_browser: bool

    def frames(
        self, indices: Iterable[int] | None = None, size_wh: tuple[int, int] | None = None
    ) -> Iterator[tuple[int, Array]]:
        """Yield (index from 0, upright BGR uint8 picture) in order: every frame, or just `indices`, at `size_wh`.

        A frame that cannot be read repeats the picture before it, so the others keep their numbers.
        """
        wanted = list(range(len(self))) if indices is None else sorted({int(index) for index in indices})
        if outside := [index for index in wanted[:1] + wanted[-1:] if not 0 <= index < len(self)]:
            raise InputError(f"{self.path.name} has no frame {outside[0] + 1}: its frames are 1 to {len(self)}.")
        return zip(wanted, self._read(wanted, size_wh or self.size_wh), strict=True)

    def damaged_frames(self, advance: Advance) -> list[int]:
        """Read everything, and return the indices of the frames that are lost or patched up."""
        raise NotImplementedError

    def _read(self, wanted: list[int], size_wh: tuple[int, int]) -> Iterator[Array]:
        raise NotImplementedError


def check_limits(name: str, frames: int, size_wh: tuple[int, int]) -> None:
    if frames > MOST_FRAMES:
        raise InputError(f"{name} has more than {MOST_FRAMES:,} frames, the limit. Cut it into shorter videos.")
    if size_wh[0] * size_wh[1] > MOST_PIXELS:
        raise InputError(f"{name} is {size_wh[0]}x{size_wh[1]}; the limit is 8K. Scale it down.")


def resized(picture: Array, size_wh: tuple[int, int]) -> Array:
    """Halve while that fits, then interpolate: as clean as area averaging, and several times quicker."""
    while picture.shape[1] >= 2 * size_wh[0] and picture.shape[0] >= 2 * size_wh[1]:
        picture = cv2.resize(picture, (picture.shape[1] // 2, picture.shape[0] // 2))
    return picture if picture.shape[1::-1] == size_wh else cv2.resize(picture, size_wh)
