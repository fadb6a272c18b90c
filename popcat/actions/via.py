"""A VIA 3 project of pictures, with a box for each person, a checkbox for each action, and the person's id."""

import json
from pathlib import Path

import numpy as np

from popcat.actions.sheet import Person, Sheet
from popcat.core import boxes
from popcat.errors import InputError
from popcat.formats.text import read_text

_RECTANGLE, _TEXT, _CHECKBOX, _IMAGE, _BY_PATH = 2, 1, 2, 2, 3
_ACTIONS, _ID = "1", "2"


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
            "creator": "POPCat",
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
    """Replace the people of every keyframe that the project has."""
    keyframes = {keyframe.picture: keyframe for keyframe in sheet.keyframes}
    try:
        project = json.loads(read_text(path))
        names = project["attribute"][_ACTIONS]["options"]
        views = {
            vid: keyframes[project["file"][str(view["fid_list"][0])]["fname"]] for vid, view in project["view"].items()
        }
        people: dict[str, list[Person]] = {vid: [] for vid in views}
        for region in (region for region in project["metadata"].values() if region["xy"][:1] == [_RECTANGLE]):
            vid, values = str(region["vid"]), region["av"]
            corners = boxes.around(boxes.from_ltwh(np.array(region["xy"][1:], float)).reshape(2, 2)) / np.tile(
                views[vid].size_wh, 2
            )
            actions = [names[option] for option in str(values.get(_ACTIONS, "")).split(",") if option]
            people[vid].append(Person(id=int(values.get(_ID) or -1), box=corners.tolist(), actions=actions))
    except (ValueError, KeyError, TypeError, AttributeError, IndexError) as error:
        raise InputError(f"{path.name} is not this dataset's VIA project ({error!r}).") from error
    for vid, keyframe in views.items():
        sheet.replace_people(keyframe, people[vid])
