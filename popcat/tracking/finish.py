"""From the boxes of each track to a smooth box, a score and a polygon on every frame of its life."""

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import gaussian_filter1d

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.sampling import nearest
from popcat.core.tracks import NO_ID, Provenance, Tracks
from popcat.detect.observations import Observations

LONGEST_BRIDGE = 120  # Frames. Past this the object keeps its id, but counts as not visible.
LEAST_INSIDE = 0.5
MOST_SMOOTHING = 30.0
SMOOTHING = 4.0  # Times what the jitter alone calls for: people draw boxes that do not follow each stride or flick.
EDGE_SCORE = 0.8  # The share of its score that a box keeps when the picture's edge cuts it.
JITTER_COST = 1.5  # A box whose size flickers is less likely to be right.
BRIDGED_SCORE = 0.6  # A bridged box's score, as a share of the scores on either side.


def smoothed(seen: Observations, tracks: list[Array]) -> Array:
    """All boxes, with those of `tracks` smoothed in both directions, following flow where it is believed."""
    rows = np.concatenate(tracks)
    found, steps = seen.boxes[rows], seen.steps[rows]
    state = np.concatenate([boxes.centres(found.xyxy), boxes.sizes(found.xyxy)], axis=1).astype(float)
    extents = np.maximum(boxes.extents(found.xyxy), 1)
    linked = np.diff(np.repeat(np.arange(len(tracks)), [len(track) for track in tracks])) == 0
    linked &= np.diff(steps) == 1
    expected = np.column_stack([seen.shifts[rows[:-1]], np.zeros((len(rows) - 1, 2))])
    surprise = (np.diff(state, axis=0) - expected) / extents[:-1, None]
    # A box cut by the picture's edge changes as the object leaves, whatever flow says.
    inside = boxes.clear_of_edge(found.xyxy, seen.size_wh)
    weights = np.where(found.ids == NO_ID, found.scores / found.scores.mean(), 1e4)
    for column in range(4):
        usable = linked & np.isfinite(surprise[:, column]) & inside[:-1] & inside[1:]
        change = np.where(usable, surprise[:, column], 0)
        # A jump far beyond the usual jitter is real, and is not smeared over its neighbours.
        pull = usable * _smoothing(change, usable) / (1 + (change / 0.15) ** 2)
        push = pull * np.nan_to_num(expected[:, column])
        bands = [np.r_[0, -pull], weights + np.r_[0, pull] + np.r_[pull, 0]]
        target = weights * state[:, column] + np.r_[0, push] - np.r_[push, 0]
        state[:, column] = solveh_banded(np.array(bands), target) if len(rows) > 1 else state[:, column]
    xyxy = seen.boxes.xyxy.copy()
    xyxy[rows] = boxes.from_centres(state[:, :2], state[:, 2:])
    return xyxy


def _smoothing(change: Array, usable: Array) -> float:
    """The detector's jitter against real change: jitter is the same over any lag, and change builds up."""
    lag = 4
    whole = np.convolve(usable, np.ones(lag), "valid") == lag if len(usable) > 20 else np.zeros(0, bool)
    if whole.sum() < 10:
        return 1.0
    short, long = (
        np.mean(np.minimum(x**2, 0.04)) for x in (change[usable], np.convolve(change, np.ones(lag), "valid")[whole])
    )
    drift = max((long - short) / (lag - 1), 1e-7)
    return float(np.clip(SMOOTHING * (short - drift) / 2 / drift, 0.3, MOST_SMOOTHING))


def filled(seen: Observations, xyxy: Array, rows: Array) -> Tracks:
    """One track on every frame from its first box to its last, except where it is long hidden or out of view."""
    found = seen.boxes[rows]
    frames = np.arange(found.frames[0], found.frames[-1] + 1)
    after = np.searchsorted(found.frames, frames)
    before = np.searchsorted(found.frames, frames, "right") - 1
    steps = np.searchsorted(seen.frames, found.frames)
    bridged = steps[after] - steps[before] > 1

    def between(values: Array, at: Array, of: Array) -> Array:
        return np.column_stack([np.interp(at, of, column) for column in values.T])

    camera = seen.camera[steps[0] : steps[-1] + 1], seen.frames[steps[0] : steps[-1] + 1]
    path = between(xyxy[rows] - np.tile(seen.camera[steps], 2), frames, found.frames)
    path += np.tile(between(camera[0], frames, camera[1]), 2)
    # Only a box that a person drew scores 1.
    own = np.where(seen.carried[rows], BRIDGED_SCORE, 1) * np.minimum(found.scores, 0.99)
    scores = np.interp(frames, found.frames, (2 * gaussian_filter1d(own, 1.5, mode="nearest") + own.mean()) / 3)
    sizes = np.log(np.maximum(boxes.sizes(path), 1))
    jitter = gaussian_filter1d(np.abs(sizes - gaussian_filter1d(sizes, 2, axis=0, mode="nearest")).sum(axis=1), 3)
    scores *= np.where(boxes.clear_of_edge(path, seen.size_wh), 1, EDGE_SCORE) / (1 + JITTER_COST * jitter)
    visible = ~bridged | (
        (found.frames[after] - found.frames[before] <= LONGEST_BRIDGE)
        & (boxes.share_inside(path, seen.size_wh) >= LEAST_INSIDE)
        & (seen.scenes[steps[after]] == seen.scenes[steps[before]])
    )
    path = boxes.clip(path, seen.size_wh).astype(np.float32)
    track = Tracks.of(
        path, frames=frames, scores=np.where(bridged, BRIDGED_SCORE, 1) * scores, class_names=found.class_names
    )
    track = track.changed(
        provenance=np.where(bridged, Provenance.BRIDGED, Provenance.DETECTED),
        ids=found.ids[before],
        classes=np.bincount(found.classes, found.scores).argmax(),
    )
    return with_polygons_from(track[visible & (boxes.sizes(path).min(axis=1) >= 1)], found)


def with_polygons_from(track: Tracks, source: Tracks) -> Tracks:
    """Give each box the polygon that `source`, one track in frame order, has nearest in time, moved to fit the box."""
    source = source[source.has_polygon]
    if not len(source):
        return track
    rows = nearest(source.frames, track.frames)
    stretch = boxes.sizes(track.xyxy) / np.maximum(boxes.sizes(source.xyxy[rows]), 1e-6)
    offset = track.xyxy[:, :2] - source.xyxy[rows, :2] * stretch
    return track.changed(polygons=(p * s + o for p, s, o in zip(source.polygons[rows], stretch, offset, strict=True)))
