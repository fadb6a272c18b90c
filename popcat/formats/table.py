"""Delimited text as people and spreadsheets save it."""

import csv
import io
import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from popcat.core.boxes import Array
from popcat.core.limits import MOST_SEED_FILE_BYTES
from popcat.errors import InputError

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_SAMPLE_LINES = 50


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MOST_SEED_FILE_BYTES:
            raise InputError(f"{path.name} is larger than {MOST_SEED_FILE_BYTES // 2**20} MB, the limit.")
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError as error:
        raise InputError(f"The file {path} does not exist.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from error


@dataclass(frozen=True)
class Table:
    """`header` is in lower case with only its letters and digits, and empty if the file has none."""

    name: str
    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    delimiter: str

    @property
    def width(self) -> int:
        return max(map(len, self.rows), default=0)

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.name}, line {self.lines[row]}: {problem}.")

    def column(self, *names: str) -> int | None:
        found = [index for index, name in enumerate(self.header) if name in names]
        if len(found) > 1:
            raise InputError(f"{self.name} has more than one column for {names[0]}. Keep one.")
        return found[0] if found else None

    def texts(self, column: int) -> list[str]:
        return [row[column] if column < len(row) else "" for row in self.rows]

    def numbers(self, column: int, what: str, default: float | None = None) -> Array:
        values = []
        for row, text in enumerate(self.texts(column)):
            if not text and default is not None:
                values.append(default)
                continue
            if "," in text and self._comma_is_ambiguous:
                raise self.error(row, f"{what} {text!r} is ambiguous. Use a decimal point and no thousands separator")
            try:
                value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
            except ValueError:
                value = math.nan
            if not abs(value) < 1e15:
                raise self.error(row, f"{what} must be a number, not {text!r}" if text else f"{what} is missing")
            values.append(value)
        return np.array(values)

    def whole_numbers(self, column: int, what: str, default: int | None = None) -> Array:
        values = self.numbers(column, what, default)
        if len(broken := np.flatnonzero(values != np.round(values))):
            raise self.error(broken[0], f"{what} must be a whole number, not {self.rows[broken[0]][column]!r}")
        return values.astype(np.int64)

    @cached_property
    def _comma_is_ambiguous(self) -> bool:
        """A comma is a decimal mark if no number uses a point, and commas could not all be marking thousands."""
        cells = [cell for row in self.rows for cell in row if _NUMBER.fullmatch(cell)]
        thousands = all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell) for cell in cells if "," in cell)
        return thousands or any("." in cell for cell in cells)


def read_table(path: Path) -> Table:
    """Rows start at the first line with two numbers. The line before is the header, if it is as wide."""
    text = read_text(path)
    sample = [line for line in text.splitlines() if line.strip()][:_SAMPLE_LINES]
    delimiter = max(
        ";\t,| ", key=lambda mark: sum(_is_data(cells) for _, cells in _split("\n".join(sample), mark, path))
    )
    header: list[str] = []
    rows, lines = list[list[str]](), list[int]()
    for line, cells in _split(text, delimiter, path):
        if rows or _is_data(cells):
            if cells != header and not cells[0].startswith("#"):
                rows.append(cells)
                lines.append(line)
        else:
            header = cells
    if header and not rows and any(map(_NUMBER.fullmatch, header)):
        raise InputError(f"{path.name} has no row of numbers that can be read as a box or a point.")
    if len(header) < 2 or (rows and len(header) < min(map(len, rows)) - 1 and len(header) < 6):
        header = []
    names = [re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell.lower()) for cell in header]
    return Table(path.name, names, rows, lines, delimiter)


def _split(text: str, delimiter: str, path: Path) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append((reader.line_num, cells))
    except csv.Error as error:
        raise InputError(f"{path.name}, line {reader.line_num}: {error}.") from error
    return rows


def _is_data(cells: list[str]) -> bool:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) >= 2 and not cells[0].startswith("#")


def classes_from(names: list[str]) -> tuple[Array, tuple[str, ...]]:
    """Class indices and their names: numbers in numeric order, words in order of appearance."""
    distinct = list(dict.fromkeys(names))
    if all(name.isdecimal() for name in distinct):
        distinct.sort(key=int)
    index = {name: position for position, name in enumerate(distinct)}
    return np.array([index[name] for name in names], np.int64), tuple(distinct) or ("object",)


def labels_from(table: Table, column: int | None) -> tuple[Array, tuple[str, ...]]:
    """The classes in a column, in any letter case. If no row names one, all are "object"."""
    texts = [""] * len(table.rows) if column is None else table.texts(column)
    names = [re.sub(r"^(-?\d+)[.,]0*$", r"\1", text) for text in texts]
    spellings = {name.casefold(): name for name, _ in reversed(Counter(names).most_common())}
    names = [spellings[name.casefold()] for name in names]
    missing = [name in ("", "-1") for name in names]
    if any(missing) and not all(missing):
        raise table.error(missing.index(True), "the box has no class, though others have")
    return classes_from(["object"] * len(names) if any(missing) else names)
