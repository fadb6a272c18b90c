"""How well a detector's own tracks agree with what people said: whether to learn, and whether learning helped."""

from collections.abc import Iterable

import numpy as np

from popcat.core.boxes import Array
from popcat.core.matching import matching_rows
from popcat.core.sampling import nearest
from popcat.core.tracks import Provenance, Tracks
from popcat.corrections.facts import Absent, Classified, Drawn, Fact
from popcat.corrections.record import Corrections
from popcat.corrections.said import Said
from popcat.detect.observations import Observations
from popcat.tracking.labels import label_video
from popcat.tracking.link import STRONG
from popcat.tracking.rare_classes import is_rare

FOUND = 0.5  # IoU, as in scoring.
WELL_FOUND = 0.7  # A drawn box that the detector matches this well has nothing to teach it.
FEWEST_FALSE = 3  # Confident detections among removed boxes. Fewer are a tracker's slip, and not a detector's habit.


def can_teach(facts: Iterable[Fact], seen: Observations) -> bool:
    """Whether the detector gets any of these facts wrong. It knows nothing of ids, nor of a track's guessed boxes."""
    confident = seen.only((seen.boxes.scores >= STRONG) & ~seen.carried)
    for fact in facts:
        if isinstance(fact, Classified):
            return True
        if isinstance(fact, Absent) and (matching_rows(fact.boxes, confident.boxes, FOUND) >= 0).sum() >= FEWEST_FALSE:
            return True
        if isinstance(fact, Drawn) and not all(_are_detected(rows, confident) for _, rows in fact.boxes.by_frame()):
            return True
    return False


def _are_detected(drawn: Tracks, seen: Observations) -> bool:
    """For boxes of one frame. If that was not examined, flow carries the nearest detections to it."""
    step = int(nearest(seen.frames, drawn.frames[:1])[0])
    near, frame = seen.only(seen.boxes.frames == seen.frames[step]), drawn.frames[0]
    share = (frame - seen.frames[step]) / np.append(np.diff(seen.frames), 1)[step]
    moved = near.boxes.changed(frames=frame, xyxy=near.boxes.xyxy + share * np.tile(np.nan_to_num(near.shifts), 2))
    return bool(_found(drawn, moved, WELL_FOUND).all())


def _found(rows: Tracks, detected: Tracks, least: float) -> Array:
    """Which rows have a detection of their own class."""
    match = matching_rows(rows, detected, least)
    found = match >= 0
    found[found] = (
        np.array(rows.class_names)[rows.classes[found]]
        == np.array(detected.class_names)[detected.classes[match[found]]]
    )
    return found


def is_no_worse(learnt: Observations, earlier: Observations, said: Said) -> bool:
    """Whether a new model agrees with all that people said at least as well as the one before it."""
    return disagreements(learnt, said) <= disagreements(earlier, said)


def disagreements(seen: Observations, said: Said) -> int:
    """How many things people said that these observations, tracked with no help, get wrong.

    Each drawn box is one thing. So is each accepted track and each removed stretch, judged by most of its boxes.
    """
    tracks, held = label_video(seen.without_polygons(), Corrections()), said.labelled
    drawn, accepted = held[held.drawn], held[held.vouched & ~held.drawn]
    match = matching_rows(Tracks.concat([accepted, said.rejected]), tracks, FOUND) >= 0
    lost = _mostly(accepted.ids, ~match[: len(accepted)])
    back = _mostly(said.rejected.ids, match[len(accepted) :])
    # A track that nobody has seen, on a frame that a person worked on, is one that they did not ask for.
    here = tracks[np.isin(tracks.frames, drawn.frames) & said.has_seen(tracks.frames, 0)]
    # With no help, tracking cannot know that a class is rare, and so keeps every speck.
    here = here[(here.provenance == Provenance.DETECTED) & ~is_rare(here, held)]
    unasked = np.setdiff1d(here.ids, here.ids[matching_rows(here, Tracks.concat([held, said.rejected])) >= 0])
    return int((~_found(drawn, tracks, FOUND)).sum()) + lost + back + len(unasked)


def _mostly(ids: Array, marked: Array) -> int:
    """The number of tracks in which more than half of the rows are marked."""
    _, tracks, lengths = np.unique(ids, return_inverse=True, return_counts=True)
    return int((np.bincount(tracks, marked, len(lengths)) > lengths / 2).sum())
