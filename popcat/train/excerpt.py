"""An excerpt: the few pictures and labels that a model needs from one labelled video, kept in a folder.

A model for many videos is trained and judged on their excerpts, so no video has to be on disk, or be read twice.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from pydantic import BaseModel, TypeAdapter

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.records import Versioned
from popcat.core.sampling import complete_frames, spread
from popcat.core.tracks import Tracks
from popcat.detect import pyramid
from popcat.detect.observe import stride_for
from popcat.errors import InputError
from popcat.models.model import WALKING_SPEED
from popcat.progress import Advance
from popcat.refine.protocol import Segmenter
from popcat.refine.stage import refine_seeds
from popcat.train import motion
from popcat.train.crops import ZOOM
from popcat.train.scale import frame_side_for, shares_of_frame
from popcat.train.survey import probe_frames
from popcat.video import Video
from popcat.video.base import resized

SUMMARY, LABELS = "summary.json", "labels.json"
FRAMES = 64  # To train on. Even a model of this video alone takes only a few dozen crops from each.
FEWEST_GUESSED = 16  # Of those, kept for frames that only have guesses, which show the rest of the video.
CUT_FROM_FRAMES = 24  # Further ones, for their objects alone: as many as a single run takes of its drawn frames.
HELD_OUT_FRAMES = 16  # A dozen videos then give all the frames that judging takes.
NEIGHBOURS = 5  # Frames this near to a held-out one are too like it to train on.
SIZE_SAMPLES = 100  # The same number for each video, so that a long one does not decide the scale for all.
# Colour keeps its full resolution: small objects are often told from the background by it.
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)


@dataclass(frozen=True)
class LabelledVideo:
    """`truth` is what a person drew or accepted, `guesses` the rest of a prediction. `held_out` frames only judge."""

    video: Video
    truth: Tracks
    guesses: Tracks
    held_out: Sequence[int] = ()

    def without(self, frames: Sequence[int]) -> "LabelledVideo":
        near = around(frames)
        truth, guesses = (rows[~np.isin(rows.frames, near)] for rows in (self.truth, self.guesses))
        return LabelledVideo(self.video, truth, guesses)


def around(frames: Sequence[int]) -> Array:
    """These frames, and their neighbours that look much the same."""
    return np.add.outer(np.array(frames, int), np.arange(-NEIGHBOURS, NEIGHBOURS + 1)).ravel()


class Summary(Versioned):
    """What is planned with, before any picture or label is read. Frames count from 0.

    key: whatever the maker gave, to tell whether the excerpt is out of date.
    class_names: those that have boxes. There are none if the video has nothing to teach.
    sizes: a sample of the true boxes' sizes, as shares of the frame's. `largest` is that of the larger objects of all.
    whole: frames with true boxes, on which every object has a box. `guessed` frames have only guesses.
    pictured: every frame that has labels to teach, with those on which only some objects have a box.
    stretches: runs of frames without labels, on which to see how well flow predicts the objects.
    """

    key: str
    size_wh: tuple[int, int]
    frame_count: int
    fps: float
    class_names: list[str] = []
    sizes: list[float] = []
    largest: float = 0
    speed: float = WALKING_SPEED
    whole: list[int] = []
    guessed: list[int] = []
    pictured: list[int] = []
    held_out: list[int] = []
    stretches: list[int] = []


class _Label(BaseModel):
    frame: int
    xyxy: list[float]
    class_index: int
    polygon: list[list[float]] | None
    is_truth: bool


_LABELS = TypeAdapter(list[_Label])


@dataclass(frozen=True)
class Excerpt:
    folder: Path
    summary: Summary

    @classmethod
    def read(cls, folder: Path) -> "Excerpt":
        return cls(folder, Summary.load(folder / SUMMARY, "It is not an excerpt of a video."))

    def video(self) -> Video:
        """It has the size and the timing of the real one, and only the frames that the summary names."""
        count, fps = self.summary.frame_count, self.summary.fps
        return _StoredFrames(self.summary.size_wh, np.arange(count) / fps, count / fps, self.folder, False)

    def labels(self) -> tuple[Tracks, Array]:
        """The boxes of the pictured and held-out frames, and which of them are truth."""
        labels = _LABELS.validate_json((self.folder / LABELS).read_bytes())
        objects = Tracks.of(
            [label.xyxy for label in labels],
            frames=[label.frame for label in labels],
            classes=[label.class_index for label in labels],
            polygons=(np.array(label.polygon, np.float32) if label.polygon else None for label in labels),
            class_names=self.summary.class_names,
        )
        return objects, np.array([label.is_truth for label in labels], bool)


@dataclass(frozen=True, eq=False)
class _StoredFrames(Video):
    def _read(self, wanted: list[int], size_wh: tuple[int, int]) -> Iterator[Array]:
        for frame in wanted:
            picture = cv2.imdecode(np.fromfile(_picture_path(self.path, frame), np.uint8), cv2.IMREAD_COLOR)
            if picture is None:
                raise InputError(f"A picture in {self.path} is damaged. Delete that folder, and it is made again.")
            yield resized(picture, size_wh)


def _picture_path(folder: Path, frame: int) -> Path:
    return folder / f"{frame}.jpg"


def write_excerpt(
    labelled: LabelledVideo, folder: Path, key: str, segmenter: Segmenter | None, outlines: int, advance: Advance
) -> None:
    """Fill an empty folder. SAM outlines at most `outlines` of the true boxes."""
    video, taught = labelled.video, labelled.without(labelled.held_out)
    summary = Summary(key=key, size_wh=video.size_wh, frame_count=len(video), fps=video.fps)
    if len(taught.truth):
        summary = _planned(summary, taught, labelled)
        truth, guesses = (rows[np.isin(rows.frames, summary.pictured)] for rows in (taught.truth, taught.guesses))
        truth, _ = refine_seeds(video, truth, segmenter, advance, most=outlines)
        truth = Tracks.concat([truth, labelled.truth[np.isin(labelled.truth.frames, summary.held_out)]])
        labels = _as_labels(truth, summary, is_truth=True)
        labels += _as_labels(guesses.without_polygons(), summary, is_truth=False)
        (folder / LABELS).write_bytes(_LABELS.dump_json(labels))
        _write_pictures(video, summary, folder)
    (folder / SUMMARY).write_text(summary.model_dump_json(), encoding="utf-8")


def _planned(summary: Summary, taught: LabelledVideo, labelled: LabelledVideo) -> Summary:
    truth, everything = taught.truth, Tracks.concat([taught.truth, taught.guesses])
    only_guessed = np.setdiff1d(taught.guesses.frames, truth.frames)
    complete = complete_frames(everything[np.isin(everything.frames, truth.frames)])
    whole = spread(complete, FRAMES - min(len(only_guessed), FEWEST_GUESSED))
    guessed = spread(only_guessed, FRAMES - len(whole))
    # A frame with a few boxes still gives cut-outs. So must each class, however rare, and a person's own outlines.
    partly_drawn, outlined = np.setdiff1d(truth.frames, complete), np.unique(truth.frames[truth.has_polygon])
    wanted = [whole, guessed, spread(partly_drawn, CUT_FROM_FRAMES), spread(outlined, CUT_FROM_FRAMES)]
    wanted += [spread(np.unique(truth.frames[truth.classes == index]), 2) for index in np.unique(truth.classes)]

    speed = motion.speed_of(everything, summary.fps) or WALKING_SPEED
    used = Tracks.concat([labelled.truth, everything])
    held_out = np.intersect1d(np.array(labelled.held_out, int), labelled.truth.frames)
    planned = {
        "class_names": [used.class_names[index] for index in np.unique(used.classes)],
        "sizes": np.quantile(shares_of_frame(truth, summary.size_wh), np.linspace(0, 1, SIZE_SAMPLES)).tolist(),
        "largest": pyramid.largest_of(boxes.extents(everything.xyxy)) / math.sqrt(math.prod(summary.size_wh)),
        "speed": speed,
        "whole": whole.tolist(),
        "guessed": guessed.tolist(),
        "pictured": np.unique(np.concatenate(wanted)).tolist(),
        "held_out": spread(held_out, HELD_OUT_FRAMES).tolist(),
        "stretches": probe_frames(summary.frame_count, stride_for(speed, taught.video)).tolist(),
    }
    return summary.model_copy(update=planned)


def _as_labels(rows: Tracks, summary: Summary, *, is_truth: bool) -> list[_Label]:
    rows = rows.with_class_names(summary.class_names)
    return [
        _Label(
            frame=frame,
            xyxy=xyxy,
            class_index=class_index,
            polygon=None if polygon is None else polygon.astype(float).round(2).tolist(),
            is_truth=is_truth,
        )
        for frame, xyxy, class_index, polygon in zip(
            rows.frames.tolist(), rows.xyxy.tolist(), rows.classes.tolist(), rows.polygons, strict=True
        )
    ]


def _write_pictures(video: Video, summary: Summary, folder: Path) -> None:
    """Somewhat larger than this video alone would be trained at, since the others may call for that."""
    side = ZOOM * frame_side_for([(summary.size_wh, np.array(summary.sizes))])
    size_wh = video.size_at(min(side / math.sqrt(math.prod(video.size_wh)), 1))
    for frame, picture in video.frames([*summary.pictured, *summary.held_out, *summary.stretches], size_wh):
        _picture_path(folder, frame).write_bytes(cv2.imencode(".jpg", picture, _JPEG)[1].tobytes())
