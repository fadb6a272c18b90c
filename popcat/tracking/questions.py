"""The few moments that are most worth a person's look, each with its reason.

Each is worth the number of wrong boxes that one gesture there is expected to mend.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel
from scipy.ndimage import gaussian_filter1d, median_filter
from scipy.special import expit

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import covered_share, matching_rows, nearest_in_time, shared_frames, stretches, taken
from popcat.core.tracks import Tracks
from popcat.corrections.facts import END
from popcat.corrections.fixes import REACH
from popcat.corrections.meetings import LIES_ON, doubles
from popcat.corrections.said import Said
from popcat.detect.observations import Observations
from popcat.tracking.link import link
from popcat.tracking.rare_classes import is_rare

MOST_QUESTIONS = 3  # As many as fit above the video, for each stretch of this many frames:
FRAMES_A_SET = 3000
LEAST_WORTH = 1.0  # Boxes. Below this a look costs more than it mends.
SEEN_SCORE = 0.3  # A detection this sure bears a track's box out.
WEAK_SHARE = 0.9  # A track that scores under this share of the usual one is in doubt.
ODD_SIZE, ODD_CHANCE = 1.8, 0.25  # Perspective seldom makes one this many times off; the chance that it is false.
# A box strays by the summed log change of its width and height from their median over so many frames.
USUAL_OVER, USUAL_STRAY = 61, 0.1
# Log odds that a box is off its object, more if it is undetected, and for each usual stray. Fitted on the tuning clips.
WRONG_ODDS, FAINT_ODDS, STRAY_ODDS = -4.3, 3.9, 0.5
WORTH_A_LOOK = 0.035  # The chance from which a box counts towards a doubt.
GAP_WORTH = 0.25  # For each frame of a gap: the object is often hidden there, and flow loses it soon.
TOUCHING = 0.2  # IoU from which two tracks can trade objects.
SWAP_WORTH = 8.0  # A swap spoils no box, but misleads for the rest of both tracks.
NEAR, SOON = 2.5, 60  # A track may carry on another that ended within this many of its sizes, and frames.
LOOK_AHEAD = 10  # Frames that a person plays to either side. By then it shows what became of an object.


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
    seen: Observations,
    tracks: Tracks,
    said: Said,
    settled: Sequence[Question],
    *,
    only_seeded: bool = False,
    in_region: bool = False,
) -> list[Question]:
    """The most valuable first. None is about finished frames, or about what someone has looked at or drawn."""
    frame_count, tracks = int(seen.frames[-1]) + 1, tracks.without_polygons()
    if not len(tracks) or said.is_finished(np.arange(frame_count)).all():
        return []
    match = matching_rows(seen.boxes, tracks)
    support = _support(seen, tracks, match)
    looked_at = [(question.frame - 1, set(question.ids)) for question in settled]
    drawn = tracks[tracks.drawn]
    looked_at += [(frame, {id_}) for frame, id_ in zip(drawn.frames.tolist(), drawn.ids.tolist(), strict=True)]
    doubts = [
        *_odd_tracks(tracks, support, seen.size_wh),
        *_poor_fits(tracks, support, seen.size_wh, _is_checked(tracks, looked_at)),
        *_crossings(tracks, support),
        *_doubles(tracks),
        # In a region, tracks end wherever they leave it.
        *(() if in_region else (*_ends(tracks, said, frame_count, seen.size_wh), *_gaps(tracks, said))),
        *(() if only_seeded else _without_a_box(seen.only(match < 0), tracks, said)),
    ]
    chosen: list[Question] = []
    asked = np.zeros(frame_count // FRAMES_A_SET + 1, int)
    for doubt in sorted((d for d in doubts if d.worth >= LEAST_WORTH), key=lambda doubt: -doubt.worth):
        if asked[doubt.frame // FRAMES_A_SET] == MOST_QUESTIONS or said.is_finished(np.array([doubt.frame]))[0]:
            continue
        was_seen = any(_is_covered(doubt, frame, ids, LOOK_AHEAD) for frame, ids in looked_at)
        # The answer to one question may mend the place of the next.
        if not was_seen and not any(_is_covered(doubt, q.frame - 1, set(q.ids), REACH) for q in chosen):
            chosen.append(Question(frame=doubt.frame + 1, reason=doubt.reason, ids=list(doubt.ids)))
            asked[doubt.frame // FRAMES_A_SET] += 1
    return chosen


def _is_covered(doubt: _Doubt, frame: int, ids: set[int], reach: int) -> bool:
    same_objects = ids.issuperset(doubt.ids) if doubt.ids else not ids
    return same_objects and abs(doubt.frame - frame) < reach


def _is_checked(tracks: Tracks, looked_at: list[tuple[int, set[int]]]) -> Array:
    """Which boxes are so near a look at their track that the person will have seen them."""
    frames, ids = np.array([(frame, id_) for frame, ids in looked_at for id_ in ids], int).reshape(-1, 2).T
    looks = Tracks.of(np.zeros((len(ids), 4)), frames=frames, ids=ids)
    return np.abs(tracks.frames - taken(frames, nearest_in_time(tracks, looks), END)) < LOOK_AHEAD


def _support(seen: Observations, tracks: Tracks, match: Array) -> Array:
    """For each box, the score of its track's detection on the nearest examined frame: 0 for none, 1 if drawn."""
    scores, detected = np.zeros(len(tracks)), (match >= 0) & ~seen.carried
    scores[match[detected]] = seen.boxes.scores[detected]
    examined = np.flatnonzero(np.isin(tracks.frames, seen.frames))
    return np.where(tracks.drawn, 1, taken(scores[examined], nearest_in_time(tracks, tracks[examined]), 0))


