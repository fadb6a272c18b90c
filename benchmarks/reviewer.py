"""A simulated reviewer, who answers only the questions that a run asks, from the truth around those frames."""

import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np

import popcat
from benchmarks.clips import Clip
from benchmarks.running import in_parallel, print_header, print_row
from popcat.api.learning import learn_from_corrections
from popcat.core import boxes
from popcat.core.matching import matching_rows, stretches, taken
from popcat.core.tracks import NO_ID, Tracks
from popcat.corrections.edits import Edits
from popcat.corrections.reading import with_edits
from popcat.evaluation.scores import score
from popcat.progress import Progress
from popcat.runs.folder import Run
from popcat.runs.labelling import correct
from popcat.tracking.agreement import can_teach
from popcat.tracking.questions import Question

GOOD_ENOUGH, NOTICED = 0.5, 3  # A person mends a box that is missing, or under this IoU, on this many frames,
LOOK_AROUND = 10  # within this many of the one that they were sent to.
ON_AN_OBJECT = 0.3
GLANCE = 30  # Frames before a question that the reviewer plays, to see which object a track was on.
MOST_ROUNDS = 15


@dataclass
class Reviewer:
    """One submit. A gesture is one box moved or drawn, one track deleted, or one stretch of a track removed."""

    clip: Clip
    run: Run
    gestures_left: int
    drawn: list[Tracks] = field(default_factory=list)
    removed: list[Tracks] = field(default_factory=list)
    deleted: set[int] = field(default_factory=set)
    new: set[int] = field(default_factory=set)

    def edits(self) -> Edits:
        for question in self.run.report.questions:
            for id_ in question.ids[:1] if "same object" in question.reason else question.ids:
                if self.gestures_left and id_ not in self.deleted and self._mend(id_, question.frame - 1):
                    self.gestures_left -= 1
                    break
            if not question.ids:
                self._draw_missing(question)
        drawn, removed = (Tracks.concat(rows).without_polygons() for rows in (self.drawn, self.removed))
        return Edits(
            "reviewer",
            self.run.shown,
            drawn=drawn,
            removed=removed,
            finishes=False,
            deleted=frozenset(self.deleted),
            new=frozenset(self.new),
        )

    def _objects_under(self, track: Tracks) -> boxes.Array:
        truth = self.clip.truth.objects
        return taken(truth.ids, matching_rows(self.run.tracks, truth, ON_AN_OBJECT), NO_ID)[
            track.rows_in(self.run.tracks)
        ]

    def _mend(self, id_: int, frame: int) -> bool:
        track, truth = self.run.tracks[self.run.tracks.ids == id_].in_order(), self.clip.truth.objects
        under = self._objects_under(track)
        if (under == NO_ID).mean() > 0.7 and len(self.clip.truth.scored_part(track)) > len(track) / 2:
            self.removed.append(track)
            self.deleted.add(id_)
            return True
        # The object that the track was on as it came up to this frame.
        known = np.flatnonzero(under != NO_ID)
        earlier = known[(track.frames[known] < frame)][-2 * GLANCE :][:GLANCE]
        if not len(known):
            return False
        glance = earlier if len(earlier) else known[:GLANCE]
        ((own, _),) = Counter(under[glance].tolist()).most_common(1)
        true = _in_sight_from(truth, own, int(track.frames[glance[under[glance] == own][-1]]))
        true = true[np.abs(true.frames - frame) <= LOOK_AROUND]
        rows, overlap = true.changed(ids=id_).rows_in(track), np.zeros(len(true))
        overlap[rows >= 0] = boxes.paired_iou(true.xyxy[rows >= 0], track.xyxy[rows[rows >= 0]])
        if len(wrong := np.flatnonzero(overlap < GOOD_ENOUGH)) >= NOTICED:
            self.drawn.append(
                track[:1].changed(frames=true.frames[wrong[len(wrong) // 2]], xyxy=true.xyxy[wrong[len(wrong) // 2]])
            )
            return True
        on_nothing = track[under == NO_ID]
        for rows in stretches(on_nothing) if frame not in true.frames else ():
            if frame in on_nothing.frames[rows]:
                self.removed.append(on_nothing[rows])
                return True
        return False

    def _draw_missing(self, question: Question) -> None:
        frame, tracks = question.frame - 1, Tracks.concat([self.run.tracks, *self.drawn])
        true = self.clip.truth.objects.within(range(frame - LOOK_AROUND, frame + LOOK_AROUND + 1))
        around = true[matching_rows(true, tracks, ON_AN_OBJECT) < 0]
        missing = around.on_frame(frame)
        missing = missing[(missing.ids[:, None] == around.ids).sum(axis=1) >= NOTICED]
        ids = count(max([self.run.highest_id, *self.new]) + 1)
        for row in np.argsort(-boxes.areas(missing.xyxy))[: min(self.gestures_left, 2)]:
            self.new.add(id_ := next(ids))
            self.drawn.append(missing[[row]].changed(ids=id_))
            self.gestures_left -= 1


def _in_sight_from(truth: Tracks, id_: int, frame: int) -> Tracks:
    """An object's true boxes around a frame, up to where the truth has a gap, or gives its id to another object."""
    true = truth[truth.ids == id_].in_order()
    was = taken(truth.ids, matching_rows(true.changed(frames=true.frames - 1), truth, ON_AN_OBJECT), id_)
    return next(true[rows] for rows in stretches(true, np.cumsum(was != id_)) if frame in true.frames[rows])


def errors(clip: Clip, tracks: Tracks) -> int:
    """Misses, false boxes and id switches, as MOTA counts them."""
    scores, truth = score(tracks, clip.truth), clip.truth.objects
    assert scores.tracking is not None
    return round((1 - scores.tracking.mota / 100) * len(truth))


def review(clip: Clip, first: Path, gestures: int, learn: bool, out: Path) -> tuple[list[int], int, float]:
    """The errors at first and after each round with a gesture, the gestures made, and the longest answer's seconds."""
    run, left, longest = popcat.read_run(first, with_polygons=False), gestures, 0.0
    counts, folder = [errors(clip, run.tracks)], out / f"{clip.name}-reviewed"
    for _ in range(MOST_ROUNDS):
        if not left or not run.report.questions:
            break
        person, before = Reviewer(clip, run, left), run.corrections()
        edits, start = person.edits(), time.perf_counter()
        corrections = with_edits(before, edits, run.shown)
        run = correct(run, corrections, clip.video, folder, Progress())
        longest = max(longest, time.perf_counter() - start)
        if learn and can_teach(corrections.facts_since(before.numbers), run.observations()):
            run = learn_from_corrections(run, clip.video, popcat.Settings(**run.report.settings), Progress())
        counts += [errors(clip, run.tracks)] * (person.gestures_left < left)
        left = person.gestures_left
    return counts, gestures - left, longest


def reviewer(clips: list[Clip], runs: Path, gestures: int, learn: bool, jobs: int) -> None:
    """`runs` holds each clip's first run, from the accuracy benchmark."""
    print_header("Clip", "Errors: first run, then each round", "Gestures", "Fall, %", "Worst rise, %", "Answer, s")
    falls, cases = [], [(clip, runs / clip.name, gestures, learn, runs) for clip in clips]
    for clip, (counts, made, seconds) in zip(clips, in_parallel(review, cases, jobs), strict=True):
        falls.append(100 * (1 - counts[-1] / max(counts[0], 1)))
        rise = 100 * max([0.0, *(np.diff(counts) / np.maximum(counts[:-1], 1))])
        print_row([clip.name, ", ".join(map(str, counts)), made, falls[-1], rise, seconds])
    print_row(["Mean", "", "", float(np.mean(falls)), "", ""])
