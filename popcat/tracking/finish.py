"""From the boxes of each track to a smooth box and a score on every frame of its life."""

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import gaussian_filter1d

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.tracks import NO_ID, Provenance, Tracks
from popcat.corrections import fixes
from popcat.detect.observations import Observations

LONGEST_BRIDGE = 120  # Frames. Past this the object keeps its id, but counts as not visible.
MOST_LEEWAY = 0.6  # In the object's size. A guess that may be further off than this is wrong far more often than not.
FIXED_LEEWAY = 2 * MOST_LEEWAY  # A person who draws a box in a short gap wants it filled, but not by a wild sweep.
HEADING_FRAMES, PAN_DOUBT = 15, 3  # Frames that give a heading; what the camera's speed counts for, against a turn.
LEAST_INSIDE = 0.5  # A bridged box with less than this share in the picture is an object that has gone out.
LEAST_SMOOTHING, MOST_SMOOTHING = 0.3, 30.0  # From hardly any, to a mean over about ten boxes.
SMOOTHING = 4.0  # Times what the jitter alone calls for: people draw boxes that do not follow each stride or flick.
DRAWN_WEIGHT = 1e4  # Against a detection's 1, so that the track bends to a drawn box.
REAL_JUMP = 0.15  # In the object's size. A change well past this is no jitter, and is not smeared over its neighbours.
LAG = 4  # Steps over which real change has outgrown jitter, while few tracks have ended.
EDGE_SCORE = 0.8  # The share of its score that a box keeps when the picture's edge cuts it.
JITTER_COST = 1.5  # A box whose size flickers is less likely to be right.
BRIDGED_SCORE = 0.6  # A bridged box's score, as a share of the scores on either side.
_XYXY = [0, 1, 0, 1]  # Turns shifts in x and y into shifts of a box.


def smoothed(seen: Observations, tracks: list[Array]) -> Array:
    """All boxes, with those of `tracks` smoothed in both directions, following flow where it is believed.

    The tracks are laid end to end, and the centre's x and y, the width and the height are each smoothed in one go.
    """
    rows = np.concatenate(tracks)
    found = seen.boxes[rows]
    values = np.concatenate([boxes.centres(found.xyxy), boxes.sizes(found.xyxy)], axis=1).astype(float)
    weights = np.where(found.ids == NO_ID, found.scores / found.scores.mean(), DRAWN_WEIGHT)

    # These describe the step from each box to the next. Flow says how a centre moves, and sizes are expected to stay.
    expected = np.column_stack([seen.shifts[rows[:-1]], np.zeros((len(rows) - 1, 2))])
    surprise = (np.diff(values, axis=0) - expected) / np.maximum(boxes.extents(found.xyxy), 1)[:-1, None]
    track_of = np.repeat(np.arange(len(tracks)), [len(track) for track in tracks])
    unbroken = (np.diff(track_of) == 0) & (np.diff(np.searchsorted(seen.frames, found.frames)) == 1)
    # A box cut by the picture's edge changes as the object leaves, whatever flow says.
    inside = boxes.clear_of_edge(found.xyxy, seen.size_wh)
    unbroken &= inside[:-1] & inside[1:]

    for column in range(4):
        usable = unbroken & np.isfinite(surprise[:, column])
        change = np.where(usable, surprise[:, column], 0)
        stiffness = usable * _smoothing(change, usable) / (1 + (change / REAL_JUMP) ** 2)
        values[:, column] = _balanced(values[:, column], weights, np.nan_to_num(expected[:, column]), stiffness)
    xyxy = seen.boxes.xyxy.copy()
    xyxy[rows] = boxes.from_centres(values[:, :2], values[:, 2:])
    return xyxy


def _balanced(values: Array, weights: Array, steps: Array, stiffness: Array) -> Array:
    """The x with the least sum of `weights * (x - values) ** 2` and `stiffness * (diff(x) - steps) ** 2`.

    Think of each x on a spring to its value, and on a spring of length `steps` to the next x.
    """
    if len(values) == 1:
        return values
    to_previous, to_next = np.append(0, stiffness), np.append(stiffness, 0)
    forces = weights * values + np.append(0, stiffness * steps) - np.append(stiffness * steps, 0)
    return solveh_banded(np.array([-to_previous, weights + to_previous + to_next]), forces)


def _smoothing(change: Array, usable: Array) -> float:
    """The detector's jitter against real change: jitter is the same over any lag, and change builds up."""
    whole = np.convolve(usable, np.ones(LAG), "valid") == LAG if len(usable) > 20 else np.zeros(0, bool)
    if whole.sum() < 10:  # Too few to measure.
        return 1.0

    def variance(changes: Array) -> float:
        """Capped at a fifth of the object's size, so that a wrong link does not decide."""
        return float(np.mean(np.minimum(changes**2, 0.04)))

    over_one, over_lag = variance(change[usable]), variance(np.convolve(change, np.ones(LAG), "valid")[whole])
    drift = max((over_lag - over_one) / (LAG - 1), 1e-7)
    return float(np.clip(SMOOTHING * (over_one - drift) / 2 / drift, LEAST_SMOOTHING, MOST_SMOOTHING))


