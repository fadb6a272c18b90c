"""Reading a video file, or a folder of frames, as it is displayed."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

from popcat.boxes import Array
from popcat.errors import InputError

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
FOLDER_FPS = 25.0  # A folder of frames has no rate of its own.


@dataclass(frozen=True, eq=False)
class Video:
    """A video's displayed size and the second at which each frame appears. `open_video` makes one."""

    path: Path
    size_wh: tuple[int, int]
    times: Array
    duration: float

    def __len__(self) -> int:
        return len(self.times)

    @property
    def fps(self) -> float:
        return len(self) / self.duration

    def frames(
        self, indices: Iterable[int] | None = None, size_wh: tuple[int, int] | None = None
    ) -> Iterator[tuple[int, Array]]:
        """Yield (index from 0, upright BGR uint8 picture) in order: every frame, or just `indices`, at `size_wh`."""
        wanted = list(range(len(self))) if indices is None else sorted({int(index) for index in indices})
        read = _read_folder if self.path.is_dir() else _read_file
        return zip(wanted, read(self, wanted, size_wh or self.size_wh), strict=True)


def open_video(path: Path | str) -> Video:
    path = Path(path).resolve()
    if not path.exists():
        raise InputError(f"The video {path} does not exist.")
    if path.is_dir():
        files = _image_files(path)
        height, width = _read_image(files[0]).shape[:2]
        return Video(path, (width, height), np.arange(len(files)) / FOLDER_FPS, len(files) / FOLDER_FPS)
    try:
        with av.open(str(path)) as container:
            stream = container.streams.video[0]
            stamps = sorted(packet.pts for packet in container.demux(stream) if packet.pts is not None)
            times = (np.array(stamps) - stamps[0]) * float(stream.time_base or 0)
            last = times[-1] - times[-2] if len(times) > 1 else 1 / FOLDER_FPS
            return Video(path, (stream.width, stream.height), times, float(times[-1] + last))
    except (av.FFmpegError, IndexError) as error:
        raise InputError(f"{path.name} is not a readable video.") from error


def _read_file(video: Video, wanted: list[int], size_wh: tuple[int, int]) -> Iterator[Array]:
    chosen = set(wanted)
    with av.open(str(video.path)) as container:
        container.streams.video[0].thread_type = "AUTO"
        for index, frame in zip(range(max(wanted, default=-1) + 1), container.decode(video=0), strict=False):
            if index in chosen:
                yield frame.to_ndarray(width=size_wh[0], height=size_wh[1], format="bgr24", interpolation="AREA")


def _image_files(folder: Path) -> list[Path]:
    files = [file for file in folder.iterdir() if file.suffix.lower() in IMAGE_SUFFIXES]
    if not files:
        raise InputError(f"The folder {folder} holds no pictures.")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name))


def _read_image(file: Path) -> Array:
    picture = cv2.imread(str(file))
    if picture is None:
        raise InputError(f"{file.name} is not a readable picture.")
    return picture


def _read_folder(video: Video, wanted: list[int], size_wh: tuple[int, int]) -> Iterator[Array]:
    files = _image_files(video.path)
    for index in wanted:
        yield cv2.resize(_read_image(files[index]), size_wh, interpolation=cv2.INTER_AREA)
