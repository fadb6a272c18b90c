"""YOLO's text labels: a file for each picture, a line for each object, in shares of the picture's size."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import yaml

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.tracks import NO_ID, Tracks
from popcat.errors import InputError
from popcat.formats import shapes
from popcat.formats.class_lists import names_near
from popcat.formats.columns import role_of
from popcat.formats.csv_boxes import MOST_SHARE
from popcat.formats.pictures import Pictures
from popcat.formats.shapes import Shape
from popcat.formats.table import Table, parse_table
from popcat.formats.text import read_text

_COLUMNS = ["label", "x", "y", "width", "height"]  # For the rare file with a header.


def looks_like(table: Table) -> bool:
    """Whether a row starts with a class and four shares. In MOT text, one of those would be a box's width."""

    def has_shares(row: list[str]) -> bool:
        shares = [cell for cell in row[1:5] if re.fullmatch(r"-?0?[.,]\d+|[01]([.,]0\d*)?|-?\d[.,]?\d*[eE]-\d+", cell)]
        return len(shares) == 4 and not all(cell.isdecimal() for cell in shares)

    roles = [role[0].removeprefix("centre ") if role else "" for role in map(role_of, table.header)]
    return roles in ([], _COLUMNS, [*_COLUMNS, "score"]) and any(map(has_shares, table.rows))


def read_file(path: Path, table: Table, pictures: Pictures) -> Tracks:
    """A lone file, whose name may or may not be a picture's."""
    frame = pictures.frames_of([path.name])[path.name]
    if frame and not pictures.surely_numbered(path.name):
        raise InputError(
            f"It is unclear whether {path.name} is for frame {frame + 1}. If so, name it "
            f"{pictures.video.path.stem}_{frame + 1}.txt. For the first frame, take the number out of its name."
        )
    return shapes.to_tracks(_shapes(table, frame, names_near(path.parent), pictures))


def read_folder(folder: Path, files: list[Path], pictures: Pictures) -> Tracks:
    named = {file.relative_to(folder).as_posix(): file for file in files}
    class_names = {parent: names_near(parent) for parent in {file.parent for file in files}}
    found: list[Shape] = []
    for name, frame in pictures.frames_of(named).items():
        text = read_text(named[name])
        table = parse_table(text, name)
        if not table.rows and re.search(r"^\s*[^#\s]", text, re.MULTILINE):
            raise InputError(f"{name} has no YOLO line, which is a class, then a centre and a size.")
        found += _shapes(table, frame, class_names[named[name].parent], pictures)
    return shapes.to_tracks(found)


def _shapes(table: Table, frame: int, names: list[str], pictures: Pictures) -> Iterator[Shape]:
    if not table.rows:
        return
    indices = table.whole_numbers(0, "the class")
    columns = [table.numbers(column, "a coordinate", default=np.nan) for column in range(1, max(table.width, 5))]
    for row, (index, numbers, id_) in enumerate(zip(indices, np.column_stack(columns), _ids(table), strict=True)):
        numbers = numbers[: len(table.rows[row]) - 1 - (id_ != NO_ID)]
        if len(numbers) < 4 or not np.abs(numbers).max() <= MOST_SHARE:
            raise table.error(row, "a YOLO line is a class, then the centre and size as shares from 0 to 1")
        if index < 0 or (names and index >= len(names)):
            raise table.error(row, f"there is no class {index} among the {len(names)} names")
        # An odd last number is a confidence.
        points = numbers[: len(numbers) // 2 * 2].reshape(-1, 2) * pictures.video.size_wh
        shape = shapes.polygon(points) if len(points) > 2 else Shape(boxes.from_centres(*points))
        yield shape.with_facts(frame=frame, id=id_, label=names[index] if names else str(index))


def _ids(table: Table) -> Array:
    """Trackers end a line with the id. A last 0 or 1 may instead be a confidence, or a polygon's corner on an edge."""
    ids = np.array(
        [int(row[-1]) if len(row) > 5 and re.fullmatch(r"\d{1,9}", row[-1]) else NO_ID for row in table.rows]
    )
    values = np.array([len(row) - 1 for row in table.rows])
    if (ids > 1).any():
        return ids
    # It is no polygon's if it has no partner. Six values are more often a box, a confidence and an id than a triangle.
    spare = (values % 2 == 1) | ((values == 6) & (ids == 1))
    repeated = np.isin(ids, [id_ for id_ in (0, 1) if np.count_nonzero(ids == id_) > 1])
    return np.where(spare & ~repeated, ids, NO_ID)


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
