"""The JSON records in the data folder. Every file is replaced whole, never written in place."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from filelock import FileLock
from pydantic import BaseModel

from popcat.interface.configs import Versioned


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

    @property
    def frames(self) -> range:
        return range(self.start, self.stop)


class TaskState(Record):
    """Where a video stands. The values named for a job are digests of all that the job depends on."""

    file_name = "state.json"
    delivered: str | None = None  # The revision that Label Studio has.
    delivered_at: float = 0
    answered: str | None = None  # The submits, and the editor's set-up, that it answers.
    done: str | None = None  # The same, if they finish the video.
    refusal: str = ""  # Why a submit could not be followed.
    refusal_is_latest: bool = False
    lesson: str | None = None  # The submits that the detector has yet to learn from.
    setup: str | None = None  # The video and the settings that the observations were made with.
    model: int | None = None  # The project's model that they were made with, or started from.
    asked: str | None = None  # The queue on which Label Studio asked for a prediction.
    asked_model: int = 0  # The project's model when it last did.
    wanted: str | None = None  # The labelling job that is due, if one is.
    failed: str | None = None
    failure: str = ""
    prepared_for: str | None = None  # The address whose header has been read.
    plays_in_browser: bool = True
    rate_was_set: bool = False
    seen: str = ""  # A digest of the task and its project at the last scan.
    segments: list[Segment] = []


class Posted(Record):
    """What was sent to Label Studio for one revision. It is kept for good, as a copy may be submitted at any time."""

    file_name = "posted.json"
    regions: list[dict[str, Any]] = []
    segment_regions: dict[int, list[dict[str, Any]]] = {}  # By the segment's first frame.
    score: float = 0
    model_version: str = ""
    submissions: list[int] = []  # As in the run's report.
    generation: int = 0

    def shown_in(self, segment: Segment | None) -> list[Any]:
        return self.segment_regions.get(segment.start, []) if segment else self.regions


class PostedPolygons(Record):
    """What one revision changed in the polygon tasks, by frame."""

    file_name = "posted-polygons.json"
    regions: dict[int, list[Any]] = {}
    submissions: list[int] = []


class Summary(Record):
    """What the status says of the delivered revision. Frames are the editor's numbers."""

    file_name = "summary.json"
    tracks: int = 0
    reading: list[str] = []
    warnings: list[str] = []
    questions: list[tuple[int, str]] = []
    segment_frames: list[tuple[int, int]] = []
    finished_segments: list[int] = []  # Their tasks.


class ReadSubmit(BaseModel):
    """One annotation, as far as it has been read.

    followed: its versions that are in the record. refused: a newer one that could not be followed, with `refusal`.
    kind: what it started as. ids: the track of each region. known, generation: of the result that it came from.
    """

    followed: list[str] = []
    refused: str | None = None
    refusal: str = ""
    is_to_retry: bool = False
    kind: Literal["seed", "review", "by hand"] = "seed"
    finished: bool = False
    result_is_lost: bool = False
    polygon_task: int | None = None
    ids: dict[str, int] = {}
    known: list[int] = []
    generation: int = 0

    @property
    def version(self) -> str | None:
        return self.followed[-1] if self.followed else None

    def has_yet_to_read(self, version: str) -> bool:
        return version > (self.refused or self.version or "") or (version == self.refused and self.is_to_retry)


class Ledger(Record):
    """Which submits are in the record of corrections, and the file that holds that record."""

    file_name = "ledger.json"
    record: str | None = None
    submits: dict[str, ReadSubmit] = {}  # By source, such as "annotation 12".
    deleted: list[str] = []  # Sources whose annotation is gone.
    config: str = ""  # A digest of the labels, rate and settings that the submits were last read with.
    polygon_tasks: dict[int, str] = {}  # When each was last changed.
    deliveries: dict[str, float] = {}  # When each revision was posted.

    def last_refusal(self) -> tuple[str, str] | None:
        """The source of the latest submit that stands refused, and why."""
        refused = [(read.refused, source) for source, read in self.submits.items() if read.refused]
        if not refused:
            return None
        _, source = max(refused)
        read = self.submits[source]
        return source, (f"In polygon task {read.polygon_task}: " if read.polygon_task else "") + read.refusal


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
