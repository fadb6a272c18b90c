"""A line and a zone, and what one object's boxes do at each. An object is where the centre of its box is."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import ArrayLike

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.errors import InputError

# In half boxes. An object that is never clear of a line has crossed it only if it moved further than a box jitters.
LEAST_TRAVEL = 0.5


@dataclass(frozen=True, eq=False)
class Line:
    """`normal` points down or to the right, so the order of the ends does not matter."""

    ends: Array
    normal: Array

    @classmethod
    def checked(cls, numbers: ArrayLike, size_wh: tuple[int, int]) -> "Line":
        ends = _points(numbers, "line")
        if len(ends) != 2 or (ends[0] == ends[1]).all():
            raise InputError("A line needs two different points: X1 Y1 X2 Y2.")
        start, end = ends.round().astype(int).tolist()
        if not cv2.clipLine((0, 0, *size_wh), start, end)[0]:
            raise _outside("line", size_wh)
        along_x, along_y = (ends[1] - ends[0]) / np.linalg.norm(ends[1] - ends[0])
        if abs(along_x) >= abs(along_y):
            return cls(ends, np.array([-along_y, along_x]) * np.sign(along_x))
        return cls(ends, np.array([along_y, -along_x]) * np.sign(along_y))

    @property
    def directions(self) -> tuple[str, str]:
        """The names for crossing with the normal, and against it."""
        return ("down", "up") if abs(self.normal[1]) >= abs(self.normal[0]) else ("right", "left")

    def crossings(self, xyxy: Array) -> Iterator[tuple[int, str]]:
        """The first row past the line, and the direction, for each crossing of one object's boxes.

        An object's side is settled on its first and last rows, and wherever its whole box is clear of the line. A
        crossing is a change of settled side, however often the centre passed to and fro in between.
        """
        centres = boxes.centres(xyxy)
        distances = (centres - self.ends[0]) @ self.normal
        half_boxes = np.maximum(boxes.sizes(xyxy) @ np.abs(self.normal) / 2, 0.5)
        is_past, is_settled = distances >= 0, np.abs(distances) > half_boxes
        if not is_settled.any() and abs(distances[-1] - distances[0]) < LEAST_TRAVEL * half_boxes.mean():
            return
        is_settled[[0, -1]] = True
        settled = np.flatnonzero(is_settled)
        passages = np.flatnonzero(is_past[1:] != is_past[:-1]) + 1
        for arrival in settled[1:][is_past[settled[1:]] != is_past[settled[:-1]]]:
            row = int(passages[passages <= arrival][-1])
            share = distances[row - 1] / (distances[row - 1] - distances[row])
            if self._between_ends(centres[row - 1] + share * (centres[row] - centres[row - 1])):
                yield row, self.directions[0 if is_past[row] else 1]

    def _between_ends(self, point: Array) -> bool:
        along = self.ends[1] - self.ends[0]
        return bool(0 <= (point - self.ends[0]) @ along <= along @ along)


@dataclass(frozen=True, eq=False)
class Zone:
    corners: Array

    @classmethod
    def checked(cls, numbers: ArrayLike, size_wh: tuple[int, int]) -> "Zone":
        """Two points are the opposite corners of a rectangle."""
        corners = _points(numbers, "zone").astype(np.float32)
        corners = boxes.corners(boxes.around(corners)) if len(corners) == 2 else corners
        if len(corners) < 3 or cv2.contourArea(cv2.convexHull(corners)) == 0:
            raise InputError("A zone needs an area: two opposite corners of a rectangle, or three corners or more.")
        if _crosses_itself(corners):
            raise InputError("The zone's border crosses itself. Give its corners in order around it.")
        if not cv2.fillPoly(np.zeros(size_wh[::-1], np.uint8), [corners.round().astype(np.int32)], (1,)).any():
            raise _outside("zone", size_wh)
        return cls(corners)

    def visits(self, xyxy: Array) -> Iterator[tuple[int, int]]:
        """The first and last row inside, for each visit. A visit ends once the object is half its size outside."""
        depths = np.array([cv2.pointPolygonTest(self.corners, xy, True) for xy in boxes.centres(xyxy).tolist()])
        inside = np.flatnonzero(depths >= 0)
        rows_away = np.cumsum(depths < -boxes.extents(xyxy) / 2)
        for rows in np.split(inside, np.flatnonzero(np.diff(rows_away[inside])) + 1):
            if len(rows):
                yield int(rows[0]), int(rows[-1])


def _points(numbers: ArrayLike, what: str) -> Array:
    values = np.asarray(numbers, float).ravel()
    if len(values) % 2 or not (np.abs(values) < 1e6).all():
        raise InputError(f"Give the {what} as pairs of numbers, X and Y in pixels.")
    if values.any() and (np.abs(values) <= 1).all():
        raise InputError(f"Give the {what} in pixels, not in fractions of the picture.")
    return values.reshape(-1, 2)


def _crosses_itself(corners: Array) -> bool:
    def straddles(edge: Array, other: Array) -> bool:
        """Whether the ends of `other` lie on opposite sides of the line through `edge`."""
        (along_x, along_y), offsets = edge[1] - edge[0], other - edge[0]
        return bool(np.prod(along_x * offsets[:, 1] - along_y * offsets[:, 0]) < 0)

    edges = np.array(list(pairwise([*corners, corners[0]])), float)
    return any(straddles(a, b) and straddles(b, a) for index, a in enumerate(edges) for b in edges[:index])


def _outside(what: str, size_wh: tuple[int, int]) -> InputError:
    return InputError(f"The {what} lies outside the {size_wh[0]}x{size_wh[1]} picture.")
