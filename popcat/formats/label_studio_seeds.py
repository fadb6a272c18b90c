"""Boxes from Label Studio's JSON and JSON-MIN exports, of video tasks or of image tasks."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from popcat.core import boxes
from popcat.core.tracks import NO_ID, Tracks
from popcat.errors import InputError
from popcat.formats import shapes
from popcat.formats.label_configs import DEFAULT_RATE
from popcat.formats.label_studio import label_of, track_number
from popcat.formats.pictures import Pictures, names_a_picture, names_a_video
from popcat.formats.shapes import Shape
from popcat.formats.text import expecting
from popcat.formats.video_regions import Json, Keyframes, Player
from popcat.video.rate import rate_of

_TIME_SLACK = 0.0051  # A keyframe's time may be rounded to hundredths of a second.
_USUAL_RATES = (DEFAULT_RATE, 25, 30, 29.97, 50, 60, 59.94, 23.976)
# A value with one of these is drawn on the picture. Others, such as a choice or a comment, are said of it.
_DRAWN = {"x", "points", "rle", "vertices", "imageDataURL", "sequence"}


@dataclass(frozen=True)
class _Task:
    """`regions` are those of its latest annotation."""

    data: Json
    regions: list[Json]

    @property
    def texts(self) -> list[str]:
        """Its data's texts, with any file's name first."""
        texts = [value for value in self.data.values() if isinstance(value, str)]
        return sorted(texts, key=lambda text: not (names_a_video(text) or names_a_picture(text)))


def parse(document: Any, pictures: Pictures, *, interpolated: bool) -> Tracks:
    """From an export, one task, or one annotation or prediction. Of a video's boxes, only the keyframes, unless what
    the editor has `interpolated` between them is wanted too."""
    with expecting(pictures.name, "a Label Studio export or a COCO file"):
        tasks = _tasks(document if isinstance(document, list) else [document])
        regions = [region for task in tasks for region in task.regions]
        if not regions:
            raise InputError(
                f"{pictures.name} has no boxes: it is neither COCO JSON nor a submitted Label Studio task."
            )
        if not any("sequence" in region["value"] for region in regions):
            return shapes.to_tracks(_on_images(tasks, pictures))
        task = tasks[pictures.only_own({index: task.texts for index, task in enumerate(tasks)})]
        return _on_video(task, pictures, interpolated)


def _tasks(entries: list[Json]) -> list[_Task]:
    if entries and all("value" in entry and "type" in entry for entry in entries):
        entries = [{"result": entries}]
    # JSON-MIN has an entry for each annotation, under its task's id.
    by_task: dict[Any, list[Json]] = {}
    for index, entry in enumerate(entries):
        by_task.setdefault(("id", entry["id"]) if "annotation_id" in entry else index, []).append(entry)
    tasks = []
    for entry in map(_latest, by_task.values()):
        if "result" in entry:
            data, result = {}, entry["result"]
        elif "data" in entry:
            submitted = [note for note in entry.get("annotations") or [] if not note.get("was_cancelled")]
            data, result = entry["data"], _latest(submitted)["result"] if submitted else []
        else:
            values = (value for field in entry.values() if isinstance(field, list) for value in field)
            data, result = entry, [{"value": value, **value} for value in values if isinstance(value, dict)]
        tasks.append(_Task(data, _drawn(result)))
    return tasks


def _latest(annotations: list[Json]) -> Json:
    return max(reversed(annotations), key=lambda annotation: annotation.get("updated_at") or "")


def _drawn(result: list[Json]) -> list[Json]:
    """A region's label or choice may be an entry of its own, which repeats its id and shape. These are merged."""
    regions: dict[Any, Json] = {}
    for index, entry in enumerate(result):
        value = entry.get("value") or {}
        if _DRAWN & value.keys():
            shape = {name: value[name] for name in sorted(_DRAWN & value.keys())}
            is_remark = not entry.get("type") and {"choices", "text", "rating", "number", "taxonomy"} & value.keys()
            key = (entry["id"], str(shape)) if "id" in entry else index
            if not is_remark:
                first = regions.setdefault(key, entry)
                regions[key] = first | {"value": value | first["value"]}
    return list(regions.values())


