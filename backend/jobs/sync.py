"""Look at one task, and queue whatever it needs."""

from collections.abc import Collection

from popcat_backend.errors import Gone
from popcat_backend.jobs.context import JobContext
from popcat_backend.queue.backlog import Work
from popcat_backend.review import status
from popcat_backend.review.form import Form
from popcat_backend.review.snapshot import TaskSnapshot
from popcat_backend.storage.records import Posted, TaskState
from popcat_backend.studio.download import video_header
from popcat_backend.studio.stamps import digest

from popcat.errors import InputError
from popcat.interface.configs import DEFAULT_RATE

ORPHAN = "failed: task {parent}, which this is a segment of, was deleted. Import its video again, and delete this task."


def ask(job: JobContext) -> None:
    """Label Studio wants a prediction for this task, whether or not it has a seed."""
    sync(job, asked="opened" if job.work.kind == "open" else "bulk")


def sync(job: JobContext, asked: str | None = None) -> None:
    project = job.project
    project.connection  # noqa: B018 - raises if the project has been disconnected.
    snapshot = TaskSnapshot.read(project, job.work.task)
    if isinstance(parent := snapshot.task["data"].get("segment_of"), int):
        try:
            snapshot = TaskSnapshot.read(project, parent)
        except Gone:
            status.write(snapshot, snapshot.id, ORPHAN.format(parent=parent), [])
            return
    snapshot.keep_submits()
    _prepare(snapshot)
    with TaskState.edit(snapshot.folder.path) as state:
        if asked:
            state.asked, state.asked_model = (
                "opened" if "opened" in (asked, state.asked) else asked,
                project.model_number,
            )
        if not state.delivered:
            _before_any_result(job, snapshot, state)
    snapshot.state = state
    if snapshot.needs_an_answer:
        if snapshot.submits and state.answered:
            latest = snapshot.submits[-1].segment
            project.set_status(latest.task if latest else snapshot.id, "running: applying your fixes. Reload.")
        job.backlog.submit(Work("answer", project.id, snapshot.id), "quick" if state.answered else "chores")
        return
    plan(job, snapshot)


def _before_any_result(job: JobContext, snapshot: TaskSnapshot, state: TaskState) -> None:
    """Settle what needs neither the video nor a model: a video that is labelled already, or a box with no label."""
    latest = snapshot.submits[-1].annotation if snapshot.submits else None
    by_hand = latest is not None and snapshot.is_by_hand(latest)
    state.refusal, state.refusal_is_latest = "", True
    try:
        if latest:
            form = Form.of(latest, job.project.controls)
            form.check(finished=by_hand or bool(form.ticked))
    except InputError as error:
        state.refusal = str(error)
    state.lesson = snapshot.submits_key if latest and not by_hand and not state.refusal else None
    mark_done(job, state, snapshot.submits_key if by_hand and not state.refusal else None)


def mark_done(job: JobContext, state: TaskState, done: str | None) -> None:
    """The project's model learns from finished videos, and forgets those that are withdrawn."""
    # A record of format 1 names the same submits by another digest.
    if done != state.done and (state.answered or not (done and state.done)):
        job.backlog.submit(Work("train", job.project.id), "bulk", job.project.config.train_delay)
    state.done = done


def plan(job: JobContext, snapshot: TaskSnapshot) -> None:
    """Queue the labelling job that is due, or cancel one that no longer is, and show the status."""
    work = Work("label", job.project.id, snapshot.id)
    with TaskState.edit(snapshot.folder.path) as state:
        if state.delivered and state.setup is None:
            version = Posted.read(snapshot.folder.revision(state.delivered)).model_version
            state.setup, state.model = snapshot.setup, int(version.rpartition("-")[2] or 0)
        before, state.wanted = state.wanted, _labelling_due(snapshot, state)
        state.failed = state.failed if state.wanted == before else None
    if state.wanted is None:
        job.backlog.cancel(work)
    elif state.wanted != state.failed and (state.wanted != before or not job.backlog.files(work)):
        if not state.delivered:
            status.write(snapshot, snapshot.id, status.QUEUED, [])
        # Someone waits for a first result from their seed. Learning goes on behind a result that they have.
        job.backlog.submit(work, ("opened" if state.delivered else "seeds") if state.lesson else state.asked or "bulk")
    status.show_status(snapshot)


def _labelling_due(snapshot: TaskSnapshot, state: TaskState) -> str | None:
    """A digest of what the job would depend on, or None if none is needed."""
    project = snapshot.project
    if state.delivered:
        is_due = bool(state.lesson) or state.setup != snapshot.setup or state.asked_model not in (0, state.model)
    else:
        can_predict = state.asked and (project.model or project.settings.pre_annotate)
        is_due = bool(state.lesson or (can_predict and not state.refusal))
    if state.done or not is_due:
        return None
    return digest(state.lesson, snapshot.setup, project.controls.labels, None if state.lesson else project.model_number)


def forget_tasks(job: JobContext, deleted: Collection[int]) -> None:
    """Have the segments of a deleted video told, and a deleted segment made again."""
    project = job.project
    for task in project.folder.known_tasks() if deleted else ():
        segments = {segment.task for segment in TaskState.read(project.folder.task(task)).segments}
        for affected in segments - set(deleted) if task in deleted else [task] * bool(segments & set(deleted)):
            job.backlog.submit(Work("sync", project.id, affected), "chores")


def _prepare(snapshot: TaskSnapshot) -> None:
    """Give an untouched task its frame rate, and find whether browsers play it, from the video's header alone."""
    project, state, rate_key = snapshot.project, snapshot.state, snapshot.project.controls.rate_key
    if state.rate_was_set and rate_key and not state.delivered and _drawn_at_default_rate(snapshot):
        # The editor was open before the rate arrived. At any other rate, it would show those boxes on other pictures.
        snapshot.task["data"][rate_key] = DEFAULT_RATE
        project.set_status(snapshot.id, status.QUEUED, {rate_key: DEFAULT_RATE})
    address = digest(snapshot.task["data"].get(project.controls.video_key))
    if state.prepared_for == address or state.delivered or snapshot.submits:
        return
    header, rate_is_missing = video_header(project, snapshot.task), rate_key and not snapshot.task["data"].get(rate_key)
    counts = project.api.task(project.id, snapshot.id, "id,total_annotations,cancelled_annotations,total_predictions")
    untouched = not (any(count for name, count in counts.items() if name != "id") or project.drafts(snapshot.id))
    with TaskState.edit(snapshot.folder.path) as state:
        state.prepared_for, state.plays_in_browser = address, header.plays_in_browser
        state.rate_was_set |= bool(rate_is_missing and untouched)
    if rate_key and rate_is_missing and untouched:
        snapshot.task["data"][rate_key] = header.rate
        status.show_status(snapshot, {rate_key: header.rate})


def _drawn_at_default_rate(snapshot: TaskSnapshot) -> bool:
    forms = (Form.of(submit.annotation, snapshot.project.controls) for submit in snapshot.submits)
    values = [region["value"] for form in forms for region in form.tracks.values()]

    def fits(rate: float) -> bool:
        return all(abs((v.get("duration") or 0) * rate - (v.get("framesCount") or 0)) <= 1.001 for v in values)

    return bool(values) and fits(DEFAULT_RATE) and not fits(snapshot.rate)
