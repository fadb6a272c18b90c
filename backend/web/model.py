"""The `LabelStudioMLBase` subclass. A request is only a hint that something changed; workers read the facts."""

import sys
import time
from typing import Any

from popcat_backend.config import Config
from popcat_backend.queue.backlog import Backlog, Work
from popcat_backend.storage.folders import ProjectFolder
from popcat_backend.storage.records import Posted, TaskState
from popcat_backend.storage.task_folder import TaskFolder
from popcat_backend.studio.api import Json
from popcat_backend.studio.stamps import digest, is_ours

# label-studio-ml imports torch if it can, only for its multiprocessing.
_hidden = sys.modules.setdefault("torch", None) is None  # type: ignore[arg-type]
from label_studio_ml.model import LabelStudioMLBase  # noqa: E402

if _hidden:
    del sys.modules["torch"]

SETTLED_SECONDS = 10  # A request that Label Studio built before our prediction arrived may still be on its way.
REPEAT_SECONDS = 60


class PopcatBackend(LabelStudioMLBase):
    def __init__(self, config: Config, **options: Any) -> None:
        super().__init__(**options)
        self.config, self.backlog = config, Backlog(config, timeout=0.4)

    def folder(self, project: str) -> tuple[int, ProjectFolder]:
        id_, _, created = project.partition(".")
        return int(id_), ProjectFolder(self.config.data_dir, int(id_), int(created or 0))

    def predict(self, tasks: list[Json], project: str = "", **_: Any) -> list[Json | list[None]]:
        """For each task, an empty list for "not ready", or a finished result that the task no longer holds.

        New results are posted by the worker, never returned here, so that none arrives twice.
        """
        id_, folder = self.folder(project)
        version, answers = folder.model_version(), list[Json | list[None]]()
        for task in tasks:
            changes = [
                (annotation.get("id"), annotation.get("updated_at")) for annotation in task.get("annotations") or ()
            ]
            if self.backlog.first_time(digest(project, task["id"], changes, version, len(tasks) == 1), REPEAT_SECONDS):
                kind, queue = ("open", "quick") if len(tasks) == 1 else ("retrieve", "chores")
                self.backlog.submit(Work(kind, id_, int(task["id"])), queue)
            answers.append(self._lost_result(folder, task) or [])
        return answers

    def _lost_result(self, folder: ProjectFolder, task: Json) -> Json | None:
        state = TaskState.read(folder.task(int(task["id"])))
        if not state.delivered or state.wanted or state.segments:
            return None
        if time.time() - state.delivered_at < SETTLED_SECONDS or any(map(is_ours, task.get("predictions") or ())):
            return None
        if not self.backlog.first_time(f"returned:{folder.path.name}:{task['id']}", SETTLED_SECONDS):
            return None
        posted = Posted.read(TaskFolder(folder.task(int(task["id"]))).revision(state.delivered))
        return {"result": posted.regions, "score": posted.score, "model_version": posted.model_version}

    def fit(
        self, tasks: Any = (), workdir: str | None = None, event: str = "", data: Json | None = None, **_: Any
    ) -> Json:
        """Queue what a webhook event calls for."""
        data = data or {}
        project = int(data["project"]["id"])
        if event in ("ANNOTATION_CREATED", "ANNOTATION_UPDATED"):
            self.backlog.submit(Work("sync", project, int(data["annotation"]["task"])), "quick")
        elif event == "START_TRAINING":
            self.backlog.submit(Work("scan", project), "chores")
            self.backlog.submit(Work("train", project), "opened")
        elif event in (
            "ANNOTATIONS_CREATED",
            "ANNOTATIONS_DELETED",
            "TASKS_CREATED",
            "TASKS_DELETED",
            "PROJECT_UPDATED",
        ):
            self.backlog.submit(Work("scan", project), "chores")
        return {}