def _odd_tracks(tracks: Tracks, support: Array, size_wh: tuple[int, int]) -> Iterator[_Doubt]:
    """Tracks that nobody drew, and that are unlike the rest of their class."""
    extents, is_whole = boxes.extents(tracks.xyxy), boxes.clear_of_edge(tracks.xyxy, size_wh)
    usual_support, drawn = max(float(np.median(support)), 1e-6), tracks.drawn
    usual_extent = {index: np.median(extents[tracks.classes == index]) for index in np.unique(tracks.classes)}
    for rows in _rows_by_track(tracks):
        if drawn[rows].any():
            continue
        size = np.median(extents[rows]) / max(usual_extent[tracks.classes[rows[0]]], 1)
        chances = {
            "is faint": 1 - support[rows].mean() / (WEAK_SHARE * usual_support),
            f"is far {'smaller' if size < 1 else 'larger'} than the others": ODD_CHANCE
            * (max(size, 1 / size) > ODD_SIZE),
            "never comes fully into view": ODD_CHANCE * (not is_whole[rows].any()),
        }
        oddity, id_ = max(chances, key=chances.__getitem__), int(tracks.ids[rows[0]])
        frame = int(tracks.frames[rows[len(rows) // 2]])
        yield _Doubt(len(rows) * chances[oddity], frame, f"{id_} {oddity}, and may not be an object", (id_,))


def _rows_by_track(tracks: Tracks) -> list[Array]:
    order = np.argsort(tracks.keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(tracks.ids[order])) + 1)


def _poor_fits(tracks: Tracks, support: Array, size_wh: tuple[int, int], checked: Array) -> Iterator[_Doubt]:
    """Where a track is hardly detected, or is far from its usual size, as when it takes in a neighbour or a shadow."""
    sizes = np.log(np.maximum(boxes.sizes(tracks.xyxy), 1))
    strays, faintness, by_track = np.zeros(len(tracks)), np.zeros(len(tracks)), _rows_by_track(tracks)
    for rows in by_track:
        usual = np.column_stack([median_filter(side, USUAL_OVER, mode="mirror") for side in sizes[rows].T])
        strays[rows], faintness[rows] = np.abs(sizes[rows] - usual).sum(axis=1), gaussian_filter1d(support[rows], 2)
    faintness = (1 - faintness / max(np.median(support), 1e-6)).clip(0)
    # Animals that turn change their boxes all the time, and so does the picture's edge.
    strays = (strays / max(np.percentile(strays, 75), USUAL_STRAY)).clip(max=5) * boxes.clear_of_edge(
        tracks.xyxy, size_wh
    )
    for_faintness, for_size = FAINT_ODDS * faintness, STRAY_ODDS * strays
    chances = expit(WRONG_ODDS + for_faintness + for_size)
    odd = np.flatnonzero((chances >= WORTH_A_LOOK) & ~checked)
    for stretch in (odd[part] for part in stretches(tracks[odd])):
        id_, guessed = int(tracks.ids[stretch[0]]), int((support[stretch] < SEEN_SCORE).sum())
        for rows in np.array_split(stretch, len(stretch) // (2 * LOOK_AHEAD + 1) + 1):
            if for_size[rows].sum() > for_faintness[rows].sum():
                reason = f"{id_} changes size, and may fit badly"
            elif guessed > 1:
                reason = f"{id_} is a guess for {guessed} frames, and may be off its object"
            else:
                reason = f"{id_} is hard to see, and may fit badly"
            frame = round(np.average(tracks.frames[rows], weights=chances[rows]))
            # A box that is off its object is both a miss and a false box.
            yield _Doubt(2 * chances[rows].sum(), frame, reason, (id_,))


def _gaps(tracks: Tracks, said: Said) -> Iterator[_Doubt]:
    """Frames in the middle of a track's life on which it has no box, though nobody removed one."""
    for rows in _rows_by_track(tracks):
        steps = np.diff(tracks.frames[rows])
        for before, step in zip(rows[:-1][steps > 1], steps[steps > 1], strict=True):
            middle = tracks[[before]].changed(frames=tracks.frames[before] + step // 2)
            if step <= SOON and not middle.among(said.rejected)[0]:
                id_ = int(middle.ids[0])
                reason = f"{id_} has no box for {step - 1} frames, and may still be there"
                yield _Doubt(GAP_WORTH * (step - 1), int(middle.frames[0]), reason, (id_,))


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


def _doubles(tracks: Tracks) -> Iterator[_Doubt]:
    """Tracks that end on another of their class, and have never been seen apart from it."""
    by_id = {int(tracks.ids[rows[0]]): rows for rows in _rows_by_track(tracks)}
    lasts = tracks[[rows[-1] for rows in by_id.values()]]
    for ours, theirs in shared_frames(lasts, tracks):
        lying_on = boxes.paired_cover(lasts.xyxy[ours, None], tracks.xyxy[theirs]) >= LIES_ON
        for row, other in np.argwhere(lying_on & (lasts.classes[ours, None] == tracks.classes[theirs])):
            id_, other_id = int(lasts.ids[ours[row]]), int(tracks.ids[theirs[other]])
            ending, going_on = tracks[by_id[id_]], tracks[by_id[other_id]]
            frame = int(ending.frames[-1]) + LOOK_AHEAD // 2
            is_open = frame in going_on.frames and not ending.drawn[-LOOK_AHEAD:].any()
            if is_open and len(spare := doubles(ending, going_on)):
                reason = f"{id_} has just ended on {other_id}, and may be the same object"
                yield _Doubt(len(spare) + SWAP_WORTH, frame, reason, (id_, other_id))


def _ends(tracks: Tracks, said: Said, frame_count: int, size_wh: tuple[int, int]) -> Iterator[_Doubt]:
    """Tracks that stop or start in mid-picture, where objects seldom do."""
    ends = np.array([rows[[0, -1]] for rows in _rows_by_track(tracks)])
    firsts, lasts = tracks[ends[:, 0]], tracks[ends[:, 1]]

    def is_sudden(ends: Tracks, direction: int) -> Array:
        roomy = boxes.grown(ends.xyxy, 1.5)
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
            reason = f"{id_} has just ended in mid-picture, and may still be there"
            yield _Doubt(GAP_WORTH * LOOK_AHEAD, frame + LOOK_AHEAD, reason, (id_,))


def _without_a_box(left_out: Observations, tracks: Tracks, said: Said) -> Iterator[_Doubt]:
    """Detections that last, lie on no track, and were not removed by a person."""
    apart = covered_share(left_out.boxes, Tracks.concat([tracks, said.rejected])) < 0.5
    # A picture is full of specks that look like a rare class.
    left_out = left_out.only(apart & ~left_out.carried & ~is_rare(left_out.boxes, said.labelled))
    found, stride = left_out.boxes, (np.ptp(left_out.frames) + 1) / len(left_out.frames)
    # A sliver at the edge is left without a box on purpose.
    is_whole = boxes.clear_of_edge(found.xyxy, left_out.size_wh)
    pieces = [rows for rows in link(left_out) if len(rows) >= 3 and is_whole[rows].any()]
    counts = np.bincount(found.frames[np.concatenate([np.zeros(0, int), *pieces])])
    for rows in pieces:
        frame = int(found.frames[rows[found.scores[rows].argmax()]])
        reason = "a look-alike has no box" if counts[frame] == 1 else f"{counts[frame]} look-alikes have no box"
        yield _Doubt(float(stride * (found.scores[rows] ** 2).sum()), frame, reason)
