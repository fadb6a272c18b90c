"""Label one video and deliver the result."""

import shutil
from pathlib import Path

from popcat_backend.errors import Stopped
from popcat_backend.jobs.context import JobContext, JobProgress
from popcat_backend.jobs.deliver import deliver, make_regions
from popcat_backend.queue.backlog import Work
from popcat_backend.review.labels import with_drawn_polygons
from popcat_backend.review.snapshot import REJECTED, TaskSnapshot
from popcat_backend.storage.records import Posted, TaskState
from popcat_backend.studio.download import fetch_video
from popcat_backend.studio.polygon_project import submitted_polygons
from popcat_backend.studio.settings import offered

import popcat
from popcat.corrections.guidance import Guidance
from popcat.errors import InputError
from popcat.formats import mot
from popcat.runs.folder import Run, read_run
from popcat.video import Video


def label(job: JobContext) -> None:
    project = job.project
    snapshot = TaskSnapshot.read(project, job.work.task)
    key = job.key = snapshot.key
    sync = Work("sync", project.id, snapshot.id)
    if key is None or key != snapshot.state.wanted:
        job.backlog.submit(sync, "quick")
        raise Stopped("the task has changed since the job was queued")
    video = fetch_video(project, snapshot.task)

    def still_wanted() -> None:
        video.path.touch()
        if TaskState.read(snapshot.folder).wanted != key:
            raise Stopped("a newer submit has replaced it")

    progress, folder = JobProgress(job, still_wanted), project.folder.revision(snapshot.id, key)
    _tidy(snapshot, key)
    if not (folder / Posted.file_name).exists():
        _make_revision(snapshot, video, folder, progress)
    if TaskSnapshot.read(project, snapshot.id).key != key:
        job.backlog.submit(sync, "quick")
        raise Stopped("the task changed while the job ran")
    deliver(snapshot, video, read_run(folder), progress)
    progress.record()


def _make_revision(snapshot: TaskSnapshot, video: Video, folder: Path, progress: JobProgress) -> None:
    """`posted.json` is written last, and marks the revision as whole."""
    shutil.rmtree(folder, ignore_errors=True)
    review = snapshot.review(video)
    guidance = review.guidance
    if len(guidance.previous):
        guidance = with_drawn_polygons(guidance, submitted_polygons(snapshot.project).get(snapshot.id, {}), video)
    run = _run_pipeline(snapshot, video, guidance, folder, progress)
    mot.write_tracks(folder / REJECTED, guidance.rejected.changed(classes=0, class_names=("object",)))
    posted = make_regions(snapshot, video, run, review.extras)
    posted.confirmed_ids = sorted(guidance.confirmed_ids)
    posted.highest_id = int(max(run.tracks.ids.max(initial=0), guidance.rejected.ids.max(initial=0)))
    posted.write(folder)


def _run_pipeline(snapshot: TaskSnapshot, video: Video, guidance: Guidance, folder: Path, progress: JobProgress) -> Run:
    project = snapshot.project
    settings, reviewed = project.settings.for_pipeline(project.config), any(s.revision for s in snapshot.submits)
    if len(guidance.seeds) or (snapshot.submits and not reviewed):
        start = _own_model(snapshot) if reviewed else None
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


def _own_model(snapshot: TaskSnapshot) -> Path | None:
    """The model of this video's last run, unless the project has trained a newer one since."""
    if not snapshot.state.delivered:
        return None
    revision = snapshot.project.folder.revision(snapshot.id, snapshot.state.delivered)
    current = Posted.read(revision).model_version == snapshot.project.folder.model_version()
    return revision / "model" if current and (revision / "model").is_dir() else None


def _tidy(snapshot: TaskSnapshot, key: str) -> None:
    """Remove what killed jobs left behind, and the models of revisions that have been replaced."""
    folder, kept = snapshot.folder, (key, snapshot.state.delivered)
    leftovers = [
        *folder.glob("revisions/.*"),
        *folder.glob(".checkpoint-*"),
        *folder.glob("checkpoint-*"),
        *folder.glob("revisions/*/model"),
    ]
    for path in leftovers:
        if path.name != f"checkpoint-{key}" and path.parent.name not in kept:
            shutil.rmtree(path, ignore_errors=True)
