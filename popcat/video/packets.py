"""A table of a file's video packets, read without decoding: their order on screen, their times and the keyframes."""

from collections.abc import Iterator
from dataclasses import dataclass

import av
import numpy as np
from av.container import InputContainer

from popcat.core.boxes import Array
from popcat.core.limits import MOST_FRAMES
from popcat.video.container import codec_of, family_of, has_browser_clock

# These state when each picture is shown. The others state only when it is decoded, or nothing, and FFmpeg guesses.
_STATE_DISPLAY_TIMES = {"mov", "matroska", "mpegts", "flv", "mxf"}
_CLOCK_MAY_JUMP = {"mpegts", "mpeg"}  # Their clock wraps every 26.5 hours, and restarts where recordings are joined.
_LONGEST_STALL = 10.0  # Seconds. FFmpeg, too, takes a longer step in such a stream for a jump of the clock.
_USUAL_RATE = 25  # For a stream that states no rate.
_PROGRESSIVE = 1  # FFmpeg's AV_FIELD_PROGRESSIVE.
_VP8_SHOWN = 0x10  # A bit of the first byte. Without it, the packet is only a reference for others.


@dataclass(frozen=True, eq=False)
class Packets:
    """One row for each packet, in the file's order.

    A packet's `place` is its position when sorted by time. Unless `order_is_known`, only the decoder can tell which
    packet's picture belongs in which place.
    """

    offsets: Array
    sizes: Array
    stamps: Array  # What to seek to, in the stream's time base; NaN where the file gives none.
    is_keyframe: Array
    is_shown: Array
    places: Array
    seconds: Array
    lengths: Array  # Seconds.
    order_is_known: bool
    whole_count: int
    end_of_all_streams: float

    def __len__(self) -> int:
        return len(self.places)

    def timing(self, rows: Array, stream: av.VideoStream) -> tuple[Array, float]:
        """The seconds at which a player shows these packets' pictures, in order, and at which the last one ends."""
        rows = rows[np.argsort(self.places[rows])]
        times = self.seconds[rows]
        if not has_browser_clock(stream):
            times = times - times[0]
        last = self.lengths[rows[-1]] or (len(times) > 1 and times[-1] - times[-2]) or 1 / _USUAL_RATE
        return times, float(times[-1] + last)


def packets_of(container: InputContainer, stream: av.VideoStream, *, with_others: bool = False) -> Iterator[av.Packet]:
    """One packet for each picture. Camcorders store the two fields of an interlaced one apart, and these are joined."""
    context = stream.codec_context
    may_have_fields = codec_of(stream) == "h264" and context.field_order != _PROGRESSIVE and context.framerate
    field_ticks = 1 / float(2 * context.framerate * (stream.time_base or 1)) if may_have_fields else 0
    first_field = None
    for packet in container.demux() if with_others else container.demux(stream):
        if not packet.size:
            continue
        is_field = 0.9 * field_ticks < (packet.duration or 0) < 1.1 * field_ticks  # Containers round a length.
        if packet.stream_index != stream.index or not is_field:
            yield packet
        elif first_field is None or (packet.is_keyframe and not first_field.is_keyframe):
            first_field = packet
        else:
            yield _joined(first_field, packet)
            first_field = None


def _joined(first: av.Packet, second: av.Packet) -> av.Packet:
    both: av.Packet = av.Packet(first.size + second.size)
    both.update(bytes(first) + bytes(second))
    both.stream, both.time_base, both.is_keyframe = first.stream, first.time_base, first.is_keyframe
    both.pts, both.dts, both.duration = first.pts, first.dts, (first.duration or 0) + (second.duration or 0)
    return both


def read_packets(container: InputContainer, stream: av.VideoStream) -> Packets:
    """Stops just past the limit on frames."""
    rows, end, is_vp8 = [], 0.0, codec_of(stream) == "vp8"
    ticks = [float(each.time_base or 0) for each in container.streams]
    for packet in packets_of(container, stream, with_others=True):
        length = packet.duration or 0
        end = max(end, ((packet.pts or packet.dts or 0) + length) * ticks[packet.stream_index])
        if packet.stream_index == stream.index:
            hidden = packet.is_discard or (is_vp8 and not memoryview(packet)[0] & _VP8_SHOWN)
            flags = packet.is_keyframe, not hidden, not packet.is_corrupt
            rows.append((packet.pos, packet.size, packet.pts, packet.dts, length, *flags))
            if len(rows) > MOST_FRAMES:
                break
    offsets, sizes, pts, dts, lengths, is_keyframe, is_shown, is_whole = np.array(rows, float).reshape(-1, 8).T

    # FFmpeg judges H.264's keyframes by their content, so only the file's index knows that a damaged one was one.
    if len(rows) and len(index := stream.index_entries) and index[0].timestamp in (pts[0], dts[0]):
        is_keyframe[0] = is_keyframe[0] or index[0].is_keyframe
    family, tick = family_of(stream), ticks[stream.index]
    stated = family in _STATE_DISPLAY_TIMES and not np.isnan(pts).any()
    clock = pts if stated or np.isnan(dts).all() else dts
    if family == "matroska" and 0 < (early := np.isnan(pts)).sum() < len(pts):
        clock = pts.copy()  # FFmpeg leaves out the times that are below zero.
        clock[early] = np.nanmin(pts) - np.arange(early.sum(), 0, -1) * np.maximum(lengths[early], 1)
    lengths = lengths * tick
    if np.isnan(clock).all():
        lengths = np.full(len(rows), 1 / float(stream.codec_context.framerate or _USUAL_RATE))
    seconds = _filled(clock * tick, lengths)
    if family in _CLOCK_MAY_JUMP:
        seconds = seconds - _clock_jumps(_filled(dts * tick, lengths))
    if not stated:
        seconds = np.sort(seconds)

    # A raw stream that was wrapped in MP4 has rising times even where its pictures are stored out of order.
    plausible = not stream.codec_context.has_b_frames or bool((np.diff(seconds) < 0).any())
    distinct = len(np.unique(seconds)) == len(seconds)
    return Packets(
        offsets=offsets,
        sizes=sizes,
        stamps=pts if family in ("mov", "matroska") else dts,
        is_keyframe=(is_keyframe > 0) & (family != "gif"),  # A GIF's pictures are painted over one another.
        is_shown=is_shown > 0,
        places=np.argsort(np.argsort(seconds, kind="stable")),
        seconds=seconds,
        lengths=lengths,
        order_is_known=(stated and plausible and distinct) or not stream.codec_context.codec.reorder,
        whole_count=int(is_whole.sum()),
        end_of_all_streams=end,
    )


def _filled(seconds: Array, lengths: Array) -> Array:
    """Give each packet that has no time the one that its neighbours and the packets' lengths imply."""
    known = np.flatnonzero(~np.isnan(seconds))
    steady = np.cumsum(np.r_[0, np.where(lengths > 0, lengths, 1 / _USUAL_RATE)])[:-1]
    if not len(known):
        return steady
    drift = np.interp(np.arange(len(seconds)), known, (seconds - steady)[known])
    return np.where(np.isnan(seconds), steady + drift, seconds)


def _clock_jumps(decoding_seconds: Array) -> Array:
    """How far the clock has jumped, in all, by each packet."""
    steps = np.diff(decoding_seconds)
    if not (steps > 0).any():
        return np.zeros(len(decoding_seconds))
    usual = np.median(steps[steps > 0])
    jumped = (steps < 0) | (steps > usual + _LONGEST_STALL)
    return np.cumsum(np.r_[0, np.where(jumped, steps - usual, 0)])
