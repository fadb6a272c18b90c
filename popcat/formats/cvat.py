"""CVAT's XML 1.1, for images and for video."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, SubElement, tostring

import numpy as np
from defusedxml import DefusedXmlException, ElementTree

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.tracks import NO_ID, Tracks
from popcat.errors import InputError
from popcat.formats.table import classes_from, read_text
from popcat.video import Video

_CORNERS = ("xtl", "ytl", "xbr", "ybr")
_SHAPES = ("box", "polygon", "points")


def read_seeds(path: Path) -> Tracks:
    """Boxes, polygons and points. Of a track, only the keyframes: the rest is interpolation."""
    try:
        root = ElementTree.fromstring(read_text(path).lstrip())
        if root.tag != "annotations":
            raise InputError(f"{path.name} is not a CVAT file: it starts with <{root.tag}>, not <annotations>.")
        shapes = [
            (shape, int(image.attrib["id"]), NO_ID, shape.attrib["label"])
            for image in root.iter("image")
            for shape in image
        ]
        shapes += [
            (shape, int(shape.attrib["frame"]), int(track.attrib["id"]), track.attrib["label"])
            for track in root.iter("track")
            for shape in track
            if shape.get("keyframe", "1") == "1" and shape.get("outside", "0") == "0"
        ]
        rows = [(*geometry, *rest) for shape, *rest in shapes if shape.tag in _SHAPES for geometry in _geometry(shape)]
    except (ParseError, DefusedXmlException) as error:
        raise InputError(f"{path.name} is not valid XML: {error}.") from error
    except (KeyError, ValueError) as error:
        raise InputError(f"{path.name} has a shape with a missing or unreadable attribute: {error}.") from error
    if not rows:
        return Tracks.of()
    xyxy, polygons, frames, ids, labels = zip(*rows, strict=True)
    classes, names = classes_from(list(labels))
    return Tracks.of(xyxy, frames=frames, ids=ids, classes=classes, polygons=polygons, class_names=names)


def _geometry(shape: Element) -> list[tuple[Array, Array | None]]:
    if shape.tag == "box":
        box = np.array([[float(shape.attrib[name]) for name in _CORNERS]])
        turned = boxes.upright(boxes.to_ltwh(box), np.array([float(shape.get("rotation", 0))]))
        return [(boxes.from_centres(boxes.centres(box), boxes.sizes(turned))[0], None)]
    points = np.array(re.split("[,;]", shape.attrib["points"]), np.float32).reshape(-1, 2)
    return (
        [(boxes.around(points), points)] if shape.tag == "polygon" else [(np.tile(point, 2), None) for point in points]
    )


def write(path: Path, tracks: Tracks, video: Video, every: int = 1) -> None:
    """Box tracks, which CVAT imports as "CVAT for video 1.1". It interpolates across frames that were thinned out."""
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
