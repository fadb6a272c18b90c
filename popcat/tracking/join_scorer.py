"""The log odds that one piece of track continues another, by where each was heading and what each looks like.

How erratic the motion is, and how telling appearance is, is measured on the pieces themselves.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.tracks import NO_ID
from popcat.detect.observations import Observations
from popcat.tracking.cover import Cover
from popcat.tracking.likeness import MOST_EVIDENCE, Likeness

HEADING_ROWS = 12  # Boxes from an end that give its heading and size: enough to even out jitter, and still recent.
APPEARANCE_ROWS = 100  # And its appearance, which changes slowly, and is often hidden near an end.
WAYPOINTS = (0.1, 0.3, 0.5, 0.7, 0.9)  # Shares of a gap at which it is asked whether the object was hidden.
NEAR_EDGE = 1.2  # A box is at the edge if it would pass it at this size: detectors lose an object just before.
HALF_TRUSTED = 0.5  # The summed clearness of a piece's boxes at which its appearance counts half.

# Log odds.
PRIOR = 7.0  # Before any evidence: objects seldom vanish or appear in mid-picture.
AT_EDGE = -1.5  # They do at the edge.
TURNED_BACK = -6.0  # One that has gone out of the picture is seldom the next to come in.
OTHER_CLASS = -2.0  # A cost and no bar, as a detector wavers between classes on a half-hidden object.
SAME_ID, OTHER_ID = 4.0, -3.0  # As the person numbered them, or left them numbered.
GAP_COST = 1.5  # For each factor of e in the gap's length.

SIZE_CHANGE, SHAPE_CHANGE = 0.25, 0.5  # The usual change of the diagonal's and of the aspect ratio's logarithm.
STILL = 0.1  # The chance that an object stops while it is out of sight.
SPREAD_FLOOR = 0.12  # The detector's own error, in object sizes.
MOMENT = 3  # Examined frames. A gap this short is the detector's miss, and needs no explaining.
POSE = 3.0  # Within a moment an object keeps its pose, which tells apart even those that look the same.
_BLOCK = 256  # Ends judged at once, which bounds memory in a crowd.


@dataclass(frozen=True)
class Ends:
    """The state of each piece at one of its ends.

    centre, velocity: against the background, so without the camera's motion.
    appearance: the mean over many boxes, and `trust`, from 0 to 1, how clearly they showed the object.
    pose: the appearance of the very last box.
    crossing_edge: at the picture's edge, and heading out of it (or at a start, come in from it).
    """

    frame: Array
    scene: Array
    classes: Array
    said_id: Array
    centre: Array
    velocity: Array
    log_size: Array
    appearance: Array
    pose: Array
    trust: Array
    at_edge: Array
    crossing_edge: Array


@dataclass(frozen=True)
class Joins:
    """Pairs of pieces, by their numbers, and the log odds that `after` continues `before`."""

    before: Array
    after: Array
    log_odds: Array


class JoinScorer:
    def __init__(self, seen: Observations, pieces: list[Array], said_ids: Array) -> None:
        self.seen, self.said_ids, self.cover = seen, said_ids, Cover(seen, pieces)
        self.steady = boxes.centres(seen.boxes.xyxy) - seen.camera[seen.steps]
        self.log_sizes = np.log(np.maximum(boxes.sizes(seen.boxes.xyxy), 1))
        self.wander, self.clearness = _wander(seen, self.steady, pieces), _clearness(seen, pieces)
        self.stride = int(np.median(np.diff(seen.frames))) if len(seen.frames) > 1 else 1
        # The area that each object has to itself: in a crowd, a newcomer near the spot is no surprise.
        self.room = np.prod(seen.size_wh) / max(sum(map(len, pieces)) / len(seen.frames), 1)

    def ends(self, pieces: list[Array]) -> Ends:
        return self.starts([rows[::-1] for rows in pieces])

    def starts(self, pieces: list[Array]) -> Ends:
        seen, found = self.seen, self.seen.boxes
        near, far = ([rows[:most] for rows in pieces] for most in (HEADING_ROWS, APPEARANCE_ROWS))
        tip, inner = np.array([rows[[0, -1]] for rows in near]).T
        xyxy, span = found.xyxy[tip], found.frames[inner] - found.frames[tip]
        support = np.array([self.clearness[rows].sum() for rows in far])
        at_edge = boxes.share_inside(boxes.grown(xyxy, NEAR_EDGE), seen.size_wh) < 0.99
        beyond = xyxy + np.tile(boxes.centres(xyxy) - boxes.centres(found.xyxy[inner]), 2)
        return Ends(
            frame=found.frames[tip],
            scene=seen.scenes[np.searchsorted(seen.frames, found.frames[tip])],
            classes=found.classes[tip],
            said_id=np.array([_first_id(self.said_ids[rows]) for rows in far]),
            centre=self.steady[tip],
            # Damped, so that a piece of two or three boxes is not trusted for its heading.
            velocity=(self.steady[inner] - self.steady[tip]) * (span / (span**2 + 4.0))[:, None],
            log_size=np.array([self.log_sizes[rows].mean(axis=0) for rows in near]),
            appearance=np.array([self.clearness[rows] @ seen.appearances[rows] for rows in far]) / support[:, None],
            pose=seen.appearances[tip].astype(np.float32),
            trust=support / (support + HALF_TRUSTED),
            at_edge=at_edge,
            crossing_edge=at_edge & (boxes.share_inside(beyond, seen.size_wh) < 0.5),
        )

    def joins(self, ends: Ends, starts: Ends, tracks: list[Array], longest: int) -> Joins:
        """The pairs of an end and a start that are more likely one object than not, at most `longest` frames apart.

        What appearance is worth is learnt from `tracks`.
        """
        likeness = Likeness(self.seen.appearances, self.seen.boxes.frames, tracks)
        befores, afters, all_odds = [], [], []
        for a, b in _near_in_time(ends.frame, starts.frame, longest + self.stride - 1):
            odds = self.by_place(ends, starts, a, b)
            # The other terms cost more, and are worked out only where appearance could make up for the place.
            possible = (odds > -MOST_EVIDENCE) & (ends.scene[a] == starts.scene[b])
            a, b, odds = a[possible], b[possible], odds[possible]
            odds += self._for_hiding(ends, starts, a, b)
            trust = np.minimum(ends.trust[a], starts.trust[b])
            odds += trust * likeness.evidence(ends.appearance[a], starts.appearance[b])
            brief = starts.frame[b] - ends.frame[a] <= MOMENT * self.stride
            odds += brief * POSE * likeness.resemblance(ends.pose[a], starts.pose[b])
            befores.append(a[odds > 0])
            afters.append(b[odds > 0])
            all_odds.append(odds[odds > 0])
        return Joins(np.concatenate(befores), np.concatenate(afters), np.concatenate(all_odds))

    def _for_hiding(self, ends: Ends, starts: Ends, a: Array, b: Array) -> Array:
        """A gap is no sign of another object where the way from one piece to the next lies behind other boxes."""
        moments = (starts.frame[b] - ends.frame[a]) / (MOMENT * self.stride)
        long = moments > 1

        def on_the_way(first: Array, last: Array) -> Array:
            return np.concatenate([first[a[long]] * (1 - share) + last[b[long]] * share for share in WAYPOINTS])

        steps = np.searchsorted(self.seen.frames, on_the_way(ends.frame, starts.frame))
        centres = on_the_way(ends.centre, starts.centre) + self.seen.camera[steps]
        xyxy = boxes.from_centres(centres, np.exp(on_the_way(ends.log_size, starts.log_size)))
        odds = np.zeros(len(a))
        odds[long] = GAP_COST * np.log(moments[long]) * self.cover.of(xyxy, steps).reshape(len(WAYPOINTS), -1).mean(0)
        return odds

    def by_place(self, ends: Ends, starts: Ends, a: Array, b: Array) -> Array:
        """Log odds that piece `b` continues piece `a`, against its being another object anywhere in the picture."""
        gap, moved = np.maximum(starts.frame[b] - ends.frame[a], 1), starts.centre[b] - ends.centre[a]
        old_size, new_size = ends.log_size[a], starts.log_size[b]
        extent, spread = np.exp((old_size + new_size).mean(axis=1) / 2), SPREAD_FLOOR + self.wander * gap

        def density_for(velocity: Array) -> Array:
            """A two-dimensional Cauchy: animals dart, and people turn round."""
            miss = np.linalg.norm(moved - velocity * gap[:, None], axis=1) / extent
            return (1 + (miss / spread) ** 2) ** -1.5 / (2 * np.pi * spread**2)

        kept_going = np.sqrt(density_for(ends.velocity[a]) * density_for(starts.velocity[b]))
        density = (1 - STILL) * kept_going + STILL * density_for(np.zeros(2))
        odds = PRIOR + np.log(density * self.room / extent**2) - GAP_COST * np.log(gap)
        # A box changes shape as its object turns, but keeps about the same diagonal.
        grown = _log_diagonal(new_size) - _log_diagonal(old_size)
        reshaped = np.diff(old_size - new_size)[:, 0]
        odds -= 1.5 * np.log1p((grown / SIZE_CHANGE) ** 2) + 0.5 * np.log1p((reshaped / SHAPE_CHANGE) ** 2)
        odds += AT_EDGE * (ends.at_edge[a] | starts.at_edge[b])
        odds += TURNED_BACK * ((ends.crossing_edge[a] | starts.crossing_edge[b]) & (gap > MOMENT * self.stride))
        odds += OTHER_CLASS * (ends.classes[a] != starts.classes[b])
        both_said = (ends.said_id[a] != NO_ID) & (starts.said_id[b] != NO_ID)
        return odds + both_said * np.where(ends.said_id[a] == starts.said_id[b], SAME_ID, OTHER_ID)


def _near_in_time(end_frames: Array, start_frames: Array, longest: int) -> Iterator[tuple[Array, Array]]:
    """In blocks, the numbers of each end and each start that follows it within so many frames."""
    order = np.argsort(start_frames, kind="stable")
    low = np.searchsorted(start_frames[order], end_frames, "right")
    high = np.searchsorted(start_frames[order], end_frames + longest, "right")
    for block in np.array_split(np.arange(len(end_frames)), len(end_frames) // _BLOCK + 1):
        yield np.repeat(block, (high - low)[block]), np.concatenate([order[low[end] : high[end]] for end in block])


def _first_id(ids: Array) -> int:
    return int(ids[(ids != NO_ID).argmax()])


def _log_diagonal(log_sizes: Array) -> Array:
    return np.logaddexp(2 * log_sizes[:, 0], 2 * log_sizes[:, 1]) / 2


def _wander(seen: Observations, steady: Array, pieces: list[Array]) -> float:
    """How far an object strays from its heading in a frame, in its own sizes."""
    # A few made-up values decide where no piece is long enough to measure.
    frames, strays = seen.boxes.frames, [np.full(5, 0.03)]
    for rows in (rows for rows in pieces if len(rows) > 2 * HEADING_ROWS):
        a, b, c = rows[: -2 * HEADING_ROWS], rows[HEADING_ROWS:-HEADING_ROWS], rows[2 * HEADING_ROWS :]
        ahead = frames[c] - frames[b]
        expected = steady[b] + (steady[b] - steady[a]) * (ahead / (frames[b] - frames[a]))[:, None]
        strays.append(np.linalg.norm(steady[c] - expected, axis=1) / boxes.extents(seen.boxes.xyxy[b]) / ahead)
    return float(np.percentile(np.concatenate(strays), 70))


def _clearness(seen: Observations, pieces: list[Array]) -> Array:
    """How well each box shows its own object: confidently, whole, and with no other in the way."""
    found, used = seen.boxes, np.sort(np.concatenate(pieces))
    free = np.ones(len(found))
    for rows in np.split(used, np.flatnonzero(np.diff(found.frames[used])) + 1):
        free[rows] -= (boxes.coverage(found.xyxy[rows], found.xyxy[rows]) - np.eye(len(rows))).max(axis=1)
    whole = boxes.clear_of_edge(found.xyxy, seen.size_wh) & ~seen.carried
    return free.clip(0.05) ** 4 * np.where(whole, 1, 0.05) * found.scores**2
