"""Look at one task, and queue whatever it needs."""

from popcat_backend.jobs.context import JobContext
from popcat_backend.queue.backlog import Work
from popcat_backend.review.snapshot import TaskSnapshot
from popcat_backend.storage.records import TaskState
from popcat_backend.studio.download import fetch_video
from popcat_backend.studio.stamps import digest

from popcat.formats.video_regions import rate_of

WAITING = "waiting for boxes. Pick a label, draw a box around each object on one frame, and submit."
UNPLAYABLE = (
    "Browsers cannot play this file; `popcat-backend convert {project} {task}` replaces it with one that plays."
)


def ask(job: JobContext) -> None:
    """Label Studio wants a prediction for this task, whether or not it has a seed."""
    with TaskState.edit(job.project.folder.task(job.work.task)) as state:
        state.asked = "opened" if job.work.kind == "open" else state.asked or "bulk"
    sync(job)


def sync(job: JobContext) -> None:
    sync_task(job, job.work.task)


def sync_task(job: JobContext, task: int) -> None:
    project, backlog = job.project, job.backlog
    project.connection  # noqa: B018 - raises if the project has been disconnected.
    snapshot = TaskSnapshot.read(project, task)
    if isinstance(parent := snapshot.task["data"].get("segment_of"), int):
        snapshot = TaskSnapshot.read(project, parent)
    elif not snapshot.state.prepared:
        _prepare(snapshot)
    key, task = snapshot.key, snapshot.id
    known = snapshot.state
    only_model_is_newer = key and known.requested == snapshot.request and key != known.wanted == known.delivered
    if only_model_is_newer and _is_being_edited(snapshot):
        return
    with TaskState.edit(snapshot.folder) as state:
        before = state.model_copy()
        state.wanted, state.requested = key, snapshot.request
        state.done = digest([submit.key for submit in snapshot.submits]) if snapshot.is_done else None
        state.failed = state.failed if key == before.wanted else None
    work = Work("label", project.id, task)
    if key is None:
        backlog.cancel(work)
        if state.done != before.done or before.wanted:
            project.set_status(task, "done." if state.done else WAITING)
    elif key != state.failed and (key != before.wanted or (key != state.delivered and not backlog.files(work))):
        person_waits = snapshot.submits and snapshot.request != before.requested
        project.set_status(task, "queued.")
        backlog.submit(work, "seeds" if person_waits else "bulk" if state.delivered else state.asked or "seeds")
    if state.done != before.done:
        backlog.submit(Work("train", project.id), "bulk", project.config.train_delay)
        if state.done:
            backlog.submit(Work("polygons", project.id, task), "chores")
    if snapshot.parts and not state.done:
        for part in (part for part in snapshot.parts if part and part.kind == "done"):
            project.set_status(part.task, "done.")


def _is_being_edited(snapshot: TaskSnapshot) -> bool:
    ids = [snapshot.id, *(segment.task for segment in snapshot.state.segments)]
    return any(map(snapshot.project.drafts, ids))


def _prepare(snapshot: TaskSnapshot) -> None:
    """Give an untouched task its frame rate, as a later change would move boxes, and say if it cannot be played."""
    project, rate_key = snapshot.project, snapshot.project.controls.rate_key
    missing = rate_key if rate_key and not snapshot.task["data"].get(rate_key) else None
    if not missing and snapshot.state.asked != "opened":
        return

    def untouched() -> bool:
        task = project.api.task(project.id, snapshot.id, "id,total_annotations,cancelled_annotations,total_predictions")
        return not (any(count for name, count in task.items() if name != "id") or project.drafts(snapshot.id))

    if untouched() and not snapshot.state.wanted:
        video = fetch_video(project, snapshot.task)
        text = WAITING if video.plays_in_browser else UNPLAYABLE.format(project=project.id, task=snapshot.id)
        rate = {missing: rate_of(video)} if missing else {}
        # Again, as the download may have been long.
        if untouched():
            snapshot.task["data"] |= rate
            project.set_status(snapshot.id, text, rate)
    with TaskState.edit(snapshot.folder) as state:
        state.prepared = True
