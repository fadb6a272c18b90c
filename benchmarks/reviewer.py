"""A simulated reviewer, who corrects single frames from the truth. Errors are counted on all other frames."""

from collections import Counter
from itertools import count
from pathlib import Path
from typing import Literal

import numpy as np

import popcat
from benchmarks.clips import Clip
from benchmarks.running import in_parallel, print_header, print_row
from popcat.core import boxes
from popcat.core.matching import matching_rows
from popcat.core.tracks import Tracks
from popcat.corrections.fixes import around_fixes
from popcat.corrections.guidance import Guidance
from popcat.evaluation.detection import detection_scores
from popcat.runs.folder import Run

# suggested: the frame that the status names, then a re-run. even: evenly spaced frames at once.
# partial: as suggested, but only every second fault is mended.
Habit = Literal["suggested", "even", "partial"]
GOOD_ENOUGH = 0.7
GLANCE = 10  # Frames on each side.


def correct(clip: Clip, tracks: Tracks, rejected: Tracks, frames: list[int], share: int) -> Guidance:
    """Move loose boxes, draw missing ones, and cut tracks where they lie on nothing."""
    here, true = (rows[np.isin(rows.frames, frames)] for rows in (tracks, clip.truth.objects))
    good = matching_rows(true, here, GOOD_ENOUGH)
    faulty, spare = true[good < 0], here[~np.isin(np.arange(len(here)), good)]
    ids, fresh = list[int](), count(max(tracks.ids.max(), rejected.ids.max(initial=0)) + 1)
    taken = set(zip(here.frames[good[good >= 0]].tolist(), here.ids[good[good >= 0]].tolist(), strict=True))
    for frame, true_id in zip(faulty.frames.tolist(), faulty.ids.tolist(), strict=True):
        # A person sees which track an object is on from the frames around it.
        nearby = clip.truth.objects[
            (clip.truth.objects.ids == true_id) & (abs(clip.truth.objects.frames - frame) <= GLANCE)
        ]
        match = matching_rows(nearby, tracks)
        seen_as = (id_ for id_, _ in Counter(tracks.ids[match[match >= 0]].tolist()).most_common(1))
        ids.append(next((id_ for id_ in seen_as if (frame, id_) not in taken), None) or next(fresh))
        taken.add((frame, ids[-1]))
    class_of = dict(zip(tracks.ids.tolist(), tracks.classes.tolist(), strict=True))
    classes = [
        class_of.get(id_, index)
        for id_, index in zip(ids, faulty.with_class_names(tracks.class_names).classes, strict=True)
    ]
    anchors = faulty.changed(ids=ids, classes=classes, class_names=tracks.class_names)[::share]
    unexplained = [key not in taken for key in zip(spare.frames.tolist(), spare.ids.tolist(), strict=True)]
    extra = clip.truth.scored_part(spare[np.array(unexplained, bool)])[::share]
    false = Tracks.concat(
        [
            extra,
            *(
                _false_stretch(clip, tracks[tracks.ids == id_], f)
                for f, id_ in zip(extra.frames, extra.ids, strict=True)
            ),
        ]
    )
    drawn = tracks.scores == 1

    def among(rows: Tracks) -> boxes.Array:
        return np.isin(tracks.ids * 10**7 + tracks.frames, rows.ids * 10**7 + rows.frames)

    removed = among(false) & ~drawn
    return Guidance(
        seeds=Tracks.concat([tracks[drawn & ~among(anchors)], anchors]),
        previous=around_fixes(tracks[~drawn & ~removed], anchors),
        rejected=Tracks.concat([rejected, tracks[removed]]),
    )


def _false_stretch(clip: Clip, track: Tracks, frame: int) -> Tracks:
    """The part of a track around this frame that lies on nothing: a person cuts that, and keeps the rest."""
    true, track = dict(clip.truth.objects.by_frame()), track.in_order()
    on_object = np.array(
        [at in true and boxes.iou(rows.xyxy, true[at].xyxy).max() > 0.1 for at, rows in track.by_frame()]
    )
    stretch = on_object.cumsum()
    return track[~on_object & (stretch == stretch[track.frames == frame]) & ~on_object[track.frames == frame]]


def review(clip: Clip, first: Path, habit: Habit, rounds: int, out: Path) -> list[float]:
    """The errors before and after each re-run, then the re-runs' mean time as a share of the first run's."""
    runs, rejected, corrected = [popcat.read_run(first)], Tracks.of(), [0]
    spaced = np.linspace(0, len(clip.video) - 1, rounds + 2)[1:-1].astype(int).tolist()
    for number in range(1 if habit == "even" else rounds):
        frames = spaced if habit == "even" else [runs[-1].report.review_frames[0] - 1]
        guidance = correct(clip, runs[-1].tracks, rejected, frames, 2 if habit == "partial" else 1)
        rejected, corrected = guidance.rejected, corrected + frames
        settings = popcat.Settings(**runs[0].report.settings)
        runs.append(
            popcat.annotate(clip.video, guidance, out / f"{clip.name}-{habit}-{number}", settings, start=runs[-1].model)
        )
    seconds = [sum(run.report.seconds.values()) for run in runs]
    return [*(_errors(clip, run, corrected) for run in runs), 100 * float(np.mean(seconds[1:])) / seconds[0]]


def _errors(clip: Clip, run: Run, apart_from: list[int]) -> int:
    found, true = (
        rows[~np.isin(rows.frames, apart_from)] for rows in (clip.truth.scored_part(run.tracks), clip.truth.objects)
    )
    scores = detection_scores(found, true)
    return scores.fp + scores.fn


def reviewer(clips: list[Clip], runs: Path, habit: Habit, rounds: int, jobs: int) -> None:
    """`runs` holds each clip's first run, from the accuracy benchmark."""
    print_header("Clip", "Errors, first run then each re-run", "Fall, %", "Re-run time, % of first")
    falls, cases = [], [(clip, runs / clip.name, habit, rounds, runs) for clip in clips]
    for clip, (*errors, time) in zip(clips, in_parallel(review, cases, jobs), strict=True):
        falls.append(100 * (1 - errors[-1] / max(errors[0], 1)))
        print_row([clip.name, ", ".join(map(str, errors)), falls[-1], time])
    print_row(["Mean", "", float(np.mean(falls)), ""])
