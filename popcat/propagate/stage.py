"""Carry each seed to the frames around it, for as long as it can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.patches import patches
from popcat.core.tracks import Tracks
from popcat.progress import Advance
from popcat.propagate.protocol import PointTracker
from popcat.video import Video

REACH = 30  # Frames in each direction, as in the paper.
SEED_FRAMES = 12  # At most this many seed frames are propagated: more would add time and no new looks.
MOST_DRIFT = 0.15  # Forward-backward error at which a track ends, as a share of the object's size.
LEAST_LIKENESS = 0.6  # Correlation with the seed's picture at which a track ends.
LEAST_INSIDE = 0.9  # The positional filter: a track ends when less of it is in view than this share of the seed's.


@dataclass(frozen=True)
class Propagation:
    """
    trusted: boxes that passed every check, without the seeds themselves. A score is the likeness to the seed.
    unknown: areas of the same frames that may hold an object with no box.
    objects_by_tracker: how many tracks each point tracker won.
    """

    trusted: Tracks
    unknown: Tracks
    objects_by_tracker: dict[str, int]


def propagate(
    video: Video,
    seeds: Tracks,
    size_wh: tuple[int, int],
    trackers: Sequence[PointTracker],
    positional_filter: bool,
    advance: Advance,
) -> Propagation:
    """Follow seeds both ways on frames resized to `size_wh`. Boxes go in and come out in the video's own pixels."""
    factor = np.divide(size_wh, video.size_wh)
    trusted, unknown = [seeds[:0]], [seeds[:0]]
    wins = dict.fromkeys((tracker.name for tracker in trackers), 0)
    busiest = sorted(seeds.by_frame(), key=lambda item: -len(item[1]))[:SEED_FRAMES]
    for done, (start, drawn) in enumerate(busiest):
        pictures = dict(video.frames(range(max(start - REACH + 1, 0), min(start + REACH, len(video))), size_wh))
        for frames in (range(start, max(pictures) + 1), range(start, min(pictures) - 1, -1)):
            if len(frames) < 2:
                continue
            clip, first = [pictures[frame] for frame in frames], drawn.scaled(factor).xyxy
            paths = np.stack([_checked(tracker, clip, first, positional_filter) for tracker in trackers])
            best = paths[..., 4].sum(axis=1).argmax(axis=0)
            for winner in best:
                wins[trackers[winner].name] += 1
            path = paths[best, :, np.arange(len(drawn))].swapaxes(0, 1)
            for frame, state in zip(frames[1:], path[1:], strict=True):
                held = state[:, 4] > 0
                moved = drawn.changed(frames=frame, xyxy=state[:, :4], scores=state[:, 4], polygons=[None] * len(drawn))
                trusted.append(moved[held])
                areas = _unknown_areas(first, moved.xyxy, held, size_wh)
                unknown.append(Tracks.of(areas, frames=frame, class_names=seeds.class_names))
        advance((done + 1) / len(busiest))
    kept = _one_box_each(Tracks.concat(trusted).scaled(1 / factor), seeds)
    return Propagation(kept, Tracks.concat(unknown).scaled(1 / factor), wins)


def _checked(tracker: PointTracker, pictures: list[Array], first: Array, positional_filter: bool) -> Array:
    """(T, N, 5): each box, then its likeness to the seed, which is 0 from the first failed check on."""
    path, errors = tracker.follow(pictures, first)
    size_wh = pictures[0].shape[1::-1]
    seen = np.stack([patches(picture, xyxy) for picture, xyxy in zip(pictures, path, strict=True)])
    likeness = (seen * seen[0]).sum(axis=-1)
    holds = (errors <= MOST_DRIFT * boxes.extents(first)) & (likeness >= LEAST_LIKENESS)
    if positional_filter:
        holds &= boxes.share_inside(path, size_wh) >= LEAST_INSIDE * boxes.share_inside(first, size_wh)
    return np.concatenate([path, np.where(np.logical_and.accumulate(holds), likeness, 0)[..., None]], axis=-1)


def _unknown_areas(first: Array, now: Array, held: Array, size_wh: tuple[int, int]) -> Array:
    """The surroundings of lost objects, and the strips along the edges that new objects could have reached."""
    lost = boxes.from_centres(boxes.centres(now[~held]), boxes.sizes(now[~held]) + boxes.extents(now[~held])[:, None])
    shifts = (now - first)[held, :2]
    (left, top), (right, bottom) = shifts.max(axis=0, initial=0), shifts.min(axis=0, initial=0)
    width, height = size_wh
    strips = [
        [0, 0, left, height],
        [0, 0, width, top],
        [width + right, 0, width, height],
        [0, height + bottom, width, height],
    ]
    return np.concatenate([lost, strips])


def _one_box_each(trusted: Tracks, seeds: Tracks) -> Tracks:
    """Where two seeds reach the same object on a frame, keep the better box; a seed itself beats both."""
    kept = [trusted[:0]]
    for frame, rows in trusted.by_frame():
        drawn = seeds.on_frame(frame)
        rivals = Tracks.concat([drawn, rows[np.argsort(-rows.scores, kind="stable")]])
        same = (rivals.ids[:, None] == rivals.ids) | (boxes.iou(rivals.xyxy, rivals.xyxy) > 0.7)
        kept.append(rivals[~np.tril(same, -1).any(axis=1) & (np.arange(len(rivals)) >= len(drawn))])
    return Tracks.concat(kept)
