"""COCO's JSON, with polygons, and the `video_id`, `frame_id` and `track_id` that video datasets add."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import orjson

from popcat.core import boxes
from popcat.core.tracks import Tracks

# The file's name, the video's index, the frame, its size and its objects.
Image = tuple[str, int, int, tuple[int, int], Tracks]


def write(path: Path, class_names: Sequence[str], videos: Sequence[str], images: Iterable[Image]) -> None:
    """Annotations are written as they come, so that they are never all held as text."""
    entries = []
    with path.open("wb") as file:
        file.write(b'{"annotations":[')
        count = 0
        for image_id, (name, video_index, frame, size_wh, objects) in enumerate(images, 1):
            size = dict(zip(("width", "height"), size_wh, strict=True))
            entries.append(
                {"id": image_id, "file_name": name, "video_id": video_index + 1, "frame_id": frame + 1, **size}
            )
            for annotation in _annotations(objects):
                count += 1
                file.write(b"," * (count > 1) + orjson.dumps({"id": count, "image_id": image_id, **annotation}))
        rest = {
            "info": {"description": "Labelled with POPCat"},
            "images": entries,
            "videos": [{"id": id_, "name": name} for id_, name in enumerate(videos, 1)],
            "categories": [{"id": id_, "name": name} for id_, name in enumerate(class_names, 1)],
        }
        file.write(b"]," + orjson.dumps(rest)[1:])


def _annotations(objects: Tracks) -> Iterator[dict[str, Any]]:
    ltwh = boxes.to_ltwh(objects.xyxy).astype(float).round(2).tolist()
    for id_, box, polygon, index in zip(
        objects.ids.tolist(), ltwh, objects.polygons, objects.classes.tolist(), strict=True
    ):
        yield {
            "category_id": index + 1,
            "track_id": id_,
            "bbox": box,
            "area": round(box[2] * box[3] if polygon is None else cv2.contourArea(polygon), 2),
            "segmentation": [] if polygon is None else [polygon.astype(float).round(1).ravel().tolist()],
            "iscrowd": 0,
        }
