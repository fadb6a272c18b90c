"""The few moments that are most worth a person's look, each with its reason.

Each is worth the number of wrong boxes that one gesture there is expected to mend.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import matching_rows, nearest_in_time, shared_frames, stretches, taken
from popcat.core.tracks import Tracks
from popcat.corrections import fixes
from popcat.corrections.said import Said
from popcat.detect.observations import Observations
from popcat.tracking.link import link

MOST_QUESTIONS = 3  # As many as fit above the video, for each stretch of this many frames:
FRAMES_A_SET = 3000
LEAST_WORTH = 2.0  # Boxes. Below this a look costs more than it mends.
SEEN_SCORE = 0.3  # A detection this sure bears a track's box out.
WEAK_SHARE = 0.8  # A track that scores under this share of the usual one is in doubt.
TOUCHING = 0.2  # IoU from which two tracks can trade objects.
SWAP_WORTH = 8.0  # A swap spoils no box, but misleads for the rest of both tracks.
NEAR, SOON = 2.5, 60  # A track may carry on another that ended within this many of its sizes, and frames.
LOOK_AHEAD = 10  # Frames past a crossing or an end, by when it shows what became of an object.


class Question(BaseModel):
    """`frame` counts from 1. `reason` is a phrase such as "4 and 7 cross, and may have swapped"."""

    frame: int
    reason: str
    ids: list[int] = []


@dataclass(frozen=True)
class _Doubt:
    worth: float
    frame: int
    reason: str
    ids: tuple[int, ...] = ()


def questions(
    seen: Observations, tracks: Tracks, said: Said, settled: Sequence[Question], *, only_seeded: bool = False
) -> list[Question]:
    """The most valuable first. None is about finished frames, or about what someone has looked at or drawn."""
    frame_count, tracks = int(seen.frames[-1]) + 1, tracks.without_polygons()
    if not len(tracks) or said.is_finished(np.arange(frame_count)).all():
        return []
    match = matching_rows(seen.boxes, tracks)
    support = _support(seen, tracks, match)
    doubts = [
        *_weak_tracks(tracks, support),
        *_guesses(tracks, support),
        *_crossings(tracks, support),
        *_ends(tracks, said, frame_count, seen.size_wh),
        *(() if only_seeded else _without_a_box(seen.only(match < 0), tracks, said)),
    ]
    looked_at = [(question.frame - 1, set(question.ids)) for question in settled]
    drawn = tracks[tracks.drawn]
    looked_at += [(frame, {id_}) for frame, id_ in zip(drawn.frames.tolist(), drawn.ids.tolist(), strict=True)]
    chosen: list[Question] = []
    asked = np.zeros(frame_count // FRAMES_A_SET + 1, int)
    for doubt in sorted((d for d in doubts if d.worth >= LEAST_WORTH), key=lambda doubt: -doubt.worth):
        if asked[doubt.frame // FRAMES_A_SET] == MOST_QUESTIONS or said.is_finished(np.array([doubt.frame]))[0]:
            continue
        if not any(_is_covered(doubt, frame, ids) for frame, ids in looked_at):
            chosen.append(Question(frame=doubt.frame + 1, reason=doubt.reason, ids=list(doubt.ids)))
            looked_at.append((doubt.frame, set(doubt.ids)))
            asked[doubt.frame // FRAMES_A_SET] += 1
    return chosen


def _is_covered(doubt: _Doubt, frame: int, ids: set[int]) -> bool:
    same_objects = ids.issuperset(doubt.ids) if doubt.ids else not ids
    return same_objects and abs(doubt.frame - frame) < LOOK_AHEAD


def _support(seen: Observations, tracks: Tracks, match: Array) -> Array:
    """For each box, the score of its track's detection on the nearest examined frame: 0 for none, 1 if drawn."""
    scores, detected = np.zeros(len(tracks)), (match >= 0) & ~seen.carried
    scores[match[detected]] = seen.boxes.scores[detected]
    examined = np.flatnonzero(np.isin(tracks.frames, seen.frames))
    return np.where(tracks.drawn, 1, taken(scores[examined], nearest_in_time(tracks, tracks[examined]), 0))


