"""COCO's JSON, with polygons, and the `video_id`, `frame_id` and `track_id` that video datasets add."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import orjson

from popcat.core import boxes
from popcat.core.limits import MOST_PIXELS
from popcat.core.tracks import NO_ID, Tracks
from popcat.formats import shapes
from popcat.formats.pictures import Pictures
from popcat.formats.shapes import Shape
from popcat.formats.text import expecting
from popcat.formats.video_regions import Json

# The file's name, the video's index, the frame, its size and its objects.
Image = tuple[str, int, int, tuple[int, int], Tracks]


def looks_like(document: Any) -> bool:
    return isinstance(document, dict) and "images" in document and "data" not in document


def parse(document: Json, pictures: Pictures, *, interpolated: bool) -> Tracks:
    """A crowd is a region to ignore. CVAT marks the boxes that it has `interpolated`."""
    with expecting(pictures.name, "a COCO file"):
        images = {str(image["id"]): image for image in document["images"]}
        frames = _frames(document, pictures)
        names = {
            str(category["id"]): category["name"] or str(category["id"])
            for category in document.get("categories") or []
        }
        found = []
        for annotation in document["annotations"]:
            if (image := images.get(str(annotation["image_id"]))) is None:
                raise ValueError(f"it has a box on image {annotation['image_id']}, and no such image")
            extras = annotation["attributes"] if isinstance(annotation.get("attributes"), dict) else {}
            if str(image["id"]) not in frames or (extras.get("keyframe") is False and not interpolated):
                continue
            category = str(annotation["category_id"])
            if names and category not in names:
                raise ValueError(f"it has a box of category {category}, and no such category")
            id_ = annotation.get("track_id", annotation.get("instance_id", extras.get("track_id")))
            scale = pictures.scale_from(float(image.get("width") or 0), float(image.get("height") or 0))
            found.append(
                _shape(annotation, float(extras.get("rotation") or 0))
                .scaled(scale)
                .with_facts(
                    frame=frames[str(image["id"])],
                    id=NO_ID if id_ is None else int(id_),
                    label=str(names.get(category, category)),
                    score=0 if int(annotation.get("iscrowd") or 0) else 1,
                )
            )
        return shapes.to_tracks(found)


def _frames(document: Json, pictures: Pictures) -> dict[str, int]:
    """The frame of each of this video's images, by the image's id."""
    listed = {str(video["id"]): video.get("name") or video.get("file_name") for video in document.get("videos") or []}
    videos = {str(image.get("video_id")) for image in document["images"]}
    own = pictures.own({id_: [listed.get(id_) or id_] for id_ in sorted(videos)})
    images = [image for image in document["images"] if str(image.get("video_id")) in own]
    numbers = [int(image["frame_id"]) for image in images] if all("frame_id" in image for image in images) else None
    frames = pictures.frames_of([image["file_name"] for image in images], numbers)
    return {str(image["id"]): frames[image["file_name"]] for image in images if image["file_name"] in frames}


def _shape(annotation: Json, degrees: float) -> Shape:
    outline = _segment(annotation["segmentation"]) if annotation.get("segmentation") else None
    if not annotation.get("bbox") and outline:
        return outline
    shape = shapes.box(boxes.from_ltwh(np.array(annotation["bbox"], float)), degrees)
    return shapes.outlined(shape.xyxy, outline.polygon if outline else None)


def _segment(segmentation: Json | list[list[float]]) -> Shape:
    """A mask in runs, or one or more polygons."""
    if isinstance(segmentation, list):
        parts = [shapes.polygon(part) for part in segmentation]
        xyxy = boxes.around(np.reshape([part.xyxy for part in parts], (-1, 2)))
        return parts[0] if len(parts) == 1 else Shape(xyxy)
    from faster_coco_eval.core import mask

    height, width = segmentation["size"]
    if not 0 < width * height <= MOST_PIXELS:
        raise ValueError(f"it has a mask of {width}x{height}")
    if isinstance(segmentation["counts"], list):
        segmentation = mask.frPyObjects(segmentation, height, width)
    return shapes.mask(mask.decode(segmentation).astype(bool))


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
    """An object without a polygon is outlined by its box, as pycocotools cannot make a mask of nothing."""
    objects = objects.boxed_in()
    ltwh = boxes.to_ltwh(objects.xyxy).astype(float).round(2).tolist()
    for id_, box, polygon, index in zip(
        objects.ids.tolist(), ltwh, objects.polygons, objects.classes.tolist(), strict=True
    ):
        yield {
            "category_id": index + 1,
            "track_id": id_,
            "bbox": box,
            "area": round(cv2.contourArea(polygon), 2),
            "segmentation": [polygon.astype(float).round(1).ravel().tolist()],
            "iscrowd": 0,
        }
