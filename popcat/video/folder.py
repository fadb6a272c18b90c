"""Still pictures as a video: a folder of them, in the order of the numbers in their names, or a TIFF's pages."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby
from pathlib import Path

import cv2
import numpy as np

from popcat.core.boxes import Array
from popcat.errors import InputError
from popcat.progress import Advance
from popcat.video.base import Video, check_limits, resized
from popcat.video.contrast import Stretch, sample_indices
from popcat.video.tiff import TIFF_SUFFIXES, Stack, UnreadableTiff, frame_pages

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".webp", *TIFF_SUFFIXES}
FOLDER_FPS = 25.0  # Pictures have no rate of their own.
_DECIMAL = re.compile(r"(?<!\d)(?<!\d\.)(\d+)\.(\d+)(?!\.?\d)")  # Not a part of a date such as 2024.01.05.
_DIGITS = 20  # Numbers are padded to this many to sort as text. Nanoseconds since 1970 take 19.

Pages = tuple[int, ...]  # Of one frame in a TIFF. Empty for any other picture.


@dataclass(frozen=True, eq=False)
class FolderVideo(Video):
    """`files` and `pages` say where each frame is."""

    files: list[Path]
    pages: list[Pages]

    def damaged_frames(self, advance: Advance) -> list[int]:
        damaged = []
        for index, picture in enumerate(self._stored(range(len(self)))):
            if picture is None:
                damaged.append(index)
            advance((index + 1) / len(self))
        return damaged

    def _read(self, wanted: list[int], size_wh: tuple[int, int]) -> Iterator[Array]:
        for index, picture in zip(wanted, self._stored(wanted), strict=True):
            if picture is None:
                picture = self._stand_in(index)
            if picture.dtype != np.uint8:
                picture = (self._stretch or Stretch.of([picture])).apply(picture)
            picture = resized(np.ascontiguousarray(picture), size_wh)
            yield picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)

    def _stand_in(self, index: int) -> Array:
        """The last readable picture before this one, or else the first after it."""
        for picture in self._stored(chain(range(index - 1, -1, -1), range(index + 1, len(self)))):
            if picture is not None:
                return picture
        raise InputError(f"{self.files[index].name} is not a readable picture.")

    @cached_property
    def _stretch(self) -> Stretch | None:
        """None if the samples all have 8 bits, so that a deep picture is a stray one."""
        samples = self._stored(sample_indices(len(self)))
        deep = (picture for picture in samples if picture is not None and picture.dtype != np.uint8)
        first = next(deep, None)
        return None if first is None else Stretch.of(chain([first], deep))

    def _stored(self, indices: Iterable[int]) -> Iterator[Array | None]:
        for file, picture in _pictures((self.files[index], self.pages[index]) for index in indices):
            if picture is not None and picture.shape[1::-1] != self.size_wh:
                raise InputError(
                    f"{file.name} has a picture of {picture.shape[1]}x{picture.shape[0]}, which is not the same size "
                    f"as the first, {self.size_wh[0]}x{self.size_wh[1]}."
                )
            yield picture


def open_folder(folder: Path) -> FolderVideo:
    files = [file for file in folder.iterdir() if file.suffix.lower() in IMAGE_SUFFIXES and file.name[0] != "."]
    if not files:
        raise InputError(f"The folder {folder} holds no pictures.")
    check_limits(folder.name, len(files), (0, 0))
    return _video_of(folder, [(file, pages) for file in _in_order(files) for pages in _frames_in(file)])


def open_tiff(path: Path) -> FolderVideo:
    try:
        return _video_of(path, [(path, pages) for pages in frame_pages(path)])
    except UnreadableTiff as error:
        raise InputError(f"{path.name} is not a TIFF that can be read, or it is truncated.") from error


def _video_of(path: Path, frames: list[tuple[Path, Pages]]) -> FolderVideo:
    first = next((picture for _, picture in _pictures(frames) if picture is not None), None)
    if first is None:
        raise InputError(f"{frames[0][0].name} is not a readable picture.")
    size_wh = first.shape[1], first.shape[0]
    check_limits(path.name, len(frames), size_wh)
    return FolderVideo(
        size_wh=size_wh,
        times=np.arange(len(frames)) / FOLDER_FPS,
        duration=len(frames) / FOLDER_FPS,
        path=path,
        plays_in_browser=False,
        files=[file for file, _ in frames],
        pages=[pages for _, pages in frames],
    )


def _frames_in(file: Path) -> list[Pages]:
    if file.suffix.lower() in TIFF_SUFFIXES:
        with suppress(UnreadableTiff):
            return frame_pages(file)
    return [()]  # A TIFF by name may be another kind of picture. If not, it is one damaged frame.


def _pictures(frames: Iterable[tuple[Path, Pages]]) -> Iterator[tuple[Path, Array | None]]:
    """Each frame's file and its picture, grey or BGR and as deep as it is stored, or None if it cannot be read."""
    for (file, is_tiff), group in groupby(frames, lambda frame: (frame[0], bool(frame[1]))):
        stack = None
        try:
            for _, pages in group:
                picture = None
                with suppress(UnreadableTiff):
                    stack = stack or (Stack(file) if is_tiff else None)
                    picture = stack.picture(pages) if stack else _read_picture(file)
                yield file, picture
        finally:
            if stack:
                stack.close()


def _read_picture(file: Path) -> Array | None:
    """From memory, where OpenCV refuses a truncated JPEG. From a file, it fills the rest with grey."""
    with suppress(OSError, cv2.error):
        return cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    return None


def _in_order(files: list[Path]) -> list[Path]:
    number = r"(\d+)(?:\.(\d+))?" if _have_decimals([file.name for file in files]) else r"(\d+)()"

    def padded(match: re.Match[str]) -> str:
        return match[1].zfill(_DIGITS) + (match[2] or "").ljust(_DIGITS, "0")

    return sorted(files, key=lambda file: (re.sub(number, padded, file.name), file.name))


def _have_decimals(names: list[str]) -> bool:
    """Whether a dot between digits is a decimal point, as in 0.04 and 0.2, or comes before a count, as in cam1.12."""
    found = [pair for name in names for pair in _DECIMAL.findall(name)]
    wholes, fractions = {int(whole) for whole, _ in found}, {fraction for _, fraction in found} - {"0"}
    padded_width = max((len(fraction) for fraction in fractions if fraction.startswith("0")), default=0)
    if any(len(fraction) < padded_width for fraction in fractions):  # A count is padded throughout, or not at all.
        return True
    # A count reaches 10. Decimals mostly end in 0 when all have the same length, and both readings then agree.
    if not found or any(fraction.endswith("0") for fraction in fractions):
        return False
    return 0 in wholes or len(wholes) > 1 or padded_width > 0
