"""What a person has said about a video."""

from dataclasses import dataclass, field

from popcat.core.tracks import Tracks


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
