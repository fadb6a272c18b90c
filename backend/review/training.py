"""What the project's model may learn from each video."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from popcat_backend.errors import Gone
from popcat_backend.review.labels import current_run
from popcat_backend.review.snapshot import TaskSnapshot
from popcat_backend.studio.download import fetch_video
from popcat_backend.studio.polygon_project import submitted_polygon_tasks
from popcat_backend.studio.project import Project
from popcat_backend.studio.stamps import digest

from popcat.errors import InputError
from popcat.interface.tracks import Array, complete_frames, taken
from popcat.interface.training import LabelledVideo

HOLD_OUT_ONE_IN = 4


@dataclass(frozen=True)
class ReviewedVideo:
    """`key` changes whenever the labels do. `load` fetches the video, and may raise an `InputError`."""

    task: int
    key: str
    load: Callable[[], LabelledVideo]


def reviewed_videos(project: Project) -> list[ReviewedVideo]:
    """Every video that a person has said something about. No video is fetched."""
    annotated = project.api.tasks(project.id, "id,data", ("total_annotations", "greater", 0))
    ids = sorted({task["data"].get("segment_of", task["id"]) for task in annotated})
    snapshots = [snapshot for id_ in ids if (snapshot := _snapshot(project, id_)) and snapshot.submits]
    polygons = submitted_polygon_tasks(project)
    videos = []
    for snapshot in snapshots:
        outlines = [task for task in polygons if task.source_task == snapshot.id]
        # The first prediction brings the guesses. Later ones change too little to read the video again.
        key = digest(snapshot.submits_key, snapshot.state.setup, outlines, bool(snapshot.state.delivered))
        videos.append(ReviewedVideo(snapshot.id, key, partial(_labelled, project, snapshot.id)))
    return videos


def _snapshot(project: Project, task: int) -> TaskSnapshot | None:
    try:
        return TaskSnapshot.read(project, task)
    except Gone:
        return None


def _labelled(project: Project, task: int) -> LabelledVideo:
    """What people drew, outlined or finished is truth. The rest of a prediction is a guess."""
    video = fetch_video(project, project.api.task(project.id, task))
    with TaskSnapshot.locked(project, task) as snapshot, current_run(snapshot, video) as run:
        said, rows = snapshot.folder.read_record()[1].said, run.tracks
    if project.settings.box_size and not snapshot.state.delivered and not run.report.reviewed:
        raise InputError("its points have not been sized yet")
    # Only people's own polygons are taught as they are. SAM outlines the others afresh.
    rows = rows.changed(polygons=taken(said.boxes.polygons, rows.rows_in(said.boxes), None))
    rows = rows[rows.vouched | bool(snapshot.state.delivered)].with_class_names(project.controls.labels)
    is_truth = rows.drawn | rows.has_polygon | said.is_finished(rows.frames)
    truth = rows[is_truth].changed(scores=1).with_used_classes()
    labelled = LabelledVideo(video, truth, rows[~is_truth].with_class_names(truth.class_names))
    return replace(labelled, held_out=_held_out(snapshot, labelled, np.unique(rows.frames[rows.drawn])))


def _held_out(snapshot: TaskSnapshot, labelled: LabelledVideo, drawn: Array) -> list[int]:
    """A fixed share of the frames that a person drew on, so that successive models hold out the same ones."""
    if not len(labelled.truth):
        return []
    whole = np.intersect1d(drawn, complete_frames(labelled.truth))
    chosen = [f for f in whole.tolist() if zlib.crc32(f"{snapshot.id}:{f}".encode()) % HOLD_OUT_ONE_IN == 0]
    return chosen if len(labelled.without(chosen).truth) else []
