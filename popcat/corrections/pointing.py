"""A track's box dragged onto another tracked object means "this is that object". Find where the ids went wrong."""

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import matching_rows, taken
from popcat.core.sampling import nearest
from popcat.core.tracks import Tracks
from popcat.corrections.facts import END, EVERY_FRAME, Move
from popcat.corrections.fixes import REACH, STILL_ON_IT

ON_IT = 0.5  # IoU with the other track's box: a hurried drag keeps its own size, and lands only roughly.
OFF_IT = 0.3  # IoU with its own old box, under which a drag is no longer a nudge where two objects cross.
TOUCHING = 0.8  # The distance between two boxes, in their own sizes, within which a tracker can mix them up.
APART = 2 * TOUCHING  # Tracks that never come this close cannot have traded objects.
FIRM_SHARE = 0.8  # Of a track's usual score, from which its boxes are on something real.
COST_OF_A_FRAME = 0.02  # In those sizes, for each frame between a track's last box and the other's next.


def pointed_at(drawn: Tracks, shown: Tracks) -> Array:
    """For each drawn box, the row of another shown track that it was dragged onto, or -1."""
    own, target = drawn.rows_in(shown), matching_rows(drawn, shown, ON_IT)
    left_its_place = np.ones(len(drawn), bool)
    left_its_place[own >= 0] = boxes.paired_iou(drawn.xyxy[own >= 0], shown.xyxy[own[own >= 0]]) < OFF_IT
    is_tracked = np.isin(drawn.ids, shown.ids)
    return np.where(left_its_place & is_tracked & (taken(shown.ids, target, 0) != drawn.ids), target, -1)


def mend(tracks: Tracks, id_: int, other_id: int, frame: int) -> tuple[Move, ...]:
    """The moves that give `id_` to the object which has `other_id` on this frame: a join, or a swap."""
    ours, theirs = (tracks[tracks.ids == number].in_order() for number in (id_, other_id))
    if not np.intersect1d(ours.frames, theirs.frames).size:
        return (Move(other_id, EVERY_FRAME, id_),)
    # A drawn box is a person's word on who is who, so the swap stops short of any.
    anchors = np.concatenate([ours.frames[ours.drawn], theirs.frames[theirs.drawn]])
    earlier, later = anchors[anchors < frame], anchors[anchors > frame]
    distances = _distances(ours, theirs)
    if not len(anchors) and min(distances.min(), _closest_end(ours, theirs), _closest_end(theirs, ours)) > APART:
        # Each is one object throughout, and only their names are wrong.
        return Move(other_id, EVERY_FRAME, id_), Move(id_, EVERY_FRAME, other_id)
    before = (theirs.frames > earlier.max(initial=-1)) & (theirs.frames <= frame)
    after = (theirs.frames > frame) & (theirs.frames <= later.min(initial=END))
    start, start_distance = _meeting(theirs.frames[before][::-1], distances[before][::-1], frame)
    stop, stop_distance = _meeting(theirs.frames[after], distances[after], frame + 1)
    went_wrong_before = len(earlier) > 0 or (not len(later) and start_distance <= max(stop_distance, TOUCHING))
    swapped = range(start if went_wrong_before else 0, stop if len(later) or not went_wrong_before else END)
    return Move(other_id, swapped, id_), Move(id_, swapped, other_id)


def left_behind(track: Tracks, drag: Tracks) -> range:
    """The frames on which a track is on another object, if its box was dragged off that to one with no track.

    There are none if it was only lost for a while. Then its boxes are faint, or out of line with those around.
    """
    track, frame = track.in_order(), int(drag.frames[0])
    old, around = track.on_frame(frame), track.within(range(frame - REACH, frame + REACH + 1))
    earlier, later = track[track.frames < frame], track[track.frames > frame]
    if not len(old) or boxes.paired_iou(old.xyxy, drag.xyxy)[0] >= STILL_ON_IT or not len(earlier) or not len(later):
        return range(0)
    in_line = old.changed(xyxy=[[np.interp(frame, around.frames[[0, -1]], side) for side in around.xyxy[[0, -1]].T]])
    is_firm = np.median(around.scores) >= FIRM_SHARE * np.median(track.scores)
    goes_on = _distances(in_line, old)[0] < min(_distances(in_line, drag)[0], TOUCHING)
    if not (is_firm and goes_on) or (earlier.drawn.any() and later.drawn.any()):
        return range(0)
    start, start_distance = _meeting(earlier.frames[::-1], _distances(drag, earlier)[::-1], frame)
    stop, stop_distance = _meeting(later.frames, _distances(drag, later), frame)
    if earlier.drawn.any() or (not later.drawn.any() and start_distance <= stop_distance):
        return range(max(start, earlier.frames[earlier.drawn].max(initial=0)) + 1, END)
    return range(min(stop, later.frames[later.drawn].min(initial=END)))


def _distances(ours: Tracks, theirs: Tracks) -> Array:
    """For each of their boxes, how far ours was from it."""
    near = ours[nearest(ours.frames, theirs.frames)]
    size = (boxes.sizes(near.xyxy) + boxes.sizes(theirs.xyxy)) / 2
    apart = np.linalg.norm((boxes.centres(near.xyxy) - boxes.centres(theirs.xyxy)) / np.maximum(size, 1), axis=1)
    return apart + COST_OF_A_FRAME * np.abs(near.frames - theirs.frames)


def _closest_end(ours: Tracks, theirs: Tracks) -> float:
    """How near their track came to where ours begins or ends, as it would if it had jumped from or to our object."""
    return float(min(_distances(ours[[end]], theirs).min() for end in (0, -1)))


def _meeting(frames: Array, distances: Array, otherwise: int) -> tuple[int, float]:
    """The closest moment of the first meeting in this order of frames, or else of them all."""
    if not len(frames):
        return otherwise, np.inf
    touching = distances <= TOUCHING
    met_and_parted = np.logical_or.accumulate(np.logical_or.accumulate(touching) & ~touching)
    best = np.where(met_and_parted, np.inf, distances).argmin()
    return int(frames[best]), float(distances[best])
