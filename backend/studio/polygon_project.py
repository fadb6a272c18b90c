"""The image project where polygons are reviewed: Label Studio Community cannot draw them on video.

It has no model and no webhook, so its submits start nothing. They are read whenever labels are needed.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np
from popcat_backend.errors import Gone
from popcat_backend.storage.records import ProjectState
from popcat_backend.studio.api import Json
from popcat_backend.studio.project import Project
from popcat_backend.studio.stamps import is_ours, stamped

from popcat.interface.configs import polygon_config
from popcat.interface.editor import polygon_regions
from popcat.interface.tracks import Tracks, spread
from popcat.interface.videos import Video

UPLOAD_BATCH = 25  # Pictures in one request: a few megabytes, well within any proxy's limit.
VERSION = "popcat-0"


@dataclass(frozen=True)
class PolygonTask:
    """`frame` counts from 0."""

    project: int
    id: int
    source_task: int
    frame: int
    updated_at: str


def polygon_project_of(project: Project) -> int | None:
    with suppress(Gone):
        if id_ := ProjectState.read(project.folder.path).companion:
            return project.api.get(f"/api/projects/{id_}/")["id"]
    return None


def ensure_polygon_project(project: Project) -> int:
    labels = project.controls.labels
    with ProjectState.edit(project.folder.path) as state:
        if (id_ := polygon_project_of(project)) is None:
            title = f"{project.facts['title'][:39]} (polygons)"
            about = f"Polygons on frames of the videos in project {project.id}. POPCat keeps them up to date."
            config, bookkeeping = polygon_config(labels), ("source_task", "tracks")
            id_ = state.companion = project.api.create_project(title, config, about, hide=bookkeeping)
    known = project.api.get(f"/api/projects/{id_}/")["parsed_label_config"].get("polygon", {}).get("labels", [])
    if set(labels) - set(known):
        project.api.patch(f"/api/projects/{id_}/", {"label_config": polygon_config(dict.fromkeys([*known, *labels]))})
    return id_


def submitted_polygon_tasks(project: Project, source_task: int | None = None) -> list[PolygonTask]:
    """The tasks that have a submit, for one video or for all."""
    if (id_ := polygon_project_of(project)) is None:
        return []
    where = ("total_annotations", "greater", 0) if source_task is None else ("data.source_task", "equal", source_task)
    return [
        PolygonTask(id_, task["id"], task["data"]["source_task"], task["data"]["frame"] - 1, task["updated_at"])
        for task in project.api.tasks(id_, "id,data,updated_at,total_annotations", where)
        if task["total_annotations"] and {"source_task", "frame"} <= task["data"].keys()
    ]


def polygon_frames(project: Project, frame_count: int) -> list[int]:
    wanted = project.settings.polygon_frames
    return spread(np.arange(frame_count), frame_count if wanted == "all" else wanted).tolist() if wanted else []


@dataclass(frozen=True)
class PolygonTasks:
    """One video's tasks in the polygon project `id`, by frame."""

    project: Project
    id: int
    source_task: int
    video: Video
    by_frame: dict[int, Json]

    @classmethod
    def read(cls, project: Project, id_: int, source_task: int, video: Video) -> "PolygonTasks":
        where = ("data.source_task", "equal", source_task)
        tasks = project.api.tasks(id_, "id,data,total_annotations,predictions", where)
        return cls(project, id_, source_task, video, {task["data"]["frame"] - 1: task for task in tasks})

    def changes(self, tracks: Tracks, revision: str, new_frames: Iterable[int]) -> dict[int, list[Json]]:
        """The regions of each task that is to be made or updated. One with a submit shows that, and is left alone."""
        objects, changed = dict(tracks.by_frame()), {}
        for frame in sorted(self.by_frame.keys() | (objects.keys() & set(new_frames))):
            rows, task = objects.get(frame, tracks[:0]), self.by_frame.get(frame)
            rows = rows[rows.has_polygon]
            pairs = zip(polygon_regions(rows, self.video.size_wh), rows.xyxy.astype(float).round(2), strict=True)
            regions = [stamped(region, revision, popcat_box=box.tolist()) for region, box in pairs]
            ours = next(filter(is_ours, task["predictions"]), None) if task else None
            if not (task and task["total_annotations"]) and not (ours and _looks(ours["result"]) == _looks(regions)):
                changed[frame] = regions
        return changed

    def post(self, changed: dict[int, list[Json]], advance: Callable[[float], None]) -> None:
        api, new = self.project.api, [frame for frame in changed if frame not in self.by_frame]
        for done, frame in enumerate(frame for frame in changed if frame in self.by_frame):
            advance(done / len(changed))
            task, (data, prediction) = self.by_frame[frame], self._content(frame, changed[frame])
            if ours := next(filter(is_ours, task["predictions"]), None):
                api.patch(f"/api/predictions/{ours['id']}/", prediction)
            else:
                api.post("/api/predictions/", prediction | {"task": task["id"]})
            if task["data"] | data != task["data"]:
                api.patch(f"/api/tasks/{task['id']}/", {"data": task["data"] | data})
        pictures = self.video.frames(new)
        while batch := list(islice(pictures, UPLOAD_BATCH)):
            advance(1 - (len(new) - new.index(batch[0][0])) / len(changed))
            files = [
                (f"task{self.source_task}-frame{frame + 1}.jpg", cv2.imencode(".jpg", picture)[1].tobytes())
                for frame, picture in batch
            ]
            contents = (self._content(frame, changed[frame]) for frame, _ in batch)
            images = api.host_files(self.id, files)
            api.import_predicted(
                self.id, [({"image": image} | data, ours) for image, (data, ours) in zip(images, contents, strict=True)]
            )
        if changed:
            # The editor starts from a prediction only if it is of the project's version.
            api.patch(f"/api/projects/{self.id}/", {"model_version": VERSION})

    def _content(self, frame: int, regions: list[Json]) -> tuple[Json, Json]:
        tracks = " ".join(str(region["meta"]["popcat_track"]) for region in regions)
        data = {"source_task": self.source_task, "source_video": self.video.path.name, "frame": frame + 1}
        score = round(float(np.mean([region["score"] for region in regions])), 3) if regions else 0
        return data | {"tracks": tracks}, {"result": regions, "score": score, "model_version": VERSION}


def _looks(regions: list[Json]) -> list[tuple[str, Json]]:
    """What a person sees of these regions."""
    return [(region["id"], region["value"]) for region in regions]
