"""The one tracker: sightings in, finished tracks out."""

import numpy as np

from popcat import boxes
from popcat.boxes import Array
from popcat.guidance import Guidance
from popcat.tracking import finish
from popcat.tracking.identities import follow_seeds, name_tracks, without_rejected
from popcat.tracking.join import join
from popcat.tracking.link import link
from popcat.tracking.looks import Likeness
from popcat.tracking.observe import Sightings
from popcat.tracks import NO_ID, Tracks

PIECE_SCORE = 0.3  # A piece that never reaches this is clutter.
TRACK_SCORE = 0.45  # The better half of a track's boxes must average this.
END_SCORE = 0.25  # Weaker boxes are trimmed from both ends.
SHORTEST = 3
SAME_OBJECT = 0.75  # A box that a stronger track covers this much, for most of its life, is a part of that object.


def build_tracks(seen: Sightings, guidance: Guidance, *, only_seeded: bool = False) -> Tracks:
    seen = seen.only(without_rejected(seen.boxes, guidance))
    linked = [rows for rows in link(seen) if seen.boxes.scores[rows].max() >= PIECE_SCORE]
    pieces = _without_doubles(seen, [trimmed for rows in linked if len(trimmed := _trimmed(seen, rows))])
    tracks = [rows for rows in join(seen, pieces) if _believable(seen, rows)]
    # A drawn object that the detector never finds again lives on for as long as flow carried it.
    carried_on = {trimmed[-1]: rows[rows > trimmed[-1]] for rows in linked if len(trimmed := _trimmed(seen, rows))}
    tracks = [np.r_[rows, carried_on[rows[-1]]] if _has_seed(seen, rows) else rows for rows in tracks]
    if only_seeded:
        tracks = follow_seeds(seen, tracks, Likeness.learn(seen.looks, seen.boxes.frames, tracks), guidance)
    if not tracks:
        return seen.boxes[:0]
    xyxy = finish.smoothed(seen, tracks)
    return name_tracks([finish.filled(seen, xyxy, rows) for rows in tracks], guidance)


def _has_seed(seen: Sightings, rows: Array) -> bool:
    return bool((seen.boxes.ids[rows] != NO_ID).any())


def _trimmed(seen: Sightings, rows: Array) -> Array:
    firm = np.flatnonzero((seen.boxes.scores[rows] >= END_SCORE) & ~seen.carried[rows])
    return rows[firm[0] : firm[-1] + 1] if len(firm) else rows[:0]


def _believable(seen: Sightings, rows: Array) -> bool:
    scores = np.sort(seen.boxes.scores[rows][~seen.carried[rows]])
    long_enough = len(scores) >= min(SHORTEST, len(seen.frames))
    return _has_seed(seen, rows) or (long_enough and scores[len(scores) // 2 :].mean() >= TRACK_SCORE)


def _without_doubles(seen: Sightings, pieces: list[Array]) -> list[Array]:
    found = seen.boxes
    strength = np.zeros(len(found))
    for rows in pieces:
        strength[rows] = found.scores[rows].sum()
    doubled = np.zeros(len(found), bool)
    for rows in np.split(np.arange(len(found)), np.flatnonzero(np.diff(found.frames)) + 1):
        covered = boxes.coverage(found.xyxy[rows], found.xyxy[rows])
        rival = (strength[rows] > strength[rows, None]) & (found.scores[rows] > found.scores[rows, None])
        rival &= found.classes[rows] == found.classes[rows, None]
        doubled[rows] = (rival & (np.maximum(covered, covered.T) >= SAME_OBJECT)).any(axis=1)
    return [rows for rows in pieces if doubled[rows].mean() < 0.6 or _has_seed(seen, rows)]
