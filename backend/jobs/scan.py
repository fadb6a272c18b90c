"""Look over a whole project: mend its webhook, and catch up on whatever events were missed."""

import json
import shutil
import time

from popcat_backend.jobs.context import JobContext
from popcat_backend.jobs.deleted import note_account
from popcat_backend.jobs.sync import forget_tasks
from popcat_backend.queue.backlog import Work
from popcat_backend.storage.records import TaskState
from popcat_backend.studio.project import STATUS_PREFIX, Project
from popcat_backend.studio.stamps import digest

from popcat.errors import InputError

POLLED_TASKS = 10  # More than a team submits between two polls.
_LATEST_SUBMITS = {
    "filters": {
        "conjunction": "and",
        "items": [{"filter": "filter:tasks:total_annotations", "operator": "greater", "type": "Number", "value": 0}],
    },
    "ordering": ["-tasks:updated_at"],
}


def scan(job: JobContext) -> None:
    project, started = job.project, time.monotonic()
    job.backlog.set_polled(project.id, mend_webhook(project) is not None)
    note_account(project)
    common = project.facts["label_config"], project.connection.get("extra_params"), project.model_number
    known = project.folder.known_tasks()
    tasks = list(project.api.tasks(project.id, "id,updated_at,total_annotations"))
    failed = {work.task for work in job.backlog.causes() if work.project == project.id}
    # Tasks that someone has worked on go first, however many others have just been imported.
    for task in sorted(tasks, key=lambda task: not task["total_annotations"]):
        seen, folder = digest(task, common), project.folder.task(task["id"])
        if TaskState.read(folder).seen != seen:
            # A failure's own status changes the task, and must not have the job run again at every scan.
            if task["id"] not in failed or _someone_changed(job, task["id"], common):
                queue = "chores" if task["total_annotations"] else "imports"
                job.backlog.submit(Work("sync", project.id, task["id"]), queue)
            with TaskState.edit(folder) as state:
                state.seen = seen
    missing = set(known) - {task["id"] for task in tasks}
    # Paging can skip a task while others are deleted.
    deleted = {task for task in missing if not list(project.api.tasks(project.id, "id", ("id", "equal", task)))}
    forget_tasks(job, deleted)
    for id_ in deleted:
        job.backlog.cancel(Work("label", project.id, id_))
        shutil.rmtree(project.folder.task(id_), ignore_errors=True)
    job.backlog.rest_after_scan(project.id, time.monotonic() - started)


def poll(job: JobContext) -> None:
    """Stand in for a webhook, at a cost that does not grow with the project."""
    project, backlog, name = job.project, job.backlog, job.project.folder.path.name
    query = {"include": "id,updated_at", "page_size": POLLED_TASKS, "query": json.dumps(_LATEST_SUBMITS)}
    for task in project.api.get("/api/tasks/", project=project.id, **query)["tasks"]:
        is_newer = backlog.has_changed(f"time:{name}:{task['id']}", task["updated_at"])
        if is_newer and _someone_changed(job, task["id"]):
            backlog.submit(Work("sync", project.id, task["id"]), "quick")
    totals = [project.facts[field] for field in ("task_number", "total_annotations_number", "label_config")]
    if backlog.has_changed(f"totals:{name}", digest(totals)):
        backlog.submit(Work("scan", project.id), "chores")


def _someone_changed(job: JobContext, task: int, *more: object) -> bool:
    """Whether a task differs in more than its status from when this kind of job last asked."""
    theirs = []
    # No row comes for a task that has just been deleted.
    for row in job.project.api.tasks(job.project.id, "id,data,annotations", ("id", "equal", task)):
        data = {key: value for key, value in row["data"].items() if not str(value).startswith(STATUS_PREFIX)}
        theirs.append((data, sorted(annotation["updated_at"] for annotation in row["annotations"])))
    return job.backlog.has_changed(f"{job.work.kind}:{job.project.folder.path.name}:{task}", digest(theirs, more))


def webhook_url(project: Project) -> str:
    return project.connection["url"].rstrip("/") + "/webhook"


def mend_webhook(project: Project) -> str | None:
    """Returns why Label Studio will not save the webhook, if it will not."""
    try:
        _save_webhook(project)
    except InputError as error:
        return why_refused(error)
    return None


def why_refused(error: InputError) -> str:
    if refuses_local_address(error):
        return "Label Studio refuses webhooks at local addresses. Start it with SSRF_PROTECTION_ENABLED=false."
    if "valid URL" in str(error):
        return (
            "Label Studio refuses a webhook at a host whose name has no dot, or has an underscore. "
            "Give the backend a name such as backend.internal, or use its IP address."
        )
    return str(error)


def refuses_local_address(error: Exception) -> bool:
    return "reserved network address" in str(error)


def _save_webhook(project: Project) -> None:
    """Label Studio sends no basic auth with events, and switches a webhook off after repeated failures."""
    wanted = {"is_active": True, "send_payload": True, "send_for_all_actions": True}
    header = {"Authorization": project.config.webhook_header} if project.config.password else {}
    hooks = [
        hook for hook in project.api.get("/api/webhooks/", project=project.id) if hook["url"] == webhook_url(project)
    ]
    if not hooks:
        project.api.post(
            "/api/webhooks/", wanted | {"project": project.id, "url": webhook_url(project), "headers": header}
        )
    for hook in hooks:
        mended = wanted | {"headers": (hook["headers"] or {}) | header}
        if hook | mended != hook:
            project.api.patch(f"/api/webhooks/{hook['id']}/", mended)
