"""What a table's column holds, going by the many ways in which its name is spelt."""

import re
import unicodedata

_NUMBERED = "(id|idx|index|ix|i|n|no|nr|num|number|nb)"
_PICTURE = "(image|img|picture|pic|photo)"
_CENTRE = "(c|cen|cent|center|centre|centroid|ctr|mid|middle)"


def _axis(word: str, letter: str) -> str:
    """`xmin` or `minx`."""
    return f"{letter}{word}|{word}{letter}"


# Each role's names, in lower case and without punctuation. Of two columns in one role, the earlier pattern wins.
_NAMES = {
    "frame": [f"(video)?(frames?|frm|fr|f)({_NUMBERED}|count)?|{_NUMBERED}frame|keyframe{_NUMBERED}", "slice"],
    "seconds": ["(t|time|timestamp)?(in)?(sec|secs|seconds?)|(time|timestamp)(in)?s"],
    "milliseconds": ["(t|time|timestamp)?(in)?(ms|msec|millis|milliseconds?)"],
    "picture": [f"({_PICTURE}|frame)?(file|filename|filepath|path)|{_PICTURE}(name)?|framename"],
    "video": ["(video|movie|clip)(name|file|filename|path)?", "(video|sequence|seq|camera|cam|recording)(id|name)?"],
    "id": [
        f"(track|tracker|tracking|tracklet|trajectory|target|instance|object|obj){_NUMBERED}"
        "|track|tid|identity|particle",
        "id",
    ],
    "label": [
        "(class|cls|category|label)(name|label)",
        "label|class|category|cls",
        f"(class|cls|category|cat|label){_NUMBERED}",
        "species|type|name",
    ],
    "score": ["score|conf|confidence|confidencescore|consider|prob|probability"],
    "picture width": [f"({_PICTURE}|frame|video|original)(w|width)"],
    "picture height": [f"({_PICTURE}|frame|video|original)(h|height)"],
    "left": ["left|l|bx|" + _axis("(min|left|tl|topleft|upperleft|start)", "x")],
    "top": ["top|by|" + _axis("(min|top|tl|topleft|upperleft|start)", "y")],
    "right": ["right|" + _axis("(max|right|br|bottomright|lowerright|end)", "x")],
    "bottom": ["bottom|b|" + _axis("(max|bottom|br|bottomright|lowerright|end)", "y")],
    "width": ["width|w|bw|" + _axis("size", "x")],
    "height": ["height|h|bh|" + _axis("size", "y")],
    "centre x": [_axis(_CENTRE, "x")],
    "centre y": [_axis(_CENTRE, "y")],
    "radius": ["radius"],
    "diameter": ["diameter"],
    "angle": ["(angle|rotation|theta)(deg|degrees|rad)?"],
    # What these mean depends on the other columns.
    **{name: [name] for name in ("x", "y", "x0", "y0", "x1", "y1", "x2", "y2", "x3", "y3", "t", "r")},
}
COORDINATES = frozenset(list(_NAMES)[list(_NAMES).index("left") :]) - {"angle", "t", "r"}

# Words that may stand around a name without changing its meaning, as in `bbox_x1` or `position_x_px`.
_BEFORE = "(bounding|bbox|bndbox|box|bb|rectangle|rect|region|roi|object|obj|detection|det|point|position|pos|location)"
_PIXELS = "(in)?(px|pix|pixels?)|norm|normali[sz]ed|rel|relative"
_PERCENT = "%|pct|percent"
_AFTER = f"(position|pos|coordinate|coord|location|bbox|box|{_PIXELS}|{_PERCENT})"
_BRACKETED = r"\((.*?)\)|\[(.*?)\]"


def role_of(heading: str) -> tuple[str, int] | None:
    """A column's role, and its rank among the names for that role: the lowest is the surest."""
    if re.fullmatch(r"t\W+s\W*|t_s", heading, re.IGNORECASE):
        return "seconds", 0
    name = _plain(heading)
    for role, patterns in _NAMES.items():
        for rank, pattern in enumerate(patterns):
            if re.fullmatch(f"({_BEFORE}|{_PIXELS})*({pattern}){_AFTER}*", name):
                return role, rank
    # A remark in brackets, as in "Frame (from 1)". On a coordinate it may be a unit, so there it is not understood.
    remarked = _plain(heading) != _plain(bare := re.sub(_BRACKETED, "", heading))
    found = role_of(bare) if remarked else None
    return found if found and found[0] not in COORDINATES else None


def is_in_percent(heading: str) -> bool:
    return bool(re.search(f"({_PERCENT})$", _plain(heading)))


def may_be_a_coordinate(heading: str) -> bool:
    """Of a column that has no role. `vx` and `ax` are velocity and acceleration."""
    telling = {"x", "y", "w", "h", "width", "height", "left", "top", "right", "bottom", "size", "bbox", "box"}
    return bool(telling & _words(heading)) or bool(re.fullmatch("[xy].|[^va][xy]", _plain(heading)))


def may_be_the_frame(heading: str) -> bool:
    """Of a column that has no role."""
    telling = {"t", "z", "ts", "pts", "sec", "secs", "seconds", "ms", "step", "img", "image", "picture"}
    return bool(re.search("frame|time|slice", _plain(heading)) or telling & _words(heading))


def is_a_measure(heading: str) -> bool:
    """Whether it is among what ImageJ and detection datasets say about a box, which is never its frame."""
    measures = {"area", "mean", "min", "max", "median", "mode", "stddev", "intden", "rawintden", "intensity", "ch"}
    flags = {"visibility", "vis", "visible", "occluded", "occlusion", "truncated", "difficult", "iscrowd", "counter"}
    return _plain(heading) in measures | flags


def _plain(heading: str) -> str:
    return re.sub(r"[^\w%]|_", "", unicodedata.normalize("NFKC", heading).lower())[:100]


def _words(heading: str) -> set[str]:
    return {word.lower() for word in re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", heading)}
