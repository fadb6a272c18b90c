"""YOLO's text labels: a file for each picture, a line for each object, in shares of the picture's size."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml

from popcat.core import boxes
from popcat.core.tracks import Tracks
from popcat.errors import InputError
from popcat.formats.table import Table, classes_from, read_table, read_text
from popcat.video import Video
from popcat.video.folder import FolderVideo

_NAME_LISTS = ("classes.txt", "obj.names", "data.yaml")


def looks_like(table: Table) -> bool:
    """Whether every row is a class followed by shares."""

    def shares(row: list[str]) -> bool:
        return (
            len(row) >= 5
            and row[0].isdecimal()
            and all(re.fullmatch(r"[01]?([.,]\d+)?|1|\d(\.\d+)?e-\d+", c) for c in row[1:])
        )

    return bool(table.rows) and all(map(shares, table.rows))


def read_seeds(path: Path, video: Video) -> Tracks:
    """One file, or a folder of them. Class names come from a list beside the labels or up to two folders above."""
    files = sorted(file for file in path.glob("*.txt") if file.name not in _NAME_LISTS) if path.is_dir() else [path]
    names = _class_names(path if path.is_dir() else path.parent)
    frames = _frames(files, video, lone=not path.is_dir())
    return Tracks.concat(
        _parse(read_table(file), names, video).changed(frames=frame)
        for file, frame in zip(files, frames, strict=True)
        if read_text(file).strip()
    )


def _parse(table: Table, names: list[str], video: Video) -> Tracks:
    indices = table.whole_numbers(0, "the class")
    values = np.column_stack(
        [table.numbers(column, "a coordinate", default=np.nan) for column in range(1, max(table.width, 5))]
    )
    xyxy, polygons = [], []
    for row, (index, numbers) in enumerate(zip(indices, values, strict=True)):
        numbers = numbers[~np.isnan(numbers)]
        if len(numbers) < 4 or np.abs(numbers).max() > 1.5:
            raise table.error(row, "a YOLO line is a class, then the centre and size as shares from 0 to 1")
        if names and not 0 <= index < len(names):
            raise table.error(row, f"there is no class {index} among the {len(names)} names")
        # An odd last number is a confidence.
        points = (numbers[: len(numbers) // 2 * 2].reshape(-1, 2) * video.size_wh).astype(np.float32)
        polygons.append(points if len(points) > 2 else None)
        xyxy.append(boxes.around(points) if len(points) > 2 else boxes.from_centres(*points))
    classes, used = classes_from([names[index] if names else str(index) for index in indices])
    return Tracks.of(xyxy, classes=classes, polygons=polygons, class_names=used)


def _class_names(folder: Path) -> list[str]:
    folder = folder.absolute()
    for file in (parent / name for parent in (folder, *folder.parents[:2]) for name in _NAME_LISTS):
        if file.is_file() and file.suffix != ".yaml":
            return [line.strip() for line in read_text(file).splitlines() if line.strip()]
        if file.is_file():
            try:
                names = yaml.safe_load(read_text(file))["names"]
                return [str(names[index]) for index in range(len(names))]
            except (yaml.YAMLError, KeyError, TypeError) as error:
                raise InputError(f"{file} has no readable list of class names.") from error
    return []


def _frames(files: list[Path], video: Video, *, lone: bool) -> list[int]:
    """A file belongs to the picture of its name, or to the frame whose number ends its name."""
    stems = {file.stem: index for index, file in enumerate(video.files)} if isinstance(video, FolderVideo) else {}
    if all(file.stem in stems for file in files):
        return [stems[file.stem] for file in files]
    numbered = rf"(?:^{re.escape(video.path.stem)}_|^frame_?|(?=0\d\d))(\d+)$" if lone else r"(\d+)$"
    matches = [re.search(numbered, file.stem) if file.stem != video.path.stem else None for file in files]
    if len(files) == 1 and not matches[0]:
        return [0]
    if unnumbered := [file for file, match in zip(files, matches, strict=True) if not match]:
        raise InputError(
            f"It is unclear which frame {unnumbered[0].name} is for. End its name with the frame's number."
        )
    numbers = [int(match[1]) for match in matches if match]
    from_cvat = all(re.fullmatch(r"frame_\d{6}", file.stem) for file in files)
    return [number - (0 if from_cvat or 0 in numbers else 1) for number in numbers]


def label_lines(objects: Tracks, size_wh: tuple[int, int], *, polygons: bool) -> str:
    """One frame's labels. An object without a polygon is outlined by its box."""
    lines = []
    for box, polygon, index in zip(boxes.clip(objects.xyxy, size_wh), objects.polygons, objects.classes, strict=True):
        if polygons:
            points = boxes.corners(box) if polygon is None else polygon
        else:
            points = np.array([boxes.centres(box), boxes.sizes(box)])
        lines.append(
            f"{index} " + " ".join(f"{value:.6f}" for value in np.clip(points / size_wh, 0, 1).ravel().tolist()) + "\n"
        )
    return "".join(lines)


def write_data_yaml(path: Path, class_names: Sequence[str]) -> None:
    """With no `path`, Ultralytics looks beside this file, so the folder can be moved."""
    layout = {"train": "images/train", "val": "images/val", "names": dict(enumerate(class_names))}
    path.write_text(yaml.safe_dump(layout, allow_unicode=True, sort_keys=False), encoding="utf-8")
