"""Corrections on objects that are out of sight.

A reviewer is sent to the most doubtful frames, where objects are behind each other or behind a pole or a sign. Learning
from a box there, or following it, would label whatever is in front. Such a box only says where its track passes.
"""

from dataclasses import replace

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.patches import patches
from popcat.core.sampling import spread
from popcat.core.tracks import Tracks
from popcat.corrections.guidance import Guidance
from popcat.video import Video

COVERED = 0.75  # The share of a box that a larger one of its class must cover, for little of its own object to show.
SCENERY_LIKENESS = 0.55  # Correlation with the same place while the object is elsewhere.
SCENERY_FRAMES = 12  # Each costs a seek, and a vote needs no more.


def in_sight(guidance: Guidance, video: Video) -> tuple[Guidance, Tracks]:
    """The guidance without the hidden objects of corrected frames, and the seeds among those."""
    seeds, previous = guidance.seeds, guidance.previous
    hidden_seeds, hidden_previous = np.split(out_of_sight(seeds, previous, video), [len(seeds)])
    if hidden_seeds.all():
        return guidance, seeds[:0]
    return replace(guidance, seeds=seeds[~hidden_seeds], previous=previous[~hidden_previous]), seeds[hidden_seeds]


def out_of_sight(drawn: Tracks, others: Tracks, video: Video, *, only_drawn: bool = False) -> Array:
    """Which rows of `drawn`, and then of `others`, are hidden, on the frames that have both."""
    rows, corrected = Tracks.concat([drawn, others]), np.intersect1d(drawn.frames, others.frames)
    count = len(drawn) if only_drawn else len(rows)
    # An object that was never predicted may simply be standing still.
    asked = np.flatnonzero((np.isin(rows.frames, corrected) & np.isin(rows.ids, others.ids))[:count])
    return (_behind_another(rows, corrected) | _behind_scenery(rows, asked, video))[:count]


def _behind_another(rows: Tracks, frames: Array) -> Array:
    hidden = np.zeros(len(rows), bool)
    for frame in np.unique(frames):
        here = rows.on_frame(frame)
        areas = boxes.areas(here.xyxy)
        in_front = (areas[:, None] < areas) & (here.classes[:, None] == here.classes)
        hidden[rows.frames == frame] = (boxes.coverage(here.xyxy, here.xyxy) * in_front).max(axis=1) >= COVERED
    return hidden


def _behind_scenery(rows: Tracks, chosen: Array, video: Video) -> Array:
    """A box that looks much the same when its object is somewhere else shows scenery, not the object."""
    if not len(chosen):
        return np.zeros(len(rows), bool)
    drawn, others = rows[chosen], spread(np.arange(len(video)), SCENERY_FRAMES)
    own = np.concatenate([patches(picture, drawn.on_frame(f).xyxy) for f, picture in video.frames(drawn.frames)])
    own = own[np.argsort(np.argsort(drawn.frames, kind="stable"))]
    alike, compared = np.zeros((2, len(drawn)))
    for frame, picture in video.frames(others):
        then = rows.on_frame(frame)
        vacated = boxes.coverage(drawn.xyxy, then.xyxy).max(axis=1, initial=0) < 0.1
        vacated &= np.isin(drawn.ids, then.ids)
        compared += vacated
        alike += vacated & ((patches(picture, drawn.xyxy) * own).sum(axis=1) > SCENERY_LIKENESS)
    return np.isin(np.arange(len(rows)), chosen[alike > compared / 2])
