"""The commands that a person can type into a track's id field or its note. Any other note is a remark."""

import re
from dataclasses import dataclass

from popcat_backend.studio.types import Region

from popcat.errors import InputError
from popcat.interface.editor import note_of

_NUMBER = r"#?(\d{1,9})"
_CLAUSE = re.compile(
    rf"[\s,;]*(?:(?:track|join(?: to| with)?(?: track)?) ?{_NUMBER}"
    rf"|split(?: at)?(?: frame)? ?{_NUMBER}(?: to(?: track)? ?{_NUMBER})?"
    rf"|swap(?: at)?(?: frame)? ?{_NUMBER} with(?: track)? ?{_NUMBER})\b\.?"
)
FORMS = "`track 5`, `split 120`, `split 120 to 5` or `swap 120 with 5`"


@dataclass(frozen=True)
class Plan:
    """Who a region is. Frames are the editor's numbers.

    track: the id that it takes, or None to keep its own. splits: from each frame on, an id, or None for a new one.
    swaps: from each frame on, it trades ids with another track.
    """

    track: int | None = None
    splits: tuple[tuple[int, int | None], ...] = ()
    swaps: tuple[tuple[int, int], ...] = ()

    def targets(self, own: int) -> dict[int, int | None]:
        """The region's id from each frame on."""
        return dict([(1, own if self.track is None else self.track), *self.splits])


def parse(text: str, own: int | None) -> Plan | None:
    """The plan in a text that is nothing but commands, or None. `own` is the id that the region had written on it."""
    text, position = " ".join(text.lower().split()), 0
    tracks, splits, swaps = set[int](), list[tuple[int, int | None]](), list[tuple[int, int]]()
    while position < len(text):
        if not (clause := _CLAUSE.match(text, position)):
            return None
        track, split_at, split_to, swap_at, swap_with = (int(n) if n else None for n in clause.groups())
        tracks.update([track] if track is not None and track != own else [])
        splits += [(split_at, split_to)] if split_at is not None else []
        swaps += [(swap_at, swap_with)] if swap_at is not None and swap_with is not None else []
        position = clause.end()
    if len(tracks) > 1:
        raise InputError(f"A box cannot be both track {min(tracks)} and track {max(tracks)}. Keep one of the two.")
    return Plan(next(iter(tracks), None), tuple(sorted(splits, key=lambda split: split[0])), tuple(swaps))


def plan_of(region: Region, field: str, own: int | None) -> Plan:
    """From the id field, which takes a bare number too and nothing but commands, and from the note."""
    typed = parse(f"track {field}" if field.strip().isdecimal() else field, own)
    if typed is None:
        raise InputError(f"The id field of {_name(own)} holds {field[:40]!r}. Write {FORMS}.")
    noted = parse(note_of(region), own) or Plan()
    if Plan() != typed != noted != Plan():
        raise InputError(f"The id field and the note of {_name(own)} ask for different things. Keep one of them.")
    return noted if typed == Plan() else typed


def remark_in(region: Region) -> str:
    """The note, unless it is empty or a command."""
    return "" if _CLAUSE.sub("", " ".join(note_of(region).lower().split())) == "" else note_of(region).strip()


def _name(own: int | None) -> str:
    return "a new box" if own is None else f"track {own}"
