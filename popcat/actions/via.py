"""A VIA 3 project of pictures, with a box for each person, a checkbox for each action, and the person's id."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from popcat.actions import edits
from popcat.actions.sheet import Keyframe, Person, Sheet
from popcat.core import boxes
from popcat.core.tracks import NO_ID
from popcat.errors import InputError
from popcat.formats.text import expecting, parse_json, read_text

_RECTANGLE, _TEXT, _CHECKBOX, _IMAGE, _BY_PATH = 2, 1, 2, 2, 3
_ACTIONS, _ID = "1", "2"
_CREATOR = "POPCat, for dataset"
_EDITOR = "VIA"


def write(path: Path, sheet: Sheet, folder: Path) -> None:
    def attribute(name: str, kind: int, options: dict[str, str]) -> dict[str, object]:
        return {
            "aname": name,
            "anchor_id": "FILE1_Z0_XY1",
            "type": kind,
            "desc": "",
            "options": options,
            "default_option_id": "",
        }

    numbered = {str(number): keyframe for number, keyframe in enumerate(sheet.keyframes, 1)}
    project = {
        "project": {
            "pid": "__VIA_PROJECT_ID__",
            "rev": "__VIA_PROJECT_REV_ID__",
            "rev_timestamp": "__VIA_PROJECT_REV_TIMESTAMP__",
            "pname": folder.name,
            "creator": f"{_CREATOR} {sheet.dataset}",
            "created": 0,
            "data_format_version": "3.1.1",
            "vid_list": list(numbered),
        },
        "config": {
            "file": {"loc_prefix": {"1": "", "2": "", "3": f"{folder.absolute().as_uri()}/", "4": ""}},
            "ui": {
                "file_content_align": "center",
                "file_metadata_editor_visible": True,
                "spatial_metadata_editor_visible": True,
                "spatial_region_label_attribute_id": _ID,
            },
        },
        "attribute": {
            _ACTIONS: attribute("actions", _CHECKBOX, {str(index): name for index, name in enumerate(sheet.actions)}),
            _ID: attribute("person", _TEXT, {}),
        },
        "file": {
            n: {"fid": n, "fname": k.picture, "type": _IMAGE, "loc": _BY_PATH, "src": k.picture}
            for n, k in numbered.items()
        },
        "view": {number: {"fid_list": [number]} for number in numbered},
        "metadata": {
            f"{number}_{row}": {
                "vid": number,
                "flg": 0,
                "z": [],
                "xy": [
                    _RECTANGLE,
                    *boxes.to_ltwh(np.multiply(person.box, np.tile(keyframe.size_wh, 2))).round(3).tolist(),
                ],
                "av": {
                    _ACTIONS: ",".join(str(sheet.actions.index(name)) for name in person.actions),
                    _ID: str(person.id),
                },
            }
            for number, keyframe in numbered.items()
            for row, person in enumerate(keyframe.people)
        },
    }
    path.write_text(json.dumps(project, ensure_ascii=False), encoding="utf-8")


def read(path: Path, sheet: Sheet) -> None:
    """Take the people of every keyframe that the project has."""
    project = parse_json(read_text(path), path.name)
    with expecting(path.name, "this dataset's VIA project"):
        _, _, dataset = str(project["project"].get("creator")).partition(_CREATOR)
        if dataset.strip() not in ("", sheet.dataset):
            raise InputError(f"{path.name} was made for another dataset.")
        names = project["attribute"][_ACTIONS]["options"]
        by_picture = {keyframe.picture: keyframe for keyframe in sheet.keyframes}
        views = {
            vid: by_picture[project["file"][str(view["fid_list"][0])]["fname"]] for vid, view in project["view"].items()
        }
        people: dict[str, list[Person]] = {vid: [] for vid in views}
        # An entry without a shape is a remark on a whole picture.
        for key, region in sorted(project["metadata"].items()):
            if region["xy"]:
                vid = str(region["vid"])
                people[vid].append(_person(key, region, views[vid], names, path.name))
    edited = {}
    for vid, keyframe in views.items():
        # A VIA project has every keyframe, looked at or not. One that it has not changed must not hide other work.
        elsewhere = [rows for editor, rows in keyframe.edits.items() if editor not in (_EDITOR, edits.EARLIER)]
        if not any(
            edits.are_alike(people[vid], rows) for rows in ([keyframe.proposals, *elsewhere] if elsewhere else [])
        ):
            edited[keyframe.place] = people[vid]
    edits.take(sheet, _EDITOR, edited, among={keyframe.place for keyframe in views.values()})


def _person(key: str, region: dict[str, Any], keyframe: Keyframe, names: dict[str, str], file: str) -> Person:
    kind, *ltwh = map(float, region["xy"])
    if kind != _RECTANGLE:
        raise InputError(f"{file} has a shape other than a rectangle on {keyframe.picture}. Draw a rectangle instead.")
    # A box that is dragged inside out has a negative size.
    corners = boxes.around(boxes.from_ltwh(np.array(ltwh)).reshape(2, 2)) / np.tile(keyframe.size_wh, 2)
    id_ = str(region["av"].get(_ID, "")).strip()
    if not np.isfinite(corners).all() or not (id_ == "" or id_.isdecimal()):
        raise InputError(f"{file} has a person {id_!r} on {keyframe.picture} whose id or box is not in numbers.")
    options = (option.strip() for option in str(region["av"].get(_ACTIONS, "")).split(","))
    actions = [names[option] for option in options if option]
    return Person(id=int(id_ or NO_ID), box=corners.tolist(), actions=actions, region=key)
