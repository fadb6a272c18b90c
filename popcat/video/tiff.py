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
    with path.open("rb") as file:
        return file.read(4) in _SIGNATURES


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Each codec has an error of its own, and bad tags raise all the built-in ones.
        raise UnreadableTiff from error


class Stack:
    """An open TIFF. A frame is one page, or one page for each of a microscope's channels. Close it when done."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with _reading():
            self._file = tifffile.TiffFile(path)

    def close(self) -> None:
        self._file.close()

    def frame_pages(self) -> list[tuple[int, ...]]:
        """The pages of each frame. Thumbnails are left out."""
        with _reading():
            pages = [number for number, page in enumerate(self._file.pages) if not page.aspage().is_reduced] or [0]
            series = self._file.series[0]
            # What remains without a page's own rows, columns and colours is such as time, depth and channel.
            count = len(series.shape) - len(series.keyframe.shape)
            sizes = dict(zip(series.axes[:count], series.shape[:count], strict=True))
            promised = math.prod(series.shape[:count])
        if len(pages) < promised:
            raise InputError(
                f"{self.path.name} is truncated, or only a part of a stack: it lists {len(pages)} of {promised} "
                "pages. Save it again, as one BigTIFF or as a folder of pictures."
            )
        channels = sizes.get("C", 1)
        if channels > _COLOURS or count - ("C" in sizes) > 1:
            shape = " x ".join(f"{size} {axis}" for axis, size in zip(series.axes[:count], series.shape, strict=False))
            raise InputError(
                f"{self.path.name} is a stack of {shape}, so it is unclear which pages are the frames. "
                f"Save one plane or a projection over time, with at most {_COLOURS} channels."
            )
        table = np.array(pages)
        table = table.reshape(channels, -1).T if series.axes[0] == "C" else table.reshape(-1, channels)
        return [tuple(row) for row in table.tolist()]

    def picture(self, pages: tuple[int, ...]) -> Array:
        """Grey or BGR, as deep as it is stored. Channels are shown as red, green and blue."""
        with _reading():
            planes = [self._page(number) for number in pages]
            return planes[0] if len(planes) == 1 else _as_bgr(np.dstack(planes))

    def _page(self, number: int) -> Array:
        page = self._file.pages[number].aspage()
        check_limits(self.path.name, 1, (page.imagewidth, page.imagelength))
        values = page.asarray()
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
