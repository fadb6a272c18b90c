"""The plain facts that a person can state about a video. Each says how it changes what was said before.

A fact names tracks and frames, and no prediction. It touches no other track or frame, so facts from several people
combine, and the later one wins where they meet.
"""

from dataclasses import dataclass, replace

import numpy as np

from popcat.core.boxes import Array
from popcat.core.matching import taken
from popcat.core.tracks import Provenance, Tracks
from popcat.corrections.fixes import around_fixes
from popcat.corrections.said import FIXED, Said

END = 2**20  # A frame past the end of any video.
EVERY_FRAME = range(END)


@dataclass(frozen=True)
class Accepted:
    """These boxes, and any polygons on them, were seen and left, in a result of this generation.

    `span` is the frames that the screen showed, if it showed a stretch of video. Boxes from an `outdated` result only
    fill places that nobody has spoken for.
    """

    boxes: Tracks
    generation: int
    span: range | None
    outdated: bool = False

    def applied_to(self, said: Said) -> Said:
        rows = self.boxes.rows_in(said.boxes)
        settled = (taken(said.generations, rows, 0) == FIXED) | ((rows >= 0) & self.outdated)
        free = self.boxes[~settled]
        said = _with_outlines(said, self.boxes[settled & self.boxes.has_polygon])
        said = said.holding(free, Provenance.ACCEPTED, np.where(free.has_polygon, FIXED, self.generation))
        seen = {} if self.span is None else {self.span: max(self.generation, said.seen.get(self.span, 0))}
        return replace(said, seen=said.seen | seen, unnamed=said.unnamed - set(np.unique(self.boxes.ids).tolist()))


def _with_outlines(said: Said, outlined: Tracks) -> Said:
    """Give these polygons to the same objects' boxes, where those have none."""
    rows = outlined.rows_in(said.boxes)
    bare = ~said.boxes[rows].has_polygon
    rows, polygons, generations = rows[bare], said.boxes.polygons.copy(), said.generations.copy()
    polygons[rows], generations[rows] = outlined[bare].moved_to(said.boxes.xyxy[rows]).polygons, FIXED
    return replace(said, boxes=replace(said.boxes, polygons=polygons), generations=generations)


@dataclass(frozen=True)
class Drawn:
    """This box, or this outline, on this frame. With `spreads`, the track's boxes on the frames around follow it."""

    boxes: Tracks
    spreads: bool = False
    unnamed: frozenset[int] = frozenset()

    def applied_to(self, said: Said) -> Said:
        if self.spreads:
            said = replace(said, boxes=around_fixes(said.boxes, said.generations == FIXED, self.boxes))
        return replace(said.holding(self.boxes, Provenance.DRAWN, FIXED), unnamed=said.unnamed | self.unnamed)


@dataclass(frozen=True)
class Shaped:
    """These boxes, exactly as the editor interpolated them after an edit."""

    boxes: Tracks

    def applied_to(self, said: Said) -> Said:
        return said.holding(self.boxes, Provenance.ACCEPTED, FIXED)


@dataclass(frozen=True)
class Present:
    """The object is there on these frames, at about these boxes."""

    boxes: Tracks

    def applied_to(self, said: Said) -> Said:
        return said.holding(self.boxes[~self.boxes.among(said.boxes)], Provenance.BRIDGED, 0)


@dataclass(frozen=True)
class Absent:
    """Nothing here on these frames. `deleted` names the tracks that were removed whole, as not being objects."""

    boxes: Tracks
    deleted: frozenset[int] = frozenset()

    def applied_to(self, said: Said) -> Said:
        gone = said.boxes.among(self.boxes)
        rejected = [said.rejected[~said.rejected.among(self.boxes)], self.boxes.without_polygons()]
        return replace(said.only(~gone), rejected=Tracks.concat(rejected), deleted=said.deleted | self.deleted)


@dataclass(frozen=True)
class Redrawn:
    """These deleted tracks were on real objects after all, and only badly placed."""

    ids: frozenset[int]

    def applied_to(self, said: Said) -> Said:
        rejected = said.rejected[~np.isin(said.rejected.ids, list(self.ids))]
        return replace(said, rejected=rejected, deleted=said.deleted - self.ids)


@dataclass(frozen=True)
class Move:
    """On these frames, the boxes of track `old` belong to track `new`."""

    old: int
    frames: range
    new: int

    def covers(self, tracks: Tracks) -> Array:
        return (tracks.ids == self.old) & (tracks.frames >= self.frames.start) & (tracks.frames < self.frames.stop)


@dataclass(frozen=True)
class Renumbered:
    """These are one object; these are two. The moves happen together, so two of them make a swap."""

    moves: tuple[Move, ...]

    def of(self, tracks: Tracks) -> Tracks:
        ids = tracks.ids.copy()
        for move in self.moves:
            ids[move.covers(tracks)] = move.new
        return replace(tracks, ids=ids)

    def clashes(self, tracks: Tracks) -> Array:
        """Which rows would move onto a frame where their new track has a box already."""
        moved = self.of(tracks)
        _, positions, counts = np.unique(moved.keys, return_inverse=True, return_counts=True)
        return (counts[positions] > 1) & (moved.ids != tracks.ids)

    def without_loss(self, tracks: Tracks) -> Tracks:
        """As `of`, but a track that cannot move without a clash stays as it is."""
        fact = self
        while stuck := set(tracks.ids[fact.clashes(tracks)].tolist()):
            fact = Renumbered(tuple(move for move in fact.moves if move.old not in stuck))
        return fact.of(tracks)

    def applied_to(self, said: Said) -> Said:
        classes = {move.new: said.classes[move.old] for move in self.moves if move.old in said.classes}
        answers = {
            (move.new, control): answer
            for (id_, control), answer in said.answers.items()
            for move in self.moves
            if id_ == move.old
        }
        return replace(
            said,
            boxes=self.without_loss(said.boxes),
            classes=classes | said.classes,
            answers=answers | said.answers,
            unnamed=said.unnamed - {id_ for move in self.moves for id_ in (move.old, move.new)},
        )


@dataclass(frozen=True)
class Classified:
    """This track is of this class, on every frame."""

    id: int
    name: str

    def applied_to(self, said: Said) -> Said:
        return replace(said, classes=said.classes | {self.id: self.name})


@dataclass(frozen=True)
class Answered:
    """The answer to another control, as JSON, for a track or for the whole video. None takes the answer back."""

    id: int | None
    control: str
    answer: str | None

    def applied_to(self, said: Said) -> Said:
        others = {key: answer for key, answer in said.answers.items() if key != (self.id, self.control)}
        return replace(said, answers=others if self.answer is None else others | {(self.id, self.control): self.answer})


@dataclass(frozen=True)
class Finished:
    """These frames are Done, and hold nothing but what people said; or they are open again."""

    span: range
    done: bool = True

    def applied_to(self, said: Said) -> Said:
        before = (range(old.start, min(old.stop, self.span.start)) for old in said.finished)
        after = (range(max(old.start, self.span.stop), old.stop) for old in said.finished)
        return replace(said, finished=tuple(filter(None, (*before, *after, self.span if self.done else None))))


Fact = Accepted | Drawn | Shaped | Present | Absent | Redrawn | Renumbered | Classified | Answered | Finished
