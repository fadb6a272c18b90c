"""A table of a file's video packets, read without decoding: their order on screen, their times and the keyframes."""

from collections.abc import Iterator
from dataclasses import dataclass

import av
import numpy as np
from av.container import InputContainer

from popcat.core.boxes import Array
from popcat.core.limits import MOST_FRAMES
from popcat.video import clock
from popcat.video.container import codec_of, family_of, has_browser_clock

# These state when each picture is shown. The others state only when it is decoded, or nothing, and FFmpeg guesses.
_STATE_DISPLAY_TIMES = {"mov", "matroska", "mpegts", "flv", "mxf"}
_CLOCK_MAY_JUMP = {"mpegts", "mpeg"}  # Their clock wraps every 26.5 hours, and restarts where recordings are joined.
_PACKED_TIGHTLY = {"matroska", "flv"}  # Between their packets are headers, and otherwise only what FFmpeg skipped.
_LONGEST_HEADER = 100  # Bytes.
_PROGRESSIVE = 1  # FFmpeg's AV_FIELD_PROGRESSIVE.
_VP8_SHOWN = 0x10  # A bit of the first byte. Without it, the packet is only a reference for others.


@dataclass(frozen=True, eq=False)
class Packets:
    """A packet has a row, in the file's order, and a place, in the order of time. A lost packet has only a place.

    Unless `order_is_known`, only the decoder can tell which packet's picture belongs in which place.
    """

    # By row.
    offsets: Array
    sizes: Array
    stamps: Array  # What to seek to, in the stream's time base; NaN where the file gives none.
    is_keyframe: Array
    places: Array
    # By place.
    is_shown: Array
    seconds: Array
    lengths: Array  # Seconds, or 0.

    order_is_known: bool
    whole_count: int
    end_of_all_streams: float

    def __len__(self) -> int:
        return len(self.places)

    def timing(self, places: Array, stream: av.VideoStream) -> tuple[Array, float]:
        """The seconds at which a player shows these places, and at which the last one ends."""
        times = self.seconds[places]
        if not has_browser_clock(stream):
            times = times - times[0]
        last = self.lengths[places[-1]] or (len(times) > 1 and times[-1] - times[-2]) or 1 / clock.USUAL_RATE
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
    table, end = _scan(container, stream)
    offsets, sizes, pts, dts, ticks, is_keyframe, is_shown, is_corrupt, skipped_bytes = table.T
    family, lengths = family_of(stream), ticks * float(stream.time_base or 0)
    # FFmpeg judges H.264's keyframes by their content, so only the file's index knows that a damaged one was one.
    if len(table) and len(index := stream.index_entries) and index[0].timestamp in (pts[0], dts[0]):
        is_keyframe[0] = is_keyframe[0] or index[0].is_keyframe

    is_stated = family in _STATE_DISPLAY_TIMES and not np.isnan(pts).any()
    if np.isnan(pts).all() and np.isnan(dts).all():
        lengths = np.full(len(table), 1 / float(stream.codec_context.framerate or clock.USUAL_RATE))
    seconds = _seconds(pts, dts, lengths, stream, is_stated=is_stated)
    # A raw stream that was wrapped in MP4 has rising times even where its pictures are stored out of order.
    is_plausible = not stream.codec_context.has_b_frames or bool((np.diff(seconds) < 0).any())
    is_distinct = len(np.unique(seconds)) == len(seconds)

    follows_junk = skipped_bytes > _LONGEST_HEADER
    is_tight = family in _PACKED_TIGHTLY and follows_junk.sum() <= 1 + len(table) / 20  # Not so with transparency.
    lost = clock.lost_times(seconds, (is_corrupt > 0) | (follows_junk & is_tight) | (family == "mxf"))
    order = np.argsort(np.r_[seconds, lost], kind="stable")
    return Packets(
        offsets=offsets,
        sizes=sizes,
        stamps=pts if family in ("mov", "matroska") else dts,
        is_keyframe=(is_keyframe > 0) & (family != "gif"),  # A GIF's pictures are painted over one another.
        places=np.argsort(order)[: len(table)],
        is_shown=np.r_[is_shown > 0, np.ones(len(lost), bool)][order],
        seconds=np.r_[seconds, lost][order],
        lengths=np.r_[lengths, np.zeros(len(lost))][order],
        order_is_known=(is_stated and is_plausible and is_distinct) or not stream.codec_context.codec.reorder,
        whole_count=len(table) - int(is_corrupt.sum()),
        end_of_all_streams=end,
    )


def _scan(container: InputContainer, stream: av.VideoStream) -> tuple[Array, float]:
    """The video packets' facts, NaN where the file lacks one, and the second at which the last stream ends."""
    rows, end, is_vp8 = [], 0.0, codec_of(stream) == "vp8"
    ticks = [float(each.time_base or 0) for each in container.streams]
    read_to, skipped = None, 0
    for packet in packets_of(container, stream, with_others=True):
        length, start = packet.duration or 0, packet.pos or 0
        end = max(end, ((packet.pts or packet.dts or 0) + length) * ticks[packet.stream_index])
        skipped = max(skipped, start - (read_to or start))
        read_to = max(start, read_to or 0) + packet.size
        if packet.stream_index == stream.index:
            is_hidden = packet.is_discard or (is_vp8 and not memoryview(packet)[0] & _VP8_SHOWN)
            flags = packet.is_keyframe, not is_hidden, packet.is_corrupt
            rows.append((packet.pos, packet.size, packet.pts, packet.dts, length, *flags, skipped))
            skipped = 0
            if len(rows) > MOST_FRAMES:
                break
    return np.array(rows, float).reshape(-1, 9), end


def _seconds(pts: Array, dts: Array, lengths: Array, stream: av.VideoStream, *, is_stated: bool) -> Array:
    """When each packet is shown. Unless that `is_stated`, these are the right times, but in the order of storage."""
    family, tick = family_of(stream), float(stream.time_base or 0)
    given = (pts if is_stated or np.isnan(dts).all() else dts) * tick
    if family == "matroska" and 0 < (early := np.isnan(pts)).sum() < len(pts):
        given = pts * tick  # FFmpeg leaves out the times that are below zero.
        given[early] = np.nanmin(given) - np.arange(early.sum(), 0, -1) * np.maximum(lengths[early], tick)
    seconds = clock.filled(given, lengths)
    if family in _CLOCK_MAY_JUMP:
        seconds = seconds - clock.jumps(clock.filled(dts * tick, lengths), lengths)
    # A program stream stamps blocks of bytes, so a small picture may get its neighbour's time.
    steady = clock.steady_times(lengths)
    if family == "mpeg" and len(seconds) and np.ptp(seconds - steady) < 2.5 * np.median(lengths):
        return steady
    return seconds if is_stated else np.sort(seconds)
