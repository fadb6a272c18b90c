"""Give the tracker the drawn boxes, and where flow took them, beside the detections. This is done afresh each time."""

from dataclasses import replace

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import chosen, matching_rows, nearest_in_time, shared_frames, taken
from popcat.core.sampling import nearest
from popcat.core.tracks import NO_ID, Provenance, Tracks
from popcat.detect.observations import Observations

FOLLOWED_SCORE = 0.5  # Enough to keep a track going, and too little to outweigh a firm detection.
FOLLOWED_PULL = 0.8  # How far a detection is moved to a followed box that still looks just as it was drawn.
FOLLOWED_TWICE = 0.7  # IoU. Two boxes drawn on one object agree this well; two objects seldom do, and not for long.


def with_what_was_said(seen: Observations, vouched: Tracks, followed: Tracks, rejected: Tracks) -> Observations:
    """Without the detections that people removed, and with the id of the box that people have in each one's place.

    A drawn box replaces its detection. A followed box corrects its detection, or stands in for a missing one.
    """
    names = Tracks.concat([seen.boxes[:0], vouched[:0]] if len(vouched) else [seen.boxes[:0]]).class_names
    vouched = vouched.with_class_names(names).without_polygons()
    seen = replace(seen, boxes=seen.boxes.with_class_names(names)).without_polygons()
    drawn, followed = vouched[vouched.drawn], followed.with_class_names(names).without_polygons()
    # A box drawn between two examined frames counts for the nearer one, as objects move little in a step.
    drawn = drawn.within(range(seen.frames[0], seen.frames[-1] + 1))
    drawn = drawn.changed(frames=seen.frames[nearest(seen.frames, drawn.frames)])
    drawn = drawn[np.unique(drawn.keys, return_index=True)[1]]
    accepted = vouched[np.isin(vouched.frames, seen.frames) & ~vouched.drawn]
    # All of them compete, so that a hidden or a removed box does not take the detection of the object in front.
    said = Tracks.concat([drawn, accepted[~accepted.among(drawn)]])
    match = matching_rows(seen.boxes, Tracks.concat([said, rejected[np.isin(rejected.frames, seen.frames)]]))
    seen, match = seen.only(match < len(said)), match[match < len(said)]
    provenance = taken(said.provenance, match, Provenance.DETECTED)
    seen = replace(seen, boxes=seen.boxes.changed(ids=taken(said.ids, match, NO_ID), provenance=provenance))
    followed = followed[np.isin(followed.frames, seen.frames) & ~followed.among(drawn)]
    followed = followed[~followed.among(rejected) & (matching_rows(followed, rejected) < 0)]
    return _merged(seen, drawn, _one_for_each_object(followed, drawn)) if len(drawn) else seen


def _one_for_each_object(followed: Tracks, drawn: Tracks) -> Tracks:
    """An object that was drawn under two ids is followed twice. The box from the nearer drawn one stands for both."""
    rows = Tracks.concat([drawn, followed])
    way = np.abs(rows.frames - taken(drawn.frames, nearest_in_time(rows, drawn), 0))
    order, is_double = np.argsort(way, kind="stable"), np.zeros(len(rows), bool)
    for here, _ in shared_frames(rows[order], followed):
        xyxy = rows.xyxy[order[here]]
        is_double[order[here]] = np.tril(boxes.iou(xyxy, xyxy) >= FOLLOWED_TWICE, -1).any(axis=1)
    return followed[~is_double[len(drawn) :]]


def _merged(seen: Observations, drawn: Tracks, followed: Tracks) -> Observations:
    found = seen.boxes
    xyxy, scores, classes = found.xyxy.copy(), found.scores.copy(), found.classes.copy()
    of_drawn, free = drawn.rows_in(found), np.flatnonzero(~found.drawn)
    rows = of_drawn[of_drawn >= 0]
    xyxy[rows], scores[rows], classes[rows] = drawn.xyxy[of_drawn >= 0], 1, drawn.classes[of_drawn >= 0]

    of_followed = taken(free, matching_rows(followed, found[free]), -1)
    known_as = taken(found.ids, of_followed, NO_ID)
    # Flow that has run onto an object that people know as another one has gone astray.
    astray = (known_as != NO_ID) & (known_as != followed.ids)
    followed, of_followed = followed[~astray], of_followed[~astray]
    rows, pulling = of_followed[of_followed >= 0], followed[of_followed >= 0]
    xyxy[rows] += FOLLOWED_PULL * pulling.scores[:, None] ** 4 * (pulling.xyxy - xyxy[rows])
    scores[rows] = np.maximum(scores[rows], FOLLOWED_SCORE)

    path = Tracks.concat([drawn.changed(scores=1), followed.changed(scores=FOLLOWED_SCORE)])
    detection = np.concatenate([of_drawn, of_followed])
    missed, detected = path[detection < 0], detection[detection >= 0]
    merged = replace(
        seen,
        boxes=Tracks.concat(
            [
                found.changed(xyxy=xyxy, scores=scores, classes=classes),
                missed.changed(ids=np.where(missed.drawn, missed.ids, NO_ID)),
            ]
        ),
        shifts=np.concatenate([seen.shifts, _shifts(missed, path, seen.frames)]),
        appearances=np.concatenate([seen.appearances, _appearances(missed, path[detection >= 0], detected, seen)]),
        carried=np.concatenate([seen.carried & ~chosen(detected, len(found)), np.zeros(len(missed), bool)]),
    )
    return merged.only(np.argsort(merged.boxes.frames, kind="stable"))


def _shifts(rows: Tracks, path: Tracks, frames: Array) -> Array:
    """How far each row's object has moved along `path` by the next examined frame, or NaN."""
    following = rows.changed(frames=taken(frames, np.searchsorted(frames, rows.frames, "right"), -1)).rows_in(path)
    shifts = np.full((len(rows), 2), np.nan, np.float32)
    shifts[following >= 0] = boxes.centres(path.xyxy[following[following >= 0]] - rows.xyxy[following >= 0])
    return shifts


def _appearances(rows: Tracks, matched: Tracks, detections: Array, seen: Observations) -> Array:
    """An undetected box is taken to look as its object did when it was nearest detected, or else like the average."""
    source = taken(detections, nearest_in_time(rows, matched), -1)
    appearances = np.zeros((len(rows), seen.appearances.shape[1]), np.float16)
    appearances[source >= 0] = seen.appearances[source[source >= 0]]
    if len(seen.boxes):
        appearances[source < 0] = seen.appearances[:: len(seen.boxes) // 1000 + 1].mean(axis=0, dtype=float)
    return appearances
