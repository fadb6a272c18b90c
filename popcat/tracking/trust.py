"""How far a result can be trusted, judged with no truth and no pictures: a score, and warnings where it is low.

The score is the product of three shares: of the boxes, those that the detector bears out; of what the detector or
DINOv2 takes for an object, that which has a box; and how like the footage is to what the model learnt from.
"""

from dataclasses import dataclass

import numpy as np

from popcat.core.boxes import Array
from popcat.core.matching import covered_share, matching_rows, taken
from popcat.core.sampling import spread
from popcat.core.tracks import Tracks
from popcat.corrections.said import FIXED, Said
from popcat.detect.observations import Observations
from popcat.detect.protocol import LOWEST_SCORE

SURE = 0.6  # From this score, a detection counts in full: how far above it a good model gets depends on its objects.
COVERED = 0.5  # A detection with this share of it in a box is a part or a double of that object.
JUDGED_FRAMES = 600  # Enough to measure a share, however long the video.
DOUBTFUL = 0.7  # Midway between the benchmark's runs under 60 F1, and those over 85.
LOW_SHARE = DOUBTFUL ** (1 / 3)  # So a doubtful score has at least one share under this, which explains it.
BEST_UNFINISHED = 0.99  # Only a finished video scores 1.

# Each is one line of Label Studio's status, so it is short, and holds nothing that a user wrote.
UNFAMILIAR = "This footage is unlike what the model learnt from. Draw the objects on a frame, to teach it."
MISSING = "Many look-alikes have no box. Draw those that you want on one frame, to teach the model."
UNSURE = "The model is unsure of many boxes. Correct a frame on which they are wrong, to teach it."
NOTHING = "Nothing was found. If there are objects, draw a box around each on one frame."


@dataclass(frozen=True)
class Trust:
    """`score` is from 0 to 1. The first of the `warnings` is the one to act on."""

    score: float
    warnings: list[str]


def trust_in(
    seen: Observations, tracks: Tracks, said: Said, unfamiliarity: float | None = None, *, only_seeded: bool = False
) -> Trust:
    """Finished frames count as right, and the others are judged. `unfamiliarity` is from `popcat.models.footage`."""
    open_share = float(np.mean(~said.is_finished(np.arange(seen.frames[0], seen.frames[-1] + 1))))
    if not open_share:
        return Trust(1.0, [])
    familiar = 1 - (unfamiliarity or 0)
    if not len(tracks):
        return Trust(0.0, [UNFAMILIAR] * (familiar < LOW_SHARE) + [NOTHING])

    frames = spread(seen.frames[~said.is_finished(seen.frames)], JUDGED_FRAMES)
    detected = seen.boxes[np.isin(seen.boxes.frames, frames) & ~seen.carried]
    judged = tracks[np.isin(tracks.frames, frames)]
    right = _borne_out(judged, detected, said).sum()
    missed = 0 if only_seeded else _weight(_without_a_box(detected, judged, said.rejected).scores).sum()
    borne_out, boxed = right / len(judged) if len(judged) else 1, right / (right + missed) if missed else 1

    # The detector does not see at all what is too small or too hidden for it.
    cells = seen.look_alikes[~said.is_finished(seen.look_alikes.frames)]
    if len(cells) and not only_seeded:
        boxed *= np.mean(np.maximum(covered_share(cells, tracks), covered_share(cells, said.rejected)) > 0)

    score = float(borne_out * boxed * familiar)
    # Strange footage comes first, as it is the cause of the other two.
    shares = [(familiar, UNFAMILIAR), *sorted([(boxed, MISSING), (borne_out, UNSURE)])]
    warnings = [warning for share, warning in shares if share < LOW_SHARE and score < DOUBTFUL]
    return Trust(min(round(1 - open_share * (1 - score), 3), BEST_UNFINISHED), warnings)


def _weight(scores: Array) -> Array:
    return np.clip((scores - LOWEST_SCORE) / (SURE - LOWEST_SCORE), 0, 1)


def _borne_out(tracks: Tracks, detected: Tracks, said: Said) -> Array:
    """For each box, from 0 to 1. One that a person drew, or that lies between their keyframes, needs no detection."""
    by_hand = tracks.drawn | tracks.among(said.boxes[said.generations == FIXED])
    return np.where(by_hand, 1, _weight(taken(detected.scores, matching_rows(tracks, detected), 0)))


def _without_a_box(detected: Tracks, tracks: Tracks, rejected: Tracks) -> Tracks:
    """What a person has removed is not missing."""
    return detected[np.maximum(covered_share(detected, tracks), covered_share(detected, rejected)) < COVERED]
