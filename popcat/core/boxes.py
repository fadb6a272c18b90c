"""Geometry of boxes: float arrays of shape (N, 4) holding left, top, right and bottom, in pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def from_ltwh(ltwh: Array) -> Array:
    return np.concatenate([ltwh[..., :2], ltwh[..., :2] + ltwh[..., 2:]], axis=-1)


def to_ltwh(xyxy: Array) -> Array:
    return np.concatenate([xyxy[..., :2], sizes(xyxy)], axis=-1)


def from_centres(centres_xy: Array, sizes_wh: Array) -> Array:
    return np.concatenate([centres_xy - sizes_wh / 2, centres_xy + sizes_wh / 2], axis=-1)


def grown(xyxy: Array, factor: float) -> Array:
    """Each box at this many times its width and height, about the same centre."""
    return from_centres(centres(xyxy), sizes(xyxy) * factor)


def centres(xyxy: Array) -> Array:
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2


def sizes(xyxy: Array) -> Array:
    return xyxy[..., 2:] - xyxy[..., :2]


def areas(xyxy: Array) -> Array:
    return np.maximum(xyxy[..., 2] - xyxy[..., 0], 0) * np.maximum(xyxy[..., 3] - xyxy[..., 1], 0)


def extents(xyxy: Array) -> Array:
    """The side of a square of the same area: the one number used for an object's size."""
    return np.sqrt(areas(xyxy))


def around(points_xy: Array) -> Array:
    """The tight box of one set of points, shape (4,)."""
    return np.concatenate([points_xy.min(axis=0), points_xy.max(axis=0)])


def clip(xyxy: Array, size_wh: tuple[int, int]) -> Array:
    return np.clip(xyxy, 0, np.array(size_wh * 2, dtype=xyxy.dtype))


def share_inside(xyxy: Array, size_wh: tuple[int, int]) -> Array:
    """How much of each box lies in a picture of this size, from 0 to 1."""
    return areas(clip(xyxy, size_wh)) / np.maximum(areas(xyxy), 1e-9)


def clear_of_edge(xyxy: Array, size_wh: tuple[int, int]) -> Array:
    """Which boxes are more than a pixel inside a picture of this size."""
    left, top, right, bottom = xyxy.T
    return (left > 1) & (top > 1) & (right < size_wh[0] - 1) & (bottom < size_wh[1] - 1)


def _intersection(a: Array, b: Array) -> Array:
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def paired_iou(a: Array, b: Array) -> Array:
    """IoU of each box in `a` with the box at the same position in `b`."""
    shared = _intersection(a, b)
    return shared / np.maximum(areas(a) + areas(b) - shared, 1e-9)


def paired_cover(a: Array, b: Array) -> Array:
    """For each box in `a` and the one at the same position in `b`, the share of the smaller that the other covers."""
    return _intersection(a, b) / np.maximum(np.minimum(areas(a), areas(b)), 1e-9)


def iou(a: Array, b: Array) -> Array:
    """IoU of every box in `a` with every box in `b`, shape (len(a), len(b))."""
    return paired_iou(a[:, None], b[None])


def coverage(a: Array, b: Array) -> Array:
    """The share of every box in `a` that each box in `b` covers, shape (len(a), len(b))."""
    return _intersection(a[:, None], b[None]) / np.maximum(areas(a), 1e-9)[:, None]


def carry(points_xy: Array, old_box: Array, new_box: Array) -> Array:
    """Move and stretch points so that they sit in `new_box` as they sat in `old_box`."""
    stretch = sizes(new_box) / np.maximum(sizes(old_box), 1e-6)
    return ((points_xy - old_box[:2]) * stretch + new_box[:2]).astype(np.float32)


def upright(ltwh: Array, degrees: Array) -> Array:
    """The boxes around rectangles that are turned clockwise about their top-left corner."""
    turn = np.exp(1j * np.radians(degrees))[:, None]
    width, height = ltwh[:, 2:3], ltwh[:, 3:4]
    corners = ltwh[:, :1] + 1j * ltwh[:, 1:2] + turn * (width * [0, 1, 1, 0] + 1j * height * [0, 0, 1, 1])
    return np.column_stack([corners.real.min(1), corners.imag.min(1), corners.real.max(1), corners.imag.max(1)])


def corners(box: Array) -> Array:
    """One box as a polygon."""
    return box[[[0, 1], [2, 1], [2, 3], [0, 3]]].astype(np.float32)
