"""What the project's model may learn from each video."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from popcat_backend.errors import Gone
from popcat_backend.review.labels import newest_run
from popcat_backend.review.snapshot import TaskSnapshot
from popcat_backend.studio.api import Json
from popcat_backend.studio.download import fetch_video
from popcat_backend.studio.polygon_project import submitted_polygons, with_polygon_edits
from popcat_backend.studio.project import Project
from popcat_backend.studio.stamps import digest

from popcat.core.boxes import Array
from popcat.core.sampling import complete_frames
from popcat.core.tracks import Tracks
from popcat.errors import InputError
from popcat.train.excerpt import LabelledVideo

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
    polygons = submitted_polygons(project)
    return [
        ReviewedVideo(
            s.id,
            digest([submit.key for submit in s.submits], polygons.get(s.id)),
            partial(_labelled, s, polygons.get(s.id, {})),
        )
        for s in snapshots
    ]


def _snapshot(project: Project, task: int) -> TaskSnapshot | None:
    try:
        return TaskSnapshot.read(project, task)
    except Gone:
        return None


def _labelled(snapshot: TaskSnapshot, edits: dict[int, Json]) -> LabelledVideo:
    """Seeds, anchors and Done reviews are truth. The rest of a prediction is a guess."""
    video = fetch_video(snapshot.project, snapshot.task)
    review, labels = snapshot.review(video), snapshot.project.controls.labels
    said, run = review.guidance, newest_run(snapshot, with_polygons=False)
    if snapshot.is_done:
        rows = review.vouched.changed(scores=1)
    elif run and snapshot.state.delivered == snapshot.state.wanted:
        # The newest prediction holds the person's boxes already, at their real size in fixed-box mode.
        rows = run.tracks
    elif snapshot.project.settings.box_size:
        raise InputError("its points have not been sized yet")
    else:
        rows = Tracks.concat([said.seeds, said.previous])
    rows, outlined = with_polygon_edits(rows.with_class_names(labels), edits, video.size_wh, final=snapshot.is_done)
    is_truth = outlined | (rows.scores == 1)
    used = [rows.class_names[index] for index in np.unique(rows.classes[is_truth])]
    labelled = LabelledVideo(video, rows[is_truth].with_class_names(used), rows[~is_truth].with_class_names(used))
    return replace(labelled, held_out=_held_out(snapshot, labelled, np.unique(said.seeds.frames)))


def _held_out(snapshot: TaskSnapshot, labelled: LabelledVideo, drawn: Array) -> list[int]:
    """A fixed share of the frames that a person drew on, so that successive models hold out the same ones."""
    if not len(labelled.truth):
        return []
    whole = np.intersect1d(drawn, complete_frames(labelled.truth))
    chosen = [f for f in whole.tolist() if zlib.crc32(f"{snapshot.id}:{f}".encode()) % HOLD_OUT_ONE_IN == 0]
    return chosen if len(labelled.without(chosen).truth) else []
