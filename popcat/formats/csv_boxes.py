"""A CSV of centre points or boxes, with named columns in any order."""

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.tracks import NO_ID, Tracks
from popcat.errors import InputError
from popcat.formats.table import Table, labels_from

_LEFT, _TOP = ("left", "xmin", "x1", "xtl", "bbleft"), ("top", "ymin", "y1", "ytl", "bbtop")
_RIGHT, _BOTTOM = ("right", "xmax", "x2", "xbr"), ("bottom", "ymax", "y2", "ybr")
_WIDTH, _HEIGHT = ("width", "w", "bbwidth"), ("height", "h", "bbheight")
_CENTRE_X = ("cx", "xcenter", "xcentre", "centerx", "centrex")
_CENTRE_Y = ("cy", "ycenter", "ycentre", "centery", "centrey")


def has_named_columns(table: Table) -> bool:
    return any(name in ("x", *_LEFT, *_CENTRE_X) for name in table.header)


def parse(table: Table) -> Tracks:
    """Points become boxes of no size. Without a header, only `x,y` and `x,y,label` are clear."""
    if not has_named_columns(table):
        third_is_text = not any(text.lstrip("-").replace(".", "").isdecimal() for text in table.texts(2))
        if table.width > 3 or not third_is_text or table.header:
            raise table.error(
                0, "it is unclear what the columns are. Add a header such as frame,x,y or left,top,width,height"
            )
        table = Table(table.name, ["x", "y", "label"], table.rows, table.lines, table.delimiter)
    frame = table.column("frame", "frameid", "framenumber", "frameno")
    id_ = table.column("id", "trackid", "track", "objectid")
    score = table.column("score", "conf", "confidence", "consider")
    frames = np.ones(len(table.rows), int) if frame is None else table.whole_numbers(frame, "the frame")
    if len(early := np.flatnonzero(frames < 1)):
        raise table.error(early[0], f"frames count from 1, but this is frame {frames[early[0]]}")
    classes, names = labels_from(table, table.column("label", "class", "category", "classname", "classid"))
    return Tracks.of(
        _corners(table),
        frames=frames - 1,
        ids=NO_ID if id_ is None else table.whole_numbers(id_, "the id", default=NO_ID),
        scores=1 if score is None else table.numbers(score, "the score", default=1),
        classes=classes,
        class_names=names,
    )


def _corners(table: Table) -> Array:
    def pair(first: tuple[str, ...], second: tuple[str, ...]) -> Array | None:
        a, b = table.column(*first), table.column(*second)
        if a is None and b is None:
            return None
        if a is None or b is None:
            raise InputError(f"{table.name} needs both a {first[0]} and a {second[0]} column.")
        return np.column_stack([table.numbers(a, first[0]), table.numbers(b, second[0])])

    low, high, centre = pair(_LEFT, _TOP), pair(_RIGHT, _BOTTOM), pair(_CENTRE_X, _CENTRE_Y)
    if low is not None and high is not None:
        return np.hstack([low, high])
    size = pair(_WIDTH, _HEIGHT)
    if centre is not None:
        return boxes.from_centres(centre, np.zeros(2) if size is None else size)
    position = pair(("x",), ("y",)) if low is None else low
    if position is None or (low is not None and size is None):
        raise InputError(f"{table.name} needs width and height columns, or right and bottom.")
    return np.hstack([position, position if size is None else position + size])
