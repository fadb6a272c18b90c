"""The `only_seeded` setting: keep to the objects that people pointed out, and find them again when they return."""

import numpy as np

from popcat.core.boxes import Array
from popcat.core.tracks import NO_ID
from popcat.detect.observations import Observations
from popcat.tracking.likeness import Likeness

RETURN_EVIDENCE = -1.0  # Log odds, by appearance alone. Below 0, as an object that has been away has changed.
SCORE_WEIGHT = 4  # Log odds for a whole unit of score: among tracks that look alike, the surest goes first.
MOSTLY_FREE = 0.8  # A track that shares more than the rest of its frames with a target is another object.


def follow_seeds(seen: Observations, tracks: list[Array], said_ids: Array) -> list[Array]:
    """Keep the tracks of drawn or reviewed objects, and give each the later and earlier tracks most like it."""
    found = seen.boxes
    wanted = [found.drawn[rows].any() or (said_ids[rows] != NO_ID).mean() > 0.5 for rows in tracks]
    targets = [rows for rows, is_wanted in zip(tracks, wanted, strict=True) if is_wanted]
    others = [rows for rows, is_wanted in zip(tracks, wanted, strict=True) if not is_wanted]
    if not targets or not others:
        return targets
    ours, theirs = (np.array([seen.appearances[rows].mean(0, float) for rows in group]) for group in (targets, others))
    evidence = Likeness(seen.appearances, found.frames, tracks).evidence(ours[:, None], theirs)
    rank = evidence + [found.scores[rows].mean() * SCORE_WEIGHT + np.log(len(rows)) for rows in others]
    taken = set()
    for target, other in zip(*np.unravel_index(np.argsort(-rank, axis=None, kind="stable"), rank.shape), strict=True):
        rows = others[other]
        free = ~np.isin(found.frames[rows], found.frames[targets[target]])
        if other not in taken and evidence[target, other] >= RETURN_EVIDENCE and free.mean() > MOSTLY_FREE:
            targets[target] = np.union1d(targets[target], rows[free])
            taken.add(other)
    return targets
