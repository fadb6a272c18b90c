"""What every source of frames offers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2

from popcat.core.boxes import Array
from popcat.core.limits import MOST_FRAMES, MOST_PIXELS
from popcat.errors import InputError


@dataclass(frozen=True, eq=False)
class Timeline:
    """A video's displayed size, the second at which a player shows each frame, and the second at which it ends."""

    size_wh: tuple[int, int]
    times: Array
    duration: float

    def __len__(self) -> int:
        return len(self.times)

    @property
    def fps(self) -> float:
        return len(self) / (self.duration - float(self.times[0]))

    def size_at(self, scale: float) -> tuple[int, int]:
        return max(round(self.size_wh[0] * scale), 8), max(round(self.size_wh[1] * scale), 8)


@dataclass(frozen=True, eq=False)
class Video(Timeline):
    path: Path
    plays_in_browser: bool

    def frames(
        self, indices: Iterable[int] | None = None, size_wh: tuple[int, int] | None = None
    ) -> Iterator[tuple[int, Array]]:
        """Yield (index from 0, upright BGR uint8 picture) in order: every frame, or just `indices`, at `size_wh`."""
        wanted = list(range(len(self))) if indices is None else sorted({int(index) for index in indices})
        return zip(wanted, self._read(wanted, size_wh or self.size_wh), strict=True)

    def _read(self, wanted: list[int], size_wh: tuple[int, int]) -> Iterator[Array]:
        raise NotImplementedError


def check_limits(path: Path, frames: int, size_wh: tuple[int, int]) -> None:
    if frames > MOST_FRAMES:
        raise InputError(f"{path.name} has more than {MOST_FRAMES:,} frames, the limit. Cut it into shorter videos.")
    if size_wh[0] * size_wh[1] > MOST_PIXELS:
        raise InputError(f"{path.name} is {size_wh[0]}x{size_wh[1]}; the limit is 8K. Scale it down.")


def resized(picture: Array, size_wh: tuple[int, int]) -> Array:
    """Halve while that fits, then interpolate: as clean as area averaging, and several times quicker."""
    while picture.shape[1] >= 2 * size_wh[0] and picture.shape[0] >= 2 * size_wh[1]:
        picture = cv2.resize(picture, (picture.shape[1] // 2, picture.shape[0] // 2))
    return picture if picture.shape[1::-1] == size_wh else cv2.resize(picture, size_wh)
