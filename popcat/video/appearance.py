"""How a browser turns a decoded frame into the picture on screen: its colours, its shape, and which way up it is."""

from dataclasses import dataclass

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from popcat.core.boxes import Array
from popcat.video.base import resized
from popcat.video.container import plays_in_browser


@dataclass(frozen=True)
class Appearance:
    """A stored picture is first transposed, then flipped: these give all eight ways to turn and mirror it.

    `deep_format` is the pixel format in which to read measurements that need a contrast stretch.
    """

    size_wh: tuple[int, int]
    transposed: bool
    flipped_xy: tuple[bool, bool]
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
            deep_format=None if plays_in_browser(stream) else _deep_format(frame.format),
        )

    def pixels(self, frame: av.VideoFrame, reformatter: VideoReformatter) -> Array:
        """BGR uint8, or the values in `deep_format`, grey or BGR."""
        if self.deep_format:
            values = reformatter.reformat(frame, format=self.deep_format).to_ndarray()
            return values[..., ::-1] if values.ndim == 3 else values
        return reformatter.reformat(frame, format="bgr24").to_ndarray()

    def upright(self, picture: Array, size_wh: tuple[int, int]) -> Array:
        """An 8-bit picture as it is shown, in BGR, at `size_wh`."""
        picture = cv2.transpose(resized(picture, size_wh[::-1])) if self.transposed else resized(picture, size_wh)
        if picture.ndim == 2:
            picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)
        across, down = (-1 if flipped else 1 for flipped in self.flipped_xy)
        return np.ascontiguousarray(picture[::down, ::across])


def _deep_format(stored: av.VideoFormat) -> str | None:
    """Ten- and twelve-bit YUV is ordinary footage, exposed to fill its range. Deep grey or RGB is a sensor's counts."""
    bits = stored.components[0].bits
    is_grey = len(stored.components) <= 2
    if bits <= 8 or not (is_grey or stored.is_rgb or stored.is_bayer or bits >= 16):
        return None
    if "f32" in stored.name or "f16" in stored.name:
        return "grayf32le" if is_grey else "gbrpf32le"
    return "gray16le" if is_grey else "rgb48le"
