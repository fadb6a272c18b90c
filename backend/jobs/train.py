"""Train one model for the project, and use it unless it is worse than the one in use."""

import shutil
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from popcat_backend.errors import Gone
from popcat_backend.jobs.context import JobContext, JobProgress
from popcat_backend.queue.backlog import Work
from popcat_backend.review.training import ReviewedVideo, reviewed_videos
from popcat_backend.storage.folders import ProjectFolder
from popcat_backend.storage.records import ModelRecord, ProjectState
from popcat_backend.studio.project import Project
from popcat_backend.studio.stamps import digest

from popcat.errors import InputError
from popcat.interface.runs import staged
from popcat.interface.tracks import spread
from popcat.interface.training import Excerpt, around, excerpt_maker, is_built_for, score_model, train_on_excerpts
from popcat.progress import part
from popcat.settings import Settings

FEWEST_FAIR_FRAMES = 3  # With fewer, chance decides which model scores more.
MOST_FAIR_FRAMES = 200  # Judging then takes less time than training.
KEPT_MODELS = 3  # Earlier ones to roll back to, beside the one in use.


def train(job: JobContext) -> None:
    project = job.project
    reviewed, records = reviewed_videos(project), project.folder.models()
    settings = project.settings.for_pipeline(project.config)
    key = digest([video.key for video in reviewed], project.controls.labels, settings.model_dump())
    if records and records[-1].key == key:
        job.log.info("nothing has changed since model %d", records[-1].version)
        _adopt(job, records[-1])
        return
    progress = JobProgress(job)
    excerpts = _excerpts(job, reviewed, settings, progress)
    if not excerpts:
        raise InputError("There is nothing to train on. Submit a seed or a review first.")

    version = max((record.version for record in records), default=0) + 1
    _remove_drafts(project.folder.model(version))
    with staged(project.folder.model(version)) as folder:
        train_on_excerpts(list(excerpts.values()), folder, settings, progress)
        record = ModelRecord(
            version=version,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            key=key,
            trained_on={task: excerpt.summary.pictured for task, excerpt in excerpts.items()},
        )
        record.won = _judge(record, folder, project, excerpts)
        record.write(folder)
    job.log.info("model %d is %s", version, record.decision)
    progress.record()
    _adopt(job, record)


def _excerpts(
    job: JobContext, reviewed: list[ReviewedVideo], settings: Settings, progress: JobProgress
) -> dict[int, Excerpt]:
    """By task. Only a video whose labels have changed since the last training is fetched and read."""
    project, excerpts = job.project, {}
    for task in set(project.folder.known_tasks()) - {source.task for source in reviewed}:
        shutil.rmtree(project.folder.examples(task), ignore_errors=True)
    make_excerpt = excerpt_maker(settings, len(reviewed))
    with progress.stage("refine") as advance:
        for number, source in enumerate(reviewed):
            step = part(advance, number / len(reviewed), (number + 1) / len(reviewed))
            step(0)
            folder = project.folder.examples(source.task)
            key = digest(source.key, project.controls.labels, settings.segmenter, settings.box_size)
            if excerpt := _kept_excerpt(folder, key):
                excerpts[source.task] = excerpt
                continue
            try:
                labelled = source.load()
            except (InputError, Gone) as error:
                job.log.warning("task %d is left out: %s", source.task, error)
                continue
            excerpts[source.task] = make_excerpt(labelled, folder, key, step)
    return {task: excerpt for task, excerpt in excerpts.items() if excerpt.summary.class_names}


def _kept_excerpt(folder: Path, key: str) -> Excerpt | None:
    """One that is out of date, or cannot be read, is removed."""
    with suppress(InputError):
        if (excerpt := Excerpt.read(folder)).summary.key == key:
            return excerpt
    _remove(folder)
    return None


def _adopt(job: JobContext, record: ModelRecord) -> None:
    """Act on a model's record once, so that a rollback stands."""
    project = job.project
    with ProjectState.edit(project.folder.path) as state:
        replaced = state.model
        if record.won and record.version > state.judged:
            state.model = record.version
        state.judged, state.training_failure = record.version, ""
        # A running job may be about to load the model that was replaced.
        _clear_old_models(project.folder, {state.model, replaced, record.version})
    job.backlog.submit(Work("scan", project.id), "chores")


def _clear_old_models(folder: ProjectFolder, needed: set[int]) -> None:
    records = folder.models()
    once_used = [record.version for record in records if record.won]
    kept = needed | set(once_used[-KEPT_MODELS - 1 :])
    for record in records:
        if record.version not in kept:
            _remove(folder.model(record.version))


def _remove(folder: Path) -> None:
    """It becomes a draft first, so that nobody finds half of it."""
    _remove_drafts(folder)
    if folder.exists():
        shutil.rmtree(folder.rename(folder.with_name(f".{folder.name}-removed")))


def _remove_drafts(folder: Path) -> None:
    """What a killed job left beside this folder."""
    for draft in folder.parent.glob(f".{folder.name}-*"):
        shutil.rmtree(draft)


def _judge(record: ModelRecord, folder: Path, project: Project, excerpts: dict[int, Excerpt]) -> bool:
    """Fill in the record's scores and decision. Returns whether the new model is to be used."""
    if project.model is None:
        record.decision = "in use: it is the first model"
        return True
    rival = ModelRecord.read(project.model)
    record.rival = rival.version
    if not is_built_for(project.model, project.settings.for_pipeline(project.config)):
        record.decision = f"in use: model {rival.version} is not the kind of detector that the settings ask for"
        return True
    fair = _fair_frames(excerpts, rival)
    record.scored_frames = sum(len(frames) for _, frames in fair)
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


def _fair_frames(excerpts: dict[int, Excerpt], rival: ModelRecord) -> list[tuple[Excerpt, list[int]]]:
    """The held-out frames that the rival did not train on or beside."""
    fair = [
        (task, frame)
        for task, excerpt in excerpts.items()
        for frame in np.setdiff1d(excerpt.summary.held_out, around(rival.trained_on.get(task, []))).tolist()
    ]
    by_task: dict[int, list[int]] = {}
    for task, frame in spread(np.array(fair, int), MOST_FAIR_FRAMES).tolist():
        by_task.setdefault(task, []).append(frame)
    return [(excerpts[task], frames) for task, frames in by_task.items()]
