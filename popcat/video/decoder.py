"""Decoding a file from any keyframe, so that every picture that comes out is known by its place in the video."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.video.frame import PictureType

from popcat.video.clock import FURTHEST_REORDERING
from popcat.video.container import codec_of, open_container, picture_stream
from popcat.video.packets import Packets, packets_of


class Decoded(NamedTuple):
    place: int
    frame: av.VideoFrame


class Decoder:
    """Moves forwards or backwards through one file. Close it when done.

    With `threads`, FFmpeg decodes several pictures at once, but one bad packet may then take good ones with it.
    """

    def __init__(self, path: Path, packets: Packets, *, threads: bool) -> None:
        self.path, self.packets, self.threads = path, packets, threads
        self.rejected_a_packet = False
        self.keyframes_to_settle = 0  # How many more pass, after starting at one, before pictures are whole.
        self._can_seek = True
        self._open()

    def close(self) -> None:
        # A thread that is still decoding may log through Python, and would then deadlock with the close.
        self._stream.codec_context.flush_buffers()
        self._container.close()

    def pictures_from(self, row: int) -> Iterator[Decoded]:
        """The pictures that can be trusted when decoding starts at this packet, in rising order of place."""
        self._go_to(row)
        self._stream.codec_context.flush_buffers()
        pictures = self._decode()
        if not self.packets.order_is_known:
            pictures = _in_true_places(pictures)
        if row:
            pictures = self._once_whole(pictures, row)
        if row and not self.packets.order_is_known:
            # The first one's place depends on pictures that are shown before it, and these were not decoded.
            next(pictures, None)
        return _rising(pictures)

    def _once_whole(self, pictures: Iterator[Decoded], row: int) -> Iterator[Decoded]:
        """Leave out the pictures that may depend on packets before `row`: a file may call any packet a keyframe."""
        if codec_of(self._stream) != "h264":
            return dropwhile(lambda picture: not picture.frame.key_frame, pictures)
        first = next(pictures, None)
        if first is None or first.frame.pict_type == PictureType.I:
            return chain([first] if first else [], pictures)
        # Low-latency H.264 mends the picture a strip at a time, in one sweep from each keyframe. FFmpeg may lose a
        # strip of the sweep that it starts on, and still call the picture whole, so a second one must pass.
        self.keyframes_to_settle = 2
        later = row + np.flatnonzero(self.packets.is_keyframe[row:])[self.keyframes_to_settle :]
        if not len(later):
            return iter(())
        return dropwhile(lambda picture: picture.place < self.packets.places[later[0]], chain([first], pictures))

    def _open(self) -> None:
        self._container = open_container(self.path)
        self._stream = picture_stream(self._container, self.path.name)
        self._stream.codec_context.thread_type = "AUTO" if self.threads else "NONE"
        self._unread: Iterator[av.Packet] = packets_of(self._container, self._stream)
        self._row = 0

    def _go_to(self, row: int) -> None:
        """Seek where that lands on a known packet. Otherwise pass over packets, which costs little next to decoding."""
        if row == self._row:
            return
        lost = False
        if row and self._can_seek and not np.isnan(self.packets.stamps[row]):
            self._can_seek = self._seek(row)
            lost = not self._can_seek
        if lost or row < self._row:
            self.close()
            self._open()
        while self._row < row and next(self._unread, None):
            self._row += 1

    def _seek(self, row: int) -> bool:
        """Whether the next packet is now a known one, at or before `row`."""
        try:
            self._container.seek(int(self.packets.stamps[row]), stream=self._stream)
            unread = packets_of(self._container, self._stream)
            packet = next(unread, None)
        except av.FFmpegError:
            return False
        if packet is None:
            return False
        same = np.flatnonzero((self.packets.offsets == packet.pos) & (self.packets.sizes == packet.size))
        if len(same) != 1 or same[0] > row:
            return False
        self._unread, self._row = chain([packet], unread), int(same[0])
        return True

    def _decode(self) -> Iterator[Decoded]:
        for packet in chain(self._unread, [None]):
            if packet is not None:
                if self._row >= len(self.packets):  # The file has grown since it was opened.
                    continue
                # The decoder hands a packet's timestamp on to its picture, so the place can travel as one.
                packet.pts, packet.dts = int(self.packets.places[self._row]), None
                self._row += 1
            try:
                frames = self._stream.codec_context.decode(packet)
            except av.FFmpegError:
                self.rejected_a_packet = True
                continue
            yield from (Decoded(frame.pts, frame) for frame in frames if frame.pts is not None)


def _in_true_places(pictures: Iterable[Decoded]) -> Iterator[Decoded]:
    """Move each picture on by the later packets that came out before it, and back by the earlier ones that follow it.

    Unlike counting, this works from any keyframe, and a lost picture does not shift the rest.
    """
    before: deque[int] = deque(maxlen=FURTHEST_REORDERING)
    waiting: deque[Decoded] = deque()
    for picture in chain(pictures, [None]):
        if picture:
            waiting.append(picture)
        while len(waiting) > (FURTHEST_REORDERING if picture else 0):
            place, frame = waiting.popleft()
            shift = sum(other > place for other in before) - sum(other.place < place for other in waiting)
            before.append(place)
            yield Decoded(place + shift, frame)


def _rising(pictures: Iterable[Decoded]) -> Iterator[Decoded]:
    """Leave out a picture that comes after its turn, as one may after damage."""
    last = -1
    for picture in pictures:
        if picture.place > last:
            last = picture.place
            yield picture
