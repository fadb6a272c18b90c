"""A track's box dragged far, to where there is no track, means "you are on the wrong object". Find for how long."""

import numpy as np

from popcat.core import boxes
from popcat.core.tracks import Tracks
from popcat.corrections.facts import END
from popcat.corrections.fixes import REACH, STILL_ON_IT, is_firm
from popcat.corrections.meetings import LIES_ON, TOUCHING, distances, meeting

FEWEST_FIRM = 3  # Boxes that make an object. A flicker on two frames is common.
GUESS_SHARE = 0.6  # Of a track's usual score. A box that bridges a gap scores less.


def left_behind(track: Tracks, drag: Tracks) -> range:
    """The frames on which the track is on another object. There are none if it was only lost, and its boxes faint."""
    track, frame = track.in_order(), int(drag.frames[0])
    old = track.on_frame(frame)
    if not len(old) or boxes.paired_iou(old.xyxy, drag.xyxy)[0] >= STILL_ON_IT or frame in track.frames[[0, -1]]:
        return range(0)
    # A drawn box is a person's word on who is who, so the stretch stops short of any.
    anchors = track.frames[track.drawn]
    earlier = track.within(range(anchors[anchors < frame].max(initial=0), frame))
    later = track.within(range(frame + 1, anchors[anchors > frame].min(initial=END) + 1))
    start, start_distance = _parting(earlier[::-1], drag)
    stop, stop_distance = _parting(later, drag)

    is_near = np.abs(track.frames - frame) <= REACH
    in_line = old.changed(xyxy=track[is_near][[0, -1]].line_at(old.frames))
    goes_on = distances(in_line, old)[0] < min(distances(in_line, drag)[0], TOUCHING)
    if not goes_on or (earlier.drawn.any() and later.drawn.any()):
        frames, is_near = range(start + 1, stop), track.frames == frame
    elif earlier.drawn.any() or (not later.drawn.any() and start_distance <= stop_distance):
        frames = range(start + 1, END)
    else:
        frames = range(stop)
    firm = is_firm(track)
    if firm[is_near].mean() < 0.5 or len(track[firm].within(frames)) < FEWEST_FIRM:
        return range(0)
    # Where it changes objects, a track is a guess for a while. The new track does not begin or end with that.
    seen = track[track.scores >= GUESS_SHARE * np.median(track.scores)].within(frames).frames
    return range(int(seen[0]) if frames.start > 0 else 0, int(seen[-1]) + 1 if frames.stop < END else END)


def _parting(side: Tracks, drag: Tracks) -> tuple[int, float]:
    """The frame up to which the track was on the drag's object, and how close it came. `side` leads away from it."""
    frame = int(drag.frames[0])
    closest, distance = meeting(side.frames, distances(drag, side), frame)
    on_it = side.frames[boxes.paired_cover(side.xyxy, drag.xyxy) >= LIES_ON]
    return min([closest, *on_it[:1].tolist()], key=lambda other: abs(other - frame)), distance
