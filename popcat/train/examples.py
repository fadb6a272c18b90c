"""What training draws from: labelled pictures, and objects cut out to be pasted onto them."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from popcat.core import boxes, outlines
from popcat.core.boxes import Array
from popcat.core.sampling import fully_visible
from popcat.core.tracks import Tracks
from popcat.detect import pyramid
from popcat.video import Video
from popcat.video.base import resized

_MARGIN = 3


@dataclass(frozen=True)
class TrainingFrame:
    """A picture at the training scale. Every object in it is in `objects`, or lies in one of the `unknown` boxes.

    `drawn` is by a person.
    """

    picture: Array
    objects: Tracks
    unknown: Array
    drawn: bool

    def at_level(self, level: int) -> Array:
        return _at_level(self.picture, level)


def _at_level(picture: Array, level: int) -> Array:
    width, height = (max(round(side * pyramid.STEP**level), 1) for side in picture.shape[1::-1])
    return resized(picture, (width, height))


@dataclass(frozen=True)
class Cutout:
    """One object as BGRA pixels, with its box and outline in those pixels. `outlined` is false for a plain box."""

    pixels: Array
    xyxy: Array
    polygon: Array
    class_index: int
    outlined: bool


@dataclass(frozen=True)
class Examples:
    frames: list[TrainingFrame] = field(default_factory=list)
    cutouts: list[Cutout] = field(default_factory=list)

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(self.frames + other.frames, self.cutouts + other.cutouts)

    def turning_classes(self) -> set[int]:
        by_class: dict[int, list[Array]] = {}
        for cutout in self.cutouts:
            by_class.setdefault(cutout.class_index, []).extend([cutout.polygon] if cutout.outlined else [])
        return {index for index, polygons in by_class.items() if turns_freely(polygons)}


def turns_freely(polygons: list[Array]) -> bool:
    """Whether objects of this kind lie at any angle, as fish and parts do, or share an upright, as people do."""
    shapes = [cv2.moments(polygon) for polygon in polygons]
    # Twice the angle of the long axis, as a complex number whose length is the elongation, from 0 to 1.
    axes = np.array([complex(m["mu20"] - m["mu02"], 2 * m["mu11"]) / max(m["mu20"] + m["mu02"], 1e-9) for m in shapes])
    return len(axes) >= 3 and bool(abs(axes.real.mean()) < max(0.15, 0.55 * np.abs(axes).mean()))


def gather(
    video: Video,
    size_wh: tuple[int, int],
    objects: Tracks,
    *,
    frames: Array,
    cut: Array,
    unknown: Tracks,
    drawn: bool,
) -> Examples:
    """Make training frames of `frames`, and cut-outs of the rows marked in `cut`."""
    factor = np.divide(size_wh, video.size_wh)
    examples = Examples()
    for frame, picture in video.frames([*frames, *objects.frames[cut]], size_wh):
        here = objects.frames == frame
        rows = objects[here].scaled(factor)
        whole = cut[here] & fully_visible(rows, size_wh)
        examples.cutouts.extend(_cut_out(picture, rows, int(row)) for row in np.flatnonzero(whole))
        if frame in frames:
            areas = unknown.on_frame(frame).scaled(factor).xyxy
            examples.frames.append(
                TrainingFrame(picture, rows.changed(xyxy=boxes.clip(rows.xyxy, size_wh)), areas, drawn)
            )
    return examples


def _cut_out(picture: Array, objects: Tracks, row: int) -> Cutout:
    """At the level of the pyramid that the object belongs to."""
    smaller = _at_level(picture, int(pyramid.level_of(boxes.extents(objects.xyxy[row]))))
    picture, one = smaller, objects[[row]].scaled(np.divide(smaller.shape[1::-1], picture.shape[1::-1]))
    box, polygon, outlined = one.xyxy[0], one.boxed_in().polygons[0], bool(one.has_polygon[0])
    reach = boxes.around(polygon) + np.array([-_MARGIN, -_MARGIN, _MARGIN + 1, _MARGIN + 1])
    left, top, right, bottom = boxes.clip(reach, picture.shape[1::-1]).astype(int)
    origin = np.array([left, top], np.float32)
    alpha = outlines.fill(np.zeros((bottom - top, right - left), np.uint8), polygon - origin, 255)
    pixels = np.dstack([picture[top:bottom, left:right], cv2.GaussianBlur(alpha, (3, 3), 0.6)])
    return Cutout(pixels, box - np.tile(origin, 2), polygon - origin, int(objects.classes[row]), outlined)
