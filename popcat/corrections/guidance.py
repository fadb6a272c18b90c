"""What people said, as boxes alone: the form in which a program gives corrections, and training takes them."""

from dataclasses import dataclass, field

import numpy as np

from popcat.core.tracks import Tracks
from popcat.corrections import facts
from popcat.corrections.record import Corrections, Submission
from popcat.corrections.said import Said


@dataclass(frozen=True)
class Guidance:
    """Only `seeds` is needed for a first run; the rest comes from reviewing a prediction.

    seeds: boxes that the person drew, added or moved. They appear in the result exactly, under their ids and classes.
        A polygon on a seed is a person's too, and is used in place of SAM's.
    previous: the boxes of the reviewed prediction that the person left. They stay, under these ids and classes.
    rejected: boxes that the person removed. Nothing is labelled in their place again.
    """

    seeds: Tracks
    previous: Tracks = field(default_factory=Tracks.of)
    rejected: Tracks = field(default_factory=Tracks.of)

    @classmethod
    def of(cls, said: Said) -> "Guidance":
        held = said.labelled
        return cls(held[held.drawn].changed(scores=1).in_order(), held[held.vouched & ~held.drawn], said.rejected)

    def as_corrections(self, source: str = "seeds", unnamed: frozenset[int] = frozenset()) -> Corrections:
        """`unnamed` are the ids of seeds that came without one."""
        deleted = frozenset(np.setdiff1d(self.rejected.ids, self.previous.ids).tolist())
        stated: list[facts.Fact] = [facts.Absent(self.rejected, deleted)] if len(self.rejected) else []
        if len(self.previous):
            stated.append(facts.Accepted(self.previous.without_polygons(), 0, facts.EVERY_FRAME))
        if len(self.seeds):
            stated.append(facts.Drawn(self.seeds, unnamed=unnamed))
        stated += [facts.Classified(id_, rows.class_names[rows.classes[0]]) for id_, rows in self.seeds.by_id()]
        return Corrections().plus(Submission(1, source, tuple(stated), facts.EVERY_FRAME))
