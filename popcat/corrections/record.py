"""The one record of what people said about a video, which every screen feeds."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path

from popcat.core import archive
from popcat.core.tracks import Tracks
from popcat.corrections import facts
from popcat.corrections.facts import Fact, Renumbered
from popcat.corrections.said import Said


@dataclass(frozen=True)
class Submission:
    """The facts that one person stated at one time.

    number: unique in its record, and higher for a later one. source: where it came from, such as "annotation 12".
    span: the frames of the video that it was made on, or None for a single picture.
    built_on: the submissions whose effect that person had in front of them.
    reading: sentences that say how it was understood.
    """

    number: int
    source: str
    facts: tuple[Fact, ...]
    span: range | None = None
    built_on: frozenset[int] = frozenset()
    reading: tuple[str, ...] = ()


@dataclass(frozen=True)
class Corrections:
    """`said` is the facts of all `submissions`, folded in order."""

    submissions: tuple[Submission, ...] = ()
    said: Said = field(default_factory=Said)
    next_number: int = 1

    @property
    def numbers(self) -> frozenset[int]:
        return frozenset(submission.number for submission in self.submissions)

    def plus(self, submission: Submission, said: Said | None = None) -> "Corrections":
        """Give `said` if the submission's facts have been folded in already."""
        said = said or folded(submission.facts, self.said)
        return Corrections((*self.submissions, submission), said, submission.number + 1)

    def numbers_of(self, source: str) -> frozenset[int]:
        return frozenset(submission.number for submission in self.submissions if submission.source == source)

    def without(self, sources: Collection[str], keep: Collection[int] = ()) -> "Corrections":
        """With these sources withdrawn, but for the numbers to `keep` and what a review that stands was built on."""
        kept: list[Submission] = []
        needed = set(keep)
        for submission in reversed(self.submissions):
            if submission.source not in sources or submission.number in needed:
                kept.insert(0, submission)
                needed |= submission.built_on
        if len(kept) == len(self.submissions):
            return self
        said = folded((fact for submission in kept for fact in submission.facts), Said())
        return Corrections(tuple(kept), said, self.next_number)

    def unknown_to(self, known: Collection[int]) -> list[Submission]:
        return [submission for submission in self.submissions if submission.number not in known]

    def facts_since(self, known: Collection[int]) -> Iterator[Fact]:
        return (fact for submission in self.unknown_to(known) for fact in submission.facts)

    def renumbered(self, tracks: Tracks, known: Collection[int]) -> Tracks:
        """A result that was made from the `known` submissions, under the ids that the others have given since."""
        for fact in self.facts_since(known):
            tracks = fact.without_loss(tracks) if isinstance(fact, Renumbered) else tracks
        return tracks

    def still_standing(self, tracks: Tracks, known: Collection[int]) -> Tracks:
        """As `renumbered`, without the boxes that have been removed since. That may have freed their ids."""
        for fact in self.facts_since(known):
            if isinstance(fact, facts.Absent):
                tracks = tracks[~tracks.among(fact.boxes)]
            elif isinstance(fact, Renumbered):
                tracks = fact.without_loss(tracks)
        return tracks

    def save(self, path: Path) -> None:
        archive.save(path, self, _STORED_AS)

    @classmethod
    def load(cls, path: Path) -> "Corrections":
        return archive.load(path, _STORED_AS)


def folded(stated: Iterable[Fact], said: Said) -> Said:
    return reduce(lambda so_far, fact: fact.applied_to(so_far), stated, said)


_STORED_AS: dict[str, type] = {
    "corrections": Corrections,
    "submission": Submission,
    "said": Said,
    "accepted": facts.Accepted,
    "drawn": facts.Drawn,
    "shaped": facts.Shaped,
    "present": facts.Present,
    "absent": facts.Absent,
    "redrawn": facts.Redrawn,
    "move": facts.Move,
    "renumbered": facts.Renumbered,
    "classified": facts.Classified,
    "answered": facts.Answered,
    "finished": facts.Finished,
}
