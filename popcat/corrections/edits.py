"""What a person changed on one screen, in the terms of what that screen showed."""

from collections.abc import Callable
from dataclasses import dataclass, field

from popcat.core.tracks import Tracks
from popcat.corrections.facts import EVERY_FRAME, Answered, Move


@dataclass(frozen=True)
class Shown:
    """A result that people can look at.

    known: the numbers of the submissions that it was made from. generation: that of its observations.
    highest_id: the highest that it or an earlier result has given out.
    """

    tracks: Tracks = field(default_factory=Tracks.of)
    known: frozenset[int] = frozenset()
    generation: int = 0
    highest_id: int = 0


@dataclass(frozen=True)
class Edits:
    """Every id is the screen's own; `popcat.corrections.reading` works out what it stands for now.

    source: where this came from. shown: what the person started from. span: its frames, or None for one picture.
    accepts: whether to vouch for what was left. It is false where `shown` is the person's own earlier work; there a
        bridged box is the editor's interpolation, which says nothing about where its object is, and a drawn one is
        on a region that they added.
    built_on: submissions that the person saw besides those that `shown` was made from.
    drawn, shaped, present, removed: the boxes of the facts `Drawn`, `Shaped`, `Present` and `Absent`.
    undrawn: the boxes of keyframes that were deleted.
    deleted: the tracks that were removed whole. new: the objects that were added, under ids that were free.
    finishes: true for Done, false for a re-run, and None to leave that as it is.
    from_scratch: the person started from no result, and did not see what lies under their boxes.
    remarks: sentences for the person, from the screen's own reader.
    number_of: the number under which the person knows a frame.
    """

    source: str
    shown: Shown = field(default_factory=Shown)
    span: range | None = EVERY_FRAME
    accepts: bool = True
    built_on: frozenset[int] = frozenset()
    drawn: Tracks = field(default_factory=Tracks.of)
    shaped: Tracks = field(default_factory=Tracks.of)
    present: Tracks = field(default_factory=Tracks.of)
    removed: Tracks = field(default_factory=Tracks.of)
    undrawn: Tracks = field(default_factory=Tracks.of)
    deleted: frozenset[int] = frozenset()
    new: frozenset[int] = frozenset()
    moves: tuple[Move, ...] = ()
    classes: dict[int, str] = field(default_factory=dict)
    answers: tuple[Answered, ...] = ()
    finishes: bool | None = None
    from_scratch: bool = False
    remarks: tuple[str, ...] = ()
    number_of: Callable[[int], int] = lambda frame: frame + 1
