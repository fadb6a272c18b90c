"""A run's folder: the tracks, polygons, prediction, model and report of one labelled video."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from filelock import FileLock, Timeout
from pydantic import BaseModel

from popcat.core.records import Versioned
from popcat.core.tracks import Tracks
from popcat.corrections.edits import Shown
from popcat.corrections.guidance import Guidance
from popcat.corrections.record import Corrections
from popcat.detect.observations import Observations
from popcat.errors import InputError
from popcat.formats import label_studio, mot, polygons, provenance
from popcat.formats.video_regions import Json
from popcat.tracking.questions import Question
from popcat.video import Video, open_video
from popcat.video.part import Part, polygon_of

REPORT, OBSERVATIONS, CORRECTIONS, ANSWERS = "report.json", "observations.npz", "corrections.npz", "answers.json"
LABEL_FILES = ("tracks.txt", "provenance.csv", "polygons.jsonl", "prediction.json")
PREVIEW_FILES = ("preview.mp4", "contact-sheet.jpg", "index.html")


class VideoFacts(BaseModel):
    path: Path
    width: int
    height: int
    frames: int
    fps: float

    @classmethod
    def of(cls, video: Video) -> "VideoFacts":
        width, height = video.size_wh
        return cls(path=video.path, width=width, height=height, frames=len(video), fps=video.fps)


class Report(Versioned):
    """report.json. Frames count from 1, as in every file.

    submissions: the numbers of those in the record that the labels were made from.
    generation: that of the observations. highest_id: of any track that the video has had, so that none is used twice.
    part: the first and last frame that were labelled, if not all were.
    unfamiliarity: how unlike the video is to what an applied model learnt from, from 0 to 1, if the model can tell.
    settled: the questions that people have looked at, which are not asked again.
    """

    video: VideoFacts
    class_names: list[str]
    settings: dict[str, Any] = {}
    tracker: str | None = None
    objects_by_tracker: dict[str, int] = {}
    segmenter: str | None = None
    weights: dict[str, str] = {}
    seconds: dict[str, float] = {}
    notes: list[str] = []
    score: float = 0.0
    warnings: list[str] = []
    unfamiliarity: float | None = None
    seed_frames: list[int] = []
    review_frames: list[int] = []
    questions: list[Question] = []
    settled: list[Question] = []
    reviewed: bool = False
    part: tuple[int, int] | None = None
    submissions: list[int] = []
    generation: int = 0
    highest_id: int = 0

    @property
    def labelled_part(self) -> Part:
        first, last = self.part or (1, self.video.frames)
        return Part(range(first - 1, last), polygon_of(self.settings.get("region")))


@dataclass(frozen=True)
class Run:
    folder: Path
    tracks: Tracks
    report: Report

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def shown(self) -> Shown:
        """As a video shows it: to leave a box there does not vouch for its polygon."""
        known = frozenset(self.report.submissions)
        return Shown(self.tracks.without_polygons(), known, self.report.generation, self.highest_id)

    @property
    def highest_id(self) -> int:
        return max(self.report.highest_id, int(self.tracks.ids.max(initial=0)))

    @property
    def answers(self) -> list[Json]:
        """People's answers to other controls. Each has its `track`, which is None for the whole video."""
        path = self.folder / ANSWERS
        return orjson.loads(path.read_bytes()) if path.exists() else []

    def polygons_on(self, frames: Sequence[int]) -> Tracks:
        """The boxes of these frames with their polygons, for a run that was read without them."""
        return polygons.read(self.folder / "polygons.jsonl", self.tracks[np.isin(self.tracks.frames, frames)])

    def observations(self) -> Observations:
        if (self.folder / OBSERVATIONS).exists():
            return Observations.load(self.folder / OBSERVATIONS)
        video, tracks = self.report.video, polygons.read(self.folder / "polygons.jsonl", self.tracks)
        return Observations.of_tracks(tracks, video.frames, (video.width, video.height))

    def corrections(self) -> Corrections:
        """A run of format 1 has no record. Its drawn boxes are all that it kept of what was said."""
        if (self.folder / CORRECTIONS).exists():
            return Corrections.load(self.folder / CORRECTIONS)
        return Guidance(self.tracks[self.tracks.drawn].without_polygons()).as_corrections()

    def open_video(self) -> Video:
        video = open_video(self.report.video.path)
        if (len(video), *video.size_wh) != (
            self.report.video.frames,
            self.report.video.width,
            self.report.video.height,
        ):
            raise InputError(f"{video.path} is no longer the video that {self.folder} was made from.")
        return video


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield an empty folder whose entries replace their namesakes in `folder` only if the block succeeds."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give a folder to write into.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        dir=folder if folder.is_dir() else folder.parent, prefix=f".{folder.name}-"
    ) as scratch:
        draft = Path(scratch) / "draft"
        draft.mkdir()
        yield draft
        if not folder.exists():
            draft.rename(folder)
            return
        # The report goes last, so that a folder with a report is always whole.
        if (draft / REPORT).exists():
            # Only in a run's folder are files of these names surely our own.
            for name in (REPORT, ANSWERS, *PREVIEW_FILES) if (folder / REPORT).exists() else ():
                (folder / name).unlink(missing_ok=True)
        for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == REPORT):
            if entry.is_dir():
                shutil.rmtree(folder / entry.name, ignore_errors=True)
            entry.replace(folder / entry.name)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep other processes from writing a run into this folder meanwhile."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give a folder to write into.")
    was_there, lock = folder.exists(), FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing into {folder}. Wait for it, or choose another folder.") from None
    try:
        yield
    finally:
        (folder / ".lock").unlink(missing_ok=True)
        lock.release()
        if not was_there and not any(folder.iterdir()):
            folder.rmdir()


def check_free(folder: Path, *inputs: object) -> None:
    """A run may replace an earlier run's files, and nothing else."""
    outputs = [folder / name for name in (*LABEL_FILES, OBSERVATIONS, CORRECTIONS, ANSWERS, "model", REPORT)]
    try:
        Report.load(folder / REPORT, "")
        at_risk = [
            path
            for path in outputs
            if any(isinstance(i, str | Path) and Path(i).resolve() == path.resolve() for i in inputs)
        ]
    except InputError:
        at_risk = [path for path in outputs if path.exists()]
    if at_risk:
        raise InputError(f"This would overwrite {at_risk[0]}. Choose another folder, or move that away.")


def write_labels(folder: Path, video: Video, tracks: Tracks, score: float, answers: Sequence[Json] = ()) -> None:
    mot.write_tracks(folder / "tracks.txt", tracks)
    provenance.write(folder / "provenance.csv", tracks)
    if answers:
        (folder / ANSWERS).write_bytes(orjson.dumps(answers, option=orjson.OPT_INDENT_2))
    polygons.write(folder / "polygons.jsonl", tracks, len(video))
    prediction = label_studio.prediction(tracks, video, score, answers)
    (folder / "prediction.json").write_bytes(orjson.dumps(prediction))


def write_report(folder: Path, report: Report) -> None:
    (folder / REPORT).write_text(report.model_dump_json(indent=2), encoding="utf-8")


def read_run(folder: Run | Path | str, *, with_polygons: bool = True) -> Run:
    if isinstance(folder, Run):
        return folder
    folder = Path(folder)
    report = Report.load(folder / REPORT, "Give the folder of a run.")
    tracks = provenance.read(folder / "provenance.csv", mot.read_tracks(folder / "tracks.txt", report.class_names))
    return Run(folder, polygons.read(folder / "polygons.jsonl", tracks) if with_polygons else tracks, report)
