"""Small videos and tracks for the tests."""

import shutil
import sys
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from popcat.core import boxes
from popcat.core.tracks import Tracks
from popcat.formats import mot
from popcat.runs.folder import Report, Run, VideoFacts, write_labels, write_report
from popcat.video import open_video
from popcat.video.base import Timeline

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
# Enough to go through every step of a job, and too little to learn anything.
QUICK = {"steps": 4, "segmenter": "none", "tracker": "flow", "self_training": False}


@dataclass
class Clip:
    folder: Path
    truth: Tracks

    @classmethod
    def make(cls, folder, conveyor):
        clip = cls(folder, conveyor.write(folder))
        mot.write_tracks(clip.seed_file, clip.seeds)
        return clip

    @property
    def path(self):
        return self.folder / "video.mp4"

    @property
    def video(self):
        return open_video(self.path)

    @property
    def seeds(self):
        return self.truth.on_frame(0).without_polygons()

    @property
    def seed_file(self):
        return self.folder / "seed.txt"

    def as_run(self, folder, tracks=None):
        """A run whose labels are the truth."""
        tracks, video = self.truth.changed(scores=0.9) if tracks is None else tracks, self.video
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        report = Report(video=VideoFacts.of(video), class_names=list(tracks.class_names), score=0.9)
        write_labels(folder, video, tracks, 0.9)
        write_report(folder, report)
        return Run(folder, tracks, report)


def timeline(frames=100, fps=25.0, size_wh=(640, 480)):
    return Timeline(size_wh, np.arange(frames) / fps, frames / fps)


def moving(id_, frames, start=(50, 50), step=(2, 0), size=(30, 30), score=0.9, name="object"):
    """One object in a straight line."""
    frames = np.array(frames)
    xyxy = boxes.from_centres(np.add(start, np.outer(frames, step)), np.array(size))
    return Tracks.of(xyxy, frames=frames, ids=id_, scores=score, class_names=[name])


def random_tracks(random, frame_count, size_wh, class_names=("a", "b")):
    """Wandering tracks with gaps and triangles for polygons."""
    parts = []
    for id_ in range(1, random.integers(2, 7)):
        frames = np.flatnonzero(np.repeat(random.random(frame_count // 5 + 1) < 0.75, 5)[:frame_count])
        centres = np.multiply(size_wh, random.uniform(0.3, 0.7, 2)) + random.normal(0, 1, (len(frames), 2)).cumsum(0)
        xyxy = boxes.from_centres(centres, random.uniform(10, 40, 2))
        polygons = (boxes.corners(box)[:3] for box in xyxy)
        kind = random.integers(len(class_names))
        parts.append(
            Tracks.of(
                xyxy, frames=frames, ids=id_, scores=0.8, classes=kind, polygons=polygons, class_names=class_names
            )
        )
    return Tracks.concat(parts).in_order()


def numbered_video(path, *, count=12, size=(96, 64), codec="libx264", pixels="yuv420p", times=None, **extras):
    """Frame N has a grey level of 20 + 8N, and a white top-left corner. `times` are in milliseconds."""
    with av.open(str(path), "w", options=extras.get("container_options", {})) as container:
        stream = container.add_stream(codec, 25, extras.get("options"))
        stream.codec_context.width, stream.codec_context.height, stream.codec_context.pix_fmt = *size, pixels
        if times is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if "aspect" in extras:
            stream.codec_context.sample_aspect_ratio = extras["aspect"]
        if "rotation" in extras:
            stream.set_display_rotation(extras["rotation"])
        sound = container.add_stream("aac", 8000, layout="mono") if extras.get("audio") else None
        for number in range(count):
            picture = np.full((size[1], size[0], 3), 20 + 8 * number, np.uint8)
            picture[:16, :16] = 255
            frame = av.VideoFrame.from_ndarray(picture, format="bgr24")
            frame.pts, frame.time_base = (
                (number, Fraction(1, 25)) if times is None else (times[number], Fraction(1, 1000))
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound:
            samples = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), format="fltp", layout="mono")
            samples.sample_rate, samples.pts = 8000, 0
            container.mux([*sound.encode(samples), *sound.encode()])
    return path


def number_in(picture):
    height, width = picture.shape[:2]
    return round((float(picture[height // 2, width // 2].mean()) - 20) / 8)