def _weak_tracks(tracks: Tracks, support: Array) -> Iterator[_Doubt]:
    ids, track_of, lengths = np.unique(tracks.ids, return_inverse=True, return_counts=True)
    means, is_drawn = np.bincount(track_of, support) / lengths, np.bincount(track_of, tracks.drawn) > 0
    usual = max(float(np.median(means[track_of])), 1e-6)
    for track in np.flatnonzero((means < WEAK_SHARE * usual) & ~is_drawn):
        frames, id_ = tracks.frames[track_of == track], int(ids[track])
        worth = lengths[track] * (1 - means[track] / usual)
        yield _Doubt(worth, int(frames[len(frames) // 2]), f"{id_} is faint, and may not be an object", (id_,))


def _guesses(tracks: Tracks, support: Array) -> Iterator[_Doubt]:
    guessed = tracks[support < SEEN_SCORE]
    for rows in stretches(guessed):
        id_, reach = int(guessed.ids[rows[0]]), 2 * fixes.REACH
        reason = f"{id_} is a guess for {len(rows)} frames, and may be off its object"
        yield _Doubt(0.4 * min(len(rows), reach), int(guessed.frames[rows[len(rows) // 2]]), reason, (id_,))


def _crossings(tracks: Tracks, support: Array) -> Iterator[_Doubt]:
    """Two objects of one class that overlap while the detector loses one of them."""
    lost, meetings = tracks[support < SEEN_SCORE], dict[tuple[int, int], list[int]]()
    for ours, theirs in shared_frames(lost, tracks):
        touching = boxes.iou(lost.xyxy[ours], tracks.xyxy[theirs]) >= TOUCHING
        touching &= (lost.classes[ours, None] == tracks.classes[theirs]) & (lost.ids[ours, None] != tracks.ids[theirs])
        for row, other in np.argwhere(touching):
            first, second = sorted((int(lost.ids[ours[row]]), int(tracks.ids[theirs[other]])))
            meetings.setdefault((first, second), []).append(int(lost.frames[ours[0]]))
    last_frames = dict(zip(tracks.ids.tolist(), tracks.frames.tolist(), strict=True))
    for (first, second), frames in meetings.items():
        for meeting in np.split(np.array(frames), np.flatnonzero(np.diff(frames) > LOOK_AHEAD) + 1):
            if (frame := int(meeting[-1]) + LOOK_AHEAD) <= min(last_frames[first], last_frames[second]):
                worth = SWAP_WORTH * len(meeting) / (len(meeting) + LOOK_AHEAD)
                yield _Doubt(
                    worth, frame, f"{first} and {second} have just crossed, and may have swapped", (first, second)
                )


def _ends(tracks: Tracks, said: Said, frame_count: int, size_wh: tuple[int, int]) -> Iterator[_Doubt]:
    """Tracks that stop or start in mid-picture, where objects seldom do."""
    order = np.argsort(tracks.keys, kind="stable")
    bounds = np.flatnonzero(np.diff(tracks.ids[order], prepend=-1, append=-1))
    firsts, lasts = tracks[order[bounds[:-1]]], tracks[order[bounds[1:] - 1]]

    def is_sudden(ends: Tracks, direction: int) -> Array:
        roomy = boxes.from_centres(boxes.centres(ends.xyxy), 1.5 * boxes.sizes(ends.xyxy))
        beyond = ends.changed(frames=ends.frames + direction * LOOK_AHEAD)
        in_video = (beyond.frames >= 0) & (beyond.frames < frame_count)
        return (
            boxes.clear_of_edge(roomy, size_wh)
            & in_video
            & ~ends.changed(frames=ends.frames + direction).among(said.rejected)
        )

    starts = firsts[is_sudden(firsts, -1)]
    for row in np.flatnonzero(is_sudden(lasts, 1)):
        id_, frame, gaps = int(lasts.ids[row]), int(lasts.frames[row]), starts.frames - lasts.frames[row]
        apart = np.linalg.norm(boxes.centres(starts.xyxy - lasts.xyxy[row]), axis=1) / max(
            boxes.extents(lasts.xyxy[row]), 1
        )
        following = np.flatnonzero(
            (gaps > 0) & (gaps <= SOON) & (apart <= NEAR) & (starts.classes == lasts.classes[row])
        )
        if len(following):
            next_ = starts[following[[apart[following].argmin()]]]
            reason = f"{next_.ids[0]} begins near where {id_} ended, and may be the same object"
            yield _Doubt(SWAP_WORTH, int(next_.frames[0]), reason, (id_, int(next_.ids[0])))
        else:
            yield _Doubt(
                LOOK_AHEAD / 2,
                frame + LOOK_AHEAD,
                f"{id_} has just ended in mid-picture, and may still be there",
                (id_,),
            )


def _without_a_box(left_out: Observations, tracks: Tracks, said: Said) -> Iterator[_Doubt]:
    """Detections that last, lie on no track, and were not removed by a person."""
    found, apart = left_out.boxes, ~left_out.carried
    others = Tracks.concat([tracks, said.rejected])
    for ours, theirs in shared_frames(found, others):
        apart[ours] &= boxes.coverage(found.xyxy[ours], others.xyxy[theirs]).max(axis=1) < 0.5
    left_out = left_out.only(apart)
    found, stride = left_out.boxes, (left_out.frames[-1] + 1) / len(left_out.frames)
    pieces = [rows for rows in link(left_out) if len(rows) >= 3]
    counts = np.bincount(found.frames[np.concatenate([np.zeros(0, int), *pieces])])
    for rows in pieces:
        frame = int(found.frames[rows[found.scores[rows].argmax()]])
        reason = "a look-alike has no box" if counts[frame] == 1 else f"{counts[frame]} look-alikes have no box"
        yield _Doubt(float(stride * found.scores[rows].sum()), frame, reason)
