"""Opening a video file with PyAV, and what its kind of container can be trusted for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from popcat.errors import InputError

# Only containers that hold their own pictures: a playlist would make FFmpeg open other files and addresses.
_OPTIONS = {
    "format_whitelist": "mov,matroska,webm,avi,mpegts,mpeg,flv,asf,ogg,gif,mxf,h264,hevc,mpegvideo,m4v",
    "protocol_whitelist": "file",
    "fflags": "+sortdts",  # Reads an AVI by its index, so that a damaged packet is not skipped without a trace.
}
_PLAYABLE = {"mov": {"h264", "av1", "vp9"}, "matroska": {"h264", "av1", "vp8", "vp9"}}


def open_container(source: Path | Any, **options: str) -> InputContainer:
    """`source` is a path or a binary file object."""
    file = str(source) if isinstance(source, Path) else source
    return av.open(file, "r", container_options=_OPTIONS | options)


@contextmanager
def refusing_unreadable(name: str) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise InputError(f"{name} is not a video that can be read, or it is truncated.") from error


def picture_stream(container: InputContainer, name: str) -> av.VideoStream:
    """The first video stream that is not cover art."""
    for stream in container.streams.video:
        if not stream.disposition & Disposition.attached_pic:
            if stream.codec_context is None:
                raise InputError(f"{name} is in a codec that cannot be read. Export it as H.264.")
            return stream
    raise InputError(f"{name} has no picture.")


def family_of(stream: av.VideoStream) -> str:
    """FFmpeg's name for the kind of container: "mov" covers MP4, and "matroska" covers WebM."""
    return stream.container.format.name.split(",")[0]


def codec_of(stream: av.VideoStream) -> str:
    return stream.codec_context.codec.canonical_name


def size_of(stream: av.VideoStream) -> tuple[int, int]:
    """The width and height as stored, before any turn or stretch."""
    return stream.codec_context.width, stream.codec_context.height


def has_browser_clock(stream: av.VideoStream) -> bool:
    """Whether browsers open this kind of container, and so show each picture at the time that it states."""
    return family_of(stream) in _PLAYABLE


def plays_in_browser(stream: av.VideoStream) -> bool:
    quicktime = stream.container.metadata.get("major_brand") == "qt  "
    return codec_of(stream) in _PLAYABLE.get(family_of(stream), ()) and not quicktime


def cut_short(name: str) -> InputError:
    return InputError(f"{name} is truncated or damaged: some of its frames cannot be read. Copy or export it again.")
