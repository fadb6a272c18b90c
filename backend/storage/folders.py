"""Where everything lies in the data folder. docs/architecture.md has the layout."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from popcat_backend.storage.records import ModelRecord, ProjectState

VERSION_PREFIX = "popcat-"


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.pending, self.locks, self.videos = path / "pending", path / "locks", path / "videos"
        self.projects = path / "projects"
        self.converted = path / "converted"  # What `convert` has made and not yet uploaded.
        self.redis_address = path / "redis-url"  # Where `serve` notes its private Redis, for the other commands.
        self.attempts, self.workers, self.serve_lock = path / "attempts", path / "workers", path / "serve.lock"
        self.label_studio, self.log = path / "label-studio", path / "backend.log"  # Both are those of `up`.

    def project_folders(self) -> list["ProjectFolder"]:
        names = (folder.name.split(".") for folder in sorted(self.projects.glob("*")))
        numbers = (map(int, parts) for parts in names if len(parts) == 2 and all(map(str.isdecimal, parts)))
        return [ProjectFolder(self.projects.parent, *pair) for pair in numbers]

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder on the disk that has room for videos."""
        with tempfile.TemporaryDirectory(dir=self.projects.parent) as folder:
            yield Path(folder)


class ProjectFolder:
    """Named as Label Studio names a project to a backend, "<id>.<creation time>": ids repeat after a reinstall."""

    def __init__(self, data_dir: Path, id_: int, created: int) -> None:
        self.path = DataFolder(data_dir).projects / f"{id_}.{created}"
        self.id, self.account = id_, self.path / "account"  # The Label Studio account that last saw the project.

    def task(self, task: int) -> Path:
        return self.path / "tasks" / str(task)

    def data_lock(self, task: int) -> Path:
        """Held while a task's data is changed in Label Studio."""
        return self.task(task) / "data.lock"

    def known_tasks(self) -> list[int]:
        return sorted(int(folder.name) for folder in self.path.glob("tasks/[0-9]*"))

    def model(self, version: int) -> Path:
        return self.path / "models" / str(version)

    def examples(self, task: int) -> Path:
        """What the project's model learns from this task, cached."""
        return self.task(task) / "examples"

    def models(self) -> list[ModelRecord]:
        records = (ModelRecord.read(folder) for folder in self.path.glob("models/[0-9]*"))
        return sorted(records, key=lambda record: record.version)

    def model_version(self) -> str:
        return f"{VERSION_PREFIX}{ProjectState.read(self.path).model}"
