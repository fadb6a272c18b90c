"""Label one video and deliver the result."""

import shutil
from pathlib import Path

from popcat_backend.companion import submitted_polygons
from popcat_backend.download import fetch_video
from popcat_backend.errors import Stopped
from popcat_backend.jobs.deliver import deliver, make_regions
from popcat_backend.jobs.ticket import JobProgress, Ticket
from popcat_backend.labels import with_drawn_polygons
from popcat_backend.project_settings import offered
from popcat_backend.situation import REJECTED, Situation
from popcat_backend.store import Posted, TaskState
from popcat_backend.work import Work

import popcat
from popcat.errors import InputError
from popcat.formats import mot
from popcat.guidance import Guidance
from popcat.runs import Run, read_run
from popcat.video import Video


def label(ticket: Ticket) -> None:
    project = ticket.project
    situation = Situation.read(project, ticket.work.task)
    key = ticket.key = situation.key
    sync = Work("sync", project.id, situation.id)
    if key is None or key != situation.state.wanted:
        ticket.backlog.submit(sync, "quick")
        raise Stopped("the task has changed since the job was queued")
    video = fetch_video(project, situation.task)

    def still_wanted() -> None:
        video.path.touch()
        if TaskState.read(situation.folder).wanted != key:
            raise Stopped("a newer submit has replaced it")

    progress, folder = JobProgress(ticket, still_wanted), project.folder.revision(situation.id, key)
    _tidy(situation, key)
    if not (folder / Posted.file_name).exists():
        _make_revision(situation, video, folder, progress)
    if Situation.read(project, situation.id).key != key:
        ticket.backlog.submit(sync, "quick")
        raise Stopped("the task changed while the job ran")
    deliver(situation, video, read_run(folder), progress)
    progress.record()


def _make_revision(situation: Situation, video: Video, folder: Path, progress: JobProgress) -> None:
    """`posted.json` is written last, and marks the revision as whole."""
    shutil.rmtree(folder, ignore_errors=True)
    review = situation.review(video)
    guidance = review.guidance
    if len(guidance.previous):
        guidance = with_drawn_polygons(guidance, submitted_polygons(situation.project).get(situation.id, {}), video)
    run = _run_pipeline(situation, video, guidance, folder, progress)
    mot.write_tracks(folder / REJECTED, guidance.rejected.changed(classes=0, class_names=("object",)))
    posted = make_regions(situation, video, run, review.extras)
    posted.confirmed_ids = sorted(guidance.confirmed_ids)
    posted.highest_id = int(max(run.tracks.ids.max(initial=0), guidance.rejected.ids.max(initial=0)))
    posted.write(folder)


def _run_pipeline(situation: Situation, video: Video, guidance: Guidance, folder: Path, progress: JobProgress) -> Run:
    project = situation.project
    settings, reviewed = project.settings.for_pipeline(project.config), any(s.revision for s in situation.submits)
    if len(guidance.seeds) or (situation.submits and not reviewed):
        start = _own_model(situation) if reviewed else None
        checkpoint = folder.parent.parent / f"checkpoint-{folder.name}"
        return popcat.annotate(
            video, guidance, folder, settings, start=start or project.model, checkpoint=checkpoint, progress=progress
        )
    if project.model:
        return popcat.apply(project.model, video, folder, settings, guidance=guidance, progress=progress)
    if not project.settings.pre_annotate:
        raise InputError("There is no box of yours to learn from, and no model. Move or draw a box, and submit again.")
    detectors = [offered(name, project.config) for name in project.settings.pre_annotate]
    classes = project.settings.pre_annotate_classes or project.controls.labels
    return popcat.track(
        video, detectors, folder, settings, classes=classes, skip_unknown=True, guidance=guidance, progress=progress
    )


def _own_model(situation: Situation) -> Path | None:
    """The model of this video's last run, unless the project has trained a newer one since."""
    if not situation.state.delivered:
        return None
    revision = situation.project.folder.revision(situation.id, situation.state.delivered)
    current = Posted.read(revision).model_version == situation.project.folder.model_version()
    return revision / "model" if current and (revision / "model").is_dir() else None


def _tidy(situation: Situation, key: str) -> None:
    """Remove what killed jobs left behind, and the models of revisions that have been replaced."""
    folder, kept = situation.folder, (key, situation.state.delivered)
    leftovers = [
        *folder.glob("revisions/.*"),
        *folder.glob(".checkpoint-*"),
        *folder.glob("checkpoint-*"),
        *folder.glob("revisions/*/model"),
    ]
    for path in leftovers:
        if path.name != f"checkpoint-{key}" and path.parent.name not in kept:
            shutil.rmtree(path, ignore_errors=True)
