"""Reading a video file, or a folder of frames, as it is displayed."""

from pathlib import Path

from popcat.errors import InputError
from popcat.video.base import Video
from popcat.video.check import check_video
from popcat.video.file import open_file
from popcat.video.folder import open_folder, open_tiff
from popcat.video.header import Header, read_header
from popcat.video.tiff import is_tiff

__all__ = ["Header", "Video", "check_video", "open_video", "read_header"]


def open_video(source: Video | Path | str) -> Video:
    if isinstance(source, Video):
        return source
    path = Path(source).absolute()
    if not path.exists():
        raise InputError(f"The video {source} does not exist.")
    if path.is_dir():
        return open_folder(path)
    return open_tiff(path) if is_tiff(path) else open_file(path)
