"""One task's part of the data folder: its state, its submits, its record of corrections and its results."""

import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
from filelock import FileLock
from popcat_backend.storage.records import Ledger, Posted, PostedPolygons, replacing

from popcat.interface.corrections import Corrections


class TaskFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        # Held while the record or the delivered result is changed, or read for longer than a moment.
        self.lock = FileLock(path / "result.lock")

    def revision(self, name: str) -> Path:
        return self.path / "revisions" / name

    def posted(self, revision: str | None) -> Posted | None:
        exists = revision and (self.revision(revision) / Posted.file_name).exists()
        return Posted.read(self.revision(revision)) if revision and exists else None

    def rejected_in_format_1(self, revision: str) -> Path | None:
        """The boxes that people had removed, as a revision of format 1 kept them."""
        path = self.revision(revision) / "rejected.txt"
        return path if path.exists() else None

    def work(self, key: str) -> Path:
        """Where a labelling job keeps what it has made, so that another try goes on from there."""
        return self.path / f"work-{key}"

    def work_places(self, key: str) -> tuple[Path, Path]:
        """For the job's run and for its trained model. What a killed try had half written is removed."""
        for leftover in self.work(key).glob(".*"):
            _remove(leftover)
        return self.work(key) / "run", self.work(key) / "model"

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.path, prefix=".scratch-") as folder:
            yield Path(folder)

    def keep_submit(self, source: str, name: str, annotation: Any) -> None:
        """Label Studio keeps only an annotation's latest version, and a copy may be of any. Names sort by time."""
        if not (path := self._submits(source) / f"{name}.json").exists():
            with replacing(path) as draft:
                draft.write_bytes(orjson.dumps(annotation))

    def submit_versions(self, source: str) -> list[str]:
        return sorted(path.stem for path in self._submits(source).glob("*.json"))

    def submit(self, source: str, name: str) -> Any:
        return orjson.loads((self._submits(source) / f"{name}.json").read_bytes())

    def _submits(self, source: str) -> Path:
        return self.path / "submits" / source.replace(" ", "-")

    def read_record(self) -> tuple[Ledger, Corrections]:
        ledger = Ledger.read(self.path)
        return ledger, Corrections.load(self.path / ledger.record) if ledger.record else Corrections()

    def write_record(self, ledger: Ledger, corrections: Corrections) -> None:
        """The ledger goes last and names the record, so the two always agree."""
        ledger.record = f"corrections-{corrections.next_number}-{len(corrections.submissions)}.npz"
        with replacing(self.path / ledger.record) as draft:
            corrections.save(draft)
        ledger.write(self.path)
        for path in self.path.glob("corrections-*.npz"):
            if path.name != ledger.record:
                path.unlink()

    def clear_revisions(self, keep: str) -> None:
        """Of the other results, keep only what a late copy of them is compared with. Call it under the lock."""
        for entry in self.path.glob("revisions/*/*"):
            if entry.parent.name != keep and entry.name not in (Posted.file_name, PostedPolygons.file_name):
                _remove(entry)
        for leftover in [*self.path.glob("revisions/.*"), *self.path.glob(".scratch-*")]:
            _remove(leftover)

    def clear_work(self, keep: Collection[str] = ()) -> None:
        """Remove what other labelling jobs have left."""
        for folder in [*self.path.glob("work-*"), *self.path.glob("*checkpoint-*")]:
            if folder not in map(self.work, keep):
                _remove(folder)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)
