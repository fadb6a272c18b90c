"""What the page shows of one run. Frames count from 1, and boxes are in the pixels of the video."""

import colorsys
from base64 import b64encode
from collections import defaultdict
from typing import Any

import cv2
import numpy as np

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.sampling import spread
from popcat.runs.folder import Run
from popcat.tracking.questions import Question
from popcat.video.base import resized

Content = dict[str, Any]

THUMBNAIL_SIDE = 56
THUMBNAIL_REACH = 1.4  # Times the box's longer side: enough of the surroundings to recognise the place.
STRIP_LENGTHS = (2, 7)  # Seven fit beside the video on a laptop's screen.
MOST_THUMBNAILS = 8000  # About 15 MB. A run with more tracks than that allows gets shorter strips.


def colour_of(id_: int) -> tuple[int, ...]:
    """BGR. Steps of the golden ratio keep the hues of neighbouring ids apart."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(id_ * 0.618 % 1, 0.75, 1))


class Strips:
    """Thumbnails from along each track's life, cut from the frames as they pass."""

    def __init__(self, run: Run) -> None:
        track_count = len(np.unique(run.tracks.ids))
        length = int(np.clip(MOST_THUMBNAILS // max(track_count, 1), *STRIP_LENGTHS))
        self.width = run.report.video.width
        self.by_id: dict[int, list[Content]] = defaultdict(list)
        self._wanted: dict[int, list[tuple[int, Array]]] = defaultdict(list)
        for id_, track in run.tracks.by_id():
            for row in spread(np.arange(len(track)), length):
                self._wanted[int(track.frames[row])].append((id_, track.xyxy[row]))

    def cut_from(self, frame: int, picture: Array) -> None:
        for id_, box in self._wanted.get(frame, ()):
            thumbnail = _thumbnail(picture, box * picture.shape[1] / self.width, colour_of(id_))
            jpeg = b64encode(cv2.imencode(".jpg", thumbnail, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()).decode()
            self.by_id[id_].append({"frame": frame + 1, "box": _pixels(box), "jpeg": jpeg})


def describe(run: Run, frames: range, strips: Strips) -> Content:
    report, tracks = run.report, run.tracks
    questions = report.questions or [Question(frame=frame, reason="worth checking") for frame in report.review_frames]
    return {
        "video": report.video.model_dump(mode="json", exclude={"path"}),
        "first": frames.start + 1,
        "last": frames.stop,
        "score": report.score,
        "warnings": report.warnings,
        "notes": report.notes,
        "questions": [_question(run, question) for question in questions],
        "counts": [
            {"name": name, "steps": _steps(tracks.frames[tracks.classes == i], frames)}
            for i, name in enumerate(tracks.class_names)
        ],
        "tracks": [
            {
                "id": id_,
                "className": tracks.class_names[np.bincount(track.classes).argmax()],
                "colour": "#{2:02x}{1:02x}{0:02x}".format(*colour_of(id_)),
                "first": int(track.frames[0]) + 1,
                "last": int(track.frames[-1]) + 1,
                "score": round(float(track.scores.mean()), 2),
                "strip": strips.by_id[id_],
            }
            for id_, track in tracks.by_id()
        ],
    }


def _question(run: Run, question: Question) -> Content:
    """With the box of each track in question, on its frame nearest to the question's."""
    marked = []
    for _, track in run.tracks[np.isin(run.tracks.ids, question.ids)].by_id():
        marked.append(_pixels(track.xyxy[np.abs(track.frames + 1 - question.frame).argmin()]))
    return {"frame": question.frame, "reason": question.reason, "boxes": marked}


def _steps(of_boxes: Array, frames: range) -> list[list[int]]:
    """From the frame of each box: the frame and the new count, wherever the count changes."""
    counts = np.bincount(of_boxes - frames.start, minlength=len(frames))
    changes = np.flatnonzero(np.diff(counts, prepend=-1))
    return np.column_stack([changes + frames.start + 1, counts[changes]]).tolist()


def _pixels(box: Array) -> list[int]:
    return box.round().astype(int).tolist()


def _thumbnail(picture: Array, box: Array, colour: tuple[int, ...]) -> Array:
    side = int(np.clip(THUMBNAIL_REACH * boxes.sizes(box).max(), 16, 2 * max(picture.shape)))
    # OpenCV's own cropping would repeat the picture's edge, which looks like part of the object.
    corner = (boxes.centres(box) - side / 2).round()
    square = cv2.warpAffine(picture, np.column_stack([np.eye(2), -corner]), (side, side), flags=cv2.INTER_NEAREST)
    thumbnail = resized(square, (THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    left, top, right, bottom = _pixels((box - np.tile(corner, 2)) * THUMBNAIL_SIDE / side)
    return cv2.rectangle(thumbnail, (left, top), (right, bottom), colour, 1)
