"""The shapes that labelling tools draw, each reduced to a box and perhaps an outline."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from popcat.core import boxes, outlines
from popcat.core.boxes import Array
from popcat.core.tracks import NO_ID, Tracks

_ELLIPSE_CORNERS = 32
# Pixels by which an outline may fall short of its box. One that is shorter has left out a part of the object.
_OUTLINE_SLACK = 2


@dataclass(frozen=True)
class Shape:
    """One row of `Tracks`. A score of 0 marks a region to ignore."""

    xyxy: Array
    polygon: Array | None = None
    frame: int = 0
    id: int = NO_ID
    label: str = "object"
    score: float = 1

    def scaled(self, factor_xy: Array) -> "Shape":
        polygon = None if self.polygon is None else (self.polygon * factor_xy).astype(np.float32)
        return replace(self, xyxy=self.xyxy * np.tile(factor_xy, 2), polygon=polygon)

    def with_facts(self, **facts: Any) -> "Shape":
        return replace(self, **facts)


def point(xy: ArrayLike) -> Shape:
    return Shape(np.tile(np.array(xy, float).reshape(2), 2))


def box(xyxy: ArrayLike, degrees: float = 0) -> Shape:
    """The upright box around one that is turned about its centre."""
    corners = np.array(xyxy, float).reshape(1, 4)
    if not degrees:
        return Shape(corners[0])
    turned = boxes.upright(boxes.to_ltwh(corners), np.array([degrees]))
    return Shape(boxes.from_centres(boxes.centres(corners), boxes.sizes(turned))[0])


def polygon(points_xy: ArrayLike) -> Shape:
    points = np.array(points_xy, np.float32).reshape(-1, 2)
    return Shape(boxes.around(points), points if len(points) >= 3 else None)


def ellipse(centre_xy: ArrayLike, radii_xy: ArrayLike, degrees: float = 0) -> Shape:
    (x, y), (radius_x, radius_y) = np.array(centre_xy, float), np.array(radii_xy, float)
    angles, turn = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False), np.exp(1j * np.radians(degrees))
    rim = x + 1j * y + turn * (radius_x * np.cos(angles) + 1j * radius_y * np.sin(angles))
    return polygon(np.column_stack([rim.real, rim.imag]))


def mask(pixels: Array, left_top: tuple[int, int] = (0, 0)) -> Shape:
    """`pixels` is boolean, and lies at `left_top` in the picture."""
    columns, rows = np.flatnonzero(pixels.any(axis=0)), np.flatnonzero(pixels.any(axis=1))
    if not len(rows):
        raise ValueError("a mask is empty")
    xyxy = np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1], float) + np.tile(left_top, 2)
    traced = outlines.trace(np.ascontiguousarray(pixels))
    return outlined(xyxy, None if traced is None else traced + np.array(left_top, np.float32))


def outlined(xyxy: Array, outline: Array | None) -> Shape:
    """A box, with the outline if that spans it and says more than the box does."""
    if outline is None or np.abs(boxes.around(outline) - xyxy).max() > _OUTLINE_SLACK:
        return Shape(xyxy)
    is_the_box = len(outline) == 4 and np.allclose(np.sort(outline, 0), np.sort(boxes.corners(xyxy), 0), atol=0.1)
    return Shape(xyxy, None if is_the_box else outline)


def to_tracks(shapes: Iterable[Shape]) -> Tracks:
    shapes = list(shapes)
    classes, names = classes_from([shape.label.strip() or "object" for shape in shapes])
    return Tracks.of(
        [shape.xyxy for shape in shapes],
        frames=[shape.frame for shape in shapes],
        ids=[shape.id for shape in shapes],
        scores=[shape.score for shape in shapes],
        classes=classes,
        polygons=[shape.polygon for shape in shapes],
        class_names=names,
    )


def classes_from(names: list[str]) -> tuple[Array, tuple[str, ...]]:
    """Class indices and their names: numbers in numeric order, words in order of appearance."""
    distinct = list(dict.fromkeys(names))
    if all(name.isdecimal() for name in distinct):
        distinct.sort(key=int)
    index = {name: position for position, name in enumerate(distinct)}
    return np.array([index[name] for name in names], np.int64), tuple(distinct) or ("object",)
