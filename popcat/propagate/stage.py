"""Carry each seed to the frames around it, for as long as it can be trusted."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.patches import patches
from popcat.core.tracks import Tracks
from popcat.progress import Advance
from popcat.propagate.protocol import PointTracker, Standby
from popcat.video import Video

REACH = 30  # Frames in each direction, as in the paper.
SEED_FRAMES = 12  # At most this many seed frames are propagated: more would add time and no new looks.
# A track ends at this forward-backward error, as a share of the object's size: a box that is further off than this
# overlaps its object by under three quarters, and would teach wrong edges.
MOST_DRIFT = 0.15
LEAST_LIKENESS = 0.6  # Or at this correlation with the seed's picture. The box keeps its size, so a new pose ends it.
LEAST_INSIDE = 0.9  # The positional filter: a track ends when less of it is in view than this share of the seed's.
DUPLICATE = 0.7  # Boxes from two seed frames that overlap this much are one object, whatever their ids.
_LIKENESS = 4  # A path is (frames, objects, 5): a box, and then this column.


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

    def __add__(self, other: "Propagation") -> "Propagation":
        """That of two sets of seeds together."""
        trusted, unknown = Tracks.concat([self.trusted, other.trusted]), Tracks.concat([self.unknown, other.unknown])
        return Propagation(trusted, unknown, Counter(self.objects_by_tracker) + Counter(other.objects_by_tracker))


def propagate(
    video: Video,
    seeds: Tracks,
    size_wh: tuple[int, int],
    trackers: Sequence[PointTracker | Standby],
    positional_filter: bool,
    advance: Advance,
) -> Propagation:
    """Follow seeds both ways on frames resized to `size_wh`. Boxes go in and come out in the video's own pixels."""
    factor = np.divide(size_wh, video.size_wh)
    trusted, unknown = [seeds[:0]], [seeds[:0]]
    wins = dict.fromkeys((tracker.name for tracker in trackers), 0)
    regular = [tracker for tracker in trackers if not isinstance(tracker, Standby)]
    standby = next((tracker for tracker in trackers if isinstance(tracker, Standby)), None)
    for drawn, frames, pictures in _stretches(video, seeds, size_wh, advance):
        first = drawn.scaled(factor).xyxy
        paths = {tracker.name: _checked(tracker, pictures, first, positional_filter) for tracker in regular}
        if standby and len(lost := _lost_in_view(paths[regular[0].name][: standby.frames], size_wh)):
            paths[standby.name] = _rescued(standby, pictures, first, lost, positional_filter)
            standby = None

        # Each object keeps the path that holds for longest, and most like its seed.
        winners = np.argmax([path[..., _LIKENESS].sum(axis=0) for path in paths.values()], axis=0)
        best = np.choose(winners[:, None], list(paths.values()))
        for number, name in enumerate(paths):
            wins[name] += int((winners == number).sum())

        for frame, state in zip(frames[1:], best[1:], strict=True):
            xyxy, likeness = state[:, :_LIKENESS], state[:, _LIKENESS]
            trusted.append(drawn.without_polygons().changed(frames=frame, xyxy=xyxy, scores=likeness)[likeness > 0])
            areas = _unknown_areas(first, xyxy.astype(np.float32), likeness > 0, size_wh)
            unknown.append(Tracks.of(areas, frames=frame, class_names=seeds.class_names))
    kept = _one_box_each(Tracks.concat(trusted).scaled(1 / factor), seeds)
    return Propagation(kept, Tracks.concat(unknown).scaled(1 / factor), wins)


def _stretches(
    video: Video, seeds: Tracks, size_wh: tuple[int, int], advance: Advance
) -> Iterator[tuple[Tracks, range, list[Array]]]:
    """For each of the fullest seed frames, forwards and then backwards: its seeds, the frames and their pictures."""
    fullest = sorted(seeds.by_frame(), key=lambda item: -len(item[1]))[:SEED_FRAMES]
    for done, (start, drawn) in enumerate(fullest):
        pictures = dict(video.frames(range(max(start - REACH + 1, 0), min(start + REACH, len(video))), size_wh))
        for frames in (range(start, max(pictures) + 1), range(start, min(pictures) - 1, -1)):
            if len(frames) > 1:
                yield drawn, frames, [pictures[frame] for frame in frames]
        advance((done + 1) / len(fullest))


def _lost_in_view(path: Array, size_wh: tuple[int, int]) -> Array:
    """The objects whose path ends for another reason than that they leave the picture, the soonest lost first."""
    held_for = (path[..., _LIKENESS] > 0).sum(axis=0)
    lost = np.flatnonzero(held_for < len(path))
    lost = lost[boxes.clear_of_edge(path[held_for[lost], lost, :_LIKENESS], size_wh)]
    return lost[np.argsort(held_for[lost], kind="stable")]


def _rescued(standby: Standby, pictures: list[Array], first: Array, lost: Array, positional_filter: bool) -> Array:
    """A path for every object on every picture, which holds only where the standby has followed it."""
    path, lost = np.zeros((len(pictures), len(first), _LIKENESS + 1)), lost[: standby.objects]
    followed = _checked(standby.tracker, pictures[: standby.frames], first[lost], positional_filter)
    path[: len(followed), lost] = followed
    path[len(followed) :, lost, :_LIKENESS] = followed[-1, :, :_LIKENESS]
    return path


def _checked(tracker: PointTracker, pictures: list[Array], first: Array, positional_filter: bool) -> Array:
    """The tracker's path. An object's likeness to its seed is 0 from the first failed check on."""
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
        same = (rivals.ids[:, None] == rivals.ids) | (boxes.iou(rivals.xyxy, rivals.xyxy) > DUPLICATE)
        beaten = np.tril(same, -1).any(axis=1)
        kept.append(rivals[len(drawn) :][~beaten[len(drawn) :]])
    return Tracks.concat(kept)
