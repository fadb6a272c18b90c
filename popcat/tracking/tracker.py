"""The one tracker: sightings in, finished tracks out."""

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import matching_rows
from popcat.core.tracks import NO_ID, Tracks
from popcat.corrections.guidance import Guidance
from popcat.detect.observe import Observations
from popcat.tracking import finish, lifespans
from popcat.tracking.identities import follow_seeds, name_tracks, without_rejected
from popcat.tracking.join import join
from popcat.tracking.likeness import Likeness
from popcat.tracking.link import link
from popcat.tracking.static_objects import fixtures

PIECE_SCORE = 0.3  # A piece that never reaches this is clutter.
TRACK_SCORE = 0.45  # The better half of a track's boxes must average this.
PEER_SHARE = 0.7  # And this share of what the usual track of its class does.
END_SCORE = 0.25  # Weaker boxes are trimmed from both ends.
SHORTEST = 3
LONGEST_TAIL = 15  # Weak boxes that a drawn object keeps after its last firm one.
SAME_OBJECT = 0.75  # A box that a stronger track covers this much, for most of its life, is a part of that object.


def build_tracks(seen: Observations, guidance: Guidance, *, only_seeded: bool = False) -> Tracks:
    seen = seen.only(without_rejected(seen.boxes, guidance) & ~fixtures(seen))
    linked = [rows for rows in link(seen) if seen.boxes.scores[rows].max() >= PIECE_SCORE]
    pieces = _without_doubles(seen, [trimmed for rows in linked if len(trimmed := _trimmed(seen, rows))])
    reviewed_as = np.r_[guidance.previous.ids, NO_ID][matching_rows(seen.boxes, guidance.previous)]
    said_ids = np.where(seen.boxes.ids == NO_ID, reviewed_as, seen.boxes.ids)
    tracks = _believable(seen, join(seen, pieces, said_ids), said_ids, 0 if only_seeded else PEER_SHARE)
    # A drawn object that the detector never finds again lives on for as long as flow carried it.
    tails = {trimmed[-1]: rows[rows > trimmed[-1]] for rows in linked if len(trimmed := _trimmed(seen, rows))}
    tracks = [np.r_[rows, tails.get(rows[-1], rows[:0])[: LONGEST_TAIL * _has_seed(seen, rows)]] for rows in tracks]
    if only_seeded:
        tracks = follow_seeds(seen, tracks, Likeness(seen.looks, seen.boxes.frames, tracks), guidance)
    return _finished(seen, tracks, guidance) if tracks else seen.boxes[:0]


def _finished(seen: Observations, tracks: list[Array], guidance: Guidance) -> Tracks:
    xyxy, usual = finish.smoothed(seen, tracks), lifespans.usual_sizes(seen.boxes[np.concatenate(tracks)], seen.size_wh)
    filled = (lifespans.without_slivers(finish.filled(seen, xyxy, rows), usual, seen.size_wh) for rows in tracks)
    named = name_tracks(list(filled), guidance)
    held = lifespans.held_boxes(named, int(seen.frames[-1]) + 1, seen.size_wh)
    return Tracks.concat([named, held[without_rejected(held, guidance)]]).in_order()


def _has_seed(seen: Observations, rows: Array) -> bool:
    return bool((seen.boxes.ids[rows] != NO_ID).any())


def _trimmed(seen: Observations, rows: Array) -> Array:
    firm = np.flatnonzero((seen.boxes.scores[rows] >= END_SCORE) & ~seen.carried[rows])
    return rows[firm[0] : firm[-1] + 1] if len(firm) else rows[:0]


def _believable(seen: Observations, tracks: list[Array], said_ids: Array, peer_share: float) -> list[Array]:
    """A track that a person has reviewed and left is not measured against its peers."""
    found = seen.boxes
    detected = [np.sort(found.scores[rows][~seen.carried[rows]]) for rows in tracks]
    lengths = np.array([len(scores) for scores in detected], int)
    strengths = np.array([scores[len(scores) // 2 :].mean() for scores in detected])
    classes = np.array([np.bincount(found.classes[rows]).argmax() for rows in tracks], int)
    usual = np.zeros(len(found.class_names))
    for index in np.unique(classes):
        usual[index] = np.median(np.repeat(strengths, lengths * (classes == index)))
    reviewed = np.array([(said_ids[rows] != NO_ID).mean() > 0.5 for rows in tracks], bool)
    firm = (lengths >= min(SHORTEST, len(seen.frames))) & (strengths >= TRACK_SCORE)
    firm &= reviewed | (strengths >= peer_share * usual[classes])
    return [rows for rows, is_firm in zip(tracks, firm, strict=True) if is_firm or _has_seed(seen, rows)]


def _without_doubles(seen: Observations, pieces: list[Array]) -> list[Array]:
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
