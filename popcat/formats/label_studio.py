"""Label Studio's JSON: tracks as a prediction, and the parts of a region."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

import numpy as np

from popcat.core import boxes
from popcat.core.tracks import Tracks
from popcat.errors import InputError
from popcat.formats.video_regions import Json, Player, rate_of, value_of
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
    return Tracks.concat(parts)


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
