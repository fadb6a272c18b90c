"""A video file, through PyAV."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from popcat.core.boxes import Array
from popcat.progress import Advance
from popcat.video.appearance import Appearance
from popcat.video.base import Video, check_limits
from popcat.video.clock import FURTHEST_REORDERING
from popcat.video.container import (
    cut_short,
    family_of,
    has_browser_clock,
    open_container,
    picture_stream,
    plays_in_browser,
    refusing_unreadable,
    size_of,
)
from popcat.video.contrast import Stretch, sample_indices
from popcat.video.decoder import Decoded, Decoder
from popcat.video.packets import Packets, read_packets

_WORTH_A_SEEK = 8  # Pictures. A seek empties the decoder's threads, which costs about as much as decoding these.
_STATE_THEIR_LENGTH = {"mov", "matroska", "avi", "flv", "asf", "mxf"}  # FFmpeg estimates the length of the others.
_EMPTY_PACKET_BYTES = 8  # MPEG-4 says "the same again" in a packet this small, which decodes to nothing.


@dataclass(frozen=True, eq=False)
class FileVideo(Video):
    """`places` gives each frame's place among the packets, of which some are never shown."""

    packets: Packets
    places: Array
    appearance: Appearance

    def damaged_frames(self, advance: Advance) -> list[int]:
        repeats = set(self.packets.places[self.packets.sizes <= _EMPTY_PACKET_BYTES].tolist())
        rows = np.full(len(self.packets.seconds), np.nan)
        rows[self.packets.places] = np.arange(len(self.packets))
        rows, damaged = rows[self.places], np.zeros(len(self), bool)
        for index, (place, picture) in enumerate(zip(self.places, self._decoded(range(len(self))), strict=True)):
            if picture.frame.is_corrupt if picture.place == place else place not in repeats:
                # Frames that are shown just before this one, but stored after it, are built from it.
                before = slice(max(index - FURTHEST_REORDERING, 0), index)
                damaged[before] |= rows[before] > rows[index]
                damaged[index] = True
            advance((index + 1) / len(self))
        return np.flatnonzero(damaged).tolist()

    def _read(self, wanted: list[int], size_wh: tuple[int, int]) -> Iterator[Array]:
        for picture in self._pixels(wanted):
            yield self.appearance.upright(
                picture if picture.dtype == np.uint8 else self._stretch.apply(picture), size_wh
            )

    @cached_property
    def _stretch(self) -> Stretch:
        return Stretch.of(self._pixels(sample_indices(len(self))))

    def _pixels(self, wanted: list[int]) -> Iterator[Array]:
        reformatter = VideoReformatter()
        for _, frame in self._decoded(wanted):
            pixels = self.appearance.pixels(frame, reformatter)
            # Pixels that need no conversion are the decoder's own, and it may build the next picture on them.
            yield pixels.copy() if frame.format.name == "bgr24" else pixels

    def _decoded(self, wanted: Iterable[int]) -> Iterator[Decoded]:
        """Decode with threads until there is a sign of damage, and from there without, to lose no more than must be."""
        places = self.places[list(wanted)].tolist()
        done = 0
        with refusing_unreadable(self.path.name):
            for threads in (True, False):
                if done == len(places):
                    return
                with closing(Decoder(self.path, self.packets, threads=threads)) as decoder:
                    for picture in _shown_at(places[done:], decoder):
                        if threads and (picture.place != places[done] or picture.frame.is_corrupt):
                            break
                        done += 1
                        yield picture


def _shown_at(places: list[int], decoder: Decoder) -> Iterator[Decoded]:
    """For each of these rising places, its picture; failing that, the last one before it, or else the first of all."""
    starts = np.union1d([0], np.flatnonzero(decoder.packets.is_keyframe))
    start_places = np.maximum.accumulate(decoder.packets.places[starts])
    pictures: Iterator[Decoded] = iter(())
    current: Decoded | None = None
    for place in places:
        nearest = int(np.searchsorted(start_places, place, "right")) - 1 - decoder.keyframes_to_settle
        if current is None or (nearest > 0 and start_places[nearest] > current.place + _WORTH_A_SEEK):
            current, pictures = _first_picture(decoder, starts[: max(nearest, 0) + 1], place)
        while current.place < place and (following := next(pictures, None)):
            if following.place > place:
                pictures = chain([following], pictures)
                break
            current = following
        yield current


def _first_picture(decoder: Decoder, starts: Array, place: int) -> tuple[Decoded, Iterator[Decoded]]:
    """Go back through the keyframes `starts`, in growing steps, to one whose first picture is not after `place`."""
    back = 1
    while True:
        row = int(starts[max(len(starts) - back, 0)])
        pictures = decoder.pictures_from(row)
        first = next(pictures, None)
        if first and (first.place <= place or row == 0):
            return first, pictures
        if row == 0:
            raise cut_short(decoder.path.name)
        back = max(2 * back, 1 + decoder.keyframes_to_settle)


def open_file(path: Path) -> FileVideo:
    with refusing_unreadable(path.name), open_container(path) as container:
        stream = picture_stream(container, path.name)
        check_limits(path.name, 0 if family_of(stream) == "avi" else stream.frames, size_of(stream))
        packets = read_packets(container, stream)
        check_limits(path.name, len(packets), size_of(stream))
        if not len(packets) or _is_truncated(container, stream, packets):
            raise cut_short(path.name)
        first, places = _opening(path, packets)
        check_limits(path.name, len(places), (first.width, first.height))
        timed = places.copy()
        if not packets.order_is_known and len(places) > 1:
            timed[0] = places[1] - 1  # Any packets that were left out are shown before the first frame.
        times, duration = packets.timing(timed, stream)
        appearance = Appearance.of(first, stream)
        has_sound = has_browser_clock(stream) and len(container.streams) > 1
        return FileVideo(
            size_wh=appearance.size_wh,
            times=times,
            duration=duration,
            sound_end=(container.duration or 0) / av.time_base if has_sound else 0.0,
            path=path,
            plays_in_browser=plays_in_browser(stream) and bool(times[0] >= 0),  # No browser seeks below zero.
            packets=packets,
            places=places,
            appearance=appearance,
        )


def _opening(path: Path, packets: Packets) -> tuple[av.VideoFrame, Array]:
    """The first picture, and the places of the video's frames.

    A recording that starts between keyframes opens with packets that no player can show. They are not frames.
    """
    places = np.flatnonzero(packets.is_shown)
    with closing(Decoder(path, packets, threads=False)) as decoder:
        opening = list(islice(decoder.pictures_from(0), 1 if packets.order_is_known else 2))
        if not opening or not len(places):
            raise cut_short(path.name)
        starts_with_damage = decoder.rejected_a_packet and packets.is_keyframe[0]
    if not starts_with_damage:
        places = places[(places == opening[0].place) | (places >= opening[-1].place)]
    return opening[0].frame, places


def _is_truncated(container: InputContainer, stream: av.VideoStream, packets: Packets) -> bool:
    family, end, tick = family_of(stream), packets.end_of_all_streams, float(stream.time_base or 0)
    if family not in _STATE_THEIR_LENGTH:
        return False
    # An edit list may leave packets out, but the rest then reach the stream's stated end.
    if family == "mov" and packets.whole_count < stream.frames and end < (stream.duration or 0) * tick - 1e-3:
        return True
    promised = stream.frames * tick if family == "avi" and stream.frames else (container.duration or 0) / av.time_base
    length = end - min(packets.seconds.min(), 0)
    return bool(length < promised - max(0.25, 0.02 * promised))  # Muxers round, and some add the last frame's length.
