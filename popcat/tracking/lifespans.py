"""Where tracks begin and end: not as slivers at the picture's edge, and not the moment after a drawn box."""

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.sampling import nearest
from popcat.core.tracks import Provenance, Tracks
from popcat.detect.observations import Observations

SLIVER = 0.45  # Of the object's whole width or height: people start to label at about half.
HELD_DRIFT = 0.4  # A drawn box is held for as long as a typical object takes to move this share of its size.
LONGEST_HOLD = 40  # Frames, so that a scene that hardly moves does not keep a slip for long.
HELD_SCORE = 0.3  # Low, so that a track which is only this sorts first for review.


def usual_sizes(found: Tracks, size_wh: tuple[int, int]) -> Array:
    """For each class, the width and height of its smaller objects; 0 if none was seen whole."""
    whole, table = found[boxes.clear_of_edge(found.xyxy, size_wh)], np.zeros((len(found.class_names), 2))
    for index in np.unique(whole.classes):
        table[index] = np.percentile(boxes.sizes(whole.xyxy[whole.classes == index]), 25, axis=0)
    return table


def out_to_the_edge(track: Tracks, seen: Observations) -> Tracks:
    """An object that comes in or goes out between two examined frames is carried on at its speed."""
    parts = [track]
    for end, inner, direction in ((0, 1, -1), (-1, -2, 1)) if len(track) > 1 else ():
        step = int(np.searchsorted(seen.frames, track.frames[end]))
        if 0 <= step + direction < len(seen.frames) and seen.scenes[step] == seen.scenes[step + direction]:
            ahead = np.arange(1, abs(seen.frames[step + direction] - track.frames[end]))
            xyxy = track.xyxy[end] + np.outer(ahead, track.xyxy[end] - track.xyxy[inner])
            if not boxes.clear_of_edge(xyxy, seen.size_wh).all():
                rows = track[[end] * len(ahead)].changed(
                    frames=track.frames[end] + direction * ahead, xyxy=boxes.clip(xyxy, seen.size_wh)
                )
                parts.append(rows[boxes.sizes(rows.xyxy).min(axis=1) >= 1])
    whole = Tracks.concat(parts)
    return whole[np.argsort(whole.frames)]


def without_slivers(track: Tracks, usual: Array, size_wh: tuple[int, int]) -> Tracks:
    """People do not label an object of which only a strip shows. `usual` serves a track that is never seen whole."""
    sizes, whole = boxes.sizes(track.xyxy), boxes.clear_of_edge(track.xyxy, size_wh)
    full = usual[track.classes]
    if whole.sum() >= 3:
        full = np.column_stack([np.interp(track.frames, track.frames[whole], side) for side in sizes[whole].T])
    cut = np.minimum(track.xyxy[:, :2], size_wh - track.xyxy[:, 2:]) <= 1
    return track[np.count_nonzero(cut & (sizes < SLIVER * full), axis=1) == 0]


def held_boxes(named: Tracks, frame_count: int, size_wh: tuple[int, int]) -> Tracks:
    """Copies of each drawn box for the frames beside it on which its track has none, as when the object is hidden."""
    by_track = named[np.argsort(named.keys, kind="stable")]
    moves = (np.abs(np.diff(boxes.centres(by_track.xyxy), axis=0)) / boxes.sizes(by_track.xyxy[1:])).sum(axis=1)
    goes_on = (np.diff(by_track.ids) == 0) & (np.diff(by_track.frames) == 1)
    moves, classes = moves[goes_on], by_track.classes[1:][goes_on]
    drawn = named.drawn & boxes.clear_of_edge(named.xyxy, size_wh)
    parts = [named[:0]]
    for _, track in named[np.isin(named.ids, named.ids[drawn])].by_id():
        own = moves[classes == track.classes[0]]
        reach = int(min(HELD_DRIFT / max(np.median(own), 1e-6), LONGEST_HOLD)) if len(own) else 0
        frames = np.arange(max(track.frames[0] - reach, 0), min(track.frames[-1] + reach + 1, frame_count))
        source = track[nearest(track.frames, frames)]
        distance = np.abs(frames - source.frames)
        held = source.drawn & (distance > 0) & (distance <= reach) & boxes.clear_of_edge(source.xyxy, size_wh)
        parts.append(source.changed(frames=frames, scores=HELD_SCORE, provenance=Provenance.BRIDGED)[held])
    return Tracks.concat(parts)
