"""The function that RQ calls for every job, and what happens when one fails."""

import errno
import logging
from contextlib import suppress
from importlib import import_module

from filelock import Timeout
from popcat_backend.config import Config
from popcat_backend.errors import Gone, Stopped, Unavailable
from popcat_backend.jobs.context import JobContext
from popcat_backend.queue.backlog import Backlog, Work
from popcat_backend.storage.records import ProjectState, TaskState
from popcat_backend.studio.project import Project
from redis import RedisError

from popcat.errors import InputError, PopcatError

# Each kind's module and function. They are imported on use, so that the quick worker never loads torch.
JOBS = {
    "sync": ("sync", "sync"),
    "open": ("sync", "ask"),
    "retrieve": ("sync", "ask"),
    "scan": ("scan", "scan"),
    "label": ("label", "label"),
    "polygons": ("deliver", "refresh_polygons"),
    "train": ("train", "train"),
}
MOST_KILLS = 8
MOST_TRIES = 4
FIRST_WAIT, LONGEST_WAIT = 3, 60


def perform(name: str) -> None:
    config, work = Config.load(), Work.named(name)
    backlog = Backlog(config)
    context = {"context": f"project={work.project} task={work.task or '-'} job={work.kind}"}
    log = logging.LoggerAdapter(logging.getLogger("popcat.job"), context)
    with suppress(Timeout), backlog.lock(work):
        if tries := backlog.take(work):
            kills = backlog.count_kills(work, 1) - 1
            again = _attempt(config, work, backlog, log, tries - kills, kills)
            with suppress(RedisError):
                backlog.count_kills(work, -1)
                backlog.postpone(work, again)
            if not again:
                backlog.finish(work)


def _attempt(config: Config, work: Work, backlog: Backlog, log: logging.LoggerAdapter, tries: int, kills: int) -> float:
    """Run the job. Returns the seconds after which to try again, or 0 if it has ended."""
    job = None
    try:
        job = JobContext(work, backlog, Project(config, work.project), log)
        if kills >= MOST_KILLS:
            raise InputError(f"The job's process was killed {kills} times, most likely for lack of memory.")
        module, function = JOBS[work.kind]
        log.info("started")
        backlog.measure("jobs", work.kind)
        getattr(import_module(f"popcat_backend.jobs.{module}"), function)(job)
        log.info("finished")
        return 0
    except (Gone, Stopped) as reason:
        log.info("ended early: %s", reason)
        return 0
    except Exception as error:
        if not isinstance(error, PopcatError):
            log.exception("unexpected error")
        backlog.measure("failures", work.kind)
        cause, wait = _cause(error), min(FIRST_WAIT * 2 ** min(tries - 1, 10), LONGEST_WAIT)
        lasting = isinstance(error, Unavailable | RedisError) or _disk_is_full(error)
        passing = lasting or (not isinstance(error, InputError) and tries < MOST_TRIES)
        log.warning("%s: %s", f"will try again in {wait} s" if passing else "failed", cause)
        try:
            if job:
                _report(job, cause, passing=passing)
        except (Gone, InputError):
            return 0
        except (Unavailable, OSError):
            return wait
        return wait if passing else 0


def _disk_is_full(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def _cause(error: Exception) -> str:
    if _disk_is_full(error):
        return "The backend's disk is full. Free some space, and the job will go on."
    if isinstance(error, PopcatError):
        return str(error)
    return f"The backend failed ({type(error).__name__}). Its log has the details."


def _report(job: JobContext, cause: str, *, passing: bool) -> None:
    project, task = job.project, job.work.task
    if job.work.kind == "train":
        with ProjectState.edit(project.folder.path) as project_state:
            project_state.training_failure = cause
    if not task:
        return
    if job.work.kind == "label" and not passing:
        with TaskState.edit(project.folder.task(task)) as state:
            state.failed, state.failure = job.key or state.wanted, cause
    project.set_status(task, f"waiting to try again: {cause}" if passing else f"failed: {cause}")
