"""The few moments that are most worth a person's look, each with its reason.

Each is worth the number of wrong boxes that one gesture there is expected to mend.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel
from scipy.ndimage import median_filter

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import covered_share, matching_rows, nearest_in_time, shared_frames, stretches, taken
from popcat.core.tracks import Tracks
from popcat.corrections import fixes
from popcat.corrections.said import Said
from popcat.detect.observations import Observations
from popcat.tracking.link import link

MOST_QUESTIONS = 3  # As many as fit above the video, for each stretch of this many frames:
FRAMES_A_SET = 3000
LEAST_WORTH = 2.0  # Boxes. Below this a look costs more than it mends.
SEEN_SCORE = 0.3  # A detection this sure bears a track's box out.
WEAK_SHARE = 0.9  # A track that scores under this share of the usual one is in doubt.
ODD_SIZE, ODD_CHANCE = 1.8, 0.25  # Perspective seldom makes one this many times off; the chance that it is false.
MISSHAPEN, USUAL_OVER = 0.45, 61  # The summed log change of width and height from their median over these frames.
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
    doubts = [
        *_odd_tracks(tracks, support, seen.size_wh),
        *_misshapen(tracks, seen.size_wh),
        *_guesses(tracks, support),
        *_crossings(tracks, support),
        # In a region, tracks end wherever they leave it.
        *(() if in_region else _ends(tracks, said, frame_count, seen.size_wh)),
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


def _odd_tracks(tracks: Tracks, support: Array, size_wh: tuple[int, int]) -> Iterator[_Doubt]:
    """Tracks that nobody drew, and that are unlike the rest of their class."""
    extents, is_whole = boxes.extents(tracks.xyxy), boxes.clear_of_edge(tracks.xyxy, size_wh)
    usual_support = max(float(np.median(support)), 1e-6)
    usual_extent = {index: np.median(extents[tracks.classes == index]) for index in np.unique(tracks.classes)}
    for rows in _rows_by_track(tracks):
        if tracks.drawn[rows].any():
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


def _misshapen(tracks: Tracks, size_wh: tuple[int, int]) -> Iterator[_Doubt]:
    """Stretches on which a box is far from its usual size, as when it takes in a neighbour or a shadow."""
    sizes, strays = np.log(np.maximum(boxes.sizes(tracks.xyxy), 1)), np.zeros(len(tracks))
    for rows in _rows_by_track(tracks):
        usual = np.column_stack([median_filter(side, USUAL_OVER, mode="mirror") for side in sizes[rows].T])
        strays[rows] = np.abs(sizes[rows] - usual).sum(axis=1)
    # Animals that turn change their boxes all the time.
    odd = np.flatnonzero(
        (strays > max(MISSHAPEN, 3 * np.percentile(strays, 75))) & boxes.clear_of_edge(tracks.xyxy, size_wh)
    )
    for rows in (odd[part] for part in stretches(tracks[odd])):
        worst = rows[strays[rows].argmax()]
        id_ = int(tracks.ids[worst])
        yield _Doubt(strays[rows].sum(), int(tracks.frames[worst]), f"{id_} changes size, and may fit badly", (id_,))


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
            yield _Doubt(
                LOOK_AHEAD / 2,
                frame + LOOK_AHEAD,
                f"{id_} has just ended in mid-picture, and may still be there",
                (id_,),
            )


def _without_a_box(left_out: Observations, tracks: Tracks, said: Said) -> Iterator[_Doubt]:
    """Detections that last, lie on no track, and were not removed by a person."""
    apart = covered_share(left_out.boxes, Tracks.concat([tracks, said.rejected])) < 0.5
    left_out = left_out.only(apart & ~left_out.carried)
    found, stride = left_out.boxes, (np.ptp(left_out.frames) + 1) / len(left_out.frames)
    # A sliver at the edge is left without a box on purpose.
    is_whole = boxes.clear_of_edge(found.xyxy, left_out.size_wh)
    pieces = [rows for rows in link(left_out) if len(rows) >= 3 and is_whole[rows].any()]
    counts = np.bincount(found.frames[np.concatenate([np.zeros(0, int), *pieces])])
    for rows in pieces:
        frame = int(found.frames[rows[found.scores[rows].argmax()]])
        reason = "a look-alike has no box" if counts[frame] == 1 else f"{counts[frame]} look-alikes have no box"
        yield _Doubt(float(stride * found.scores[rows].sum()), frame, reason)
