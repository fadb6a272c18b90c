"""`jobs` and `models`: look at the queue and the project models, and change them."""

from collections.abc import Iterator

from popcat_backend.config import Config
from popcat_backend.queue.backlog import Backlog, Work
from popcat_backend.storage.records import ProjectState, TaskState
from popcat_backend.studio.project import Project

from popcat.errors import InputError


def job_lines(config: Config) -> Iterator[str]:
    backlog = Backlog(config)
    causes = backlog.causes()
    for work, queue in backlog.pending():
        wait, cause = backlog.waits_for(work), causes.pop(work, None)
        state = "running" if backlog.is_running(work) else f"waiting {wait:.0f} s" if wait else "queued"
        yield f"{work.name:24} {state} ({queue})" + (f", after: {cause}" if cause else "")
    for work, cause in causes.items():
        # A task's own record, below, also knows when a newer submit has made its failure moot.
        if work.kind != "label":
            yield f"{work.name:24} failed: {cause}"
    for folder in backlog.data.project_folders():
        for task in folder.known_tasks():
            state_of_task = TaskState.read(folder.task(task))
            if state_of_task.failed and state_of_task.failed == state_of_task.wanted:
                yield f"{Work('label', folder.id, task).name:24} failed: {state_of_task.failure}"


def _work(name: str) -> Work:
    try:
        work = Work.named(name)
    except ValueError:
        work = None
    if work is None or work.kind not in ("label", "train"):
        raise InputError(f"{name!r} is not a labelling or training job. Use a name from `popcat-backend jobs list`.")
    return work


def cancel(config: Config, name: str) -> None:
    work, backlog = _work(name), Backlog(config)
    if not backlog.files(work):
        raise InputError(f"{name} is neither queued nor running.")
    project = Project(config, work.project)
    if work.task:
        with TaskState.edit(project.folder.task(work.task)) as state:
            state.failed, state.failure = state.wanted, "cancelled"
    backlog.cancel(work)
    with backlog.lock(work).acquire(timeout=-1):
        if work.task:
            project.set_status(work.task, f"cancelled. Submit again, or run `popcat-backend jobs retry {name}`.")


def retry(config: Config, name: str) -> None:
    work, backlog = _work(name), Backlog(config)
    project = Project(config, work.project)
    if not work.task:
        backlog.submit(work, "opened")
        return
    project.api.task(project.id, work.task)
    with TaskState.edit(project.folder.task(work.task)) as state:
        state.failed = state.wanted = None
    backlog.submit(Work("sync", work.project, work.task), "quick")


def model_lines(project: Project) -> Iterator[str]:
    state = ProjectState.read(project.folder.path)
    for record in project.folder.models():
        scores = (
            f"mAP {record.score} against {record.rival_score} on {record.scored_frames} frames; "
            if record.score is not None
            else ""
        )
        mark = "*" if record.version == state.model else " "
        yield f"{mark} {record.version:3}  {record.created}  {len(record.trained_on)} videos; {scores}{record.decision}"
    if state.training_failure:
        yield f"The last training failed: {state.training_failure}"


def use_model(project: Project, version: int | None) -> int:
    """Put a model in use: by default, the last one before this that had been."""
    records = project.folder.models()
    if version is None:
        version = max((r.version for r in records if r.won and r.version < project.model_number), default=None)
    if version is None or version not in (record.version for record in records):
        raise InputError(f"Project {project.id} has no such model. See `popcat-backend models list {project.id}`.")
    with ProjectState.edit(project.folder.path) as state:
        state.model = version
    # Reading the connection makes Label Studio ask for the version, and the scan refreshes the predictions.
    project.api.get("/api/ml/", project=project.id)
    Backlog(project.config).submit(Work("scan", project.id), "chores")
    return version
