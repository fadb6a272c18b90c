"""A track's box dragged onto another tracked object means "this is that object". Find where the ids went wrong."""

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import matching_rows, stretches
from popcat.core.tracks import Tracks
from popcat.corrections.facts import END, EVERY_FRAME, Move
from popcat.corrections.meetings import TOUCHING, distances, doubles, meeting

ON_IT = 0.5  # IoU with the other track's box: a hurried drag keeps its own size, and lands only roughly.
OFF_IT = 0.3  # IoU with its own old box, under which a drag is no longer a nudge where two objects cross.
APART = 2 * TOUCHING  # Tracks that never come this close cannot have traded objects.
JUST_HIDDEN = 10  # Frames from its nearest box, for which a track's place is still known.


def pointed_at(drawn: Tracks, shown: Tracks) -> Array:
    """For each drawn box, the row of another shown track that it was dragged onto, or -1."""
    targets = np.where(np.isin(drawn.ids, shown.ids), matching_rows(drawn, shown, ON_IT), -1)
    targets[targets == drawn.rows_in(shown)] = -1
    for row in np.flatnonzero(targets >= 0).tolist():
        ours, theirs = (shown[shown.ids == id_].in_order() for id_ in (drawn.ids[row], shown.ids[targets[row]]))
        if _keeps_its_place(drawn[[row]], ours, theirs):
            targets[row] = -1
    return targets


def _keeps_its_place(drag: Tracks, ours: Tracks, theirs: Tracks) -> bool:
    """A box about where its own track is, or has just been, is on an object that is behind the other."""
    since = np.abs(ours.frames - drag.frames[0]).min()
    # A stretch of theirs that only fills a gap in ours is our object, and no other that hides it.
    stretch = next(theirs[rows] for rows in stretches(theirs) if drag.frames[0] in theirs.frames[rows])
    are_two = np.isin(ours.frames, stretch.frames).sum() > JUST_HIDDEN and not len(doubles(ours, theirs))
    has_a_place = since == 0 or (since <= JUST_HIDDEN and are_two)
    return bool(has_a_place and boxes.paired_iou(ours.line_at(drag.frames), drag.xyxy)[0] >= OFF_IT)


def mend(tracks: Tracks, id_: int, other_id: int, frame: int) -> tuple[Move, ...]:
    """The moves that give `id_` to the object which has `other_id` on this frame: a join, or a swap."""
    ours, theirs = (tracks[tracks.ids == number].in_order() for number in (id_, other_id))
    if not np.intersect1d(ours.frames, theirs.frames).size:
        return (Move(other_id, EVERY_FRAME, id_),)
    # A drawn box is a person's word on who is who, so the swap stops short of any.
    anchors = np.concatenate([ours.frames[ours.drawn], theirs.frames[theirs.drawn]])
    earlier, later = anchors[anchors < frame], anchors[anchors > frame]
    apart = distances(ours, theirs)
    if not len(anchors) and min(apart.min(), _closest_end(ours, theirs), _closest_end(theirs, ours)) > APART:
        # Each is one object throughout, and only their names are wrong.
        return Move(other_id, EVERY_FRAME, id_), Move(id_, EVERY_FRAME, other_id)
    before = (theirs.frames > earlier.max(initial=-1)) & (theirs.frames <= frame)
    after = (theirs.frames > frame) & (theirs.frames <= later.min(initial=END))
    start, start_distance = meeting(theirs.frames[before][::-1], apart[before][::-1], frame)
    if before[0] and apart[0] <= TOUCHING and theirs.frames[0] > ours.frames[0]:
        # An object that gets a new track right beside ours has more likely been left by ours then, than at a crossing.
        start, start_distance = int(theirs.frames[0]), float(apart[0])
    stop, stop_distance = meeting(theirs.frames[after], apart[after], frame + 1)
    went_wrong_before = len(earlier) > 0 or (not len(later) and start_distance <= max(stop_distance, TOUCHING))
    swapped = range(start if went_wrong_before else 0, stop if len(later) or not went_wrong_before else END)
    return Move(other_id, swapped, id_), Move(id_, swapped, other_id)


def _closest_end(ours: Tracks, theirs: Tracks) -> float:
    """How near their track came to where ours begins or ends, as it would if it had jumped from or to our object."""
    return float(min(distances(ours[[end]], theirs).min() for end in (0, -1)))
