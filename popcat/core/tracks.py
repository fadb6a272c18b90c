"""The one value that stages pass to each other: boxes on frames, as parallel arrays."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from popcat.core.boxes import Array, corners, sizes

NO_ID = -1
_COLUMNS = ("frames", "ids", "xyxy", "scores", "classes", "polygons", "provenance")
_FRAME_BITS = 20  # Room for every frame up to the limit, so that an id and a frame fit in one integer.


class Provenance(IntEnum):
    """Where a box came from. No score or filter drops a drawn or an accepted box; only another correction can."""

    DETECTED = 0
    BRIDGED = 1  # A guess across frames on which the object was not found.
    ACCEPTED = 2  # A person saw it and left it.
    DRAWN = 3


@dataclass(frozen=True, eq=False)
class Tracks:
    """One row for each object on each frame. Seeds, detections, results and ground truth all take this form.

    frames: (N,) counted from 0 in decoding order. Files count from 1; `popcat.formats` converts.
    ids: (N,) track ids, or `NO_ID` for a box that belongs to no track yet.
    xyxy: (N, 4) float32 pixels in the picture as displayed. A box may pass the edge. A centre point has no size.
    scores: (N,) from 0 to 1.
    classes: (N,) indices into `class_names`.
    polygons: (N,) objects, each a (K, 2) float32 outline in pixels, or None.
    provenance: (N,) values of `Provenance`.
    """

    frames: Array
    ids: Array
    xyxy: Array
    scores: Array
    classes: Array
    polygons: Array
    provenance: Array
    class_names: tuple[str, ...]

    def __post_init__(self) -> None:
        lengths = {name: len(getattr(self, name)) for name in _COLUMNS}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"Expected columns of one length, got {lengths}")

    @classmethod
    def of(
        cls,
        xyxy: ArrayLike = (),
        *,
        frames: ArrayLike = 0,
        ids: ArrayLike = NO_ID,
        scores: ArrayLike = 1.0,
        classes: ArrayLike = 0,
        polygons: Iterable[Array | None] | None = None,
        provenance: ArrayLike = Provenance.DETECTED,
        class_names: Sequence[str] = ("object",),
    ) -> "Tracks":
        """Build from lists or arrays. A single number stands for a whole column."""
        rows = np.asarray(xyxy, np.float32).reshape(-1, 4)
        count = len(rows)
        return cls(
            frames=np.full(count, frames, np.int64),
            ids=np.full(count, ids, np.int64),
            xyxy=rows,
            scores=np.full(count, scores, np.float32),
            classes=np.full(count, classes, np.int64),
            polygons=np.full(count, None) if polygons is None else np.fromiter(polygons, object),
            provenance=np.full(count, provenance, np.int8),
            class_names=tuple(class_names),
        )

    @classmethod
    def concat(cls, parts: Iterable["Tracks"]) -> "Tracks":
        """All rows of all parts, in order. Classes are matched by name."""
        parts = list(parts) or [cls.of()]
        names = tuple(dict.fromkeys(name for part in parts for name in part.class_names))
        parts = [part.with_class_names(names) for part in parts]
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS}
        return cls(**columns, class_names=names)

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: Array | slice | list[int]) -> "Tracks":
        return Tracks(**{name: getattr(self, name)[rows] for name in _COLUMNS}, class_names=self.class_names)

    def changed(self, **columns: Any) -> "Tracks":
        """A copy with some columns replaced. A single number stands for a whole column."""
        for name, values in columns.items():
            if name == "polygons":
                columns[name] = np.fromiter(values, object)
            elif name != "class_names":
                columns[name] = np.full_like(getattr(self, name), values)
        return replace(self, **columns)

    def with_class_names(self, names: Iterable[str]) -> "Tracks":
        """The same rows with classes renumbered to index `names`. Rows whose class is not in `names` are left out."""
        names = tuple(names)
        if names == self.class_names:
            return self
        lookup = np.array([names.index(name) if name in names else -1 for name in self.class_names], np.int64)
        classes = lookup[self.classes]
        return replace(self, classes=classes, class_names=names)[classes >= 0]

    def scaled(self, factor_xy: ArrayLike) -> "Tracks":
        """The same objects in a resized picture."""
        factor = np.full(2, factor_xy, np.float32)
        polygons = (None if polygon is None else polygon * factor for polygon in self.polygons)
        return self.changed(xyxy=self.xyxy * np.tile(factor, 2), polygons=polygons)

    def with_used_classes(self) -> "Tracks":
        """The same rows, without the class names that none of them has."""
        return (
            self.with_class_names(self.class_names[index] for index in np.unique(self.classes)) if len(self) else self
        )

    @property
    def drawn(self) -> Array:
        return self.provenance == Provenance.DRAWN

    @property
    def vouched(self) -> Array:
        """Which rows a person drew or accepted."""
        return self.provenance >= Provenance.ACCEPTED

    @property
    def keys(self) -> Array:
        """One number for each row's id and frame. They sort by id, then by frame."""
        return (self.ids << _FRAME_BITS) + self.frames

    def rows_in(self, other: "Tracks") -> Array:
        """For each row, the row of `other` with the same id on the same frame, or -1."""
        if not len(other):
            return np.full(len(self), -1)
        ours, theirs = self.keys, other.keys
        order = np.argsort(theirs, kind="stable")
        rows = order[np.minimum(np.searchsorted(theirs[order], ours), len(other) - 1)]
        return np.where(theirs[rows] == ours, rows, -1)

    def among(self, other: "Tracks") -> Array:
        """Which rows have a row in `other` with the same id on the same frame."""
        return self.rows_in(other) >= 0

    def within(self, frames: range) -> "Tracks":
        return self[(self.frames >= frames.start) & (self.frames < frames.stop)]

    def line_at(self, frames: Array) -> Array:
        """For one track in order of frame: boxes on straight lines between its own, standing still past its ends."""
        return np.column_stack([np.interp(frames, self.frames, side) for side in self.xyxy.T])

    @property
    def has_polygon(self) -> Array:
        return np.fromiter((polygon is not None for polygon in self.polygons), bool, len(self))

    def boxed_in(self) -> "Tracks":
        """With its box as the polygon of each row that has none."""
        polygons = self.polygons.copy()
        for row in np.flatnonzero(~self.has_polygon):
            polygons[row] = corners(self.xyxy[row])
        return replace(self, polygons=polygons)

    def moved_to(self, xyxy: Array) -> "Tracks":
        """With other boxes, and each polygon moved and stretched along with its box."""
        rows, polygons = np.flatnonzero(self.has_polygon & (xyxy != self.xyxy).any(axis=1)), self.polygons.copy()
        if len(rows):
            stretch = sizes(xyxy[rows]) / np.maximum(sizes(self.xyxy[rows]), 1e-6)
            offset = xyxy[rows, :2] - self.xyxy[rows, :2] * stretch
            points, counts = packed(polygons[rows])
            points = points * stretch.repeat(counts, axis=0) + offset.repeat(counts, axis=0)
            polygons[rows] = unpacked(points.astype(np.float32), counts)
        return replace(self, xyxy=xyxy.astype(np.float32), polygons=polygons)

    def without_polygons(self) -> "Tracks":
        return replace(self, polygons=np.full(len(self), None))

    def in_order(self) -> "Tracks":
        """Sorted by frame, then by id."""
        return self[np.lexsort((self.ids, self.frames))]

    def on_frame(self, frame: int) -> "Tracks":
        return self[self.frames == frame]

    def by_frame(self) -> Iterator[tuple[int, "Tracks"]]:
        """Each frame that has rows, in order, with its rows."""
        return self._grouped(self.frames, self.ids)

    def by_id(self) -> Iterator[tuple[int, "Tracks"]]:
        """Each id, in order, with its rows sorted by frame."""
        return self._grouped(self.ids, self.frames)

    def _grouped(self, key: Array, then: Array) -> Iterator[tuple[int, "Tracks"]]:
        order = np.lexsort((then, key))
        values, starts = np.unique(key[order], return_index=True)
        for value, rows in zip(values, np.split(order, starts[1:]), strict=False):
            yield int(value), self[rows]


def packed(polygons: Array) -> tuple[Array, Array]:
    """The points of all polygons in one array, and how many each has: 0 for None."""
    counts = np.fromiter((0 if polygon is None else len(polygon) for polygon in polygons), int, len(polygons))
    return np.concatenate([np.zeros((0, 2), np.float32), *polygons[counts > 0]]), counts


def unpacked(points: Array, counts: Array) -> Array:
    """The reverse of `packed`."""
    polygons, rows, ends = np.full(len(counts), None), np.flatnonzero(counts), counts.cumsum()
    bounds = zip((ends - counts)[rows].tolist(), ends[rows].tolist(), strict=True)
    polygons[rows] = np.fromiter((points[start:end] for start, end in bounds), object, len(rows))
    return polygons
