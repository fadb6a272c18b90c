"""Edits that were made on an older copy, in today's ids. Others may have joined, swapped or deleted tracks since."""

from dataclasses import dataclass, replace

import numpy as np

from popcat.core.boxes import Array
from popcat.core.matching import matching_rows, matching_rows_by_id, nearest_in_time, taken
from popcat.core.tracks import NO_ID, Provenance, Tracks
from popcat.corrections.edits import Shown
from popcat.corrections.facts import Move
from popcat.corrections.record import Corrections

SAME_BOX = 0.5  # IoU. Two versions of one box differ by a fix or a tightening; less is some other object.


@dataclass(frozen=True)
class Rebase:
    """`ids` is today's id for each box of `shown`. `overruled` marks those that someone has since removed or moved."""

    shown: Tracks
    ids: Array
    overruled: Array

    @classmethod
    def of(cls, shown: Shown, corrections: Corrections) -> "Rebase":
        tracks, said = shown.tracks, corrections.said
        if not corrections.unknown_to(shown.known):
            return cls(tracks, tracks.ids, np.zeros(len(tracks), bool))
        renumbered = corrections.renumbered(tracks, shown.known)
        # A box that lies where people have placed one is that object, and so is the rest of its track nearby.
        placed = Tracks.concat([said.boxes[said.boxes.vouched], said.rejected])
        real = np.flatnonzero(tracks.provenance != Provenance.BRIDGED)
        match = np.full(len(tracks), -1)
        match[real] = matching_rows_by_id(renumbered[real], placed, SAME_BOX)
        matched = np.flatnonzero(match >= 0)
        # A removed box keeps the id that it had then, so it passes no id on.
        alive = matched[match[matched] < len(placed) - len(said.rejected)]
        nearest = nearest_in_time(renumbered, renumbered[alive])
        ids = np.where(nearest >= 0, taken(placed.ids[match[alive]], nearest, NO_ID), renumbered.ids)
        today = replace(tracks, ids=ids)
        overruled = today.among(said.boxes) | today.among(said.rejected) | said.is_finished(tracks.frames)
        overruled[matched] = True
        overruled[alive] = False
        return cls(tracks, ids, overruled)

    @property
    def standing(self) -> Tracks:
        """The shown boxes that nobody has overruled, under today's ids."""
        return one_box_each(replace(self.shown, ids=self.ids)[~self.overruled])

    def renamed(self, rows: Tracks) -> Tracks:
        """Each row takes today's id of the nearest shown box of its track. A new object keeps its id."""
        nearest = nearest_in_time(rows, self.shown)
        return replace(rows, ids=np.where(nearest >= 0, taken(self.ids, nearest, NO_ID), rows.ids))

    def id_at(self, id_: int, frame: int) -> int:
        return int(self.renamed(Tracks.of([0, 0, 0, 0], frames=frame, ids=id_)).ids[0])

    def main_id(self, id_: int) -> int:
        """Today's id of most of a shown track."""
        ids, counts = np.unique(self.ids[self.shown.ids == id_], return_counts=True)
        return int(ids[counts.argmax()]) if len(ids) else id_

    def moves(self, moves: tuple[Move, ...]) -> tuple[Move, ...]:
        """A move that someone else has made already comes to nothing."""
        moving = np.any([move.covers(self.shown) for move in moves], axis=0)
        rebased = []
        for move in moves:
            # The target is known by its boxes that stay where they are.
            staying = Rebase(self.shown[~moving], self.ids[~moving], self.overruled[~moving])
            new, rows = staying.id_at(move.new, move.frames.start), np.flatnonzero(move.covers(self.shown))
            rows = rows[np.argsort(self.shown.frames[rows])]
            changes = rows[1:][np.diff(self.ids[rows]) != 0]
            olds = self.ids[np.concatenate([rows[:1], changes])].tolist() or [move.old]
            bounds = [move.frames.start, *self.shown.frames[changes].tolist(), move.frames.stop]
            rebased += [Move(old, range(*bounds[n : n + 2]), new) for n, old in enumerate(olds) if old != new]
        return tuple(rebased)


def one_box_each(rows: Tracks) -> Tracks:
    """The first box that each id has on each frame."""
    return rows[np.sort(np.unique(rows.keys, return_index=True)[1])]


def ids_by_place(new: Tracks, tracked: Tracks, least: float = SAME_BOX) -> dict[int, int]:
    """For each id among `new` that lies on a tracked object, that object's id. None is given out twice."""
    match, ids = matching_rows(new, tracked, least), dict[int, int]()
    for own, theirs in zip(new.ids[match >= 0].tolist(), tracked.ids[match[match >= 0]].tolist(), strict=True):
        sharing = [own, *(id_ for id_, given in ids.items() if given == theirs)]
        frames = new.frames[np.isin(new.ids, sharing)]
        if own not in ids and len(set(frames.tolist())) == len(frames):
            ids[own] = theirs
    return ids
