"""From videos or runs to clips, frames and the people on each keyframe."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import popcat
from popcat.actions.sheet import FILE_NAME, FPS, Keyframe, Person, Sheet, frame_file
from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.tracks import Tracks
from popcat.errors import InputError
from popcat.progress import Progress
from popcat.runs.export import require_empty, unique_names, write_picture
from popcat.runs.folder import REPORT, read_run, staged
from popcat.settings import Settings
from popcat.video import Video, open_video
from popcat.video.write import write_video

DEFAULT_DETECTOR = "facebook/detr-resnet-50"
# A model reads up to 32 frames on each side of a keyframe, so none lies within this many seconds of a clip's end.
MARGIN = 2


def prepare_actions(
    sources: Sequence[Path | str],
    actions: Sequence[str],
    out: Path | str,
    *,
    clip_seconds: int = 15,
    detectors: Sequence[str] = (),
    person_class: str = "person",
    device: str = "auto",
    progress: Progress | None = None,
) -> Sheet:
    """Each source is a video, in which `detectors` find people, or a run whose tracks are used as they are."""
    out, progress = Path(out), progress or Progress()
    if clip_seconds < 2 * MARGIN:
        raise InputError(f"Clips must be at least {2 * MARGIN} seconds long.")
    if (
        not actions
        or len(set(actions)) < len(actions)
        or not all(name.strip() and name.isprintable() for name in actions)
    ):
        raise InputError("Give at least one action, each with its own name on one line.")
    require_empty(out)
    runs = [read_run(source, with_polygons=False) if (Path(source) / REPORT).exists() else None for source in sources]
    videos = [run.open_video() if run else open_video(source) for run, source in zip(runs, sources, strict=True)]
    for video in (video for video in videos if not _clip_count(video, clip_seconds)):
        raise InputError(f"{video.path.name} is shorter than one clip of {clip_seconds} s. Use shorter clips.")
    sheet = Sheet(actions=list(actions), clip_seconds=clip_seconds)
    with staged(out) as folder, tempfile.TemporaryDirectory() as scratch:
        (folder / "videos").mkdir()
        for name, video, run in zip(unique_names([video.path for video in videos]), videos, runs, strict=True):
            settings = Settings(boxes_only=True, device=device)
            tracks = (
                run
                or popcat.track(
                    video, detectors or [DEFAULT_DETECTOR], scratch, settings, classes=[person_class], progress=progress
                )
            ).tracks
            if len(tracks.class_names) > 1 and person_class not in tracks.class_names:
                raise InputError(f"The run of {video.path.name} has no class {person_class!r}. Name one with --class.")
            if video.path.is_file():
                shutil.copyfile(video.path, folder / "videos" / f"{name}{video.path.suffix}")
            people = tracks.with_class_names([person_class]) if len(tracks.class_names) > 1 else tracks
            _add_video(sheet, folder, name, video, people, progress)
        sheet.dataset = sheet.fingerprint(folder)
        (folder / FILE_NAME).write_text(sheet.model_dump_json(), encoding="utf-8")
    return sheet


def _clip_count(video: Video, clip_seconds: int) -> int:
    return int((video.duration - video.times[0] + 0.5 / FPS) // clip_seconds)


def _add_video(sheet: Sheet, folder: Path, name: str, video: Video, people: Tracks, progress: Progress) -> None:
    length, count = sheet.clip_seconds, _clip_count(video, sheet.clip_seconds)
    (folder / "video_crop").mkdir(exist_ok=True)
    with progress.stage("frames") as advance:
        for index in range(count):
            clip, seconds = f"{name}_{index + 1:03d}", index * length + np.arange(length * FPS) / FPS
            shown = np.searchsorted(video.times - video.times[0], seconds + 1e-4, "right") - 1
            write_video(folder / "video_crop" / f"{clip}.mp4", _saved_frames(folder, clip, video, shown), FPS)
            sheet.videos[clip] = name
            for second in range(MARGIN, length - MARGIN + 1):
                rows = people.on_frame(shown[second * FPS])
                shares = (boxes.clip(rows.xyxy, video.size_wh) / np.tile(video.size_wh, 2)).tolist()
                found = [
                    Person(id=i, box=b, score=s)
                    for i, b, s in zip(rows.ids.tolist(), shares, rows.scores.tolist(), strict=True)
                ]
                copies = [person.model_copy(deep=True) for person in found]
                sheet.keyframes.append(
                    Keyframe(clip=clip, second=second, size_wh=video.size_wh, proposals=found, people=copies)
                )
            advance((index + 1) / count)
    if (rest := video.duration - video.times[0] - count * length) >= 1:
        progress.note(f"The last {rest:.0f} s of {video.path.name} are left out, as all clips must be equally long.")


def _saved_frames(folder: Path, clip: str, video: Video, shown: Array) -> Iterator[Array]:
    for frame, picture in video.frames(shown):
        for position in np.flatnonzero(shown == frame).tolist():
            write_picture(folder / frame_file(clip, position), picture)
            yield picture
