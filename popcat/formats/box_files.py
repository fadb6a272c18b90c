"""The one reader of seeds and of ground truth. The content decides the format, not the file's ending."""

import re
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np

from popcat.core import boxes
from popcat.core.tracks import Tracks
from popcat.errors import InputError
from popcat.formats import class_lists, coco, csv_boxes, cvat, label_studio_seeds, mot, yolo_text
from popcat.formats.pictures import Pictures
from popcat.formats.table import parse_table
from popcat.formats.text import check_size, listed, parse_json, read_text
from popcat.video import Video

_DOCUMENTS = (".xml", ".json", ".csv")
_TEXT = (*_DOCUMENTS, ".txt", ".names", ".yaml", ".yml")
# What datasets keep beside their labels: lists of classes or of pictures, and notes.
_NOT_LABELS = re.compile(r"classes|train|val|valid|validation|test|default|notes|(readme|license)\b.*", re.IGNORECASE)


def read_boxes(path: Path, open_video: Callable[[], Video], *, interpolated: bool) -> Tracks:
    """Every box, with a score of 0 on regions to ignore. Without those that a tool has `interpolated`, if false."""
    pictures = Pictures(path.name, open_video)
    if path.is_dir():
        rows = _read_folder(path, pictures, interpolated)
    elif is_zipfile(path):
        rows = _read_zip(path, pictures, interpolated)
    else:
        rows = _read_file(path, pictures, interpolated)
    if not len(rows):
        raise InputError(f"{path.name} has no boxes for this video.")
    faults = {
        "a coordinate that is not a number": ~np.isfinite(rows.xyxy).all(axis=1),
        "a negative width or height": boxes.sizes(rows.xyxy).min(axis=1) < 0,
    }
    for fault, faulty in faults.items():
        if faulty.any():
            raise InputError(f"{path.name} has a box on frame {rows.frames[faulty][0] + 1} with {fault}.")
    return rows


def in_use(rows: Tracks) -> Tracks:
    """Without the names of classes that no row has."""
    return rows.with_class_names(rows.class_names[index] for index in np.unique(rows.classes))


def _read_file(path: Path, pictures: Pictures, interpolated: bool) -> Tracks:
    text = read_text(path)
    if re.match(r'\s*(\{|\[\s*([\[\]{"\d]|$))', text) or (path.suffix.lower() == ".json" and "{" in text):
        document = parse_json(text, path.name)
        reader = coco if coco.looks_like(document) else label_studio_seeds
        return reader.parse(document, pictures, interpolated=interpolated)
    if re.match(r"\s*<", text):
        return cvat.parse(text, pictures, interpolated=interpolated)
    table = parse_table(text, path.name)
    if not table.rows:
        raise InputError(f"{path.name} has no boxes, as rows of numbers, Label Studio or COCO JSON, or CVAT XML.")
    if yolo_text.looks_like(table):
        return yolo_text.read_file(path, table, pictures)
    return csv_boxes.parse(table, pictures)


def _read_folder(folder: Path, pictures: Pictures, interpolated: bool) -> Tracks:
    """A MOT sequence, YOLO's labels, or a download with one file of annotations in it."""
    files = sorted(file for file in folder.rglob("*") if _is_wanted(file.relative_to(folder)) and file.is_file())
    texts = [file for file in files if file.suffix.lower() == ".txt" and not _NOT_LABELS.fullmatch(file.stem)]
    if sequences := [file for file in texts if file.name == "gt.txt"]:
        truth = pictures.only_own({file: file.relative_to(folder).parts[:-1] for file in sequences})
        return _with_listed_names(_read_file(truth, pictures, interpolated), truth.with_name("labels.txt"))
    if texts:
        return yolo_text.read_folder(folder, [file for file in texts if file.parent == folder] or texts, pictures)
    documents = [file for file in files if file.suffix.lower() in _DOCUMENTS]
    if len(documents) != 1:
        names = listed([file.relative_to(folder).as_posix() for file in documents])
        problem = f"several files that may hold boxes: {names}. Give one of them" if documents else "no file of boxes"
        raise InputError(f"{pictures.name} has {problem}.")
    return _read_file(documents[0], pictures, interpolated)


def _is_wanted(relative: Path) -> bool:
    """macOS leaves hidden twins of files on other disks, and in zips."""
    return relative.suffix.lower() in _TEXT and not any(part.startswith((".", "__MACOSX")) for part in relative.parts)


def _with_listed_names(rows: Tracks, class_list: Path) -> Tracks:
    if not class_list.is_file():
        return rows
    names = class_lists.read_names(class_list)
    named = dict(zip(map(str, mot.class_numbers(names)), names, strict=True))
    return rows.changed(class_names=tuple(named.get(number, number) for number in rows.class_names))


def _read_zip(path: Path, pictures: Pictures, interpolated: bool) -> Tracks:
    with tempfile.TemporaryDirectory() as scratch:
        # Deep enough that the search for a list of classes stays inside.
        folder = Path(scratch, *["zip"] * class_lists.FOLDERS_ABOVE)
        try:
            with ZipFile(path) as archive:
                if "xl/workbook.xml" in archive.namelist() or "content.xml" in archive.namelist():
                    raise InputError(f"{path.name} is a workbook. Save its sheet as CSV.")
                members = [member for member in archive.infolist() if _is_wanted(Path(member.filename))]
                check_size(path, sum(member.file_size for member in members))
                archive.extractall(folder, members)
        except (BadZipFile, EOFError, OSError, RuntimeError, zlib.error) as error:
            raise InputError(f"{path.name} cannot be unpacked: {error}.") from error
        return _read_folder(folder, pictures, interpolated)
