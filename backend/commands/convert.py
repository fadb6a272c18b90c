"""`convert`: give a task a copy of its video that browsers play."""

import tempfile
from pathlib import Path

from popcat_backend.jobs.sync import WAITING
from popcat_backend.studio.download import fetch_video
from popcat_backend.studio.project import Project

from popcat.formats.video_regions import rate_of
from popcat.video import open_video
from popcat.video.write import write_video

QUALITY = 18  # About where the eye sees no loss.


def convert(project: Project, source: str) -> int:
    """`source` is a task's id, or a file to make a new task of. Returns the task. Frames keep their times."""
    controls = project.controls
    task = project.api.task(project.id, int(source)) if source.isdecimal() and not Path(source).exists() else None
    video = fetch_video(project, task) if task else open_video(source)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / f"{video.path.stem}.mp4"
        write_video(path, (picture for _, picture in video.frames()), video.fps, video.times - video.times[0], QUALITY)
        with path.open("rb") as file:
            data = {controls.video_key: project.api.host_files(project.id, [(path.name, file)])[0]}
        rate = {controls.rate_key: rate_of(open_video(path))} if controls.rate_key else {}
    if task is None:
        id_ = project.api.post("/api/tasks/", {"project": project.id, "data": data | rate})["id"]
        project.set_status(id_, WAITING)
        return id_
    original = task["data"].get("original_video", task["data"][controls.video_key])
    project.set_status(task["id"], "converted. Reload the page.", data | {"original_video": original})
    return task["id"]
