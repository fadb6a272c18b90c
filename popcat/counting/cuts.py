"""Which objects at the end of one file are those at the start of the next."""

from collections.abc import Sequence

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import best_pairs
from popcat.core.tracks import Tracks

VELOCITY_FRAMES = 3  # Enough to average out a box's jitter, and few enough to follow a turn.
# How far a box may be from where it was expected, in its own size.
FURTHEST_MISS = 1.0  # Any further, and it is more likely a neighbour.
FURTHEST_MISS_AFTER_GAP = 0.5  # In a crowd, some track that ended a while ago leads near any that starts.
CLOSE_MISS = 0.25  # Boxes of unrelated videos seldom agree this well, even on a full conveyor.


def pair_across_cut(
    ending: Sequence[Tracks], starting: Sequence[Tracks], first_frame: int, longest_gap: int
) -> list[tuple[int, int]] | None:
    """Positions in `ending` and `starting` that are one object, or None if the files are not consecutive.

    Each item is one track in frame order, and `first_frame` is the first of the later file. The files are consecutive
    if at least half of the objects at the cut are found close to where their motion leads.
    """
    if not ending or not starting:
        return []
    last, first = Tracks.concat(track[-1:] for track in ending), Tracks.concat(track[:1] for track in starting)
    gaps = first.frames - last.frames[:, None]
    moved_before, frames_before = _motions([track[-VELOCITY_FRAMES - 1 :] for track in ending])
    moved_after, frames_after = _motions([track[: VELOCITY_FRAMES + 1] for track in starting])
    frames = np.maximum(frames_before[:, None] + frames_after, 1)
    travel = (moved_before[:, None] + moved_after) * (gaps / frames)[..., None]
    # A quick object is harder to foresee, so half of its travel is added to its size.
    reach = (boxes.extents(last.xyxy)[:, None] + boxes.extents(first.xyxy) + _length(travel)) / 2
    misses = _length(last.xyxy[:, None] + travel - first.xyxy) / np.maximum(reach, 1)

    furthest = np.where(gaps == 1, FURTHEST_MISS, FURTHEST_MISS_AFTER_GAP)
    gain = np.where(gaps <= longest_gap, (furthest - misses) / np.sqrt(gaps), 0)
    rows, columns = best_pairs(gain, 1e-6)
    before, after = np.sum(last.frames == first_frame - 1), np.sum(first.frames == first_frame)
    if before and after and np.sum(misses[rows, columns] < CLOSE_MISS) < (before + after) / 4:
        return None
    return list(zip(rows.tolist(), columns.tolist(), strict=True))


def _motions(tracks: Sequence[Tracks]) -> tuple[Array, Array]:
    """How far each track's box moves, and in how many frames."""
    return np.array([t.xyxy[-1] - t.xyxy[0] for t in tracks]), np.array([t.frames[-1] - t.frames[0] for t in tracks])


def _length(shift_xyxy: Array) -> Array:
    """The mean distance that a box's two corners move."""
    return (np.linalg.norm(shift_xyxy[..., :2], axis=-1) + np.linalg.norm(shift_xyxy[..., 2:], axis=-1)) / 2
