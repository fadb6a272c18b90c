"""Write a run from observations and corrections. This needs no model, so a correction is answered in seconds."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from popcat.core import boxes
from popcat.core.matching import matching_rows
from popcat.core.tracks import Tracks
from popcat.corrections import fixes
from popcat.corrections.occlusion import out_of_sight
from popcat.corrections.pointing import ON_IT
from popcat.corrections.record import Corrections
from popcat.corrections.said import Said
from popcat.detect.observations import Observations
from popcat.formats.video_regions import Json
from popcat.progress import Progress
from popcat.propagate.follow import follow
from popcat.runs.folder import CORRECTIONS, OBSERVATIONS, Report, Run, VideoFacts, staged, write_labels, write_report
from popcat.tracking.labels import label_video
from popcat.tracking.questions import Question, questions
from popcat.tracking.trust import trust_in
from popcat.video import Video

LONGEST_FOLLOW = 450  # Frames each way that flow takes a new object: any short clip, and seconds of decoding.


def correct(
    run: Run | None, corrections: Corrections, video: Video, out: Path, progress: Progress, earlier: Run | None = None
) -> Run:
    """Apply the corrections to a run's saved observations. With no run, the labels are just what people said.

    Tracks keep their ids from the `earlier` result, which by default is `run` itself.
    """
    with progress.stage("correct"):
        seen = run.observations() if run else Observations.of_tracks(Tracks.of(), len(video), video.size_wh)
        if earlier:
            seen = replace(seen, followed=seen.followed + earlier.observations().followed)
        earlier = earlier or run
        if earlier:
            seen = with_drawn_boxes_followed(seen, corrections.said, earlier.tracks, video)
    about = run.report if run else Report(video=VideoFacts.of(video), class_names=[])
    with staged(out) as folder:
        if run and run.model.is_dir() and out != run.folder:
            shutil.copytree(run.model, folder / "model")
        tracks, report = write_run(folder, video, seen, corrections, earlier, about, progress)
    return Run(out, tracks, report)


def with_drawn_boxes_followed(seen: Observations, said: Said, tracks: Tracks, video: Video) -> Observations:
    """Measure where flow takes each box that has been drawn since: a little way for a fix, and far for a new object."""
    held = said.labelled
    drawn = held[held.drawn][seen.followed.lacks(held[held.drawn])]
    if not len(drawn) or said.is_finished(np.arange(len(video))).all():
        return seen
    # A box near its track's own, or on another's, has detections to go on. Pictures are read only for the others.
    rows, overlap = drawn.rows_in(tracks), np.zeros(len(drawn))
    overlap[rows >= 0] = boxes.paired_iou(drawn.xyxy[rows >= 0], tracks.xyxy[rows[rows >= 0]])
    has_detections = (overlap >= fixes.STILL_ON_IT) | (matching_rows(drawn, tracks, ON_IT) >= 0)
    reach = np.where(has_detections, 0, np.where(rows >= 0, fixes.REACH, LONGEST_FOLLOW))
    if reach.any():
        # From a hidden object, flow would follow whatever is in front.
        far = drawn[reach > 0]
        reach[
            np.flatnonzero(reach)[out_of_sight(far, held[held.vouched & ~held.among(far)], video, only_drawn=True)]
        ] = 0
    return replace(seen, followed=seen.followed + follow(video, drawn, reach, seen.frames))


def write_run(
    folder: Path,
    video: Video,
    seen: Observations,
    corrections: Corrections,
    earlier: Run | None,
    about: Report,
    progress: Progress,
) -> tuple[Tracks, Report]:
    """`about` says how the observations were made. Its fields on the labels are filled in here."""
    said, highest_id = corrections.said, earlier.highest_id if earlier else 0
    with progress.stage("track"):
        shown, only_seeded = earlier.shown if earlier else None, bool(about.settings.get("only_seeded"))
        objects = about.settings.get("objects")
        tracks = label_video(seen, corrections, shown, only_seeded=only_seeded, objects=objects)
        tracks = tracks.without_polygons() if about.settings.get("boxes_only") else tracks
        part, settled = about.labelled_part, _settled(earlier, corrections)
        tracks = tracks[part.holds(tracks) | tracks.vouched]
        in_part = replace(seen.only(part.holds(seen.boxes)), look_alikes=seen.look_alikes[part.holds(seen.look_alikes)])
        asked = questions(in_part, tracks, said, settled, only_seeded=only_seeded, in_region=part.region is not None)
        trust = trust_in(in_part, tracks, said, about.unfamiliarity, only_seeded=only_seeded)
    reviewed = bool(said.is_finished(np.arange(len(video))).all())
    with progress.stage("write"):
        write_labels(folder, video, tracks, trust.score, answers_for(tracks, said))
        seen.save(folder / OBSERVATIONS)
        corrections.save(folder / CORRECTIONS)
    fields = {
        "class_names": list(tracks.class_names),
        "seconds": about.seconds | {stage: round(seconds, 2) for stage, seconds in progress.seconds.items()},
        "notes": list(dict.fromkeys([*about.notes, *progress.notes])),
        "score": trust.score,
        "warnings": trust.warnings,
        "seed_frames": (np.unique(tracks.frames[tracks.drawn]) + 1).tolist(),
        "review_frames": list(dict.fromkeys(question.frame for question in asked)),
        "questions": asked,
        "settled": settled,
        "reviewed": reviewed,
        "submissions": sorted(corrections.numbers),
        "generation": seen.generation,
        "highest_id": max(highest_id, said.highest_id, int(tracks.ids.max(initial=0))),
    }
    report = about.model_copy(update=fields)
    write_report(folder, report)
    return tracks, report


def _settled(earlier: Run | None, corrections: Corrections) -> list[Question]:
    """A question counts as looked at once someone has submitted the result that asked it."""
    if earlier is None:
        return []
    known = frozenset(earlier.report.submissions)
    spans = [s.span for s in corrections.unknown_to(known) if s.span is not None and s.built_on >= known]
    return [*earlier.report.settled, *(q for q in earlier.report.questions if any(q.frame - 1 in s for s in spans))]


def answers_for(tracks: Tracks, said: Said) -> list[Json]:
    alive = {None, *np.unique(tracks.ids).tolist()}
    return [{"track": id_, **json.loads(answer)} for (id_, _), answer in said.answers.items() if id_ in alive]
