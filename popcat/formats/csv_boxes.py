"""A table of centre points or boxes: with named columns in any order, or MOTChallenge's without names."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.tracks import NO_ID, Tracks
from popcat.errors import InputError
from popcat.formats import columns, mot
from popcat.formats.pictures import Pictures, counted_from_zero, names_a_picture, names_a_video
from popcat.formats.table import Table, labels_from
from popcat.formats.text import listed

# For each role in `popcat.formats.columns`, the index of the column that has it.
Roles = dict[str, int]

MOST_SHARE = 1.5  # A share of the picture's side may pass 1, as a box may pass the edge.
_TIME_SLACK = 0.002  # Seconds by which a rounded time may fall short of its frame's.


def parse(table: Table, pictures: Pictures) -> Tracks:
    """Points become boxes of no size."""
    table = _with_header(table)
    roles = _roles(table)
    if "video" in roles:
        names = table.texts(roles["video"])
        own = pictures.own({name: [name] for name in names})
        table = table.only([name in own for name in names])
    table, frames = _frames(table, roles, pictures)
    classes, class_names = labels_from(table, roles.get("label"))
    return Tracks.of(
        _boxes(table, roles, pictures),
        frames=frames,
        ids=_ids(table, roles["id"]) if "id" in roles else NO_ID,
        scores=table.numbers(roles["score"], "the score", default=1) if "score" in roles else 1,
        classes=classes,
        class_names=class_names,
    )


def _with_header(table: Table) -> Table:
    """Without a header, only MOT's columns, `x,y` and `x,y,label` are clear."""
    if table.header:
        named = [role and role[0] for role in map(columns.role_of, table.header)]
        if len(named) >= 6 and named == list(mot.COLUMNS[: len(named)]) and table.width > len(named):
            return replace(table, header=_mot_header(table))
        if wide := [row for row, cells in enumerate(table.rows) if len(cells) > len(table.header)]:
            raise table.error(wide[0], f"there are {len(table.rows[wide[0]])} values under {len(table.header)} names")
        return table
    if table.width >= 6:
        return replace(table, header=_mot_header(table))
    if table.width == 2 or (table.width == 3 and not table.is_numeric(2)):
        return replace(table, header=["x", "y", "label"])
    raise table.error(0, "it is unclear what the columns are. Add a header such as frame,x,y or left,top,width,height")


def _mot_header(table: Table) -> list[str]:
    # The 2015 files hold a position in the world where later ones hold the class.
    world = table.width == 10 and any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", text) for text in table.texts(7))
    return list(mot.COLUMNS[: 7 if world else 8])


def _roles(table: Table) -> Roles:
    candidates = defaultdict(list)
    for column, heading in enumerate(table.header):
        role, rank = columns.role_of(heading) or (None, 0)
        # What a column holds outweighs its name.
        if all(map(names_a_video, table.texts(column))):
            role = "video"
        elif all(map(names_a_picture, table.texts(column))):
            role = "picture"
        elif role == "picture" and table.is_numeric(column):
            role = None
        if role:
            # A class's name is better than its number.
            candidates[role].append(((role == "label" and table.is_numeric(column), rank), column))
    roles = {}
    for role, ranked in candidates.items():
        (best, column), *others = sorted(ranked)
        for rival in (other for other_rank, other in others if other_rank == best):
            if table.texts(rival) != table.texts(column) and role != "picture":
                both = f"{table.header[column]!r} and {table.header[rival]!r}"
                raise InputError(f"{table.name} has more than one column for the {role}: {both}. Keep one.")
        roles[role] = column
    return _settled(roles)


def _settled(roles: Roles) -> Roles:
    """Give the names whose meaning depends on their company the roles that they have here."""
    meanings = {}
    if "x3" not in roles and not {"x0", "x2"} <= roles.keys():
        low, high = "01" if "x0" in roles else "12"
        meanings = {f"x{low}": "left", f"y{low}": "top", f"x{high}": "right", f"y{high}": "bottom"}
    if "left" in roles:
        meanings |= {"t": "top", "r": "right"}
    elif "right" in roles or ("x2" in roles and "x1" not in roles):
        meanings |= {"x": "left", "y": "top"}
    return {
        meanings[role] if role in meanings and meanings[role] not in roles else role: column
        for role, column in roles.items()
    }


