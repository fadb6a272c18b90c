"""What the editor must know of a video, from as few of its bytes as possible."""

import io
from dataclasses import dataclass
from typing import IO

import numpy as np

from popcat.video.base import Timeline, check_limits
from popcat.video.clock import USUAL_RATE
from popcat.video.container import (
    cut_short,
    family_of,
    open_container,
    picture_stream,
    plays_in_browser,
    refusing_unreadable,
    size_of,
)
from popcat.video.packets import read_packets
from popcat.video.rate import rate_of

_PROBE_BYTES = 32_768  # FFmpeg would otherwise decode up to 5 MB, to learn what is not needed here.


@dataclass(frozen=True)
class Header:
    """`rate` is the editor's. Unless `is_exact`, it is the file's nominal rate, which is right if that is steady."""

    rate: float
    plays_in_browser: bool
    is_exact: bool


def read_header(file: IO[bytes] | io.RawIOBase, name: str) -> Header:
    """`file` is seekable, and `name` is for messages. MP4 and MOV have an index of every time; others have not."""
    source = _Blankable(file)
    with refusing_unreadable(name), open_container(source, probesize=str(_PROBE_BYTES)) as container:
        stream = picture_stream(container, name)
        size_wh, playable = size_of(stream), plays_in_browser(stream)
        # A fragmented MP4 spreads its index through the file, and counts only the frames of its first part.
        if family_of(stream) != "mov" or not stream.frames or len(stream.index_entries) > stream.frames:
            check_limits(name, 0, size_wh)
            nominal = stream.guessed_rate or stream.average_rate or USUAL_RATE
            return Header(round(float(nominal), 6), playable, is_exact=False)
        check_limits(name, stream.frames, size_wh)
        source.blank = True
        packets = read_packets(container, stream)
        if not packets.is_shown.any():
            raise cut_short(name)
        times, duration = packets.timing(np.flatnonzero(packets.is_shown), stream)
        return Header(rate_of(Timeline(size_wh, times, duration)), playable, is_exact=True)


class _Blankable:
    """A file that reads as zeros once `blank` is set.

    FFmpeg gives a picture's time only with its packet. From an MP4's index it gives the same times for blank packets.
    """

    def __init__(self, file: IO[bytes] | io.RawIOBase) -> None:
        self.blank = False
        self._file, self._size, self._position = file, file.seek(0, io.SEEK_END), 0

    def read(self, count: int) -> bytes:
        count = max(min(count, self._size - self._position), 0)
        if self.blank or not count:
            data = bytes(count)
        else:
            self._file.seek(self._position)
            data = self._file.read(count) or b""
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def tell(self) -> int:
        return self._position
