"""The function that RQ calls for every job, and what happens when one fails."""

import errno
import logging
from contextlib import suppress
from importlib import import_module

from filelock import Timeout
from popcat_backend.config import Config
from popcat_backend.errors import Gone, Stopped, Unavailable
from popcat_backend.jobs.context import JobContext
from popcat_backend.jobs.deleted import clear_if_deleted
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
    "poll": ("scan", "poll"),
    "label": ("label", "label"),
    "answer": ("answer", "answer"),
    "polygons": ("polygons", "refresh_polygons"),
    "train": ("train", "train"),
}
MODEL_JOBS = {"label", "train"}  # The kinds that only the heavy worker runs.
MODEL_MODULES = ("popcat.pipeline", "popcat.refine.sam2")  # What those import as they go.
MOST_KILLS = 8  # A job can also die for another's use of memory, or with its machine.
MOST_TRIES = 4  # For a failure that may pass. With the waits below, they span 21 s.
FIRST_WAIT, LONGEST_WAIT = 3, 60


def import_jobs(*, with_models: bool) -> None:
    for kind, (module, _) in JOBS.items():
        if with_models or kind not in MODEL_JOBS:
            import_module(f"popcat_backend.jobs.{module}")
    for module in MODEL_MODULES if with_models else ():
        import_module(module)


def perform(name: str) -> None:
    config, work = Config.load(), Work.named(name)
    backlog = Backlog(config)
    context = {"context": f"project={work.project} task={work.task or '-'} job={work.kind}"}
    log = logging.LoggerAdapter(logging.getLogger("popcat.job"), context)
    with suppress(Timeout), backlog.lock(work):
        if not backlog.take(work):
            return
        kills = backlog.attempts.deaths(work.name)
        if kills > MOST_KILLS:
            log.error("failed: its process was killed even while saying so")
            backlog.note_cause(work, _killed(kills))
            wait = 0.0
        else:
            with backlog.attempts.marked(work.name):
                wait = _attempt(config, work, backlog, log, kills)
        if wait:
            with suppress(RedisError):
                backlog.postpone(work, wait)
        else:
            backlog.finish(work)
    backlog.hand_out_again(work)


def _attempt(config: Config, work: Work, backlog: Backlog, log: logging.LoggerAdapter, kills: int) -> float:
    """Run the job. Returns the seconds after which to try again, or 0 if it has ended."""
    job, level = None, logging.DEBUG if work.kind == "poll" else logging.INFO
    try:
        job = JobContext(work, backlog, _open_project(config, work, backlog), log)
        if kills >= MOST_KILLS:
            raise InputError(_killed(kills))
        module, function = JOBS[work.kind]
        log.log(level, "started")
        backlog.measure("jobs", work.kind)
        getattr(import_module(f"popcat_backend.jobs.{module}"), function)(job)
        log.log(level, "finished")
    except (Gone, Stopped) as reason:
        log.info("ended early: %s", reason)
        if isinstance(reason, Gone) and work.kind in ("scan", "poll"):
            backlog.set_polled(work.project, False)
    except Exception as error:
        return _after_failure(error, work, backlog, log, job)
    backlog.note_cause(work, None)
    return 0


def _open_project(config: Config, work: Work, backlog: Backlog) -> Project:
    try:
        return Project(config, work.project)
    except Gone:
        clear_if_deleted(config, backlog, work)
        raise


def _after_failure(
    error: Exception, work: Work, backlog: Backlog, log: logging.LoggerAdapter, job: JobContext | None
) -> float:
    """Say what went wrong. Returns the seconds after which to try again, or 0 to give up."""
    cause, outage = _cause(error), _is_outage(error)
    if not (outage or isinstance(error, PopcatError)):
        log.exception("unexpected error")
    tries = backlog.count_failure(work, "outage" if outage else "other")
    wait = min(FIRST_WAIT * 2 ** min(tries - 1, 10), LONGEST_WAIT)
    passing = outage or (not isinstance(error, InputError) and tries < MOST_TRIES)
    log.warning("%s: %s", f"will try again in {wait} s" if passing else "failed", cause)
    backlog.measure("failures", work.kind)
    backlog.note_cause(work, cause)
    try:
        if job:
            _report(job, cause, passing=passing)
    except Exception as unreported:
        if _is_outage(unreported):
            return wait
        log.warning("the status could not be set: %s", unreported)
    return wait if passing else 0


def _is_outage(error: Exception) -> bool:
    """A failure that is no fault of the job's, and that the job waits out."""
    return isinstance(error, Unavailable | RedisError) or _disk_is_full(error)


def _killed(times: int) -> str:
    return f"The job's process was killed {times} times, most likely for lack of memory."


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
