"""The companion image project, where polygons are reviewed: Label Studio Community cannot draw them on video.

It has no model and no webhook, so its submits start nothing. They are read whenever labels are needed.
"""

from contextlib import suppress
from itertools import islice

import cv2
import numpy as np
from popcat_backend.errors import Gone
from popcat_backend.storage.records import ProjectState
from popcat_backend.studio.api import Json
from popcat_backend.studio.project import Project
from popcat_backend.studio.stamps import is_ours

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import matching_rows
from popcat.core.sampling import spread
from popcat.core.tracks import Tracks
from popcat.formats.label_configs import polygon_config
from popcat.formats.label_studio import polygon_regions, read_polygons
from popcat.progress import Advance
from popcat.video import Video

UPLOAD_BATCH = 25
SAME_OBJECT = 0.25
BOX_STILL_FITS = 0.6


def polygon_project_of(project: Project) -> int | None:
    with suppress(Gone):
        if id_ := ProjectState.read(project.folder.path).companion:
            return project.api.get(f"/api/projects/{id_}/")["id"]
    return None


def _ensure_polygon_project(project: Project, labels: tuple[str, ...]) -> int:
    with ProjectState.edit(project.folder.path) as state:
        if (id_ := polygon_project_of(project)) is None:
            title = f"{project.facts['title'][:39]} (polygons)"
            about = f"Polygons on frames of the videos in project {project.id}. POPCat keeps them up to date."
            id_ = state.companion = project.api.create_project(title, polygon_config(labels), about)
    known = project.api.get(f"/api/projects/{id_}/")["parsed_label_config"].get("polygon", {}).get("labels", [])
    if set(labels) - set(known):
        project.api.patch(f"/api/projects/{id_}/", {"label_config": polygon_config(dict.fromkeys([*known, *labels]))})
    return id_


def post_polygons(
    project: Project, source_task: int, video: Video, tracks: Tracks, advance: Advance, *, create: bool
) -> int | None:
    """Bring a video's polygon tasks up to date, leaving alone any that someone has worked on. Returns the project."""
    wanted = project.settings.polygon_frames
    create = create and wanted != 0 and bool(tracks.has_polygon.any())
    companion = _ensure_polygon_project(project, project.controls.labels) if create else polygon_project_of(project)
    if companion is None:
        return None
    api, by_frame = project.api, dict(tracks.by_frame())
    tasks = api.tasks(companion, "id,data,annotations,predictions", ("data.source_task", "equal", source_task))
    existing = {task["data"]["frame"] - 1: task for task in tasks}
    chosen = spread(np.arange(len(video)), len(video) if wanted == "all" else wanted).tolist() if create else []
    new = [frame for frame in chosen if frame in by_frame and frame not in existing]

    def content(frame: int) -> tuple[Json, Json]:
        objects = by_frame.get(frame, tracks[:0])
        data = {"source_task": source_task, "source_video": video.path.name, "frame": frame + 1}
        score = round(float(objects.scores.mean()), 3) if len(objects) else 0
        prediction = {"result": polygon_regions(objects, video.size_wh), "score": score, "model_version": "popcat-0"}
        return data | {"tracks": " ".join(map(str, objects.ids))}, prediction

    for done, (frame, task) in enumerate(existing.items()):
        advance(done / (len(existing) + len(new)))
        data, prediction = content(frame)
        ours = next(filter(is_ours, task["predictions"]), None)
        if task["annotations"] or (ours and ours["result"] == prediction["result"]) or project.drafts(task["id"]):
            continue
        if ours:
            api.patch(f"/api/predictions/{ours['id']}/", prediction)
        else:
            api.post("/api/predictions/", prediction | {"task": task["id"]})
        if task["data"] | data != task["data"]:
            api.patch(f"/api/tasks/{task['id']}/", {"data": task["data"] | data})
    pictures = video.frames(new)
    while batch := list(islice(pictures, UPLOAD_BATCH)):
        files = [
            (f"task{source_task}-frame{frame + 1}.jpg", cv2.imencode(".jpg", picture)[1].tobytes())
            for frame, picture in batch
        ]
        contents = (content(frame) for frame, _ in batch)
        images = api.host_files(companion, files)
        entries = [
            {"data": {"image": image, **d}, "predictions": [p]} for image, (d, p) in zip(images, contents, strict=True)
        ]
        api.post(f"/api/projects/{companion}/import", entries)
        advance((len(existing) + new.index(batch[-1][0])) / (len(existing) + len(new)))
    if new:
        # The editor starts from a prediction only if it is of the project's version.
        api.patch(f"/api/projects/{companion}/", {"model_version": "popcat-0"})
    return companion


def submitted_polygons(project: Project) -> dict[int, dict[int, Json]]:
    """By source task and frame: the latest result that a person submitted, and the track ids that they were shown."""
    companion, found = polygon_project_of(project), dict[int, dict[int, Json]]()
    submitted = (
        project.api.tasks(companion, "id,data,annotations", ("total_annotations", "greater", 0)) if companion else ()
    )
    for task in submitted:
        annotations = [a for a in task["annotations"] if not a["was_cancelled"] and "source_task" in task["data"]]
        if latest := max(annotations, key=lambda annotation: annotation["updated_at"], default=None):
            shown = [int(id_) for id_ in str(task["data"].get("tracks", "")).split() if id_.isdecimal()]
            found.setdefault(task["data"]["source_task"], {})[task["data"]["frame"] - 1] = {
                "result": latest["result"],
                "shown": shown,
            }
    return found


def with_polygon_edits(
    tracks: Tracks, edits: dict[int, Json], size_wh: tuple[int, int], *, final: bool
) -> tuple[Tracks, Array]:
    """`tracks` with people's polygons in, and which rows those are. `final` boxes are neither moved nor dropped."""
    drawn = Tracks.concat(read_polygons(edit["result"], frame, size_wh) for frame, edit in edits.items())
    match = matching_rows(drawn, tracks, SAME_OBJECT)
    rows, found = match[match >= 0], drawn[match >= 0]
    xyxy, polygons, scores = tracks.xyxy.copy(), tracks.polygons.copy(), tracks.scores.copy()
    outgrown = (boxes.paired_iou(found.xyxy, xyxy[rows]) < BOX_STILL_FITS) & (scores[rows] < 1) & (not final)
    xyxy[rows[outgrown]], polygons[rows] = found.xyxy[outgrown], found.polygons
    touched = np.isin(np.arange(len(tracks)), rows)
    deleted = np.zeros(len(tracks), bool)
    for frame, edit in edits.items():
        deleted |= (tracks.frames == frame) & np.isin(tracks.ids, edit["shown"]) & ~touched & (scores < 1) & (not final)
    # A polygon of ours that now lies on no box belongs to a track that was deleted since.
    added = drawn[(match < 0) & (drawn.ids < 0)]
    added = added.changed(ids=tracks.ids.max(initial=0) + 1 + np.arange(len(added)))
    edited = tracks.changed(xyxy=xyxy, polygons=polygons)[~deleted]
    return Tracks.concat([edited, added]) if len(added) else edited, np.r_[touched[~deleted], np.ones(len(added), bool)]
