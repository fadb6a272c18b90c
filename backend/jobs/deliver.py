"""Put the labels in front of the reviewer, as the task's one prediction, made from all that has been said."""

import shutil
import time
from collections.abc import Callable

import numpy as np
from popcat_backend.jobs.context import JobContext
from popcat_backend.jobs.sync import mark_done
from popcat_backend.queue.backlog import Work
from popcat_backend.review.prediction import make_posted, post_predictions
from popcat_backend.review.record import updated_record
from popcat_backend.review.snapshot import TaskSnapshot
from popcat_backend.storage.records import Ledger, Segment, Summary, TaskState
from popcat_backend.studio.polygon_project import ensure_polygon_project
from popcat_backend.studio.stamps import digest

from popcat.interface.corrections import Corrections
from popcat.interface.editor import Player
from popcat.interface.runs import Run, can_teach, correct
from popcat.interface.tracks import IDENTICAL, matching_rows
from popcat.interface.videos import Video
from popcat.progress import Progress

# From the newest result and the record: the run of a new model, if it is to be used.
Learnt = Callable[[Run | None, Corrections], Run | None]


def deliver(job: JobContext, snapshot: TaskSnapshot, video: Video, learnt: Learnt = lambda *_: None) -> None:
    """The snapshot must be `locked`."""
    folder, project = snapshot.folder, job.project
    earlier = snapshot.newest_run()
    corrections, ledger = updated_record(snapshot, video, earlier)
    source, state = learnt(earlier, corrections), snapshot.state
    is_current = earlier is not None and set(earlier.report.submissions) == corrections.numbers
    revision = folder.revision(digest(project.folder.path.name, snapshot.id, snapshot.request, state.delivered))
    shutil.rmtree(revision, ignore_errors=True)
    if source and not earlier and set(source.report.submissions) == corrections.numbers:
        run = Run(shutil.copytree(source.folder, revision), source.tracks, source.report)
    elif source or not (earlier and is_current):
        run = correct(source or earlier, corrections, video, revision, Progress(), earlier if source else None)
    else:
        run = Run(shutil.copytree(earlier.folder, revision), earlier.tracks, earlier.report)

    posted = make_posted(snapshot, video, run, is_reviewed=bool(corrections.said.seen))
    posted.write(revision)
    ledger.deliveries[revision.name] = time.time()
    ledger.write(folder.path)
    segments = post_predictions(snapshot, posted, len(video))
    snapshot.lost_segments = []
    _summary(snapshot, video, run, earlier, corrections, segments).write(folder.path)
    with TaskState.edit(folder.path) as state:
        if earlier and not is_current and _has_a_lesson(run, earlier, corrections):
            state.lesson = snapshot.submits_key
        state.refusal, state.refusal_is_latest = _refusal(snapshot, ledger)
        mark_done(job, state, snapshot.submits_key if run.report.reviewed else None)
        state.delivered, state.delivered_at, state.answered = revision.name, time.time(), snapshot.request
    folder.clear_revisions(keep=revision.name)
    if snapshot.submits and project.settings.polygon_frames and run.tracks.has_polygon.any():
        ensure_polygon_project(project)
    job.backlog.submit(Work("polygons", project.id, snapshot.id), "chores")


def _has_a_lesson(run: Run, earlier: Run, corrections: Corrections) -> bool:
    """Whether the new submits call for training. Before any review, that is whenever the seeds have changed."""
    drawn, before = run.tracks[run.tracks.drawn], earlier.tracks[earlier.tracks.drawn]
    if not len(drawn) or run.report.reviewed:
        return False
    if not corrections.said.seen and (len(drawn) != len(before) or (matching_rows(drawn, before, IDENTICAL) < 0).any()):
        return True
    return can_teach(corrections.facts_since(earlier.report.submissions), run.observations())


def _refusal(snapshot: TaskSnapshot, ledger: Ledger) -> tuple[str, bool]:
    """Why the latest refused submit was refused, and whether it is the latest submit of all on the video."""
    source, cause = ledger.last_refusal() or ("", "")
    return cause, bool(snapshot.submits) and snapshot.submits[-1].source == source


def _summary(
    snapshot: TaskSnapshot,
    video: Video,
    run: Run,
    earlier: Run | None,
    corrections: Corrections,
    segments: list[Segment],
) -> Summary:
    player, said = Player(video, snapshot.rate), corrections.said
    known = earlier.report.submissions if earlier else ()
    latest = [submission for submission in corrections.unknown_to(known) if submission.span is not None]
    was_withdrawn = not corrections.numbers.issuperset(known)
    reading = [] if was_withdrawn else Summary.read(snapshot.folder.path).reading
    return Summary(
        tracks=len(np.unique(run.tracks.ids)),
        reading=[sentence for submission in latest for sentence in submission.reading] if latest else reading,
        warnings=run.report.warnings,
        questions=[(player.number_of(question.frame - 1), question.reason) for question in run.report.questions],
        segment_frames=[(player.number_of(s.start), player.number_of(s.stop - 1)) for s in segments],
        finished_segments=[s.task for s in segments if said.is_finished(np.array(s.frames)).all()],
    )
