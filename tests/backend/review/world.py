"""The backend's real jobs, run in this process against a Label Studio in memory and a scripted detector."""

import logging
import os
from dataclasses import dataclass, replace
from importlib import import_module

import cv2
import numpy as np
from popcat_backend.commands import export
from popcat_backend.config import Config
from popcat_backend.jobs import answer, label, polygons, sync
from popcat_backend.jobs.context import JobContext
from popcat_backend.jobs.run import JOBS
from popcat_backend.queue.backlog import Work
from popcat_backend.review import training
from popcat_backend.storage.records import TaskState
from popcat_backend.studio import project
from popcat_backend.studio.polygon_project import polygon_project_of

import popcat
from popcat import Tracks, pipeline
from popcat.core import boxes
from popcat.detect.observe import observe
from popcat.formats.label_configs import GUIDE, video_config
from popcat.formats.video_regions import Keyframes, Player
from popcat.propagate.follow import follow
from popcat.video import Video, read_header
from popcat.video.base import resized
from popcat.video.write import write_video
from tests.backend.review.editor import PolygonEditor, VideoEditor
from tests.backend.review.memory_studio import MemoryStudio

SIZE = (320, 240)


@dataclass(frozen=True, eq=False)
class Film(Video):
    """A video whose pictures are at hand, which spares decoding them in every job."""

    pictures: np.ndarray
    observed: dict

    def _read(self, wanted, size_wh):
        return (resized(self.pictures[frame], size_wh) for frame in wanted)

    def observe(self, _video, detector, frames, advance):
        if (key := (detector.key, tuple(frames))) not in self.observed:
            self.observed[key] = observe(self, detector, frames, advance)
        return self.observed[key]

    def damaged_frames(self, _advance):
        return []


