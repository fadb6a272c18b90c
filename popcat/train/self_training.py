"""TLD's P-N learning: tracks correct the detector, and the detector learns from the corrections.

A box that a firm track passes through is a positive, even where the detector missed it. A detection that belongs to
no track is a negative. What lies between the two is not taught, unless its looks show it to be an object.
"""

from dataclasses import dataclass

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import matching_rows
from popcat.core.sampling import fully_visible, spread
from popcat.core.tracks import Tracks
from popcat.detect.observe import Observations
from popcat.detect.protocol import Detector
from popcat.evaluation.detection import average_precision
from popcat.progress import Advance
from popcat.refine.stage import Refiner
from popcat.tracking import link
from popcat.train.examples import Examples, gather
from popcat.train.look_alikes import LookAlikes

STRETCHES, STRETCH_STEPS = 12, 7
PLATES = 24
FIRM_TRACK = 0.5
SHORTEST = 4
DOUBTFUL = 0.2
SECOND_OPINIONS = 6
PROBE_STRETCHES, PROBE_STEPS = 4, 4
PREDICTABLE, PREDICTABLE_SHARE = 0.8, 0.95  # Flow must reach this overlap with this share of the next detections.
PREDICTABLE_DISCOUNT = 0.35
MOST_LOSS = 0.15


def sample_frames(frame_count: int, stride: int, seed_frames: Array, round_: int) -> Array:
    """Short stretches across the video and from each seed, so that the cost does not grow with its length."""
    span = STRETCH_STEPS * stride
    if frame_count <= STRETCHES * span:
        return np.union1d(np.arange(0, frame_count, stride), seed_frames)
    starts = (np.arange(STRETCHES) + (0.5 + 0.37 * round_) % 1) * (frame_count - span) / STRETCHES
    frames = (np.r_[starts.astype(int), spread(seed_frames, 4)][:, None] + np.arange(0, span, stride)).ravel()
    return np.unique(frames[frames < frame_count])


def from_tracks(
    refiner: Refiner,
    size_wh: tuple[int, int],
    seen: Observations,
    tracks: Tracks,
    only_seeded: bool,
    alike: LookAlikes | None,
    outlines: int,
    advance: Advance,
) -> Examples:
    firm = [
        id_
        for id_, rows in tracks.by_id()
        if only_seeded or rows.scores.max() == 1 or (len(rows) >= SHORTEST and rows.scores.mean() >= FIRM_TRACK)
    ]
    # The ends of a stretch are where tracks know least.
    inner = seen.frames[1:-1][seen.scenes[:-2] == seen.scenes[2:]]
    frames = spread(np.intersect1d(inner, tracks.frames) if only_seeded else inner, PLATES)
    here = tracks[np.isin(tracks.frames, frames)]
    objects = here[np.isin(here.ids, firm)].without_polygons()
    lasting = [rows for rows in link.link(seen) if len(rows) >= 3 and seen.boxes.scores[rows].mean() >= DOUBTFUL]
    if alike:
        weak = _vouched_for(seen.boxes, lasting, tracks[np.isin(tracks.ids, firm)], alike)
        objects = Tracks.concat([objects, *(rows[np.isin(rows.frames, frames)] for rows in weak)])
    doubtful = Tracks.concat([here, seen.boxes[np.concatenate([np.zeros(0, int), *lasting])]])
    doubtful = doubtful[np.isin(doubtful.frames, frames) & (not only_seeded)]
    sighting = matching_rows(objects, seen.boxes, 0.6)
    clear = np.flatnonzero((sighting >= 0) & fully_visible(objects, refiner.video.size_wh))
    clear = clear[~seen.carried[sighting[clear]]]
    varied = clear[_most_varied(seen.looks[sighting[clear]], objects.xyxy[clear], outlines)]
    objects, cut = refiner.refine(objects, varied, advance)
    unknown = doubtful[_apart(doubtful, objects)]
    lesson = gather(refiner.video, size_wh, objects, plate_frames=frames, cut=cut, unknown=unknown, drawn=False)
    return alike.marked(lesson) if alike else lesson


