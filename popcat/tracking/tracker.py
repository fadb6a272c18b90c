"""The one tracker: observations in, smooth tracks out. `popcat.tracking.labels` then gives people the last word."""

from dataclasses import replace

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import shared_frames
from popcat.core.tracks import NO_ID, Tracks
from popcat.detect.observations import Observations
from popcat.tracking import finish, lifespans, rare_classes
from popcat.tracking.arena import as_many_as
from popcat.tracking.join import join
from popcat.tracking.link import link
from popcat.tracking.only_seeded import follow_seeds
from popcat.tracking.static_objects import static_objects

PIECE_SCORE = 0.3  # A piece that never reaches this is clutter.
TRACK_SCORE = 0.45  # The better half of a track's boxes must average this, as a real object is clear at times.
PEER_SHARE = 0.7  # And this share of what the usual track of its class does, as each model has its own confidence.
# A track is seen on this share of its life, or this many times in a row. Else it is chance sightings, strung together.
LEAST_SEEN, IN_A_ROW = 0.4, 10
END_SCORE = 0.25  # Weaker boxes are trimmed from both ends, where nothing on the other side speaks for them.
SHORTEST = 3  # Detections. A flicker on two frames is common, and on three is rare.
LONGEST_TAIL = 15  # Weak boxes that a drawn object keeps after its last firm one, before flow would drift.
PART_OF = 0.75  # A box that a stronger track covers this much is a part of that object.
MOSTLY = 0.6  # A piece is dropped as a part if it is one for this share of its life, and not just while passing.


def build_tracks(seen: Observations, *, only_seeded: bool = False, objects: int | None = None) -> Tracks:
    """`seen` comes from `popcat.tracking.evidence`. The tracks are numbered from 0, whatever ids people gave."""
    seen = seen.only(~static_objects(seen) & ~rare_classes.outranked(seen))
    said_ids = seen.boxes.ids
    # From here on, only a drawn box has an id.
    seen = replace(seen, boxes=seen.boxes.changed(ids=np.where(seen.boxes.drawn, said_ids, NO_ID)))
    linked = [rows for rows in link(seen) if seen.boxes.scores[rows].max() >= PIECE_SCORE]
    firm_parts = [(rows, firm) for rows in linked if len(firm := _trimmed(seen, rows))]
    pieces = _without_parts(seen, [firm for _, firm in firm_parts])
    tracks = _believable(seen, join(seen, pieces, said_ids), said_ids, 0 if only_seeded else PEER_SHARE)
    # A drawn object that the detector never finds again lives on for as long as flow carried it.
    tails = {firm[-1]: rows[rows > firm[-1]][:LONGEST_TAIL] for rows, firm in firm_parts}
    tracks = [np.append(rows, tails.get(rows[-1], rows[:0])) if _has_seed(seen, rows) else rows for rows in tracks]
    if only_seeded:
        tracks = follow_seeds(seen, tracks, said_ids)
    if objects:
        tracks = as_many_as(objects, seen, tracks, said_ids)
    if not tracks:
        return seen.boxes[:0]
    xyxy, usual = finish.smoothed(seen, tracks), lifespans.usual_sizes(seen.boxes[np.concatenate(tracks)], seen.size_wh)
    filled = (lifespans.out_to_the_edge(finish.filled(seen, xyxy, rows), seen) for rows in tracks)
    return Tracks.concat(
        lifespans.without_slivers(track, usual, seen.size_wh).changed(ids=number) for number, track in enumerate(filled)
    )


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
    # Where frames are skipped, an object that comes in as the video ends has time for one detection fewer.
    first, last = np.array([found.frames[rows[[0, -1]]] for rows in tracks], int).reshape(-1, 2).T
    cut_short = ((first == seen.frames[0]) | (last == seen.frames[-1])) & (last - first >= SHORTEST)
    firm = (lengths + cut_short >= min(SHORTEST, len(seen.frames))) & (strengths >= TRACK_SCORE)
    steady = np.array([_is_steady(np.searchsorted(seen.frames, found.frames[rows])) for rows in tracks], bool)
    firm &= reviewed | ((strengths >= peer_share * usual[classes]) & steady)
    return [rows for rows, is_firm in zip(tracks, firm, strict=True) if is_firm or _has_seed(seen, rows)]


def _is_steady(steps: Array) -> bool:
    return len(steps) > LEAST_SEEN * np.ptp(steps) or bool((steps[IN_A_ROW:] - steps[:-IN_A_ROW] == IN_A_ROW).any())


def _without_parts(seen: Observations, pieces: list[Array]) -> list[Array]:
    found = seen.boxes
    strength = np.zeros(len(found))
    for rows in pieces:
        strength[rows] = found.scores[rows].sum()
    doubled = np.zeros(len(found), bool)
    for rows, _ in shared_frames(found, found):
        covered = boxes.coverage(found.xyxy[rows], found.xyxy[rows])
        rival = (strength[rows] > strength[rows, None]) & (found.scores[rows] > found.scores[rows, None])
        rival &= found.classes[rows] == found.classes[rows, None]
        doubled[rows] = (rival & (np.maximum(covered, covered.T) >= PART_OF)).any(axis=1)
    return [rows for rows in pieces if doubled[rows].mean() < MOSTLY or _has_seed(seen, rows)]
