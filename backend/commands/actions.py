"""`actions push` and `pull`: choose each person's actions in a companion image project."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from popcat_backend.studio.api import Json, LabelStudio
from popcat_backend.studio.polygon_project import UPLOAD_BATCH

from popcat.actions.sheet import Keyframe, Person, Sheet
from popcat.core import boxes
from popcat.errors import InputError
from popcat.formats.label_configs import action_config
from popcat.formats.label_studio import image_region, track_number


def push(api: LabelStudio, folder: Path, title: str) -> int:
    """Make a project with a task for each keyframe. Returns its id."""
    sheet = Sheet.read(folder)
    project, keyframes = api.create_project(title, action_config(sheet.actions)), iter(sheet.keyframes)
    while batch := list(islice(keyframes, UPLOAD_BATCH)):
        images = api.host_files(
            project, [(f"{k.clip}-{k.second}.jpg", (folder / k.picture).read_bytes()) for k in batch]
        )
        tasks = [
            {
                "data": {"image": image, "clip": k.clip, "second": k.second},
                "predictions": [{"model_version": "popcat-0", "result": list(_regions(k))}],
            }
            for image, k in zip(images, batch, strict=True)
        ]
        api.post(f"/api/projects/{project}/import", tasks)
    api.patch(f"/api/projects/{project}/", {"model_version": "popcat-0"})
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
    """Copy each task's latest submit into the sheet. Returns how many keyframes have one."""
    sheet, count = Sheet.read(folder), 0
    for task in api.tasks(project, "id,data,annotations"):
        submitted = [annotation for annotation in task["annotations"] if not annotation["was_cancelled"]]
        if "clip" not in task["data"]:
            raise InputError(f"Project {project} was not made by `popcat-backend actions push`.")
        if submitted:
            keyframe = sheet.keyframe(task["data"]["clip"], task["data"]["second"])
            sheet.replace_people(
                keyframe, _people(max(submitted, key=lambda a: a["updated_at"])["result"], keyframe.size_wh)
            )
            count += 1
    sheet.write(folder)
    return count


def _people(result: list[Json], size_wh: tuple[int, int]) -> list[Person]:
    actions = {region["id"]: region["value"]["choices"] for region in result if region.get("type") == "choices"}
    people, scale = [], np.tile(size_wh, 2)
    for region in (region for region in result if region.get("type") == "rectanglelabels"):
        value, number = region["value"], track_number(region)
        ltwh = np.array([[value[name] for name in ("x", "y", "width", "height")]]) / 100 * scale
        box = boxes.upright(ltwh, np.array([value.get("rotation", 0)]))[0] / scale
        people.append(
            Person(id=-1 if number is None else number, box=box.tolist(), actions=actions.get(region["id"], []))
        )
    return people
