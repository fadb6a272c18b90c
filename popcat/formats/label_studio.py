"""Label Studio's JSON: tracks as a prediction, and the parts of a region."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from popcat.core.tracks import Tracks
from popcat.errors import InputError
from popcat.formats.label_configs import DEFAULT_NAMES, ControlNames
from popcat.formats.video_regions import Json, Player, rate_of, value_of
from popcat.video import Video
from popcat.video.base import Timeline

BOX_TYPE = "videorectangle"


NOTE = "note"  # The type of an answer that is a remark in a region's note.


def regions(
    tracks: Tracks, player: Player, names: ControlNames = DEFAULT_NAMES, answers: Sequence[Json] = ()
) -> list[Json]:
    """One region for each track, then the answers to other controls. A drawn box is always a keyframe."""
    by_track, results = dict[int, Json](), list[Json]()
    for id_, track in tracks.without_polygons().by_id():
        if value := value_of(track, player, track.frames[track.drawn].tolist()):
            place = {"id": f"track-{id_}", "from_name": names.box, "to_name": names.video, "type": BOX_TYPE}
            score = round(float(track.scores.mean()), 3)
            by_track[id_] = {**place, "score": score, "meta": {"text": [f"track {id_}"]}, "value": value}
    for id_, region in by_track.items() if names.track else ():
        field = {"from_name": names.track, "type": "textarea", "value": {"text": [f"track {id_}"]}}
        results.append({"id": region["id"], "to_name": names.video, **field})
    for answer in answers:
        if answer["track"] is not None and answer["track"] not in by_track:
            continue
        if answer["type"] == NOTE:
            by_track[answer["track"]]["meta"]["text"] = answer["value"]["text"]
            continue
        # An answer for a track goes by that track's region id.
        region_id = answer.get("id", answer["from_name"]) if answer["track"] is None else f"track-{answer['track']}"
        results.append({"id": region_id} | {name: answer[name] for name in ("from_name", "to_name", "type", "value")})
    return [*by_track.values(), *results]


def prediction(tracks: Tracks, video: Timeline, score: float, answers: Sequence[Json] = ()) -> Json:
    """For label_config.xml, with the task's `fps` set to the video's own rate."""
    result = regions(tracks, Player(video, rate_of(video)), answers=answers)
    return {"model_version": "popcat", "score": score, "result": result}


def box_regions(result: Iterable[Json]) -> list[Json]:
    return [region for region in result if region.get("type") == BOX_TYPE and region["value"].get("sequence")]


def track_number(region: Mapping[str, Any]) -> int | None:
    """The number in a region's note, such as "track 7"."""
    match = re.search(r"track\s*#?(\d{1,9})", note_of(region), re.IGNORECASE)
    return int(match[1]) if match else None


def note_of(region: Mapping[str, Any]) -> str:
    text = (region.get("meta") or {}).get("text") or ""
    return text if isinstance(text, str) else " ".join(map(str, text))


def label_of(region: Mapping[str, Any]) -> str:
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


def write_tasks(path: Path, tasks: Iterable[tuple[Video, Tracks, float, Sequence[Json]]]) -> None:
    """A file for Import: one task for each video, with its tracks as a prediction."""
    entries = [
        {
            "data": {
                "video": f"/data/local-files/?d={quote(video.path.as_posix().lstrip('/'))}",
                "fps": rate_of(video),
            },
            "predictions": [prediction(tracks, video, score, answers)],
        }
        for video, tracks, score, answers in tasks
    ]
    path.write_text(json.dumps(entries, ensure_ascii=False), encoding="utf-8")
