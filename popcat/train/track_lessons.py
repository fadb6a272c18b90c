"""TLD's P-N learning: turn a model's own tracks into examples that correct it.

A box that a firm track passes through is a positive, even where the detector missed it. A detection that belongs to
no track is a negative. What lies between the two is not taught, unless its appearance shows it to be an object.
"""

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import chosen, covered_share, matching_rows
from popcat.core.sampling import fully_visible, in_cluster, spread
from popcat.core.tracks import Tracks
from popcat.detect.observations import Observations
from popcat.progress import Advance
from popcat.refine.stage import Refiner
from popcat.tracking import link, rare_classes
from popcat.train.examples import Examples, gather
from popcat.train.look_alikes import LookAlikes

# A track is firm from this mean score over this many boxes, which is about half of a stretch.
FIRM_SCORE, FIRM_LENGTH = 0.5, 3
PEER_SHARE = 0.75  # And from this share of what the clearer tracks score: where all is plain, a reflection scores 0.5.
# A piece of track may be an object from this mean score over this many boxes. Anything less is background.
DOUBTFUL_SCORE, DOUBTFUL_LENGTH = 0.2, 3
SECOND_OPINIONS = 6  # Only the likeliest doubtful pieces of a round, so that a wrong opinion does little harm.
OWN_DETECTION = 0.6  # The overlap at which a track's smoothed box is still that of a detection.
WITHIN = 0.6  # A box that an object covers this much is a part of it.
CLUSTER_EDGES = 0.4  # How far boxes in a cluster are taught at least: roughly, but they keep neighbours apart.
SIZE_WEIGHT = 60  # Makes twice the width count about as much as another colour, in the appearance's Lab levels.


def from_tracks(
    refiner: Refiner,
    size_wh: tuple[int, int],
    seen: Observations,
    tracks: Tracks,
    only_seeded: bool,
    look_alikes: LookAlikes | None,
    frame_count: int,
    outlines: int,
    advance: Advance,
) -> Examples:
    """A lesson of so many frames, on which SAM outlines so many objects."""
    firm = tracks if only_seeded else tracks[np.isin(tracks.ids, _firm_ids(tracks))]
    # The ends of a stretch are where tracks know least.
    inner = seen.frames[1:-1][seen.scenes[:-2] == seen.scenes[2:]]
    frames = spread(np.intersect1d(inner, tracks.frames) if only_seeded else inner, frame_count)

    pieces = [
        rows
        for rows in link.link(seen)
        if len(rows) >= DOUBTFUL_LENGTH and seen.boxes.scores[rows].mean() >= DOUBTFUL_SCORE
    ]
    pictures = dict(refiner.video.frames(frames, size_wh))
    vouched = _vouched_for(seen, pieces, firm, pictures, look_alikes) if look_alikes else []
    objects = Tracks.concat([firm.without_polygons(), *vouched])
    objects = objects[np.isin(objects.frames, frames)]
    objects, outlined = refiner.refine(objects, _worth_outlining(objects, seen, outlines), advance)
    # SAM tightens a loose box in a cluster too, but its mask there may take in a neighbour.
    clustered = in_cluster(objects)
    cut = outlined & ~clustered
    objects = objects.changed(polygons=(p if kept else None for p, kept in zip(objects.polygons, cut, strict=True)))

    doubtful = tracks[:0] if only_seeded else Tracks.concat([tracks, seen.boxes[_may_be_objects(seen, pieces)]])
    doubtful = doubtful[np.isin(doubtful.frames, frames)]
    unknown = doubtful[covered_share(doubtful, objects) < WITHIN]
    # A model that is taught its own boxes keeps their faults. They say where objects are, and SAM where these end.
    edges = np.maximum(np.where(cut, 1, 1 - refiner.style.trust), CLUSTER_EDGES * clustered)
    lesson = gather(
        pictures.items(), refiner.video, objects, frames=frames, cut=cut, unknown=unknown, edges=edges, drawn=False
    )
    return look_alikes.marked(lesson) if look_alikes else lesson


def _may_be_objects(seen: Observations, pieces: list[Array]) -> Array:
    """Detections that last. Of a rare class, the best few: such a thing may be too quick to link."""
    lasting = chosen(np.concatenate([np.zeros(0, int), *pieces]), len(seen.boxes))
    return np.where(rare_classes.is_rare(seen.boxes, seen.boxes), ~rare_classes.outranked(seen), lasting)


def _firm_ids(tracks: Tracks) -> list[int]:
    means = {id_: rows.scores.mean() for id_, rows in tracks.by_id() if len(rows) >= FIRM_LENGTH}
    least = max(FIRM_SCORE, PEER_SHARE * np.percentile([0, *means.values()], 75))
    return [*tracks.ids[tracks.vouched].tolist(), *(id_ for id_, mean in means.items() if mean >= least)]


def _vouched_for(
    seen: Observations, pieces: list[Array], firm: Tracks, pictures: dict[int, Array], look_alikes: LookAlikes
) -> list[Tracks]:
    """Boxes on `pictures` that the detector is unsure of, and that look like the drawn objects all the same."""
    apart, pictured = covered_share(seen.boxes, firm) < WITHIN, np.isin(seen.boxes.frames, list(pictures))
    long = [rows[apart[rows]] for rows in pieces if apart[rows].sum() >= FIRM_LENGTH]
    likeliest = sorted((rows for rows in long if pictured[rows].any()), key=lambda rows: -seen.boxes.scores[rows].sum())
    vouched = []
    for rows in likeliest[:SECOND_OPINIONS]:
        piece = seen.boxes[rows[pictured[rows]]]
        best = piece[[int(piece.scores.argmax())]]
        picture = pictures[int(best.frames[0])]
        if look_alikes.holds_one(picture, best.scaled(np.divide(picture.shape[1::-1], seen.size_wh))):
            vouched.append(piece)
    return vouched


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
