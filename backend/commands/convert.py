"""`convert`: give a task a copy of its video that browsers play."""

import shutil
from pathlib import Path

from popcat_backend.review.status import WAITING
from popcat_backend.storage.folders import DataFolder
from popcat_backend.storage.records import replacing
from popcat_backend.studio.api import Json, TooLarge
from popcat_backend.studio.download import fetch_video
from popcat_backend.studio.project import STATUS_PREFIX, Project
from popcat_backend.studio.stamps import digest
from popcat_backend.studio.types import Task

from popcat.errors import InputError, PopcatError
from popcat.interface.editor import rate_of
from popcat.interface.videos import Video, open_video, write_video

QUALITY = 18  # About where the eye sees no loss.
# 1.2 Mbit/s for 1080p at 30 frames a second. Jobs label the copy, and much less would smear small objects.
FEWEST_BITS_A_PIXEL = 0.02
INDEX_BYTES_A_FRAME = 20  # An MP4's tables hold each frame's size, time and order.
MARGIN = 0.97  # For the headers, and the encoder's inexactness.
MB = 2**20


def convert(project: Project, source: str, limit_mb: float) -> int:
    """`source` is a task's id, or a file to make a new task of. Returns the task."""
    task, video = _open(project, source)
    # The copy is kept until a task has it, so that a second try only uploads it.
    folder = DataFolder(project.config.data_dir).converted / digest(video.path, video.path.stat().st_mtime_ns)
    copy = folder / f"{video.path.stem}.mp4"
    if not copy.exists() or copy.stat().st_size >= limit_mb * MB:
        _encode(video, copy, _bit_rate_to_fit(video, limit_mb))
    try:
        id_ = _give_to_task(project, task, copy)
    except PopcatError as error:
        remedy = "Or give the limit with --limit-mb." if isinstance(error, TooLarge) else "Run this again to upload it."
        size = copy.stat().st_size / MB
        raise InputError(f"{error} {remedy} The converted video ({size:.1f} MB) is kept at {copy}") from error
    shutil.rmtree(folder)
    return id_


def convert_to_file(project: Project, source: str, out: Path) -> None:
    """With no limit on its size, for a storage."""
    if out.exists():
        raise InputError(f"{out} exists already. Give another name.")
    _encode(_open(project, source)[1], out, None)


def _open(project: Project, source: str) -> tuple[Task | None, Video]:
    if not source.isdecimal() or Path(source).exists():
        return None, open_video(source)
    task = project.api.task(project.id, int(source))
    return task, fetch_video(project, task)


def _bit_rate_to_fit(video: Video, limit_mb: float) -> int:
    # The encoder may run ahead of its rate by one second's worth.
    seconds, overhead = len(video) / video.fps + 1, INDEX_BYTES_A_FRAME * len(video)
    rate = 8 * (MARGIN * limit_mb * MB - overhead) / seconds
    lowest = FEWEST_BITS_A_PIXEL * video.size_wh[0] * video.size_wh[1] * video.fps
    if rate < lowest:
        needed = (lowest * seconds / 8 + overhead) / MARGIN / MB
        raise InputError(
            f"{video.path.name} needs at least {needed:,.1f} MB to stay sharp, and uploads are limited to {limit_mb:g} "
            "MB. Convert it with --out FILE and put that in a storage, or raise DATA_UPLOAD_MAX_MEMORY_SIZE in Label "
            "Studio and give the new limit with --limit-mb."
        )
    return int(min(rate, 10**9))  # FFmpeg holds it in 32 bits.


def _encode(video: Video, path: Path, most_bits_per_second: int | None) -> None:
    """Frames keep their times."""
    pictures, times = (picture for _, picture in video.frames()), video.times - video.times[0]
    with replacing(path) as draft:
        write_video(draft, pictures, video.fps, times, QUALITY, most_bits_per_second=most_bits_per_second)


def _give_to_task(project: Project, task: Task | None, copy: Path) -> int:
    api, controls = project.api, project.controls
    with copy.open("rb") as file:
        data: Json = {controls.video_key: api.host_files(project.id, [(copy.name, file)])[0]}
    if task is None:
        data |= {controls.rate_key: rate_of(open_video(copy))} if controls.rate_key else {}
        data["status"] = STATUS_PREFIX + WAITING
        return api.post("/api/tasks/", {"project": project.id, "data": data})["id"]
    # Read again, as encoding may have been long.
    task = api.task(project.id, task["id"], "id,data,total_annotations,total_predictions")
    before = task["data"]
    data["original_video"] = before.get("original_video", before[controls.video_key])
    status = str(before.get("popcat_status") or before.get("status"))
    under_way = (task["total_annotations"] or task["total_predictions"]) and status.startswith(STATUS_PREFIX)
    project.set_status(task["id"], status.removeprefix(STATUS_PREFIX) if under_way else WAITING, data)
    return task["id"]
