"""Label Studio's JSON: seeds from an export, and tracks as a prediction."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from popcat import boxes
from popcat.errors import InputError
from popcat.formats.label_configs import DEFAULT_RATE
from popcat.formats.table import read_text
from popcat.formats.video_regions import Json, Keyframes, Player, rate_of, value_of
from popcat.tracks import Tracks
from popcat.video import Video
from popcat.video.base import Timeline

BOX_TYPE = "videorectangle"


def regions(tracks: Tracks, player: Player, from_name: str = "box", to_name: str = "video") -> list[Json]:
    """One region for each track. A box that a person drew, which scores 1, is always a keyframe."""
    result = []
    for id_, track in tracks.by_id():
        if value := value_of(track, player, track.frames[track.scores == 1].tolist()):
            names = {"id": f"track-{id_}", "from_name": from_name, "to_name": to_name, "type": BOX_TYPE}
            score = round(float(track.scores.mean()), 3)
            result.append({**names, "score": score, "meta": {"text": [f"track {id_}"]}, "value": value})
    return result


def prediction(tracks: Tracks, video: Timeline, score: float) -> Json:
    """For label_config.xml, with the task's `fps` set to the video's own rate."""
    return {"model_version": "popcat", "score": score, "result": regions(tracks, Player(video, rate_of(video)))}


def box_regions(result: Iterable[Json]) -> list[Json]:
    return [region for region in result if region.get("type") == BOX_TYPE and region["value"].get("sequence")]


def track_number(region: Json) -> int | None:
    """The number in a region's note, such as "track 7"."""
    match = re.search(r"track\s*#?(\d{1,9})", note_of(region), re.IGNORECASE)
    return int(match[1]) if match else None


def note_of(region: Json) -> str:
    text = (region.get("meta") or {}).get("text") or ""
    return text if isinstance(text, str) else " ".join(map(str, text))


def label_of(region: Json) -> str:
    value = region["value"]
    if not value.get("labels"):
        frame = min(key["frame"] for key in value["sequence"])
        raise InputError(f"A box on frame {frame} has no label. Select it, pick a label and submit again.")
    return str(value["labels"][0])


def seeds_from(result: Iterable[Json], player: Player) -> Tracks:
    """Each region's keyframes. What the editor interpolates between them is not a person's work."""
    drawn = box_regions(result)
    numbers = [track_number(region) for region in drawn]
    fresh = iter(range(max((number or 0 for number in numbers), default=0) + 1, 2**31))
    return Tracks.join(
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


def polygon_regions(objects: Tracks, size_wh: tuple[int, int]) -> list[Json]:
    """The objects of one frame as PolygonLabels regions of an image task."""
    outlined = objects[objects.has_polygon]
    return [
        image_region(id_, "polygon", "polygonlabels", size_wh)
        | {"score": round(float(score), 3)}
        | {
            "value": {
                "points": (polygon / size_wh * 100).round(3).tolist(),
                "closed": True,
                "polygonlabels": [outlined.class_names[c]],
            }
        }
        for id_, polygon, c, score in zip(
            outlined.ids, outlined.polygons, outlined.classes, outlined.scores, strict=True
        )
    ]


def image_region(id_: int, from_name: str, kind: str, size_wh: tuple[int, int]) -> Json:
    names = {"id": f"track-{id_}", "from_name": from_name, "to_name": "image", "type": kind}
    return {
        **names,
        "original_width": size_wh[0],
        "original_height": size_wh[1],
        "image_rotation": 0,
        "meta": {"text": [f"track {id_}"]},
    }


def read_polygons(result: Iterable[Json], frame: int, size_wh: tuple[int, int]) -> Tracks:
    """PolygonLabels regions of one frame. One that a person added has no id."""
    parts = []
    for region in result:
        value = region.get("value", {})
        if len(value.get("points", ())) >= 3 and value.get("polygonlabels"):
            polygon = (np.array(value["points"]) / 100 * size_wh).astype(np.float32)
            number = track_number(region)
            parts.append(
                Tracks.of(
                    boxes.around(polygon),
                    frames=frame,
                    ids=-1 if number is None else number,
                    polygons=[polygon],
                    class_names=value["polygonlabels"][:1],
                )
            )
    return Tracks.join(parts)


def write_tasks(path: Path, tasks: Iterable[tuple[Video, Tracks, float]]) -> None:
    """A file for Import: one task for each video, with its tracks as a prediction."""
    entries = [
        {
            "data": {
                "video": f"/data/local-files/?d={quote(video.path.as_posix().lstrip('/'))}",
                "fps": rate_of(video),
            },
            "predictions": [prediction(tracks, video, score)],
        }
        for video, tracks, score in tasks
    ]
    path.write_text(json.dumps(entries, ensure_ascii=False), encoding="utf-8")