def _frames(table: Table, roles: Roles, pictures: Pictures) -> tuple[Table, Array]:
    """The rows that are this video's, and their frames."""
    if "frame" in roles:
        numbers = table.whole_numbers(roles["frame"], "the frame")
        if len(early := np.flatnonzero(numbers < 0)):
            raise table.error(early[0], f"there is no frame {numbers[early[0]]}")
        if "picture" not in roles:
            return table, counted_from_zero(numbers)
    if "picture" in roles:
        names = table.texts(roles["picture"])
        if "" in names:
            raise table.error(names.index(""), "the picture's name is missing")
        if "frame" in roles:
            return _numbered_pictures(table, names, numbers, pictures)
        if len(set(names)) == 1:
            _check_no_frame_is_missed(table, roles, pictures)
        frames = pictures.frames_of(names)
        return table.only([name in frames for name in names]), np.array([frames[n] for n in names if n in frames])
    for role, unit in (("seconds", 1), ("milliseconds", 0.001)):
        if role in roles:
            seconds, video = table.numbers(roles[role], "the time") * unit, pictures.video
            if len(outside := np.flatnonzero((seconds < 0) | (seconds > video.duration))):
                raise table.error(outside[0], f"{video.path.name} has no frame at {seconds[outside[0]]:g} s")
            return table, np.maximum(np.searchsorted(video.times, seconds + _TIME_SLACK, "right") - 1, 0)
    _check_no_frame_is_missed(table, roles, pictures)
    return table, np.zeros(len(table.rows), int)


def _numbered_pictures(table: Table, names: list[str], numbers: Array, pictures: Pictures) -> tuple[Table, Array]:
    """Rows with both a frame and a file. A file that holds several frames is a video, such as a stack."""
    pairs = set(zip(names, numbers.tolist(), strict=True))
    if len(pairs) > len(set(names)) or len(pairs) > len(set(numbers.tolist())):
        own = pictures.own({name: [name] for name in names})
        rows = [name in own for name in names]
        return table.only(rows), counted_from_zero(numbers[rows])
    frames = pictures.frames_of(names, numbers.tolist())
    return table.only([name in frames for name in names]), np.array([frames[n] for n in names if n in frames])


def _check_no_frame_is_missed(table: Table, roles: Roles, pictures: Pictures) -> None:
    """Boxes are on the first frame only if no column could say otherwise."""
    understood = {column for role, column in roles.items() if role != "t"}
    for column, heading in enumerate(table.header):
        role, texts = columns.role_of(heading), table.texts(column)
        if column in understood or (role and role[0] not in ("t", "picture")) or columns.is_a_measure(heading):
            continue
        whole = all(re.fullmatch(r"\d{1,9}([.,]0*)?", text) for text in texts)
        values = [int(re.split("[.,]", text)[0]) for text in texts] if whole else []
        if set(values) in ({0}, {1}) or not any(texts):
            continue
        # Spreadsheets, ImageJ, R and pandas number the rows under an empty heading.
        if whole and re.fullmatch(r"\W*|unnamed\W*0|row", heading.lower()) and (np.diff(values) > 0).all():
            continue
        is_clock = all(re.fullmatch(r"\d+(:\d\d)+([.,]\d+)?", text) for text in texts)
        if columns.may_be_the_frame(heading) or is_clock or (whole and max(values) <= len(pictures.video)):
            raise InputError(
                f"{table.name} has no column for the frame, and {heading!r} may be one. If it is, name it frame or "
                "seconds. If not, add a frame column."
            )


def _ids(table: Table, column: int) -> Array:
    """Names, such as "fish 1", are numbered in order of appearance."""
    texts = table.texts(column)
    if not any(re.match(r"[-+]?\d", text) for text in texts):
        numbers = {text: number for number, text in enumerate(dict.fromkeys(filter(None, texts)), 1)}
        return np.array([numbers.get(text, NO_ID) for text in texts])
    return np.maximum(table.whole_numbers(column, "the id", default=NO_ID), NO_ID)


