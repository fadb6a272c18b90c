"""TLD's P-N learning: turn a model's own tracks into examples that correct it.

A box that a firm track passes through is a positive, even where the detector missed it. A detection that belongs to
no track is a negative. What lies between the two is not taught, unless its appearance shows it to be an object.
"""

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import matching_rows
from popcat.core.sampling import fully_visible, spread
from popcat.core.tracks import Tracks
from popcat.detect.observations import Observations
from popcat.progress import Advance
from popcat.refine.stage import Refiner
from popcat.tracking import link
from popcat.train.examples import Examples, gather
from popcat.train.look_alikes import LookAlikes

FRAMES = 24  # Two of each stretch that was surveyed: more would be near copies.
# A track is firm from this mean score over this many boxes, which is more than half of a stretch.
FIRM_SCORE, FIRM_LENGTH = 0.5, 4
# A piece of track may be an object from this mean score over this many boxes. Anything less is background.
DOUBTFUL_SCORE, DOUBTFUL_LENGTH = 0.2, 3
SECOND_OPINIONS = 6  # Doubtful pieces that DINOv2 is asked about in a round, at one picture each.
OWN_DETECTION = 0.6  # The overlap at which a track's smoothed box is still that of a detection.
WITHIN = 0.6  # A box that an object covers this much is a part of it.
SIZE_WEIGHT = 60  # Makes twice the width count about as much as another colour, in the appearance's Lab levels.


def from_tracks(
    refiner: Refiner,
    size_wh: tuple[int, int],
    seen: Observations,
    tracks: Tracks,
    only_seeded: bool,
    look_alikes: LookAlikes | None,
    outlines: int,
    advance: Advance,
) -> Examples:
    firm = tracks if only_seeded else tracks[np.isin(tracks.ids, _firm_ids(tracks))]
    # The ends of a stretch are where tracks know least.
    inner = seen.frames[1:-1][seen.scenes[:-2] == seen.scenes[2:]]
    frames = spread(np.intersect1d(inner, tracks.frames) if only_seeded else inner, FRAMES)

    pieces = [
        rows
        for rows in link.link(seen)
        if len(rows) >= DOUBTFUL_LENGTH and seen.boxes.scores[rows].mean() >= DOUBTFUL_SCORE
    ]
    vouched = _vouched_for(seen.boxes, pieces, firm, look_alikes) if look_alikes else []
    objects = Tracks.concat([firm.without_polygons(), *vouched])
    objects = objects[np.isin(objects.frames, frames)]
    objects, cut = refiner.refine(objects, _worth_outlining(objects, seen, outlines), advance)

    doubtful = tracks[:0] if only_seeded else Tracks.concat([tracks, *(seen.boxes[rows] for rows in pieces)])
    doubtful = doubtful[np.isin(doubtful.frames, frames)]
    unknown = doubtful[_apart(doubtful, objects)]
    pictures = refiner.video.frames(frames, size_wh)
    lesson = gather(pictures, refiner.video, objects, frames=frames, cut=cut, unknown=unknown, drawn=False)
    return look_alikes.marked(lesson) if look_alikes else lesson


def _firm_ids(tracks: Tracks) -> list[int]:
    return [
        id_
        for id_, rows in tracks.by_id()
        if rows.vouched.any() or (len(rows) >= FIRM_LENGTH and rows.scores.mean() >= FIRM_SCORE)
    ]


def _vouched_for(found: Tracks, pieces: list[Array], firm: Tracks, look_alikes: LookAlikes) -> list[Tracks]:
    """Pieces of track that the detector is unsure of, and that look like the drawn objects all the same."""
    apart = _apart(found, firm)
    long = [found[rows[apart[rows]]] for rows in pieces if apart[rows].sum() >= FIRM_LENGTH]
    likeliest = sorted(long, key=lambda rows: -rows.scores.sum())[:SECOND_OPINIONS]
    return [rows for rows in likeliest if look_alikes.holds_one(rows[[int(rows.scores.argmax())]])]


def _apart(found: Tracks, objects: Tracks) -> Array:
    """Which boxes do not lie mostly within one of `objects`."""
    apart = np.ones(len(found), bool)
    for frame, rows in objects.by_frame():
        here = found.frames == frame
        apart[here] = boxes.coverage(found.xyxy[here], rows.xyxy).max(axis=1) < WITHIN
    return apart


def _worth_outlining(objects: Tracks, seen: Observations, most: int) -> Array:
    """The rows of varied objects that are in full view, and that the detector itself found."""
    detection = matching_rows(objects, seen.boxes, OWN_DETECTION)
    clear = np.flatnonzero((detection >= 0) & fully_visible(objects, seen.size_wh))
    clear = clear[~seen.carried[detection[clear]]]
    return clear[_most_varied(seen.appearances[detection[clear]], objects.xyxy[clear], most)]


def _most_varied(appearance: Array, xyxy: Array, most: int) -> Array:
    """Pick rows one by one, each the least like those already picked."""
    if len(appearance) <= most:
        return np.arange(len(appearance))
    features = np.column_stack([appearance.astype(np.float32), SIZE_WEIGHT * np.log(np.maximum(boxes.sizes(xyxy), 1))])
    picked, distance = [0], np.full(len(appearance), np.inf)
    while len(picked) < most:
        distance = np.minimum(distance, np.linalg.norm(features - features[picked[-1]], axis=1))
        picked.append(int(distance.argmax()))
    return np.unique(picked)