def _vouched_for(found: Tracks, pieces: list[Array], firm: Tracks, alike: LookAlikes) -> list[Tracks]:
    """Pieces of track that the detector is unsure of, and that look like the drawn objects all the same."""
    apart = _apart(found, firm)
    long = [found[rows[apart[rows]]] for rows in pieces if apart[rows].sum() >= SHORTEST]
    likeliest = sorted(long, key=lambda rows: -rows.scores.sum())[:SECOND_OPINIONS]
    return [rows for rows in likeliest if alike.holds_one(rows[[int(rows.scores.argmax())]])]


def _apart(found: Tracks, objects: Tracks) -> Array:
    """Which boxes do not lie mostly within one of `objects`."""
    apart = np.ones(len(found), bool)
    for frame, rows in objects.by_frame():
        here = found.frames == frame
        apart[here] = boxes.coverage(found.xyxy[here], rows.xyxy).max(axis=1) < 0.6
    return apart


def _most_varied(looks: Array, xyxy: Array, most: int) -> Array:
    """Pick rows one by one, each the least like those already picked."""
    if len(looks) <= most:
        return np.arange(len(looks))
    features = np.column_stack([looks.astype(np.float32), 60 * np.log(np.maximum(boxes.sizes(xyxy), 1))])
    picked, distance = [0], np.full(len(looks), np.inf)
    while len(picked) < most:
        distance = np.minimum(distance, np.linalg.norm(features - features[picked[-1]], axis=1))
        picked.append(int(distance.argmax()))
    return np.unique(picked)


def probe_frames(frame_count: int) -> Array:
    starts = np.linspace(0, max(frame_count - PROBE_STEPS, 0), PROBE_STRETCHES + 1)[1:].astype(int)
    return np.unique(np.minimum(starts[:, None] + np.arange(PROBE_STEPS), frame_count - 1))


@dataclass(frozen=True)
class Quality:
    """Two measures of a detector that need no further labels, each from 0 to 1.

    agreement: its average precision on the frames that a person drew.
    steadiness: the share of its confident detections, elsewhere, that last more than a moment.
    """

    agreement: float
    steadiness: float

    @classmethod
    def of(cls, detector: Detector, examples: Examples, seen: Observations) -> "Quality":
        plates = [plate for plate in examples.plates if plate.drawn][:PROBE_STRETCHES]
        found = Tracks.concat(
            rows.changed(frames=n) for n, rows in enumerate(detector.detect([p.picture for p in plates]))
        )
        drawn = Tracks.concat(plate.objects.changed(frames=n) for n, plate in enumerate(plates))
        confident = (seen.boxes.scores >= link.STRONG) & ~seen.carried
        lasting = sum(confident[rows].sum() for rows in link.link(seen) if (~seen.carried[rows]).sum() >= 3)
        agreed = len(drawn) * average_precision(found, drawn)[0] / 100
        # The constants keep one drawn box, or a handful of detections, from deciding.
        return cls((agreed + 5) / (len(drawn) + 5), float((lasting + 20) / (confident.sum() + 20)))

    def worse_than(self, other: "Quality") -> bool:
        return self.agreement < other.agreement - MOST_LOSS or self.steadiness < other.steadiness - MOST_LOSS


def speed_of(tracks: Tracks, fps: float) -> float | None:
    """How fast the quicker objects move, in their own sizes a second."""
    speeds = [
        np.linalg.norm(np.diff(boxes.centres(rows.xyxy), axis=0), axis=1)
        / boxes.extents(rows.xyxy[1:])
        / np.diff(rows.frames)
        for _, rows in tracks.by_id()
    ]
    every = np.concatenate([np.zeros(0), *speeds])
    return float(np.percentile(every, 90) * fps) if len(every) else None


def is_predictable(seen: Observations) -> bool:
    """Whether flow alone says where nearly every object will be, as on a belt. Then detection can be rarer."""
    found, steps = seen.boxes, seen.steps
    confident = found[(found.scores >= link.STRONG) & ~seen.carried]
    moved = found.xyxy + np.tile(np.nan_to_num(seen.shifts), 2)
    rows = (found.scores >= FIRM_TRACK) & np.r_[np.diff(seen.scenes) == 0, False][steps]
    rows &= boxes.clear_of_edge(found.xyxy, seen.size_wh) & boxes.clear_of_edge(moved, seen.size_wh)
    expected = Tracks.of(moved[rows], frames=seen.frames[steps[rows] + 1])
    return len(expected) > 0 and (matching_rows(expected, confident, PREDICTABLE) >= 0).mean() >= PREDICTABLE_SHARE
