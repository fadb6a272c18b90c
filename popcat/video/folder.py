"""A folder of pictures as a video, in the order of the numbers in their names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from popcat.core.boxes import Array
from popcat.errors import InputError
from popcat.video.base import Video, check_limits, resized

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
FOLDER_FPS = 25.0  # A folder has no rate of its own.


@dataclass(frozen=True, eq=False)
class FolderVideo(Video):
    files: list[Path]

    def _read(self, wanted: list[int], size_wh: tuple[int, int]) -> Iterator[Array]:
        for file in (self.files[index] for index in wanted):
            picture = _read_picture(file)
            if picture.shape[1::-1] != self.size_wh:
                raise InputError(f"{file.name} is not the same size as {self.files[0].name}.")
            yield resized(picture, size_wh)


def open_folder(folder: Path) -> FolderVideo:
    files = [file for file in folder.iterdir() if file.suffix.lower() in IMAGE_SUFFIXES and file.name[0] != "."]
    if not files:
        raise InputError(f"The folder {folder} holds no pictures.")
    files.sort(key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name))
    height, width = _read_picture(files[0]).shape[:2]
    check_limits(folder, len(files), (width, height))
    return FolderVideo(
        (width, height), np.arange(len(files)) / FOLDER_FPS, len(files) / FOLDER_FPS, folder, False, files
    )


def _read_picture(file: Path) -> Array:
    picture = cv2.imread(str(file))
    if picture is None:
        raise InputError(f"{file.name} is not a readable picture.")
    return picture