def film(path, objects, frames, fps=25):
    """Each object is a blotchy square, on a blotchy background."""

    def texture(seed, size_wh, low, high):
        coarse = np.random.default_rng(seed).integers(low, high, (size_wh[1] // 5 + 1, size_wh[0] // 5 + 1, 3))
        return cv2.resize(coarse.astype(np.uint8), size_wh)

    pictures = np.repeat(texture(0, SIZE, 30, 70)[None], frames, axis=0)
    for frame, id_, box in zip(objects.frames, objects.ids, objects.xyxy.round().astype(int).tolist(), strict=True):
        place = pictures[frame, box[1] : box[3], box[0] : box[2]]
        place[:] = texture(int(id_), place.shape[1::-1], 90, 255)
    write_video(path, pictures, fps)
    return Film(SIZE, np.arange(frames) / fps, frames / fps, path, True, pictures, {})


class ScriptedDetector:
    """Reports given boxes, frame after frame, each with a diamond for its polygon."""

    speed = 100.0  # So that no frame is skipped.

    def __init__(self, found, frames):
        diamonds = ((boxes.corners(box) + np.roll(boxes.corners(box), 1, axis=0)) / 2 for box in found.xyxy)
        found, self.class_names = found.changed(ids=-1, polygons=diamonds), found.class_names
        self.key = found.xyxy.tobytes(), found.frames.tobytes(), found.scores.tobytes()
        self.answers = (found.on_frame(frame) for frame in range(frames))

    def scale_for(self, _size):
        return 1

    def detect(self, pictures):
        return [next(self.answers) for _ in pictures]


class Backlog:
    """Keeps work in order, for `World.settle` to run."""

    def __init__(self):
        self.pending, self.running = [], []

    def submit(self, work, *_):
        self.pending += [work] * (work not in self.pending)

    def cancel(self, work):
        self.pending = [other for other in self.pending if other != work]

    def files(self, work, *_):
        return [work] * (work in self.pending + self.running)

    def measure(self, *_):
        pass


class World:
    """One project with one video. Whatever is trained or applied finds `self.detections`."""

    def __init__(self, folder, monkeypatch, video, detections, fps=25, **settings):
        self.folder, self.video, self.detections, self.backlog, self.jobs = folder, video, detections, Backlog(), []
        self.api, self.config, self.trainings = MemoryStudio(), Config(data_dir=folder / "data"), 0
        self.api.settings = {"polygon_frames": 0} | settings
        monkeypatch.setattr(project, "LabelStudio", lambda _config: self.api)
        for module in (answer, label, polygons, export, training):
            monkeypatch.setattr(module, "fetch_video", lambda *_: video)
        monkeypatch.setattr(pipeline, "observe", video.observe)
        monkeypatch.setattr(os, "fsync", lambda _file: None)
        monkeypatch.setattr(sync, "video_header", self._header)
        monkeypatch.setattr(label, "load_model", lambda _path: None)
        monkeypatch.setattr(pipeline.Job, "annotate", lambda job, out, *_, **__: self._look(job, out, trains=True))
        monkeypatch.setattr(pipeline.Job, "apply", lambda job, out, *_: self._look(job, out, trains=False))
        self.project_id = self.api.create_project("Test", video_config(["cat", "dog"]))
        data = {"video": "/data/video.mp4"} | ({"fps": fps} if fps else {})
        self.task = self.api.post("/api/tasks/", {"project": self.project_id, "data": data})["id"]

    def _header(self, *_):
        with self.video.path.open("rb") as file:
            return read_header(file, self.video.path.name)

    def _look(self, job, out, trains):
        self.trainings += trains
        held, frames = job.corrections.said.labelled, np.arange(len(self.video))
        followed = follow(self.video, held[held.drawn], np.full(held.drawn.sum(), 5), frames)
        seen = job._observe(ScriptedDetector(self.detections, len(self.video)))
        return job._write(out, replace(seen, followed=followed), job._about())

    @property
    def project(self):
        return project.Project(self.config, self.project_id)

    @property
    def state(self):
        return TaskState.read(self.project.folder.task(self.task))

    @property
    def segments(self):
        return [segment.task for segment in self.state.segments]

    def settle(self, task=None, kind="sync", hold=()):
        """Tell the backend of a task, and run all that follows, but for jobs of the kinds in `hold`."""
        self.backlog.submit(Work(kind, self.project_id, task or self.task))
        while work := next((w for w in self.backlog.pending if w.kind not in hold), None):
            self.backlog.cancel(work)
            self.jobs.append(work.kind)
            if work.kind != "train":
                module, function = JOBS[work.kind]
                self.backlog.running = [work]
                job = JobContext(work, self.backlog, self.project, logging.getLogger("popcat.test"))
                getattr(import_module(f"popcat_backend.jobs.{module}"), function)(job)
                self.backlog.running = []
        return self

    def open(self, task=None, *, copy=True, rate=None):
        """The editor, on a copy of the task's prediction, or on a new annotation."""
        task = task or self.task
        predictions = self.project.predictions(task) if copy else []
        player = Player(self.video, rate or self.project.controls.rate(self.api.task_rows[task]["data"]))
        return VideoEditor(self.api, task, SIZE, predictions[-1] if predictions else None, player)

    def seed(self, rows):
        editor = self.open(copy=False)
        for frame, box, index in zip(rows.frames, rows.xyxy, rows.classes, strict=True):
            editor.draw(frame + 1, box, rows.class_names[index])
        editor.submit()
        self.settle()
        return editor

    def polygon_tasks(self):
        tasks = self.api.tasks(polygon_project_of(self.project), "id,data,predictions")
        return {task["data"]["frame"]: task for task in tasks}

    def open_polygons(self, frame):
        task = self.polygon_tasks()[frame]
        return PolygonEditor(self.api, task["id"], SIZE, task["predictions"][0])

    def status(self, task=None):
        return self.api.task_rows[task or self.task]["data"].get("status", "").removeprefix("POPCat: ")

    def guide(self, task=None):
        return self.api.task_rows[task or self.task]["data"][GUIDE]

    def predicted(self):
        """What the editor shows of the prediction, or of all segments' predictions."""
        parts = []
        for task in self.segments or [self.task]:
            (_prediction,) = self.project.predictions(task)
            editor = self.open(task)
            for region in (region for region in editor.result if region["type"] == "videorectangle"):
                rows = Keyframes.of(region["value"], editor.player).played()
                parts.append(rows.changed(ids=int(region["id"][6:]), class_names=tuple(region["value"]["labels"])))
        return Tracks.concat(parts).in_order()

    def exported(self, **options):
        list(export.export_runs(self.project, self.folder / "out", **options))
        return popcat.read_run(self.folder / "out" / f"task-{self.task}")

    def taught(self):
        (video,) = training.reviewed_videos(self.project)
        return video.load()


def spans(tracks):
    """Each track's first and last frame, as the editor numbers them, and how many boxes it has."""
    return {id_: (int(rows.frames[0]) + 1, int(rows.frames[-1]) + 1, len(rows)) for id_, rows in tracks.by_id()}


def box_of(tracks, id_, frame):
    (box,) = tracks.xyxy[(tracks.ids == id_) & (tracks.frames == frame - 1)]
    return box


def labels(tracks):
    return {id_: {rows.class_names[index] for index in rows.classes} for id_, rows in tracks.by_id()}
