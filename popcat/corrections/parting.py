"""A track's box dragged far, to where there is no track, means "you are on the wrong object". Find for how long."""

import numpy as np

from popcat.core import boxes
from popcat.core.tracks import Tracks
from popcat.corrections.facts import END
from popcat.corrections.fixes import REACH, STILL_ON_IT, is_firm
from popcat.corrections.meetings import TOUCHING, distances, meeting

FEWEST_FIRM = 3  # Boxes that make an object. A flicker on two frames is common.
UNSURE_FOR = 5  # Frames past the closest moment, in which a track may already be between the two objects.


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
    start, start_distance = meeting(earlier.frames[::-1], distances(drag, earlier)[::-1], frame)
    stop, stop_distance = meeting(later.frames, distances(drag, later), frame)

    is_near = np.abs(track.frames - frame) <= REACH
    in_line = old.changed(xyxy=track[is_near][[0, -1]].line_at(old.frames))
    goes_on = distances(in_line, old)[0] < min(distances(in_line, drag)[0], TOUCHING)
    if not goes_on or (earlier.drawn.any() and later.drawn.any()):
        frames, is_near = range(start + 1, stop), track.frames == frame
    elif earlier.drawn.any() or (not later.drawn.any() and start_distance <= stop_distance):
        frames = range(start + 1, END)
    else:
        frames = range(stop)
    return _without_guesses(frames, track, frame) if is_firm(track)[is_near].mean() >= 0.5 else range(0)


def _without_guesses(frames: range, track: Tracks, frame: int) -> range:
    """Where it changes objects, a track is faint or absent for a while. The other object lies between such gaps."""
    firm = track.frames[is_firm(track)]
    gaps = np.setdiff1d(np.arange(track.frames[0], track.frames[-1]), firm)
    firm = firm[(firm >= frames.start) & (firm < frames.stop)]
    if len(firm) < FEWEST_FIRM:
        return range(0)
    before = gaps[(gaps >= frames.start - UNSURE_FOR) & (gaps < firm[firm >= frame].min(initial=firm[-1]))]
    after = gaps[(gaps < frames.stop + UNSURE_FOR) & (gaps > firm[firm <= frame].max(initial=firm[0]))]
    return range(
        int(before[-1]) + 1 if len(before) and frames.start > 0 else frames.start,
        int(after[0]) if len(after) and frames.stop < END else frames.stop,
    )
