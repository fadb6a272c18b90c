"""Train one model for the project, and use it unless it is worse than the one in use."""

import shutil
import zlib
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from popcat_backend.api import Json
from popcat_backend.companion import submitted_polygons, with_polygon_edits
from popcat_backend.download import fetch_video
from popcat_backend.errors import Gone
from popcat_backend.jobs.ticket import JobProgress, Ticket
from popcat_backend.labels import newest_run
from popcat_backend.project import Project
from popcat_backend.situation import Situation
from popcat_backend.stamps import digest
from popcat_backend.store import ModelRecord, ProjectState
from popcat_backend.work import Work

from popcat.boxes import Array
from popcat.errors import InputError
from popcat.runs import staged
from popcat.tracks import Tracks
from popcat.train.lessons import complete_frames
from popcat.train.project import LabelledVideo, score_model, train_model
from popcat.video import Video

HOLD_OUT_ONE_IN = 4
FEWEST_FAIR_FRAMES = 3


def train(ticket: Ticket) -> None:
    project = ticket.project
    annotated = project.api.tasks(project.id, "id,data", ("total_annotations", "greater", 0))
    ids = sorted({task["data"].get("segment_of", task["id"]) for task in annotated})
    situations = [situation for id_ in ids if (situation := _situation(project, id_)) and situation.submits]
    polygons, records = submitted_polygons(project), project.folder.models()
    key = digest(
        [([submit.key for submit in s.submits], polygons.get(s.id)) for s in situations],
        project.controls.labels,
        project.settings.for_pipeline(project.config).model_dump(),
    )
    if records and records[-1].key == key:
        ticket.log.info("nothing has changed since model %d", records[-1].version)
        _adopt(ticket, records[-1])
        return
    videos = {}
    for situation in situations:
        try:
            videos[situation.id] = _labelled(situation, polygons.get(situation.id, {}))
        except InputError as error:
            ticket.log.warning("task %d is left out: %s", situation.id, error)
    videos = {task: labelled for task, labelled in videos.items() if len(labelled.truth)}
    if not videos:
        raise InputError("There is nothing to train on. Submit a seed or a review first.")

    def keep_videos() -> None:
        for labelled in videos.values():
            labelled.video.path.touch()

    progress, version = JobProgress(ticket, keep_videos), max((record.version for record in records), default=0) + 1
    for leftover in project.folder.path.glob("models/.*"):
        shutil.rmtree(leftover)
    with staged(project.folder.model(version)) as folder:
        used = train_model(list(videos.values()), folder, project.settings.for_pipeline(project.config), progress)
        created = datetime.now(UTC).isoformat(timespec="seconds")
        record = ModelRecord(version=version, created=created, key=key, trained_on=dict(zip(videos, used, strict=True)))
        record.won = _judge(record, folder, project, videos)
        record.write(folder)
    ticket.log.info("model %d is %s", version, record.decision)
    progress.record()
    _adopt(ticket, record)


def _adopt(ticket: Ticket, record: ModelRecord) -> None:
    """Act on a model's record once, so that a rollback stands."""
    project = ticket.project
    with ProjectState.edit(project.folder.path) as state:
        if record.won and record.version > state.judged:
            state.model = record.version
        state.judged, state.training_failure = record.version, ""
    ticket.backlog.submit(Work("scan", project.id), "chores")


def _situation(project: Project, task: int) -> Situation | None:
    try:
        return Situation.read(project, task)
    except Gone:
        return None


def _labelled(situation: Situation, edits: dict[int, Json]) -> LabelledVideo:
    """Seeds, anchors and Done reviews are truth. The rest of a prediction is a guess."""
    video = fetch_video(situation.project, situation.task)
    review, labels = situation.review(video), situation.project.controls.labels
    said, run = review.guidance, newest_run(situation, with_polygons=False)
    if situation.is_done:
        rows = review.vouched.changed(scores=1)
    elif run and situation.state.delivered == situation.state.wanted:
        # The newest prediction holds the person's boxes already, at their real size in fixed-box mode.
        rows = run.tracks
    elif situation.project.settings.box_size:
        raise InputError("its points have not been sized yet")
    else:
        rows = Tracks.join([said.seeds, said.previous])
    rows, outlined = with_polygon_edits(rows.with_class_names(labels), edits, video.size_wh, final=situation.is_done)
    is_truth = outlined | (rows.scores == 1)
    used = [rows.class_names[index] for index in np.unique(rows.classes[is_truth])]
    labelled = LabelledVideo(video, rows[is_truth].with_class_names(used), rows[~is_truth].with_class_names(used))
    return replace(labelled, held_out=_held_out(situation, labelled, np.unique(said.seeds.frames)))


def _held_out(situation: Situation, labelled: LabelledVideo, drawn: Array) -> list[int]:
    """A fixed share of the frames that a person drew on, so that successive models hold out the same ones."""
    if not len(labelled.truth):
        return []
    whole = np.intersect1d(drawn, complete_frames(labelled.truth))
    chosen = [f for f in whole.tolist() if zlib.crc32(f"{situation.id}:{f}".encode()) % HOLD_OUT_ONE_IN == 0]
    return chosen if len(labelled.without(chosen).truth) else []


def _judge(record: ModelRecord, folder: Path, project: Project, videos: dict[int, LabelledVideo]) -> bool:
    """Fill in the record's scores and decision. Returns whether the new model is to be used."""
    if project.model is None:
        record.decision = "in use: it is the first model"
        return True
    rival = ModelRecord.read(project.model)
    fair: list[tuple[Video, Tracks]] = []
    for task, labelled in videos.items():
        frames = np.setdiff1d(labelled.held_out, rival.trained_on.get(task, []))
        fair.append((labelled.video, labelled.truth[np.isin(labelled.truth.frames, frames)]))
        record.scored_frames += len(frames)
    record.rival = rival.version
    if record.scored_frames < FEWEST_FAIR_FRAMES:
        record.decision = (
            f"in use: too few drawn frames ({record.scored_frames}) that neither model trained on, so the newer wins"
        )
        return True
    score, rival_score = (
        round(score_model(model, fair, project.config.device), 1) for model in (folder, project.model)
    )
    record.score, record.rival_score = score, rival_score
    record.decision = (
        f"in use: it scores no worse than model {rival.version}"
        if score >= rival_score
        else f"not used: it scores worse than model {rival.version}"
    )
    return score >= rival_score
