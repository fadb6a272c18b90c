"""Train one model for the project, and use it unless it is worse than the one in use."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from popcat_backend.jobs.context import JobContext, JobProgress
from popcat_backend.queue.backlog import Work
from popcat_backend.review.training import reviewed_videos
from popcat_backend.storage.records import ModelRecord, ProjectState
from popcat_backend.studio.project import Project
from popcat_backend.studio.stamps import digest

from popcat.core.tracks import Tracks
from popcat.errors import InputError
from popcat.runs.folder import staged
from popcat.train.project import LabelledVideo, score_model, train_model
from popcat.video import Video

FEWEST_FAIR_FRAMES = 3


def train(job: JobContext) -> None:
    project = job.project
    reviewed, records = reviewed_videos(project), project.folder.models()
    key = digest(
        [video.key for video in reviewed],
        project.controls.labels,
        project.settings.for_pipeline(project.config).model_dump(),
    )
    if records and records[-1].key == key:
        job.log.info("nothing has changed since model %d", records[-1].version)
        _adopt(job, records[-1])
        return
    videos = {}
    for source in reviewed:
        try:
            videos[source.task] = source.load()
        except InputError as error:
            job.log.warning("task %d is left out: %s", source.task, error)
    videos = {task: labelled for task, labelled in videos.items() if len(labelled.truth)}
    if not videos:
        raise InputError("There is nothing to train on. Submit a seed or a review first.")

    def keep_videos() -> None:
        for labelled in videos.values():
            labelled.video.path.touch()

    progress, version = JobProgress(job, keep_videos), max((record.version for record in records), default=0) + 1
    for leftover in project.folder.path.glob("models/.*"):
        shutil.rmtree(leftover)
    with staged(project.folder.model(version)) as folder:
        used = train_model(list(videos.values()), folder, project.settings.for_pipeline(project.config), progress)
        created = datetime.now(UTC).isoformat(timespec="seconds")
        record = ModelRecord(version=version, created=created, key=key, trained_on=dict(zip(videos, used, strict=True)))
        record.won = _judge(record, folder, project, videos)
        record.write(folder)
    job.log.info("model %d is %s", version, record.decision)
    progress.record()
    _adopt(job, record)


def _adopt(job: JobContext, record: ModelRecord) -> None:
    """Act on a model's record once, so that a rollback stands."""
    project = job.project
    with ProjectState.edit(project.folder.path) as state:
        if record.won and record.version > state.judged:
            state.model = record.version
        state.judged, state.training_failure = record.version, ""
    job.backlog.submit(Work("scan", project.id), "chores")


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
