"""What training draws from: labelled pictures, and objects cut out to be pasted onto them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from popcat.core import boxes, outlines
from popcat.core.boxes import Array
from popcat.core.sampling import fully_visible
from popcat.core.tracks import Tracks
from popcat.detect import pyramid
from popcat.video.base import Timeline, resized

_MARGIN = 3  # Pixels around a cut-out, for its soft edge.
# Long axes that agree less than this, outright or as a share of the shapes' elongation, have no common upright.
LEAST_ALIGNED, LEAST_ALIGNED_SHARE = 0.15, 0.55


@dataclass(frozen=True)
class TrainingFrame:
    """A picture at the training scale. Every object in it is in `objects`, or lies in one of the `unknown` boxes.

    `index` is the frame's number in its video, and `drawn` is by a person. An object's score says how far the edges of
    its box are taught, from 0 to 1. `mistakes` are boxes where a model saw an object that is not there.
    """

    index: int
    picture: Array
    objects: Tracks
    unknown: Array
    drawn: bool
    mistakes: Array = field(default_factory=lambda: np.zeros((0, 4)))

    @cached_property
    def levels(self) -> list[Array]:
        return [_at_level(self.picture, level) for level in range(pyramid.MOST_LEVELS)]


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
    if len(axes) < 3:
        return False
    # The real part is 1 for a level rod and -1 for an upright one, so it cancels out over objects at any angle.
    return bool(abs(axes.real.mean()) < max(LEAST_ALIGNED, LEAST_ALIGNED_SHARE * np.abs(axes).mean()))


def in_class_without_outlines(objects: Tracks) -> Array:
    """Those are cut out as plain boxes. A class that is never pasted is hardly learnt, if it is rare."""
    return ~np.isin(objects.classes, objects.classes[objects.has_polygon])


def gather(
    pictures: Iterable[tuple[int, Array]],
    video: Timeline,
    objects: Tracks,
    *,
    frames: Array,
    cut: Array,
    unknown: Tracks | None = None,
    edges: Array | float = 1.0,
    drawn: bool,
) -> Examples:
    """Make training frames of `frames`, and cut-outs of the rows marked in `cut`.

    `pictures` are those frames at the training scale, and boxes are in the video's pixels. `edges` is how far the
    edges of each box are taught.
    """
    examples, objects = Examples(), objects.changed(scores=edges)
    cut = _clearest(objects, cut, video.size_wh)
    for index, picture in pictures:
        size_wh = picture.shape[1], picture.shape[0]
        factor, here = np.divide(size_wh, video.size_wh), objects.frames == index
        rows = objects[here].scaled(factor)
        examples.cutouts.extend(_cut_out(picture, rows, int(row)) for row in np.flatnonzero(cut[here]))
        if index in frames:
            areas = (unknown or objects[:0]).on_frame(index).scaled(factor).xyxy
            rows = rows.changed(xyxy=boxes.clip(rows.xyxy, size_wh))
            examples.frames.append(TrainingFrame(index, picture, rows, areas, drawn))
    return examples


def _clearest(objects: Tracks, cut: Array, size_wh: tuple[int, int]) -> Array:
    """Those of `cut` that are in full view. A class with none makes do with those that touch another object."""
    clear = cut & fully_visible(objects, size_wh)
    return clear | (
        cut & boxes.clear_of_edge(objects.xyxy, size_wh) & ~np.isin(objects.classes, objects.classes[clear])
    )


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
