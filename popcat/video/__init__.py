"""Reading a video file, or a folder of frames, as it is displayed."""

from pathlib import Path

from popcat.errors import InputError
from popcat.video.base import Video
from popcat.video.file import open_file
from popcat.video.folder import open_folder

__all__ = ["Video", "open_video"]


def open_video(source: Video | Path | str) -> Video:
    if isinstance(source, Video):
        return source
    path = Path(source).absolute()
    if not path.exists():
        raise InputError(f"The video {source} does not exist.")
    return open_folder(path) if path.is_dir() else open_file(path)
