"""A Label Studio project as a job sees it: its config, its settings, its folder and its tasks' statuses."""

from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from pathlib import Path

from filelock import FileLock
from popcat_backend.config import Config
from popcat_backend.errors import Gone
from popcat_backend.storage.folders import ProjectFolder
from popcat_backend.storage.records import ProjectState
from popcat_backend.studio.api import Json, LabelStudio
from popcat_backend.studio.controls import Controls, read_controls
from popcat_backend.studio.settings import ProjectSettings, read_settings
from popcat_backend.studio.stamps import is_ours
from popcat_backend.studio.types import Annotation, Prediction

STATUS_PREFIX = "POPCat: "


class Project:
    def __init__(self, config: Config, id_: int) -> None:
        self.config, self.id, self.api = config, id_, LabelStudio(config)
        self.facts: Json = self.api.get(f"/api/projects/{id_}/")
        created = datetime.fromisoformat(self.facts["created_at"]).timestamp()
        self.folder = ProjectFolder(config.data_dir, id_, int(created))

    @cached_property
    def connection(self) -> Json:
        """This backend's entry under Settings > Model."""
        for backend in filter(is_ours, self.api.get("/api/ml/", project=self.id)):
            return backend
        raise Gone(f"Project {self.id} is not connected to POPCat.")

    @cached_property
    def controls(self) -> Controls:
        return read_controls(self.facts["label_config"])

    @cached_property
    def settings(self) -> ProjectSettings:
        return read_settings(self.connection.get("extra_params"), self.config)

    @cached_property
    def model_number(self) -> int:
        return ProjectState.read(self.folder.path).model

    @property
    def model(self) -> Path | None:
        return self.folder.model(self.model_number) if self.model_number else None

    def annotations(self, task: int) -> list[Annotation]:
        """Without the skips."""
        return [a for a in self.api.get(f"/api/tasks/{task}/annotations/") if not a.get("was_cancelled")]

    def predictions(self, task: int, project: int | None = None) -> list[Prediction]:
        """`project` is the task's, if it is not this one."""
        return self.api.task(project or self.id, task, "id,predictions")["predictions"]

    def drafts(self, task: int) -> list[Json]:
        """Everyone's: the task list has only those of the token's owner."""
        return self.api.get(f"/api/tasks/{task}/drafts")

    def set_status(
        self, task: int, text: str, more_data: Json | None = None, check: Callable[[], None] | None = None
    ) -> None:
        """A `status` field that is the user's own is left alone, and ours goes beside it.

        `check` may raise to say that this status is out of date. Nobody else sets one between it and the write.
        """
        # Label Studio replaces a task's data whole.
        with FileLock(self.folder.data_lock(task)):
            if check:
                check()
            data = self.api.task(self.id, task)["data"]
            key = "status" if str(data.get("status") or STATUS_PREFIX).startswith(STATUS_PREFIX) else "popcat_status"
            changed = data | (more_data or {}) | {key: STATUS_PREFIX + " ".join(text.split())}
            if changed != data:
                self.api.patch(f"/api/tasks/{task}/", {"data": changed})
