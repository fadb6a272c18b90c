"""TIFF files, whose pages may be the frames of a video."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from popcat.core.boxes import Array
from popcat.errors import InputError
from popcat.video.base import check_limits

TIFF_SUFFIXES = {".tif", ".tiff"}
_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")  # Both byte orders, of TIFF and of BigTIFF.
_COLOURS = 3


class UnreadableTiff(Exception):
    """The file, or one page of it, is damaged."""


def is_tiff(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(4) in _SIGNATURES
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from error


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Each codec has an error of its own, and bad tags raise all the built-in ones.
        raise UnreadableTiff from error


def frame_pages(path: Path) -> list[tuple[int, ...]]:
    """The pages of each frame: one, or one for each of a microscope's channels. Thumbnails are left out."""
    with _reading(), tifffile.TiffFile(path) as file:
        if not file.pages.is_multipage and not _is_packed(file) and not _is_cut_short(file):
            return [(0,)]
        series = file.series[0]
        # What remains without a page's own rows, columns and colours is such as time, depth and channel.
        shape = series.shape[: len(series.shape) - len(series.keyframe.shape)]
        sizes = dict(zip(series.axes, shape, strict=False))
        if _is_packed(file):
            pages = list(range(math.prod(shape) if series.is_truncated else 0))
        else:
            pages = [number for number, page in enumerate(file.pages) if not page.aspage().is_reduced]
        if len(pages) < math.prod(shape) or _is_cut_short(file):
            raise InputError(
                f"{path.name} is truncated, or only a part of a stack. Save it again, as one file or a picture a file."
            )
    # Programs that are not told what a stack's pages are call them channels.
    channels = 1 if len(shape) == 1 and shape[0] > _COLOURS else sizes.get("C", 1)
    if channels > _COLOURS or len(shape) - ("C" in sizes) > 1:
        described = " x ".join(f"{size} {axis}" for axis, size in zip(series.axes, shape, strict=False))
        raise InputError(
            f"{path.name} is a stack of {described}, so it is unclear which pages are the frames. "
            f"Save one plane or a projection over time, with at most {_COLOURS} channels."
        )
    table = np.reshape(pages, (channels, -1)).T if series.axes[0] == "C" else np.reshape(pages, (-1, channels))
    return [tuple(row) for row in table.tolist()]


def _is_packed(file: tifffile.TiffFile) -> bool:
    """Whether the pictures follow one another with only the first listed, as ImageJ saves a stack of over 4 GB."""
    return (file.imagej_metadata or {}).get("images", 1) > 1 and not file.pages.is_multipage


def _is_cut_short(file: tifffile.TiffFile) -> bool:
    """Whether the last page that can be read points to another. tifffile only logs that."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    return any(file.filehandle.read(file.tiff.offsetsize))


class Stack:
    """An open TIFF. Close it when done."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with _reading():
            self._file = tifffile.TiffFile(path)

    def close(self) -> None:
        self._file.close()

    def picture(self, pages: tuple[int, ...]) -> Array:
        """Grey or BGR, as deep as it is stored. Channels are shown as red, green and blue."""
        with _reading():
            planes = [self._page(number) for number in pages]
            return planes[0] if len(planes) == 1 else _as_bgr(np.dstack(planes))

    def _page(self, number: int) -> Array:
        is_packed = _is_packed(self._file)
        page = self._file.pages[0 if is_packed else number].aspage()
        check_limits(self.path.name, 1, (page.imagewidth, page.imagelength))
        values = (
            tifffile.memmap(self.path, mode="r").reshape(-1, *page.shape)[number].copy()
            if is_packed
            else page.asarray()
        )
        if page.axes[0] == "S":
            values = np.moveaxis(values, 0, -1)
        if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            values = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)[values]
        elif values.dtype == bool:
            values = values.astype(np.uint8) * 255
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            values = -values if values.dtype.kind == "f" else ~values
        elif page.photometric == PHOTOMETRIC.SEPARATED:  # Inks: cyan, magenta, yellow and black.
            values = (~values[..., :3] * (~values[..., 3:4] / np.iinfo(values.dtype).max)).astype(values.dtype)
        if values.ndim == 3:
            grey_with_alpha = values.shape[2] == 2 and any(page.extrasamples)
            values = values[..., 0] if grey_with_alpha else _as_bgr(values)
        return _upright(values, page.tags.valueof("Orientation", 1))


def _as_bgr(channels: Array) -> Array:
    rgb = np.zeros((*channels.shape[:2], _COLOURS), channels.dtype)
    rgb[..., : channels.shape[2]] = channels[..., :_COLOURS]
    return rgb[..., ::-1]


def _upright(picture: Array, orientation: int) -> Array:
    """`orientation` is the tag's value, from 1 to 8."""
    if orientation >= 5:
        picture = picture.swapaxes(0, 1)
    return picture[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
