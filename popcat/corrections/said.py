"""All that people have said about a video, once their facts are folded together."""

from dataclasses import dataclass, field, replace

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import SAME_PLACE, chosen
from popcat.core.tracks import NO_ID, Provenance, Tracks

FIXED = 2**31 - 1  # The generation of a box that no later detector may tighten.
# A control's answer as JSON, by the id of its track (None for the whole video) and the control's name.
Answers = dict[tuple[int | None, str], str]


@dataclass(frozen=True)
class Said:
    """
    boxes: drawn and accepted boxes, with the polygons that people vouched for. A bridged one holds the place of an
        object that is known to be there, until tracking has a better box. `classes` has their classes.
    generations: for each box, the generation of the observations that it came from. A later one may tighten it.
    rejected: boxes that were removed. `deleted` names the tracks among them that were removed whole. One has no
        id if its track has since been given a box elsewhere on that frame.
    unnamed: new objects that nobody has seen under an id yet. Tracking may find them to be an object that has one.
    seen: the stretches of frames on which people reviewed a result, each with that result's generation.
    finished: the stretches that are Done.
    """

    boxes: Tracks = field(default_factory=Tracks.of)
    generations: Array = field(default_factory=lambda: np.zeros(0, int))
    classes: dict[int, str] = field(default_factory=dict)
    rejected: Tracks = field(default_factory=Tracks.of)
    deleted: frozenset[int] = frozenset()
    unnamed: frozenset[int] = frozenset()
    seen: dict[range, int] = field(default_factory=dict)
    finished: tuple[range, ...] = ()
    answers: Answers = field(default_factory=dict)

    @property
    def labelled(self) -> Tracks:
        """`boxes`, each with the class of its track."""
        ids, positions = np.unique(self.boxes.ids, return_inverse=True)
        names = [self.classes[id_] for id_ in ids.tolist()]
        in_use = tuple(name for name in dict.fromkeys([*self.boxes.class_names, *names]) if name in names)
        classes = np.array([in_use.index(name) for name in names], int)[positions]
        return self.boxes.changed(classes=classes, class_names=in_use)

    @property
    def highest_id(self) -> int:
        return int(max([0, *self.classes, self.rejected.ids.max(initial=0)]))

    def is_finished(self, frames: Array) -> Array:
        finished = np.zeros(len(frames), bool)
        for span in self.finished:
            finished |= (frames >= span.start) & (frames < span.stop)
        return finished

    def has_seen(self, frames: Array, generation: int) -> Array:
        """On which frames people have reviewed what this generation of observations gives."""
        seen = np.zeros(len(frames), bool)
        for span, shown in self.seen.items():
            seen |= (frames >= span.start) & (frames < span.stop) & (shown >= generation)
        return seen

    def only(self, rows: Array) -> "Said":
        return replace(self, boxes=self.boxes[rows], generations=self.generations[rows])

    def holding(self, rows: Tracks, provenance: Provenance, generations: Array | int) -> "Said":
        """With these boxes in place of any for the same track and frame. An outline follows its box."""
        replaced = rows.rows_in(self.boxes)
        inherits = np.flatnonzero((replaced >= 0) & ~rows.has_polygon)
        polygons = rows.polygons.copy()
        polygons[inherits] = self.boxes[replaced[inherits]].moved_to(rows.xyxy[inherits]).polygons
        rows = replace(rows.changed(provenance=provenance), polygons=polygons)
        rest = self.only(~chosen(replaced[replaced >= 0], len(self.boxes)))
        ids, first = np.unique(rows.ids, return_index=True)
        classes = {id_: rows.class_names[c] for id_, c in zip(ids.tolist(), rows.classes[first].tolist(), strict=True)}
        return replace(
            self,
            boxes=Tracks.concat([rest.boxes, rows] if len(rest.boxes) else [rows]),
            generations=np.concatenate([rest.generations, np.full(len(rows), generations)]),
            classes=classes | self.classes,
            rejected=_rejected_beside(self.rejected, rows),
        )


def _rejected_beside(rejected: Tracks, held: Tracks) -> Tracks:
    """A box in a removed one's place takes the removal back. If its track is elsewhere, only the place stays empty."""
    rows = rejected.rows_in(held)
    elsewhere = (rows >= 0) & (boxes.areas(rejected.xyxy) > 0)
    elsewhere[elsewhere] = boxes.paired_iou(rejected.xyxy[elsewhere], held.xyxy[rows[elsewhere]]) < SAME_PLACE
    return rejected.changed(ids=np.where(elsewhere, NO_ID, rejected.ids))[(rows < 0) | elsewhere]
