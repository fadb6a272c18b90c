"""Look at one task, and queue whatever it needs."""

from popcat_backend.download import fetch_video
from popcat_backend.jobs.ticket import Ticket
from popcat_backend.situation import Situation
from popcat_backend.stamps import digest
from popcat_backend.store import TaskState
from popcat_backend.work import Work

from popcat.formats.video_regions import rate_of

WAITING = "waiting for boxes. Pick a label, draw a box around each object on one frame, and submit."
UNPLAYABLE = (
    "Browsers cannot play this file; `popcat-backend convert {project} {task}` replaces it with one that plays."
)


def ask(ticket: Ticket) -> None:
    """Label Studio wants a prediction for this task, whether or not it has a seed."""
    with TaskState.edit(ticket.project.folder.task(ticket.work.task)) as state:
        state.asked = "opened" if ticket.work.kind == "open" else state.asked or "bulk"
    sync(ticket)


def sync(ticket: Ticket) -> None:
    sync_task(ticket, ticket.work.task)


def sync_task(ticket: Ticket, task: int) -> None:
    project, backlog = ticket.project, ticket.backlog
    project.connection  # noqa: B018 - raises if the project has been disconnected.
    situation = Situation.read(project, task)
    if isinstance(parent := situation.task["data"].get("segment_of"), int):
        situation = Situation.read(project, parent)
    elif not situation.state.prepared:
        _prepare(situation)
    key, task = situation.key, situation.id
    known = situation.state
    only_model_is_newer = key and known.requested == situation.request and key != known.wanted == known.delivered
    if only_model_is_newer and _is_being_edited(situation):
        return
    with TaskState.edit(situation.folder) as state:
        before = state.model_copy()
        state.wanted, state.requested = key, situation.request
        state.done = digest([submit.key for submit in situation.submits]) if situation.is_done else None
        state.failed = state.failed if key == before.wanted else None
    work = Work("label", project.id, task)
    if key is None:
        backlog.cancel(work)
        if state.done != before.done or before.wanted:
            project.set_status(task, "done." if state.done else WAITING)
    elif key != state.failed and (key != before.wanted or (key != state.delivered and not backlog.files(work))):
        person_waits = situation.submits and situation.request != before.requested
        project.set_status(task, "queued.")
        backlog.submit(work, "seeds" if person_waits else "bulk" if state.delivered else state.asked or "seeds")
    if state.done != before.done:
        backlog.submit(Work("train", project.id), "bulk", project.config.train_delay)
        if state.done:
            backlog.submit(Work("polygons", project.id, task), "chores")
    if situation.parts and not state.done:
        for part in (part for part in situation.parts if part and part.kind == "done"):
            project.set_status(part.task, "done.")


def _is_being_edited(situation: Situation) -> bool:
    ids = [situation.id, *(segment.task for segment in situation.state.segments)]
    return any(map(situation.project.drafts, ids))


def _prepare(situation: Situation) -> None:
    """Give an untouched task its frame rate, as a later change would move boxes, and say if it cannot be played."""
    project, rate_key = situation.project, situation.project.controls.rate_key
    missing = rate_key if rate_key and not situation.task["data"].get(rate_key) else None
    if not missing and situation.state.asked != "opened":
        return

    def untouched() -> bool:
        task = project.api.task(
            project.id, situation.id, "id,total_annotations,cancelled_annotations,total_predictions"
        )
        return not (any(count for name, count in task.items() if name != "id") or project.drafts(situation.id))

    if untouched() and not situation.state.wanted:
        video = fetch_video(project, situation.task)
        text = WAITING if video.plays_in_browser else UNPLAYABLE.format(project=project.id, task=situation.id)
        rate = {missing: rate_of(video)} if missing else {}
        # Again, as the download may have been long.
        if untouched():
            situation.task["data"] |= rate
            project.set_status(situation.id, text, rate)
    with TaskState.edit(situation.folder) as state:
        state.prepared = True