def filled(seen: Observations, xyxy: Array, rows: Array) -> Tracks:
    """One track on every frame from its first box to its last, except where it is out of view or its place unknown."""
    found = seen.boxes[rows]
    frames, steps = np.arange(found.frames[0], found.frames[-1] + 1), np.searchsorted(seen.frames, found.frames)
    # For each frame, the track's boxes on either side. They are the same box on a frame that has one.
    before, after = np.searchsorted(found.frames, frames, "right") - 1, np.searchsorted(found.frames, frames)
    bridged = steps[after] - steps[before] > 1

    # A gap is crossed in a straight line over the background, wherever the camera turns meanwhile.
    life = slice(steps[0], steps[-1] + 1)
    path = _interpolated(frames, found.frames, xyxy[rows] - seen.camera[steps][:, _XYXY])
    path += _interpolated(frames, seen.frames[life], seen.camera[life])[:, _XYXY]
    scores = _scores(found, seen.carried[rows], frames, path, seen.size_wh) * np.where(bridged, BRIDGED_SCORE, 1)

    gap = found.frames[after] - found.frames[before]
    is_fixed = (found.drawn[before] | found.drawn[after]) & (gap <= fixes.REACH + 1)
    leeway = _leeway(found, xyxy[rows], seen.camera[steps], frames, before, after)
    visible = ~bridged | (
        (gap <= LONGEST_BRIDGE)
        & (boxes.share_inside(path, seen.size_wh) >= LEAST_INSIDE)
        & (seen.scenes[steps[after]] == seen.scenes[steps[before]])
        & (leeway <= np.where(is_fixed, FIXED_LEEWAY, MOST_LEEWAY))
    )
    path = boxes.clip(path, seen.size_wh).astype(np.float32)
    track = Tracks.of(
        path,
        frames=frames,
        ids=found.ids[before],
        scores=scores,
        classes=np.bincount(found.classes, found.scores).argmax(),
        provenance=np.where(bridged, Provenance.BRIDGED, Provenance.DETECTED),
        class_names=found.class_names,
    )
    return track[visible & (boxes.sizes(path).min(axis=1) >= 1)]


def _leeway(found: Tracks, xyxy: Array, camera: Array, frames: Array, before: Array, after: Array) -> Array:
    """How far off its object a box on the straight line between two rows may be, in its own sizes.

    That grows with the turn that the object must have made, and with the camera's motion, which is known only roughly.
    """
    centres, sizes = boxes.centres(xyxy) - camera, np.maximum(boxes.sizes(xyxy), 1)

    def velocity(places: Array, first: Array, last: Array) -> Array:
        return (places[last] - places[first]) / np.maximum(found.frames[last] - found.frames[first], 1)[:, None]

    def speed(velocities: Array) -> Array:
        return np.linalg.norm(2 * velocities / (sizes[before] + sizes[after]), axis=1)

    coming = velocity(centres, np.searchsorted(found.frames, found.frames[before] - HEADING_FRAMES), before)
    going = velocity(centres, after, np.searchsorted(found.frames, found.frames[after] + HEADING_FRAMES, "right") - 1)
    across = velocity(centres, before, after)
    drift = (speed(coming - across) + speed(going - across)) / 2 + PAN_DOUBT * speed(velocity(camera, before, after))
    return drift * np.minimum(frames - found.frames[before], found.frames[after] - frames)


def _interpolated(frames: Array, known_frames: Array, values: Array) -> Array:
    return np.column_stack([np.interp(frames, known_frames, column) for column in values.T])


def _scores(found: Tracks, carried: Array, frames: Array, path: Array, size_wh: tuple[int, int]) -> Array:
    """On each frame: two parts the scores nearby and one the whole track's, less for an edge and for flicker."""
    # Only a box that a person drew scores 1.
    own = np.where(carried, BRIDGED_SCORE, 1) * np.minimum(found.scores, 0.99)
    scores = np.interp(frames, found.frames, (2 * gaussian_filter1d(own, 1.5, mode="nearest") + own.mean()) / 3)
    sizes = np.log(np.maximum(boxes.sizes(path), 1))
    flicker = np.abs(sizes - gaussian_filter1d(sizes, 2, axis=0, mode="nearest")).sum(axis=1)
    at_edge = np.where(boxes.clear_of_edge(path, size_wh), 1, EDGE_SCORE)
    return scores * (at_edge / (1 + JITTER_COST * gaussian_filter1d(flicker, 3)))
