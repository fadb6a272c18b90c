"""A run's folder: the tracks, polygons, prediction, model and report of one labelled video."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson
from pydantic import BaseModel

from popcat.core.records import Versioned
from popcat.core.tracks import Tracks
from popcat.errors import InputError
from popcat.formats import label_studio, mot, polygons
from popcat.video import Video, open_video

REPORT = "report.json"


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


class Question(BaseModel):
    """A moment worth a look. `reason` is a phrase such as "4 and 7 cross, and may have swapped"."""

    frame: int
    reason: str
    ids: list[int] = []


class Report(Versioned):
    """report.json. Frames count from 1, as in every file."""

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
    seed_frames: list[int] = []
    review_frames: list[int] = []
    questions: list[Question] = []
    reviewed: bool = False


@dataclass(frozen=True)
class Run:
    folder: Path
    tracks: Tracks
    report: Report

    @property
    def model(self) -> Path:
        return self.folder / "model"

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
            (folder / REPORT).unlink(missing_ok=True)
        for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == REPORT):
            if entry.is_dir():
                shutil.rmtree(folder / entry.name, ignore_errors=True)
            entry.replace(folder / entry.name)


def check_free(folder: Path, *inputs: object) -> None:
    """A run may replace an earlier run's files, and nothing else."""
    outputs = [folder / name for name in ("tracks.txt", "polygons.jsonl", "prediction.json", "model", REPORT)]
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


def write_labels(folder: Path, video: Video, tracks: Tracks, score: float) -> None:
    mot.write_tracks(folder / "tracks.txt", tracks)
    polygons.write(folder / "polygons.jsonl", tracks, len(video))
    prediction = label_studio.prediction(tracks, video, score)
    (folder / "prediction.json").write_bytes(orjson.dumps(prediction))


def write_report(folder: Path, report: Report) -> None:
    (folder / REPORT).write_text(report.model_dump_json(indent=2), encoding="utf-8")


def read_run(folder: Run | Path | str, *, with_polygons: bool = True) -> Run:
    if isinstance(folder, Run):
        return folder
    folder = Path(folder)
    report = Report.load(folder / REPORT, "Give the folder of a run.")
    tracks = mot.read_tracks(folder / "tracks.txt", report.class_names)
    return Run(folder, polygons.read(folder / "polygons.jsonl", tracks) if with_polygons else tracks, report)
