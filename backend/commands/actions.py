"""`actions push` and `pull`: choose each person's actions in a companion image project."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from popcat_backend.studio.api import Json, LabelStudio
from popcat_backend.studio.polygon_project import UPLOAD_BATCH, VERSION

from popcat.errors import InputError
from popcat.interface.actions import Keyframe, Person, Place, Sheet, edits, shape_of
from popcat.interface.configs import action_config
from popcat.interface.editor import image_region, track_number
from popcat.interface.tracks import NO_ID, boxes


def push(api: LabelStudio, folder: Path, title: str) -> int:
    """Make a project with a task for each keyframe. Returns its id."""
    sheet = Sheet.read(folder)
    project, keyframes = api.create_project(title, action_config(sheet.actions)), iter(sheet.keyframes)
    while batch := list(islice(keyframes, UPLOAD_BATCH)):
        images = api.host_files(
            project, [(f"{k.clip}-{k.second}.jpg", (folder / k.picture).read_bytes()) for k in batch]
        )
        tasks = [
            (
                {"image": image, "clip": k.clip, "second": k.second, "dataset": sheet.dataset},
                {"model_version": VERSION, "result": list(_regions(k))},
            )
            for image, k in zip(images, batch, strict=True)
        ]
        api.import_predicted(project, tasks)
    api.patch(f"/api/projects/{project}/", {"model_version": VERSION})
    return project


def _regions(keyframe: Keyframe) -> Iterator[Json]:
    for person in keyframe.people:
        place = dict(
            zip(("x", "y", "width", "height"), (boxes.to_ltwh(np.array(person.box)) * 100).tolist(), strict=True)
        ) | {"rotation": 0}
        yield image_region(person.id, "person", "rectanglelabels", keyframe.size_wh) | {
            "value": place | {"rectanglelabels": ["person"]}
        }
        if person.actions:
            yield image_region(person.id, "actions", "choices", keyframe.size_wh) | {
                "value": place | {"choices": person.actions}
            }


def pull(api: LabelStudio, folder: Path, project: int) -> int:
    """Make the sheet follow each task's latest submit, or the lack of one. Returns how many keyframes have one."""
    sheet = Sheet.read(folder)
    keyframes = {keyframe.place: keyframe for keyframe in sheet.keyframes}
    tasks = list(api.tasks(project, "id,data,annotations,predictions"))
    if not tasks or not all("clip" in task["data"] and "second" in task["data"] for task in tasks):
        raise InputError(f"Project {project} has no tasks, or was not made by `popcat-backend actions push`.")
    if not _are_of(sheet, tasks, keyframes):
        raise InputError(f"Project {project} was made for another dataset than {folder}.")
    edited = {}
    for task in tasks:
        if submitted := [annotation for annotation in task["annotations"] if not annotation["was_cancelled"]]:
            result = max(submitted, key=lambda annotation: annotation["updated_at"])["result"]
            edited[_place(task)] = _people(result, keyframes[_place(task)], sheet.actions)
    edits.take(sheet, f"project {project}", edited, among=keyframes)
    sheet.write(folder)
    return len(edited)


def _place(task: Json) -> Place:
    return task["data"]["clip"], task["data"]["second"]


def _are_of(sheet: Sheet, tasks: list[Json], keyframes: dict[Place, Keyframe]) -> bool:
    """Tasks carry their dataset's fingerprint. A stored project's may have none, and are known by their people."""
    if any(_place(t) not in keyframes or t["data"].get("dataset", sheet.dataset) != sheet.dataset for t in tasks):
        return False
    known = []
    for task in (task for task in tasks if "dataset" not in task["data"]):
        keyframe = keyframes[_place(task)]
        ours = [person.box for person in (*keyframe.proposals, *keyframe.people)]
        shown = [person for p in task["predictions"] for person in _people(p["result"], keyframe, sheet.actions)]
        known += [any(np.allclose(person.box, box, atol=edits.SAME_BOX) for box in ours) for person in shown]
    return any(known) or not known


def _people(result: list[Json], keyframe: Keyframe, actions: list[str]) -> list[Person]:
    chosen = {region["id"]: region["value"]["choices"] for region in result if region.get("type") == "choices"}
    people = []
    for region in (region for region in result if region.get("type") == "rectanglelabels"):
        box = shape_of(region, keyframe.size_wh, keyframe.picture).xyxy / np.tile(keyframe.size_wh, 2)
        number, names = track_number(region), [_action(name, actions) for name in chosen.get(region["id"], [])]
        people.append(
            Person(id=NO_ID if number is None else number, box=box.tolist(), actions=names, region=region["id"])
        )
    return people


def _action(name: str, actions: list[str]) -> str:
    """Where a project's config has no alias for it, the editor has saved a name without its `$word`."""
    meant = [
        action for action in actions if "$" in action and re.sub(r"\$[\w\[\].{}]+", "", action, flags=re.A) == name
    ]
    if name and (name in actions or len(meant) != 1):
        return name
    if len(meant) != 1:
        raise InputError("An action was saved without its name. Push the dataset again, and label in the new project.")
    return meant[0]
