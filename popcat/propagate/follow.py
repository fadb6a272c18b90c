"""Where drawn boxes go, by flow alone. It needs no model, so a new box becomes a track at once."""

import math
from dataclasses import dataclass, field

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import matching_rows, nearest_in_time, taken
from popcat.core.patches import patches
from popcat.core.tracks import Provenance, Tracks
from popcat.propagate import flow
from popcat.propagate.stage import LEAST_INSIDE, LEAST_LIKENESS, MOST_DRIFT
from popcat.video import Video

OBJECT_SIZE = 48  # Pixels that a typical box is shrunk to: what the detector sees, and enough for flow.
MOST_PIXELS = 960 * 540  # Flow's cost goes by the picture, however few the boxes.
CHUNK = 32  # Pictures held at once. Going backwards, each chunk costs a seek.
MOST_GROWTH = 2.5  # Of a box at the edge. People draw an object once about half of it shows.
ELSEWHERE = 0.999  # Of a likeness, so that only a row on its origin's own frame scores 1.
UNCHANGED = 0.999  # IoU at which a drawn box is the one that was followed.


@dataclass(frozen=True)
class Followed:
    """`origins` are drawn boxes. Each row of `boxes` has its origin's row as its id, and its likeness as its score.

    On an origin's own frame, a row scores 1, and has SAM's polygon, and the size that SAM found for a point.
    """

    origins: Tracks = field(default_factory=Tracks.of)
    boxes: Tracks = field(default_factory=Tracks.of)

    @classmethod
    def of(cls, drawn: Tracks, refined: Tracks, propagated: Tracks) -> "Followed":
        """From the stages of a training, whose rows have the ids of the drawn boxes."""
        rows = Tracks.concat([refined.changed(scores=1), propagated.changed(scores=ELSEWHERE * propagated.scores)])
        origins = nearest_in_time(rows, drawn)
        return cls(drawn.without_polygons(), rows.changed(ids=origins, provenance=Provenance.DETECTED)[origins >= 0])

    def __add__(self, other: "Followed") -> "Followed":
        later = other.boxes.changed(ids=other.boxes.ids + len(self.origins))
        return Followed(Tracks.concat([self.origins, other.origins]), Tracks.concat([self.boxes, later]))

    def lacks(self, drawn: Tracks) -> Array:
        """Which of these boxes have not been followed."""
        return matching_rows(drawn, self.origins, UNCHANGED) < 0

    def from_boxes(self, drawn: Tracks) -> Tracks:
        """The rows that came from these boxes, with their ids and classes: the best for each track on each frame."""
        sources = np.full(len(self.origins), -1)
        for row, origin in enumerate(self.origins.xyxy):
            here = np.flatnonzero(drawn.frames == self.origins.frames[row])
            sources[row] = taken(here[boxes.paired_iou(drawn.xyxy[here], origin) >= UNCHANGED], np.array(0), -1)
        rows = self.boxes[sources[self.boxes.ids] >= 0]
        source = drawn[sources[rows.ids]]
        rows = rows.changed(ids=source.ids, classes=source.classes, class_names=drawn.class_names)
        rows = rows[np.argsort(-rows.scores, kind="stable")]
        return rows[np.unique(rows.keys, return_index=True)[1]]


def follow(video: Video, drawn: Tracks, reach: Array, frames: Array) -> Followed:
    """Follow each box both ways over `frames`, for up to its `reach` in frames, while it looks as it was drawn."""
    origins = drawn.without_polygons().changed(ids=np.arange(len(drawn)), scores=1, provenance=Provenance.DETECTED)
    if not reach.any():
        return Followed(drawn.without_polygons(), origins)
    scale = min(OBJECT_SIZE / np.median(boxes.extents(drawn.xyxy)), math.sqrt(MOST_PIXELS / math.prod(video.size_wh)))
    size_wh = video.size_at(min(scale, 1))
    factor, frames = np.divide(size_wh, video.size_wh), np.union1d(frames, drawn.frames)
    moving = origins[reach > 0].scaled(factor)
    paths = [_sweep(video, size_wh, moving, reach[reach > 0], order) for order in (frames, frames[::-1])]
    return Followed(drawn.without_polygons(), Tracks.concat([origins, *(path.scaled(1 / factor) for path in paths)]))


def _sweep(video: Video, size_wh: tuple[int, int], origins: Tracks, reach: Array, frames: Array) -> Tracks:
    """One direction. Pictures are read only while some box is being followed."""
    xyxy, alive = origins.xyxy.copy(), np.zeros(len(origins), bool)
    templates, found, position, last = dict[int, Array](), [origins[:0]], 0, np.zeros(0)
    # An object that was drawn as it came in has more of itself beyond the edge, so that side of its box stays there.
    edges = np.array([0, 0, *size_wh])
    is_cut = (origins.xyxy - edges) * [1, 1, -1, -1] < 2
    starts = np.flatnonzero(np.isin(frames, origins.frames))
    while position < len(frames) and (alive.any() or position <= starts[-1]):
        position = position if alive.any() else int(starts[starts >= position][0])
        chunk = frames[position : position + CHUNK]
        pictures = dict(video.frames(chunk, size_wh))
        for frame in chunk.tolist():
            picture, grey = pictures[frame], flow.grey(pictures[frame])
            alive &= np.abs(frame - origins.frames) <= reach
            if len(rows := np.flatnonzero(alive)):
                shift, error = flow.median_shift(*flow.track_points(last, grey, flow.box_points(xyxy[rows])))
                xyxy[rows] += np.tile(shift, 2)
                likeness = (patches(picture, xyxy[rows]) * np.array([templates[row] for row in rows.tolist()])).sum(
                    axis=1
                )
                inside, first_inside = (boxes.share_inside(at[rows], size_wh) for at in (xyxy, origins.xyxy))
                holds = (error <= MOST_DRIFT * boxes.extents(xyxy[rows])) & (likeness >= LEAST_LIKENESS)
                whole = np.where(is_cut[rows], edges, xyxy[rows])
                holds &= boxes.areas(whole) <= MOST_GROWTH * boxes.areas(xyxy[rows])
                alive[rows] = holds & (inside >= LEAST_INSIDE * first_inside)
                found.append(origins[rows].changed(frames=frame, xyxy=whole, scores=ELSEWHERE * likeness)[alive[rows]])
            if len(rows := np.flatnonzero(origins.frames == frame)):
                templates.update(zip(rows.tolist(), patches(picture, xyxy[rows]), strict=True))
                alive[rows] = True
            last = grey
        position += len(chunk)
    return Tracks.concat(found)
