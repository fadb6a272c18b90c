"""How a browser turns a decoded frame into the picture on screen: its colours, its shape, and which way up it is."""

from dataclasses import dataclass

import av
import cv2
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from popcat.core.boxes import Array
from popcat.video.base import resized
from popcat.video.container import codec_of, plays_in_browser

_UNSPECIFIED = 2  # FFmpeg's value for a colour tag that is not set.
_HIGH_DEFINITION = 720  # Rows. From here up, Chromium takes untagged colours for BT.709; FFmpeg always takes BT.601.


@dataclass(frozen=True)
class Appearance:
    """A stored picture is first transposed, then flipped: these give all eight ways to turn and mirror it.

    `deep_format` is the pixel format in which to read measurements that need a contrast stretch.
    """

    size_wh: tuple[int, int]
    transposed: bool
    flipped_xy: tuple[bool, bool]
    matrix: Colorspace | None  # In place of the frames' own.
    deep_format: str | None

    @classmethod
    def of(cls, frame: av.VideoFrame, stream: av.VideoStream) -> "Appearance":
        # A stored point (x, y) is shown at (ax + cy, bx + dy).
        matrix = frame.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        transposed = abs(b) > abs(a)
        # Browsers widen or heighten non-square pixels, and never shrink them.
        ratio = float(stream.sample_aspect_ratio or 1)
        width, height = round(frame.width * max(ratio, 1)), round(frame.height / min(ratio, 1))
        return cls(
            size_wh=(height, width) if transposed else (width, height),
            transposed=transposed,
            flipped_xy=(c < 0, b < 0) if transposed else (a < 0, d < 0),
            matrix=Colorspace.ITU709 if frame.height >= _HIGH_DEFINITION and _is_untagged(frame, stream) else None,
            deep_format=None if plays_in_browser(stream) else _deep_format(frame.format),
        )

    def pixels(self, frame: av.VideoFrame, reformatter: VideoReformatter) -> Array:
        """BGR uint8, or the values in `deep_format`, grey or BGR."""
        if self.deep_format:
            values = reformatter.reformat(frame, format=self.deep_format).to_ndarray()
            return values[..., ::-1] if values.ndim == 3 else values
        return reformatter.reformat(frame, format="bgr24", src_colorspace=self.matrix).to_ndarray()

    def upright(self, picture: Array, size_wh: tuple[int, int]) -> Array:
        """An 8-bit picture as it is shown, in BGR, at `size_wh`."""
        picture = cv2.transpose(resized(picture, size_wh[::-1])) if self.transposed else resized(picture, size_wh)
        if picture.ndim == 2:
            picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)
        across, down = (-1 if flipped else 1 for flipped in self.flipped_xy)
        return np.ascontiguousarray(picture[::down, ::across])


def _is_untagged(frame: av.VideoFrame, stream: av.VideoStream) -> bool:
    """In a codec whose colours Chromium then guesses. VP8's decoder always names a matrix."""
    codec = codec_of(stream)
    if codec == "vp8":
        return frame.color_primaries == _UNSPECIFIED
    return codec in ("h264", "hevc") and frame.colorspace == _UNSPECIFIED


def _deep_format(stored: av.VideoFormat) -> str | None:
    """Ten- and twelve-bit YUV is ordinary footage, exposed to fill its range. Deep grey or RGB is a sensor's counts."""
    bits = stored.components[0].bits
    is_grey = len(stored.components) <= 2
    if bits <= 8 or not (is_grey or stored.is_rgb or stored.is_bayer or bits >= 16):
        return None
    if "f32" in stored.name or "f16" in stored.name:
        return "grayf32le" if is_grey else "gbrpf32le"
    return "gray16le" if is_grey else "rgb48le"
