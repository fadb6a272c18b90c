"""The one value that stages pass to each other: boxes on frames, as parallel arrays."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from popcat.core.boxes import Array, corners

NO_ID = -1
_COLUMNS = ("frames", "ids", "xyxy", "scores", "classes", "polygons")


@dataclass(frozen=True, eq=False)
class Tracks:
    """One row for each object on each frame. Seeds, detections, results and ground truth all take this form.

    frames: (N,) counted from 0 in decoding order. Files count from 1; `popcat.formats` converts.
    ids: (N,) track ids, or `NO_ID` for a box that belongs to no track yet.
    xyxy: (N, 4) float32 pixels in the picture as displayed. A box may pass the edge. A centre point has no size.
    scores: (N,) from 0 to 1; 1 for a box that a person drew.
    classes: (N,) indices into `class_names`.
    polygons: (N,) objects, each a (K, 2) float32 outline in pixels, or None.
    """

    frames: Array
    ids: Array
    xyxy: Array
    scores: Array
    classes: Array
    polygons: Array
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

    @property
    def has_polygon(self) -> Array:
        return np.fromiter((polygon is not None for polygon in self.polygons), bool, len(self))

    def boxed_in(self) -> "Tracks":
        """With its box as the polygon of each row that has none."""
        pairs = zip(self.polygons, self.xyxy, strict=True)
        return self.changed(polygons=(corners(box) if polygon is None else polygon for polygon, box in pairs))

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