def _on_video(task: _Task, pictures: Pictures, interpolated: bool) -> Tracks:
    """A region's keyframes are one object, and so share an id. A lone keyframe has one only if its note says so."""
    numbers = [track_number(region) for region in task.regions]
    fresh = count(max((number or 0 for number in numbers), default=0) + 1)
    player, parts = _player(task, pictures), []
    for region, number in zip(task.regions, numbers, strict=True):
        # An export with interpolation marks what it has filled in.
        keys = [key for key in region["value"]["sequence"] if interpolated or not key.get("auto")]
        if any("width" not in key for key in keys):
            raise InputError(f"{pictures.name} has a {region.get('type', 'shape')} on the video. Draw boxes.")
        if keys:
            keyframes = Keyframes.of(region["value"] | {"sequence": keys}, player)
            rows = keyframes.played() if interpolated else keyframes.drawn()
            id_ = number if number is not None else next(fresh) if interpolated or len(rows) > 1 else NO_ID
            parts.append(rows.changed(ids=id_, class_names=(label_of(region).strip(),)))
    return Tracks.concat(parts)


def _player(task: _Task, pictures: Pictures) -> Player:
    """The editor numbers frames at a rate of its own. A region's length, or else its times, tell which."""
    video, stated = pictures.video, float(task.data.get("fps") or 0)
    values = [region["value"] for region in task.regions]
    keys = [key for v in values if not (v.get("framesCount") and v.get("duration")) for key in v["sequence"]]
    timed = np.array([(key["frame"], key["time"]) for key in keys if key.get("time")], float).reshape(-1, 2)
    if not len(timed):
        if not stated and any(key["frame"] > 1 for key in keys) and round(video.fps, 2) != DEFAULT_RATE:
            raise InputError(
                f'{pictures.name} does not say at what rate its frames are counted. Add "fps" to the task\'s data: '
                f"{video.fps:g} for the video's own frames, or {DEFAULT_RATE:g} for the editor's default."
            )
        return Player(video, stated or DEFAULT_RATE)
    numbers, seconds = timed.T
    # The editor writes the time at which a frame ends. Scripts often write that at which it starts.
    for frames in (numbers, numbers - 1):
        rates = [rate for rate in (stated, rate_of(video), *_USUAL_RATES) if rate]
        errors = [np.abs(frames / rate - seconds).max() for rate in rates]
        if min(errors) <= _TIME_SLACK:
            return Player(video, rates[int(np.argmin(errors))])
    return Player(video, stated or numbers.max() / seconds.max())


def _on_images(tasks: list[_Task], pictures: Pictures) -> Iterator[Shape]:
    # The tasks of POPCat's polygon project name their video and frame.
    own = pictures.own({(name := task.data.get("source_video", "")): [name] for task in tasks})
    tasks = [task for task in tasks if task.data.get("source_video", "") in own]
    names = [next(iter(task.texts), "") for task in tasks]
    if len(set(names)) < len(names):
        raise InputError(f"{pictures.name} has several tasks for one picture, or tasks that name no picture.")
    numbers = [task.data["frame"] for task in tasks] if all(type(t.data.get("frame")) is int for t in tasks) else None
    frames = pictures.frames_of(names, numbers)
    for task, name in zip(tasks, names, strict=True):
        for region in task.regions if name in frames else []:
            if "item_index" in region:
                raise InputError(f"{pictures.name} has several pictures in one task. Make a task of each.")
            pictures.scale_from(float(region.get("original_width") or 0), float(region.get("original_height") or 0))
            labels = [label for key, value in region["value"].items() if key.endswith("labels") for label in value]
            number = track_number(region)
            yield shape_of(region, pictures.video.size_wh, pictures.name).with_facts(
                frame=frames[name], id=NO_ID if number is None else number, label=str(labels[0]) if labels else "object"
            )


def shape_of(region: Json, size_wh: tuple[int, int], source: str) -> Shape:
    """A region of an image, in pixels. Its value is in percent."""
    value, pixels = region["value"], np.array(size_wh) / 100
    degrees = float(value.get("rotation") or 0)
    if "points" in value:
        return shapes.polygon(np.array(value["points"], float) * pixels)
    if "x" not in value:
        kind = region.get("type", "brush or vector")
        raise InputError(f"{source} has a region of the kind {kind}. Draw a box, polygon, ellipse or point.")
    place = np.array([value["x"], value["y"]], float) * pixels
    if "radiusX" in value:
        return shapes.ellipse(place, np.array([value["radiusX"], value["radiusY"]], float) * pixels, degrees)
    if "height" not in value and "rectangle" not in region.get("type", ""):
        return shapes.point(place)
    size = np.array([value["width"], value["height"]], float) * pixels
    return Shape(boxes.upright(np.array([[*place, *size]]), np.array([degrees]))[0])
