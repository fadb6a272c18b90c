"""Look over a whole project: mend its webhook, and catch up on whatever events were missed."""

import shutil

from popcat_backend.jobs.context import JobContext
from popcat_backend.queue.backlog import Work
from popcat_backend.storage.records import TaskState
from popcat_backend.studio.project import Project
from popcat_backend.studio.stamps import digest


def scan(job: JobContext) -> None:
    project = job.project
    mend_webhook(project)
    project.folder.path.mkdir(parents=True, exist_ok=True)
    common = project.facts["label_config"], project.connection.get("extra_params"), project.model_number
    known = project.folder.known_tasks()
    tasks = list(project.api.tasks(project.id, "id,updated_at,total_annotations"))
    for task in tasks:
        seen = digest(task, common)
        with TaskState.edit(project.folder.task(task["id"])) as state:
            if state.seen != seen:
                job.backlog.submit(Work("sync", project.id, task["id"]), "chores")
                state.seen = seen
    for deleted in set(known) - {task["id"] for task in tasks}:
        # Paging can skip a task while others are deleted.
        if not list(project.api.tasks(project.id, "id", ("id", "equal", deleted))):
            job.backlog.cancel(Work("label", project.id, deleted))
            shutil.rmtree(project.folder.task(deleted), ignore_errors=True)


def webhook_url(project: Project) -> str:
    return project.connection["url"].rstrip("/") + "/webhook"


def mend_webhook(project: Project) -> None:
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
