"""Part of a video: a stretch of its frames, and an area of its picture."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from popcat.core import boxes, outlines
from popcat.core.boxes import Array
from popcat.core.tracks import Tracks
from popcat.errors import InputError
from popcat.settings import Choices
from popcat.video.base import Timeline, Video

MASK_GREY = 114  # What detectors are padded with, so a model learns nothing from it.
_CLOCK_SLACK = 1e-4  # Seconds, so that a frame which is shown at the very time asked for counts.


@dataclass(frozen=True)
class Part:
    """`frames` have the whole video's numbers. `region` is a polygon in pixels, or None for the whole picture."""

    frames: range
    region: Array | None = None

    @classmethod
    def of(cls, settings: Choices, video: Timeline) -> "Part":
        first = _frame_at(settings.start, video, "left") if settings.start else 0
        last = min(_frame_at(settings.end, video, "right"), len(video) - 1) if settings.end else len(video) - 1
        if first >= len(video):
            raise InputError(f"The start, {settings.start}, is past the end of the video: it has {len(video)} frames.")
        if last < first:
            raise InputError(f"The end, {settings.end}, comes before the start, {settings.start or 1}.")
        part = cls(range(first, last + 1), polygon_of(settings.region))
        if part.region is not None and not part.mask(video.size_wh).any():
            raise InputError("The region covers none of the {}x{} picture. Give it in pixels.".format(*video.size_wh))
        return part

    def holds(self, rows: Tracks) -> Array:
        """An object is in the region if the centre of its box is."""
        inside = (rows.frames >= self.frames.start) & (rows.frames < self.frames.stop)
        if self.region is not None:
            centres = boxes.centres(rows.xyxy).tolist()
            inside &= np.array([cv2.pointPolygonTest(self.region, xy, False) >= 0 for xy in centres], bool)
        return inside

    def mask(self, size_wh: tuple[int, int]) -> Array:
        canvas = np.zeros(size_wh[::-1], np.uint8)
        return canvas == 0 if self.region is None else outlines.fill(canvas, self.region, 1) > 0

    def masked(self, picture: Array) -> Array:
        """Grey outside the region, where objects have no labels."""
        if self.region is None:
            return picture
        return np.where(self.mask(picture.shape[1::-1])[..., None], picture, np.uint8(MASK_GREY))


def polygon_of(numbers: tuple[float, ...] | None) -> Array | None:
    """Two points are opposite corners of a rectangle."""
    if not numbers:
        return None
    points = np.array(numbers, np.float32).reshape(-1, 2)
    return boxes.corners(boxes.around(points)) if len(points) == 2 else points


def _frame_at(moment: str, video: Timeline, side: str) -> int:
    """A frame number, or for a time: the first frame from then on, or with "right" the last one up to then."""
    if ":" not in moment:
        return int(moment) - 1
    seconds = sum(float(part) * 60**place for place, part in enumerate(reversed(moment.split(":"))))
    if side == "left":
        return int(np.searchsorted(video.times, seconds - _CLOCK_SLACK))
    return int(np.searchsorted(video.times, seconds + _CLOCK_SLACK)) - 1


@dataclass(frozen=True, eq=False)
class Stretch(Video):
    """Some frames of a video as a video of their own, which counts from 0."""

    whole: Video
    first: int

    @classmethod
    def of(cls, video: Video, frames: range) -> "Stretch":
        times = np.append(video.times, video.duration)[frames.start : frames.stop + 1] - video.times[frames.start]
        return cls(video.size_wh, times[:-1], float(times[-1]), video.path, video.plays_in_browser, video, frames.start)

    def from_whole(self, rows: Tracks) -> Tracks:
        return rows.changed(frames=rows.frames - self.first).within(range(len(self)))

    def to_whole(self, rows: Tracks) -> Tracks:
        return rows.changed(frames=rows.frames + self.first)

    def _read(self, wanted: list[int], size_wh: tuple[int, int]) -> Iterator[Array]:
        return (picture for _, picture in self.whole.frames(np.add(wanted, self.first), size_wh))
