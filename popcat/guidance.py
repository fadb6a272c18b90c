"""What a person has said about a video."""

from dataclasses import dataclass, field, replace

import numpy as np

from popcat import boxes
from popcat.tracks import Tracks

HIDDEN = 0.75  # The share of a box that another of its class must cover for the object to count as out of sight.


@dataclass(frozen=True)
class Guidance:
    """Only `seeds` is needed for a first run; the rest comes from reviewing a prediction.

    seeds: boxes that the person drew, added or moved. They appear in the result exactly, under their ids and classes.
        A polygon on a seed is a person's too, and is used in place of SAM's.
    previous: the rest of the reviewed prediction, under the person's ids and classes. It is not truth, but objects
        found again keep these ids.
    rejected: boxes that the person removed. Nothing is labelled in their place again.
    confirmed_ids: tracks of `previous` that the person joined, split or relabelled. They keep their id and class on
        every frame where `previous` has them.
    """

    seeds: Tracks
    previous: Tracks = field(default_factory=Tracks.of)
    rejected: Tracks = field(default_factory=Tracks.of)
    confirmed_ids: frozenset[int] = frozenset()

    def in_sight(self) -> tuple["Guidance", Tracks]:
        """The guidance without the hidden objects of corrected frames, and the seeds among those.

        A reviewer is sent to the most doubtful frames, where objects are behind each other. Learning from a box there,
        or following it, would put a second box on whatever is in front.
        """
        if not len(self.previous):
            return self, self.seeds[:0]
        rows = Tracks.join([self.seeds, self.previous])
        hidden = np.zeros(len(rows), bool)
        for frame in np.unique(self.seeds.frames):
            here = rows.on_frame(frame)
            in_front = (boxes.areas(here.xyxy)[:, None] < boxes.areas(here.xyxy)) & (
                here.classes[:, None] == here.classes
            )
            hidden[rows.frames == frame] = (boxes.coverage(here.xyxy, here.xyxy) * in_front).max(axis=1) >= HIDDEN
        seeds, previous = np.split(hidden, [len(self.seeds)])
        if seeds.all():
            return self, self.seeds[:0]
        return replace(self, seeds=self.seeds[~seeds], previous=self.previous[~previous]), self.seeds[seeds]
