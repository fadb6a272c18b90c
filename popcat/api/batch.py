"""Label many videos with one model, loaded once: a run for each, in folders under one."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from popcat.api.apply import apply
from popcat.core.records import Versioned
from popcat.errors import InputError, PopcatError
from popcat.models.device import choose_device
from popcat.models.model import FACTS, WEIGHTS, load_model
from popcat.progress import Progress
from popcat.runs.folder import REPORT, Report
from popcat.runs.page.document import PAGE, is_page
from popcat.runs.several import by_number
from popcat.settings import Settings
from popcat.video.folder import IMAGE_SUFFIXES

VIDEO_SUFFIXES = {
    *(".3gp", ".asf", ".avi", ".flv", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".mxf", ".ogv", ".webm", ".wmv"),
    *(".m2ts", ".m2v", ".mpeg", ".mpg", ".mts", ".ts", ".vob", ".264", ".265", ".h264", ".h265", ".hevc"),
}
RECEIPT = "batch.json"
_SAMPLE_BYTES = 2**16


class Receipt(Versioned):
    """batch.json: fingerprints of what a run was made from, by which a later batch knows that it is finished."""

    video: str
    model: str
    settings: dict[str, Any]


@dataclass
class Batch:
    """By video: the folder of each run that was made now, or was there already, and the reason for each failure."""

    labelled: dict[Path, Path] = field(default_factory=dict)
    skipped: dict[Path, Path] = field(default_factory=dict)
    failed: dict[Path, str] = field(default_factory=dict)


def apply_many(
    model: Path | str,
    videos: Path | str | Sequence[Path | str],
    out: Path | str,
    settings: Settings | None = None,
    *,
    progress: Progress | None = None,
) -> Batch:
    """Label each video, or each in a folder, into a folder of its name under `out`. A failure does not stop the rest.

    A video is skipped if this model and these settings have labelled it there, or its run there has a person's boxes.
    """
    out, settings, progress, batch = Path(out), settings or Settings(), progress or Progress(), Batch()
    if out.is_file() or (out / REPORT).exists():
        raise InputError(f"{out} is a file or a single run. Choose another folder for the runs of several videos.")
    found = _find_videos([videos] if isinstance(videos, Path | str) else videos, progress)
    choose_device(settings.device)  # A fault that every video would meet is better told once.
    loaded = load_model(model)
    model_print = _fingerprint([Path(model) / WEIGHTS, Path(model) / FACTS])
    choices = settings.model_dump(mode="json", include={"boxes_only", "start", "end", "region", "objects"})
    for number, video in enumerate(found, 1):
        heading = f"[{number}/{len(found)}] {video}"
        try:
            receipt = Receipt(video=_video_fingerprint(video), model=model_print, settings=choices)
            folder = _folder_for(video, receipt, out)
            if reason := _reason_to_skip(receipt, folder):
                progress.tell(f"{heading}: skipped, as {reason}.")
                batch.skipped[video] = folder
            else:
                progress.tell(heading)
                apply(loaded, video, folder, settings, progress=_OneVideo(progress))
                batch.labelled[video] = folder
                if is_page(out / PAGE):
                    (out / PAGE).unlink()
            (folder / RECEIPT).write_text(receipt.model_dump_json(), encoding="utf-8")
        except Exception as error:  # A decoder may raise anything for a bad file, and a batch may take all night.
            batch.failed[video] = str(error) if isinstance(error, PopcatError | OSError) else repr(error)
            progress.tell(f"{heading}: failed. {batch.failed[video]}")
    return batch


def videos_in(path: Path) -> list[Path]:
    """The video files in a folder, or else its folders of frames. Empty for a path that is itself one video."""
    entries = _entries(path)
    files = [entry for entry in entries if entry.suffix.lower() in VIDEO_SUFFIXES]
    # A camera may save a thumbnail beside each video, and somebody may leave a video among their frames.
    stems = {file.stem for file in files}
    if sum(picture.stem not in stems for picture in _pictures(entries)) > len(files):
        return []
    return files or [entry for entry in entries if _pictures(_entries(entry)) and not (entry / REPORT).exists()]


def _find_videos(sources: Sequence[Path | str], progress: Progress) -> list[Path]:
    found: dict[Path, Path] = {}
    for source in map(Path, sources):
        inside = videos_in(source)
        if inside and (others := [entry.name for entry in _entries(source) if entry not in inside]):
            more = f" and {len(others) - 5} more" if len(others) > 5 else ""
            progress.tell(f"Not taken for videos, in {source}: {', '.join(others[:5])}{more}.")
        for video in inside or [source]:
            found.setdefault(video.resolve(), video)
    return list(found.values())


def _entries(path: Path) -> list[Path]:
    return sorted(path.glob("[!.]*"), key=by_number) if path.is_dir() else []


def _pictures(entries: list[Path]) -> list[Path]:
    return [entry for entry in entries if entry.suffix.lower() in IMAGE_SUFFIXES]


def _video_fingerprint(video: Path) -> str:
    if not video.exists():
        raise InputError(f"The video {video} does not exist.")
    return _fingerprint(_pictures(_entries(video)) if video.is_dir() else [video])


def _fingerprint(files: list[Path]) -> str:
    """From each file's size and its two ends and middle, so that a finished batch is skipped in a moment."""
    digest = hashlib.sha256()
    for path in files:
        size = path.stat().st_size
        digest.update(str(size).encode())
        with path.open("rb") as file:
            for start in (0, size // 2, max(size - _SAMPLE_BYTES, 0)):
                file.seek(start)
                digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()


def _folder_for(video: Path, receipt: Receipt, out: Path) -> Path:
    """The video's own run, even if the video has moved since. Otherwise the first free folder of its name."""
    name = re.sub(r"^\.+", "", video.resolve().name if video.is_dir() else video.stem) or "video"
    for number in count(1):
        folder = out / (name if number == 1 else f"{name} ({number})")
        if folder.is_file() or folder.resolve() == video.resolve():
            continue
        if not (folder / REPORT).exists():
            break
        made_from, earlier = _report(folder).video.path, _receipt(folder)
        has_moved = not made_from.exists() and earlier and earlier.video == receipt.video
        if made_from.resolve() == video.resolve() or has_moved:
            break
    return folder


def _reason_to_skip(receipt: Receipt, folder: Path) -> str | None:
    if not (folder / REPORT).exists():
        return None
    report = _report(folder)
    if report.seed_frames or report.submissions or report.reviewed:
        return f"{folder} has a person's boxes"
    if _receipt(folder) == receipt and report.video.path.exists():
        return f"{folder} is finished"
    return None


def _report(folder: Path) -> Report:
    return Report.load(folder / REPORT, "Move that folder away.")


def _receipt(folder: Path) -> Receipt | None:
    try:
        return Receipt.load(folder / RECEIPT, "")
    except InputError:
        return None


class _OneVideo(Progress):
    """Shown with the batch's progress, but with notes and times of its own, which go into the run's report."""

    def __init__(self, batch: Progress) -> None:
        super().__init__()
        self.batch = batch

    def show(self, stage: str, share: float) -> None:
        self.batch.show(stage, share)

    def tell(self, note: str) -> None:
        self.batch.tell(note)
