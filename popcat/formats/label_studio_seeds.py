"""Seeds from Label Studio's JSON exports."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from popcat.core.tracks import Tracks
from popcat.errors import InputError
from popcat.formats.label_configs import DEFAULT_RATE
from popcat.formats.label_studio import BOX_TYPE, box_regions, label_of, track_number
from popcat.formats.table import read_text
from popcat.formats.video_regions import Json, Keyframes, Player
from popcat.video import Video


def seeds_from(result: Iterable[Json], player: Player) -> Tracks:
    """Each region's keyframes. What the editor interpolates between them is not a person's work."""
    drawn = box_regions(result)
    numbers = [track_number(region) for region in drawn]
    fresh = iter(range(max((number or 0 for number in numbers), default=0) + 1, 2**31))
    return Tracks.concat(
        Keyframes.of(region["value"], player)
        .drawn()
        .changed(ids=next(fresh) if number is None else number, class_names=(label_of(region),))
        for region, number in zip(drawn, numbers, strict=True)
    )


def read_seeds(path: Path, video: Video) -> Tracks:
    """From a JSON or JSON-MIN export, one task, or one annotation or prediction."""
    try:
        document = json.loads(read_text(path))
        task = _task_for(document if isinstance(document, list) else [document], video, path)
        return seeds_from(_result_of(task), Player(video, float(task.get("data", task).get("fps") or DEFAULT_RATE)))
    except json.JSONDecodeError as error:
        raise InputError(f"{path.name}, line {error.lineno}: this is not valid JSON ({error.msg}).") from error
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path.name} is not a Label Studio export of video boxes ({error!r}).") from error


def _task_for(tasks: list[Json], video: Video, path: Path) -> Json:
    def plain(name: str) -> str:
        # An upload is stored under a random prefix, with its spaces changed.
        return re.sub(r"^[0-9a-f]{8}-|[\W_]", "", re.split(r"[/=]", unquote(name))[-1]).lower()

    if len(tasks) > 1:
        tasks = [t for t in tasks if plain(video.path.name) in (plain(str(v)) for v in t.get("data", t).values())]
    if len(tasks) != 1:
        raise InputError(f"{path.name} has {len(tasks)} tasks for {video.path.name}. Export just the one task.")
    return tasks[0]


def _result_of(task: Json) -> list[Json]:
    if "result" in task:
        return task["result"]
    if "data" in task:
        submitted = [annotation for annotation in task.get("annotations", []) if not annotation.get("was_cancelled")]
        return max(reversed(submitted), key=lambda a: a.get("updated_at", ""), default={"result": []})["result"]
    values = (value for field in task.values() if isinstance(field, list) for value in field)
    return [{"type": BOX_TYPE, "value": value} for value in values if isinstance(value, dict) and "sequence" in value]
