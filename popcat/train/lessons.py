"""Turn what is known about a video into training examples."""

import numpy as np

from popcat.core.sampling import complete_frames, fully_visible, spread
from popcat.core.tracks import Tracks
from popcat.corrections.guidance import Guidance
from popcat.progress import Advance
from popcat.propagate.stage import Propagation
from popcat.refine.stage import Refiner
from popcat.train.examples import Examples, gather, in_class_without_outlines
from popcat.video import Video

DRAWN_FRAMES = 24  # They share a third of the crops, so more would each be seen only a few times.
DRAWN_CUTOUTS = 200  # As many as a few hundred steps can paste often.
PROPAGATED_FRAMES = 3  # For each seed frame. They lie within a second of it, and more would be near copies.
PROPAGATED_OUTLINES = 16  # They are near copies of the seeds, so a few will do.
HELD = 0.7  # A propagated frame is used while this share of the seeds is trusted on it. Later it is mostly unknown.


def from_seeds(video: Video, size_wh: tuple[int, int], guidance: Guidance) -> Examples:
    """Frames that a person drew on. One with few boxes teaches its objects, but not what the background is."""
    seeds, previous = guidance.seeds, guidance.previous.with_class_names(guidance.seeds.class_names)
    rest = previous[np.isin(previous.frames, seeds.frames)]
    objects = Tracks.concat([seeds, rest.without_polygons()])
    frames = spread(complete_frames(objects), DRAWN_FRAMES)
    cut = seeds.has_polygon | in_class_without_outlines(seeds)
    cut = np.isin(np.arange(len(objects)), spread(np.flatnonzero(cut), DRAWN_CUTOUTS))
    pictures = video.frames([*frames, *objects.frames[cut]], size_wh)
    return gather(pictures, video, objects, frames=frames, cut=cut, drawn=True)


def from_propagation(
    refiner: Refiner, size_wh: tuple[int, int], seeds: Tracks, propagation: Propagation, advance: Advance
) -> Examples:
    """Frames near a seed frame."""
    moved = propagation.trusted
    reached, counts = np.unique(moved.frames, return_counts=True)
    fullest = np.bincount(seeds.frames).max()
    usable = reached[(counts >= HELD * fullest) & ~np.isin(reached, seeds.frames)]
    frames = spread(usable, min(PROPAGATED_FRAMES * len(complete_frames(seeds)), DRAWN_FRAMES))
    # The further from its seed, the more a box has to teach.
    furthest = np.concatenate([frames, [rows.frames[-1] for _, rows in moved.by_id()]])
    moved = moved[np.isin(moved.frames, furthest)]
    rows = spread(np.flatnonzero(fully_visible(moved, refiner.video.size_wh)), PROPAGATED_OUTLINES)
    moved, cut = refiner.refine(moved, rows, advance)
    pictures = refiner.video.frames([*frames, *moved.frames[cut]], size_wh)
    return gather(pictures, refiner.video, moved, frames=frames, cut=cut, unknown=propagation.unknown, drawn=False)
