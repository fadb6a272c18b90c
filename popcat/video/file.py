"""A video file, through PyAV."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from popcat.core.boxes import Array
from popcat.core.limits import MOST_FRAMES
from popcat.errors import InputError
from popcat.video.base import Video, check_limits, resized

# Only containers that hold their own pictures: a playlist would make FFmpeg open other files and addresses.
_SAFE = {"format_whitelist": "mov,matroska,webm,avi,mpegts,mpeg,flv,asf,ogg,gif", "protocol_whitelist": "file"}
_INDEXED = {"mov", "matroska"}  # Containers whose timestamps can be trusted for seeking.
_PLAYABLE = {"mov": {"h264", "av1", "vp9"}, "matroska": {"h264", "av1", "vp8", "vp9"}}
_MISSING_AT_END = 2  # Packets at the end that may decode to nothing in a sound file.


@dataclass(frozen=True, eq=False)
class FileVideo(Video):
    """`stamps` are the frames' timestamps and `keyframes` their indices; both are empty where seeking is unsafe."""

    stamps: Array
    keyframes: Array
    quarter_turns: int

    def _read(self, wanted: list[int], size_wh: tuple[int, int]) -> Iterator[Array]:
        stored_wh = size_wh[::-1] if self.quarter_turns % 2 else size_wh
        with open_container(self.path) as container:
            container.streams.video[0].thread_type = "AUTO"
            decoded, position, frame = self._decode(container, 0), -1, None
            for index in wanted:
                keyframe = int(self.keyframes[self.keyframes <= index].max(initial=0))
                if keyframe > position + 8:
                    container.seek(int(self.stamps[keyframe]), stream=container.streams.video[0])
                    decoded = self._decode(container, keyframe)
                while position < index and (step := next(decoded, None)):
                    position, frame = step
                if frame is None or position < index - _MISSING_AT_END:
                    raise _cut_short(self.path)
                picture = resized(frame.to_ndarray(format="bgr24"), stored_wh)
                yield np.ascontiguousarray(np.rot90(picture, self.quarter_turns))

    def _decode(self, container: InputContainer, start: int) -> Iterator[tuple[int, av.VideoFrame]]:
        try:
            for count, frame in enumerate(container.decode(video=0), start):
                timed = len(self.stamps) and frame.pts is not None
                yield int(np.searchsorted(self.stamps, frame.pts or 0)) if timed else count, frame
        except av.FFmpegError as error:
            raise _cut_short(self.path) from error


def open_container(path: Path) -> InputContainer:
    return av.open(str(path), container_options=_SAFE, metadata_errors="replace")


def open_file(path: Path) -> FileVideo:
    try:
        with open_container(path) as container:
            if not container.streams.video:
                raise InputError(f"{path.name} has no picture.")
            stream = container.streams.video[0]
            check_limits(path, stream.frames, (stream.width, stream.height))
            first = next(container.decode(stream), None)
        if first is None:
            raise _cut_short(path)
        with open_container(path) as container:
            return _index(path, container, first)
    except av.FFmpegError as error:
        raise InputError(f"{path.name} is not a video that can be read, or it is truncated.") from error


def _index(path: Path, container: InputContainer, first: av.VideoFrame) -> FileVideo:
    """Read every packet's timestamp, without decoding."""
    stream, family = container.streams.video[0], container.format.name.split(",")[0]
    origin = (container.start_time or 0) / av.time_base
    packets, count, end = [], 0, 0.0
    for packet in container.demux():
        stamp = packet.pts if packet.pts is not None and family != "avi" else packet.dts
        if not packet.size or stamp is None:
            continue
        end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
        if packet.stream.index == stream.index:
            count += not packet.is_corrupt
            if not packet.is_discard:
                packets.append((stamp, packet.is_keyframe, packet.duration or 0))
            if count > MOST_FRAMES:
                break
    check_limits(path, count, (first.width, first.height))
    promised = (container.duration or 0) / av.time_base
    if family == "avi" and stream.frames and stream.time_base:
        promised = float(stream.frames * stream.time_base)
    if not packets or (family == "mov" and count < stream.frames and not _edited(stream, end)) or _short(end, promised):
        raise _cut_short(path)
    stamps, is_key, lengths = np.array(sorted(packets), np.int64).T
    tick = float(stream.time_base or 0)
    times = stamps * tick - (0 if family in _INDEXED else min(origin, stamps[0] * tick))
    last = lengths[-1] * tick or (times[-1] - times[-2] if len(times) > 1 else 1 / 25)
    turns = round(first.rotation / 90) % 4
    # Browsers widen or heighten non-square pixels, and never shrink them.
    ratio = float(stream.sample_aspect_ratio or 1)
    size = (round(first.width * max(ratio, 1)), round(first.height / min(ratio, 1)))
    seekable = family in _INDEXED and bool((np.diff(stamps) > 0).all())
    codec = stream.codec_context.codec.canonical_name
    return FileVideo(
        size_wh=size[::-1] if turns % 2 else size,
        times=np.maximum(times, 0),
        duration=float(times[-1] + last),
        path=path,
        stamps=stamps if seekable else stamps[:0],
        keyframes=np.flatnonzero(is_key * seekable),
        quarter_turns=turns,
        plays_in_browser=codec in _PLAYABLE.get(family, ()) and container.metadata.get("major_brand") != "qt  ",
    )


def _edited(stream: av.VideoStream, end: float) -> bool:
    """Whether the packets reach the stream's stated end, as when an edit list leaves out the others."""
    return end >= float((stream.duration or 0) * (stream.time_base or 0)) - 1e-3


def _short(end: float, promised: float) -> bool:
    return end < promised - max(0.25, 0.02 * promised)


def _cut_short(path: Path) -> InputError:
    return InputError(
        f"{path.name} is truncated or damaged: some of its frames cannot be read. Copy or export it again."
    )
