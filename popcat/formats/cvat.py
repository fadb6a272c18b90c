"""CVAT's XML 1.1, for images and for video."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, SubElement, tostring

import numpy as np
from defusedxml import DefusedXmlException, ElementTree

from popcat.core.boxes import Array
from popcat.core.limits import MOST_PIXELS
from popcat.core.tracks import Tracks
from popcat.errors import InputError
from popcat.formats import shapes
from popcat.formats.pictures import Pictures
from popcat.formats.shapes import Shape
from popcat.formats.text import expecting
from popcat.video import Video

_CORNERS = ("xtl", "ytl", "xbr", "ybr")
_SIDES = ("width", "height")


def parse(text: str, pictures: Pictures, *, interpolated: bool) -> Tracks:
    """Of a track, only the keyframes, unless what CVAT has `interpolated` between them is wanted too."""
    try:
        root = ElementTree.fromstring(text.lstrip())
    except (ParseError, DefusedXmlException) as error:
        raise InputError(f"{pictures.name} is not valid XML: {error}.") from error
    if root.tag != "annotations":
        kind = "Pascal VOC" if root.tag == "annotation" else f"XML that starts with <{root.tag}>"
        raise InputError(f"{pictures.name} is {kind}, not a CVAT file, which starts with <annotations>.")
    with expecting(pictures.name, "a CVAT file"):
        task, first_frame = _own_task(root, pictures)
        own = [part for part in root if part.get("task_id") in (None, task.findtext("id")) or not task.findtext("id")]
        size = root.find("meta/original_size") if task.find("original_size") is None else task.find("original_size")
        scale = pictures.scale_from(*(float(size.findtext(s) or 0) if size is not None else 0 for s in _SIDES))
        on_images = _on_images([part for part in own if part.tag == "image"], first_frame, pictures)
        in_tracks = [
            shape.scaled(scale).with_facts(
                frame=int(element.attrib["frame"]) - first_frame,
                id=int(track.attrib["id"]),
                label=track.attrib["label"],
            )
            for track in own
            if track.tag == "track"
            for element in track
            if not _flag(element, "outside", False) and (interpolated or _flag(element, "keyframe", True))
            for shape in _shapes(element, pictures.name)
        ]
        return shapes.to_tracks([*on_images, *in_tracks])


def _flag(element: Element, name: str, default: bool) -> bool:
    return element.get(name, str(default)).strip().lower() in ("1", "true")


def _own_task(root: Element, pictures: Pictures) -> tuple[Element, int]:
    """This video's task, and the number of its first frame. In a project, a subset's tasks are numbered on end."""
    tasks = root.findall("meta//task")
    if len(tasks) <= 1:
        if len(ids := {part.get("task_id") for part in root} - {None}) > 1:
            raise InputError(f"{pictures.name} has {len(ids)} tasks, and does not name them. Export just the one task.")
        return (tasks[0] if tasks else Element("task")), 0
    own = pictures.only_own({task: [task.findtext("name", ""), task.findtext("source", "")] for task in tasks})
    first_frame = 0
    for task in tasks[: tasks.index(own)]:
        if task.findtext("subset") == own.findtext("subset"):
            step = re.search(r"step\s*=\s*(\d+)", task.findtext("frame_filter", ""))
            size = int(task.findtext("size", ""))
            first_frame += int(task.findtext("start_frame") or 0) + size * (int(step[1]) if step else 1)
    return own, first_frame


def _on_images(images: list[Element], first_frame: int, pictures: Pictures) -> Iterator[Shape]:
    names, ids = [image.get("name", "") for image in images], [int(image.attrib["id"]) for image in images]
    # CVAT itself names a video's frames for their ids, which in a project start at the task's first frame.
    if all(name in ("", f"frame_{id_:06d}") for name, id_ in zip(names, ids, strict=True)):
        frames = [id_ - first_frame for id_ in ids]
        placed = list(zip(images, frames, strict=True))
    else:
        named = pictures.frames_of(names)
        placed = [(image, named[name]) for image, name in zip(images, names, strict=True) if name in named]
    for image, frame in placed:
        for element in image:
            scale = pictures.scale_from(*(float(image.get(side, 0)) for side in _SIDES))
            for shape in _shapes(element, pictures.name):
                yield shape.scaled(scale).with_facts(frame=frame, label=element.attrib["label"])


def _shapes(element: Element, name: str) -> list[Shape]:
    def numbers(*attributes: str) -> list[float]:
        return [float(element.attrib[attribute]) for attribute in attributes]

    def points() -> Array:
        return np.array(re.split("[,;]", element.attrib["points"]), float).reshape(-1, 2)

    degrees = float(element.get("rotation", 0))
    match element.tag:
        case "box":
            return [shapes.box(numbers(*_CORNERS), degrees)]
        case "polygon":
            return [shapes.polygon(points())]
        case "points":
            return [shapes.point(point) for point in points()]
        case "ellipse":
            return [shapes.ellipse(numbers("cx", "cy"), numbers("rx", "ry"), degrees)]
        case "mask":
            left, top, width, height = map(int, numbers("left", "top", "width", "height"))
            # Runs of background and object in turn, row by row.
            runs = np.array(element.attrib["rle"].split(","), int)
            if not runs.sum() == width * height <= MOST_PIXELS:
                raise ValueError("a mask's runs do not fill its width and height")
            return [shapes.mask(np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width), (left, top))]
        case "tag" | "attribute":  # These say something of a whole picture or track.
            return []
    raise InputError(f"{name} has a {element.tag}. Draw a box, polygon, ellipse, mask or point in its place.")


def write(path: Path, tracks: Tracks, video: Video, every: int = 1) -> None:
    """Box tracks, which CVAT imports as "CVAT 1.1". It interpolates across frames that were thinned out."""
    meta = Element("meta")
    task = SubElement(meta, "task")
    for name, value in (("name", video.path.name), ("size", len(video)), ("mode", "interpolation")):
        SubElement(task, name).text = str(value)
    labels, size = SubElement(task, "labels"), SubElement(task, "original_size")
    for name in tracks.class_names:
        SubElement(SubElement(labels, "label"), "name").text = name
    SubElement(size, "width").text, SubElement(size, "height").text = map(str, video.size_wh)
    with path.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>\n')
        file.write(tostring(meta, "unicode") + "\n")
        for id_, rows in tracks.by_id():
            track = Element("track", id=str(id_), label=tracks.class_names[rows.classes[0]], source="auto")
            ends = np.r_[np.diff(rows.frames) > every, rows.frames[-1] + every < len(video)]
            for frame, box, end in zip(rows.frames.tolist(), rows.xyxy.tolist(), ends, strict=True):
                corners = {name: f"{value:.2f}" for name, value in zip(_CORNERS, box, strict=True)}
                for outside in range(1 + end):
                    SubElement(
                        track,
                        "box",
                        corners,
                        frame=str(frame + outside),
                        outside=str(outside),
                        occluded="0",
                        keyframe="1",
                    ).tail = "\n"
            file.write(tostring(track, "unicode") + "\n")
        file.write("</annotations>\n")
