"""The JSON records in the data folder. Every file is replaced whole, never written in place."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

from filelock import FileLock
from pydantic import BaseModel

from popcat.core.records import Versioned
from popcat.core.tracks import Tracks


class Record(Versioned):
    """A JSON file in a folder."""

    file_name: ClassVar[str]

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The stored record, or one with its defaults if there is none."""
        path = folder / cls.file_name
        return cls.load(path, "Restore it from a backup.") if path.exists() else cls()

    def write(self, folder: Path) -> None:
        with replacing(folder / self.file_name) as draft:
            draft.write_text(self.model_dump_json(), encoding="utf-8")

    @classmethod
    @contextmanager
    def edit(cls, folder: Path) -> Iterator[Self]:
        """Read, change and write back, with other processes kept out meanwhile."""
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / f"{cls.file_name}.lock"):
            record = cls.read(folder)
            before = record.model_copy(deep=True)
            yield record
            if record != before:
                record.write(folder)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".draft-") as scratch:
        draft = Path(scratch) / path.name
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path)


class Segment(BaseModel):
    """A task that shows frames `start` up to `stop` of a longer task's video."""

    task: int
    start: int
    stop: int

    def cut(self, tracks: Tracks) -> Tracks:
        return tracks[(tracks.frames >= self.start) & (tracks.frames < self.stop)]


class TaskState(Record):
    """A key stands for a submit, the settings and the model. Its result is the revision of that name."""

    file_name = "state.json"
    wanted: str | None = None
    delivered: str | None = None
    delivered_at: float = 0
    requested: str | None = None  # The part of `wanted` that a person decided.
    prepared: bool = False
    failed: str | None = None
    failure: str = ""
    done: str | None = None
    asked: str | None = None  # The queue on which Label Studio asked for a prediction with no seed.
    seen: str = ""  # A digest of the task and its project at the last scan.
    segments: list[Segment] = []


class Posted(Record):
    """What was sent to Label Studio for one revision, and what the person had said by then."""

    file_name = "posted.json"
    regions: list[dict[str, Any]] = []
    segment_regions: dict[int, list[dict[str, Any]]] = {}  # By the segment's first frame.
    score: float = 0
    model_version: str = ""
    confirmed_ids: list[int] = []
    highest_id: int = 0

    def shown_in(self, segment: Segment | None) -> list[dict[str, Any]]:
        return self.segment_regions.get(segment.start, []) if segment else self.regions


class ProjectState(Record):
    file_name = "project.json"
    model: int = 0  # The version in use; 0 before there is one.
    judged: int = 0  # The newest version whose record has been acted on.
    training_failure: str = ""
    companion: int | None = None


class ModelRecord(Record):
    """`score` and `rival_score` are mAP on `scored_frames` frames that neither this model nor its rival trained on."""

    file_name = "record.json"
    version: int = 0
    created: str = ""
    key: str = ""
    trained_on: dict[int, list[int]] = {}
    rival: int = 0
    scored_frames: int = 0
    score: float | None = None
    rival_score: float | None = None
    won: bool = False
    decision: str = ""