def _boxes(table: Table, roles: Roles, pictures: Pictures) -> Array:
    """In the video's pixels."""
    xyxy, drawn_on = _corners(table, roles)
    if len(inverted := np.flatnonzero(boxes.sizes(xyxy).min(axis=1) < 0)):
        raise table.error(inverted[0], "the box has a negative width or height")
    scales = np.ones((len(xyxy), 2))
    if drawn_on is not None:
        sizes, rows = np.unique(drawn_on, axis=0, return_inverse=True)
        scales = np.array([pictures.scale_from(*size) for size in sizes])[rows.ravel()]
    if any(columns.is_in_percent(table.header[roles[role]]) for role in columns.COORDINATES & roles.keys()):
        return xyxy / 100 * np.tile(pictures.video.size_wh, 2)
    # No box is under a pixel and in the picture's very corner, so these are shares of the picture.
    if np.abs(xyxy).max() <= MOST_SHARE and (xyxy % 1).any():
        return xyxy * np.tile(pictures.video.size_wh, 2)
    return xyxy * np.tile(scales, 2)


def _corners(table: Table, roles: Roles) -> tuple[Array, Array | None]:
    """Each row's box, and the size of the picture that it was drawn on if the table has that."""

    def pair(first: str, second: str) -> Array | None:
        if first not in roles or second not in roles:
            return None
        return np.column_stack([table.numbers(roles[role], role) for role in (first, second)])

    low, high, size = pair("left", "top"), pair("right", "bottom"), pair("width", "height")
    drawn_on = pair("picture width", "picture height")
    if low is not None and high is not None:
        if size is not None and drawn_on is None and not np.allclose(size, high - low, atol=1.5):
            # TensorFlow's and Roboflow's tables give the picture's size under these names.
            if len(odd := np.flatnonzero((size * MOST_SHARE < high).any(axis=1))):
                raise table.error(odd[0], "the width and height are neither the box's nor the picture's")
            drawn_on = size
        return np.hstack([low, high]), drawn_on
    if low is not None and size is not None:
        return np.hstack([low, low + size]), drawn_on

    centre = pair("centre x", "centre y")
    position = pair("x", "y") if centre is None else centre
    used = {"x", "y", "centre x", "centre y", "radius", "diameter"} | (set() if size is None else {"width", "height"})
    _check_no_coordinate_is_missed(table, roles, used, certain=centre is not None and size is not None)
    if position is None:
        raise InputError(
            f"{table.name} has no columns for a box among {listed([repr(name) for name in table.header])}. "
            "Name them x,y or left,top,width,height or x1,y1,x2,y2 or cx,cy,w,h."
        )
    if size is not None and centre is None:
        return np.hstack([position, position + size]), drawn_on
    for role, factor in (("diameter", 1), ("radius", 2)):
        if size is None and role in roles:
            size = factor * table.numbers(roles[role], role)[:, None]
    return boxes.from_centres(position, np.zeros(2) if size is None else size), drawn_on


def _check_no_coordinate_is_missed(table: Table, roles: Roles, used: set[str], *, certain: bool) -> None:
    """A bare position is right only if no other column changes what it means. A `certain` one can only be turned."""
    if "angle" in roles and "width" in used and table.numbers(roles["angle"], "the angle", default=0).any():
        raise InputError(f"{table.name} has turned boxes, in {table.header[roles['angle']]!r}. Give upright ones.")
    unused = {column for role, column in roles.items() if role in columns.COORDINATES - used}
    unknown = [
        repr(heading)
        for column, heading in enumerate(table.header)
        if column in unused or (not columns.role_of(heading) and columns.may_be_a_coordinate(heading))
    ]
    if unknown and not certain:
        raise InputError(
            f"In {table.name}, it is unclear how to make a box with {listed(unknown)}. Give pixels, under the names "
            "x,y or left,top,width,height or x1,y1,x2,y2 or cx,cy,w,h."
        )
