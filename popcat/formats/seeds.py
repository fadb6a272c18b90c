"""Read seeds from any supported format."""

from pathlib import Path

from popcat.core.tracks import Tracks
from popcat.errors import InputError
from popcat.formats import csv_boxes, cvat, label_studio_seeds, mot, yolo_text
from popcat.formats.table import read_table, read_text
from popcat.video import Video


def read_seeds(path: Path | str, video: Video) -> Tracks:
    """The content decides the format, not the file's ending."""
    path = Path(path)
    if path.is_dir():
        return yolo_text.read_seeds(path, video)
    start = read_text(path).lstrip()[:1]
    if start in ("[", "{"):
        return label_studio_seeds.read_seeds(path, video)
    if start == "<":
        return cvat.read_seeds(path)
    table = read_table(path)
    if not table.rows:
        raise InputError(f"{path.name} has no boxes, as rows of numbers, Label Studio JSON or CVAT XML.")
    if yolo_text.looks_like(table):
        return yolo_text.read_seeds(path, video)
    rows = mot.parse(table) if table.width >= 6 and not csv_boxes.has_named_columns(table) else csv_boxes.parse(table)
    if not rows.scores.any():
        raise InputError(f"{path.name} has no boxes: a score of 0 marks a region to ignore, and every row has it.")
    rows = rows[rows.scores != 0]
    return rows.with_class_names([name for index, name in enumerate(rows.class_names) if index in rows.classes])
