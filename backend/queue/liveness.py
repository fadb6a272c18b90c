"""Which workers live, and which died at their work. Both are read from files, so they outlast Redis and a restart."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout
from popcat_backend.storage.folders import DataFolder

THIS_PROCESS = uuid.uuid4().hex  # Process ids repeat, above all in containers.


def is_locked(path: Path) -> bool:
    """The system frees a lock when its process dies."""
    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True


class Attempts:
    """A process leaves a mark while it does something. The marks that remain are those of processes that died at it."""

    def __init__(self, folder: DataFolder) -> None:
        self.folder = folder.attempts
        self.folder.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def marked(self, name: str) -> Iterator[None]:
        mark = self.folder / f"{name}.{THIS_PROCESS}"
        mark.touch()
        try:
            yield
        finally:
            mark.unlink(missing_ok=True)

    def deaths(self, name: str) -> int:
        return len(list(self.folder.glob(f"{name}.*")))

    def forget(self, name: str) -> None:
        self._remove(f"{name}.*")

    def withdraw_own(self) -> None:
        """For a process that was asked to stop: that is no fault of its job's."""
        self._remove(f"*.{THIS_PROCESS}")

    def _remove(self, pattern: str) -> None:
        for mark in self.folder.glob(pattern):
            mark.unlink(missing_ok=True)


def living_workers(folder: DataFolder) -> list[str]:
    """The role of each."""
    return [file.name.partition("-")[0] for file in folder.workers.glob("*-*") if is_locked(file)]


@contextmanager
def seated(folder: DataFolder, role: str) -> Iterator[str]:
    """Hold the first seat of this role that no living worker holds. Yields its name, such as heavy-0."""
    for number in count():
        lock = FileLock(folder.workers / f"{role}-{number}", timeout=0)
        with suppress(Timeout):
            lock.acquire()
            break
    try:
        yield f"{role}-{number}"
    finally:
        lock.release()
