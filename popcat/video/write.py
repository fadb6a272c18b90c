"""Writing video that every browser plays."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain, count
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc

from popcat.core.boxes import Array
from popcat.video.base import resized

_TICKS = 90_000
_BT601_MATRIX = 6  # FFmpeg's AVCOL_SPC_SMPTE170M, which PyAV does not name.


def write_video(
    path: Path,
    pictures: Iterable[Array],
    fps: float,
    times: Iterable[float] | None = None,
    quality: int = 20,
    *,
    most_bits_per_second: int | None = None,
) -> None:
    """Encode BGR pictures as H.264 in MP4, at a steady rate or at the given seconds. `quality` is x264's CRF."""
    pictures = iter(pictures)
    first = next(pictures)
    # H.264 in a browser needs even sides.
    height, width = first.shape[:2]
    size = width + width % 2, height + height % 2
    with av.open(str(path), "w", format="mp4", options={"movflags": "+faststart"}) as container:
        options = {"crf": str(quality), "preset": "veryfast", "g": "60"}
        if most_bits_per_second:
            options |= {"maxrate": str(most_bits_per_second), "bufsize": str(most_bits_per_second)}
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options)
        encoder = stream.codec_context
        encoder.width, encoder.height = size
        encoder.pix_fmt = "yuv420p"
        # Untagged, a tall picture would be read with another matrix than the one that it is converted with here.
        encoder.colorspace, encoder.color_range = _BT601_MATRIX, ColorRange.MPEG
        encoder.color_primaries, encoder.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        encoder.time_base = Fraction(1, _TICKS)
        tick = -1
        for second, picture in zip(
            count(0, 1 / fps) if times is None else times, chain([first], pictures), strict=False
        ):
            # Not `from_ndarray`: glibc fails to reuse its aligned copies, and memory grows by a picture a frame.
            frame = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(resized(picture, size)), format="bgr24")
            tick = max(round(second * _TICKS), tick + 1)  # A source may give two pictures the same time.
            frame.pts, frame.time_base = tick, Fraction(1, _TICKS)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
