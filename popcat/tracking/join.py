"""Join pieces of track across misses and occlusions, by where they were heading and what they look like.

How erratic the motion is, and how telling the looks are, is measured on the pieces themselves.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from popcat import boxes
from popcat.boxes import Array
from popcat.tracking.looks import Likeness
from popcat.tracking.observe import Sightings

GAPS = (10, 40, 150)  # Frames. Short gaps are closed first, so that long ones are judged on longer tracks.
HEADING_ROWS = 12
LOOK_ROWS = 40
PRIOR = 7.0  # Log odds for a join before any evidence: objects seldom vanish or appear in mid-picture.
AT_EDGE = -1.5  # They do at the edge.
OTHER_CLASS = -2.0
SIZE_CHANGE = 0.25
GAP_COST = 1.5
STILL = 0.1
SHAPE_CHANGE = 0.5
SPREAD_FLOOR = 0.12


def join(seen: Sightings, pieces: list[Array]) -> list[Array]:
    steady = boxes.centres(seen.boxes.xyxy) - seen.camera[seen.steps]
    wander = _wander(seen, steady, pieces)
    stride = int(np.median(np.diff(seen.frames))) if len(seen.frames) > 1 else 1
    # The area that each object has to itself: in a crowd, a newcomer near the spot is no surprise.
    room = np.prod(seen.size_wh) / max(sum(map(len, pieces)) / len(seen.frames), 1)
    for longest in GAPS:
        if len(pieces) > 1:
            ends = _Ends(seen, steady, [rows[::-1] for rows in pieces])
            starts = _Ends(seen, steady, pieces)
            likeness = Likeness.learn(seen.looks, seen.boxes.frames, pieces)
            before, after = _candidates(ends, starts, longest + stride - 1)
            odds = _log_odds(ends, starts, before, after, wander, likeness, room)
            pieces = _chain(pieces, before[odds > 0], after[odds > 0], odds[odds > 0])
    return pieces


class _Ends:
    """The state of each piece at one end. Each piece's rows run inward from that end."""

    def __init__(self, seen: Sightings, steady: Array, pieces: list[Array]) -> None:
        found, tip = seen.boxes, np.array([rows[0] for rows in pieces])
        self.frame, self.classes = found.frames[tip], found.classes[tip]
        self.scene = seen.scenes[np.searchsorted(seen.frames, self.frame)]
        self.centre = steady[tip]
        near = [rows[:HEADING_ROWS] for rows in pieces]
        inner = np.array([rows[-1] for rows in near])
        span = found.frames[inner] - self.frame
        # Damped, so that a piece of two or three boxes is not trusted for its heading.
        self.velocity = (steady[inner] - self.centre) * (span / (span**2 + 4.0))[:, None]
        sizes = np.log(np.maximum(boxes.sizes(found.xyxy), 1))
        self.log_size = np.array([sizes[rows].mean(axis=0) for rows in near])
        weights = found.scores**2
        self.look = np.array(
            [np.average(seen.looks[rows[:LOOK_ROWS]], axis=0, weights=weights[rows[:LOOK_ROWS]]) for rows in pieces]
        )
        reach = boxes.from_centres(boxes.centres(found.xyxy[tip]), boxes.sizes(found.xyxy[tip]) * 1.2)
        self.at_edge = boxes.share_inside(reach, seen.size_wh) < 0.99


def _wander(seen: Sightings, steady: Array, pieces: list[Array]) -> float:
    """How far an object strays from its heading in a frame, in its own sizes."""
    frames, strays = seen.boxes.frames, [np.full(5, 0.03)]
    for rows in (rows for rows in pieces if len(rows) > 2 * HEADING_ROWS):
        a, b, c = rows[: -2 * HEADING_ROWS], rows[HEADING_ROWS:-HEADING_ROWS], rows[2 * HEADING_ROWS :]
        ahead = frames[c] - frames[b]
        expected = steady[b] + (steady[b] - steady[a]) * (ahead / (frames[b] - frames[a]))[:, None]
        strays.append(np.linalg.norm(steady[c] - expected, axis=1) / boxes.extents(seen.boxes.xyxy[b]) / ahead)
    return float(np.percentile(np.concatenate(strays), 70))


def _candidates(ends: _Ends, starts: _Ends, longest: int) -> tuple[Array, Array]:
    order = np.argsort(starts.frame, kind="stable")
    low, high = (np.searchsorted(starts.frame[order], ends.frame + gap, "right") for gap in (0, longest))
    before = np.repeat(np.arange(len(low)), high - low)
    after = order[np.concatenate([np.arange(a, b) for a, b in zip(low, high, strict=True)])]
    same_scene = ends.scene[before] == starts.scene[after]
    return before[same_scene], after[same_scene]


def _log_odds(ends: _Ends, starts: _Ends, a: Array, b: Array, wander: float, likeness: Likeness, room: float) -> Array:
    """Log odds that piece `b` continues piece `a`, against its being another object anywhere in the picture."""
    gap = starts.frame[b] - ends.frame[a]
    extent = np.exp((ends.log_size[a] + starts.log_size[b]).mean(axis=1) / 2)
    moved = starts.centre[b] - ends.centre[a]
    spread = SPREAD_FLOOR + wander * gap

    def density_for(velocity: Array) -> Array:
        """A two-dimensional Cauchy: animals dart, and people turn round."""
        miss = np.linalg.norm(moved - velocity * gap[:, None], axis=1) / extent
        return (1 + (miss / spread) ** 2) ** -1.5 / (2 * np.pi * spread**2)

    kept_going = np.sqrt(density_for(ends.velocity[a]) * density_for(starts.velocity[b]))
    density = (1 - STILL) * kept_going + STILL * density_for(np.zeros(2))
    odds = PRIOR + np.log(density * room / extent**2) - GAP_COST * np.log(gap)
    # A box changes shape as its object turns, but keeps about the same diagonal.
    grown = (
        np.diff(np.logaddexp(*(2 * np.array([ends.log_size[a], starts.log_size[b]])).transpose(2, 0, 1)), axis=0)[0] / 2
    )
    reshaped = np.diff(ends.log_size[a] - starts.log_size[b])[:, 0]
    odds -= 1.5 * np.log1p((grown / SIZE_CHANGE) ** 2) + 0.5 * np.log1p((reshaped / SHAPE_CHANGE) ** 2)
    odds += AT_EDGE * (ends.at_edge[a] | starts.at_edge[b]) + OTHER_CLASS * (ends.classes[a] != starts.classes[b])
    possible = odds > -4
    odds[possible] += likeness.evidence(ends.look[a[possible]], starts.look[b[possible]])
    return odds


def _chain(pieces: list[Array], before: Array, after: Array, odds: Array) -> list[Array]:
    """Make the joins with the greatest total odds. Each piece has a spare column that stands for ending there."""
    count, own = len(pieces), np.arange(len(pieces))
    gains = coo_array((np.r_[odds + 1, np.ones(count)], (np.r_[before, own], np.r_[after, own + count])))
    _, following = min_weight_full_bipartite_matching(gains.tocsr(), maximize=True)
    chains = []
    for piece in np.setdiff1d(own, following):
        parts = [pieces[piece]]
        while (piece := following[piece]) < count:
            parts.append(pieces[piece])
        chains.append(np.concatenate(parts))
    return chains
