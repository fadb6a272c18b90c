"""Delimited text as people and spreadsheets save it."""

import csv
import io
import math
import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, islice

import numpy as np

from popcat.core.boxes import Array
from popcat.errors import InputError
from popcat.formats.columns import COORDINATES, role_of
from popcat.formats.shapes import classes_from

_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_SAMPLE_LINES = 50
_MOST_TITLE_LINES = 10


@dataclass(frozen=True)
class Table:
    """`header` is empty if the file has none. `lines` has the number of the line that each row is on."""

    name: str
    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    delimiter: str

    @cached_property
    def width(self) -> int:
        return max(map(len, self.rows), default=0)

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.name}, line {self.lines[row]}: {problem}.")

    def only(self, rows: list[bool]) -> "Table":
        return replace(self, rows=list(compress(self.rows, rows)), lines=list(compress(self.lines, rows)))

    def texts(self, column: int) -> list[str]:
        return [row[column] if column < len(row) else "" for row in self.rows]

    def is_numeric(self, column: int) -> bool:
        return all(_NUMBER.fullmatch(text) for text in self.texts(column) if text)

    def numbers(self, column: int, what: str, default: float | None = None) -> Array:
        values = []
        for row, text in enumerate(self.texts(column)):
            if not text and default is not None:
                values.append(default)
                continue
            if ("," in text and self._comma_is_ambiguous) or ("." in text and self._point_is_ambiguous):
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

    @cached_property
    def _point_is_ambiguous(self) -> bool:
        """Where spreadsheets separate values with semicolons, they mark thousands with a point."""
        cells = (cell for row in self.rows for cell in row if "." in cell and _NUMBER.fullmatch(cell))
        return self.delimiter == ";" and all(re.fullmatch(r"[1-9]\.\d{3}", cell) for cell in cells)


def parse_table(text: str, name: str) -> Table:
    """Titles above the table, blank lines, rules, comments and repeats of the header are left out."""
    delimiter = _delimiter(text, name)
    numbered = _split(text, delimiter, name)
    start, header = _find_header([cells for _, cells in numbered], delimiter)
    first_is_label = bool(header) and (role_of(header[0]) or [""])[0] == "label"
    kept = [
        (line, cells)
        for line, cells in numbered[start:]
        if cells != header and (not _is_comment(cells) or (first_is_label and _is_data(cells[1:])))
    ]
    if header and text.split("\n")[numbered[start - 1][0] - 1].rstrip(" ").endswith(delimiter):
        # The last columns have no name.
        header = header + [""] * (max((len(cells) for _, cells in kept), default=0) - len(header))
    # A table need not start in a spreadsheet's first column.
    margin = min((_margin(cells) for _, cells in kept), default=0)
    margin = min(margin, _margin(header)) if header else margin
    return Table(name, header[margin:], [cells[margin:] for _, cells in kept], [line for line, _ in kept], delimiter)


def _delimiter(text: str, name: str) -> str:
    """A mark that makes both a header and rows, or else the one that makes the most rows."""
    sample = "".join(islice((line for line in io.StringIO(text) if line.strip()), _SAMPLE_LINES))

    def fit(mark: str) -> tuple[bool, int]:
        lines = [cells for _, cells in _split(sample, mark, name)]
        rows = sum(map(_is_data, lines))
        return rows > 0 and any(map(_names_coordinates, lines)), rows

    return max(";\t,| ", key=fit)


def _find_header(lines: list[list[str]], delimiter: str) -> tuple[int, list[str]]:
    """Where the rows start, and the header above them."""
    first_row = next((index for index, cells in enumerate(lines) if _is_data(cells)), len(lines))
    # A title can hold numbers, so the header may come after what looks like a row.
    above = lines[: max(first_row, _MOST_TITLE_LINES)]
    if named := [index for index, cells in enumerate(above) if _names_coordinates(cells)]:
        start = max((index for index in named if index < first_row), default=named[0])
        header = lines[start]
        if not any(_is_data(cells) and len(cells) >= len(header) > 2 for cells in lines[:start]):
            return start + 1, header[1:] if delimiter == " " and header[0] == "#" else header
    if 0 < first_row < len(lines):
        before, width = lines[first_row - 1], len(lines[first_row])
        if len(before) >= max(min(width - 1, 6), 2) and not _is_comment(before):
            # With a number in it, it is a damaged row, which must be reported and not skipped.
            damaged = any(map(_NUMBER.fullmatch, before))
            is_title = delimiter == " " and not any(map(role_of, before))
            return (first_row, []) if is_title else (first_row - 1, []) if damaged else (first_row, before)
    return first_row, []


def _names_coordinates(cells: list[str]) -> bool:
    if any(map(_NUMBER.fullmatch, cells)):
        return False
    return len({role[0] for role in map(role_of, cells) if role} & COORDINATES) >= 2


def _margin(cells: list[str]) -> int:
    return next(index for index, cell in enumerate(cells) if cell)


def _split(text: str, delimiter: str, name: str) -> list[tuple[int, list[str]]]:
    """Each line that holds anything, with its number."""
    if delimiter == " ":
        text = text.replace("\t", " ")
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if any(cell.strip("-=:") for cell in cells):
                rows.append((reader.line_num, cells))
    except csv.Error as error:
        raise InputError(f"{name}, line {reader.line_num}: {error}.") from error
    return rows


def _is_data(cells: list[str]) -> bool:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) >= 2 and not _is_comment(cells)


def _is_comment(cells: list[str]) -> bool:
    """A row may start with a # too: in a label, or in a spreadsheet's error such as #DIV/0!."""
    is_value = bool(re.match(r"#\S", cells[0])) and not _NUMBER.fullmatch(cells[0][1:])
    return cells[0].startswith("#") and not (is_value and any(map(_NUMBER.fullmatch, cells[1:])))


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
