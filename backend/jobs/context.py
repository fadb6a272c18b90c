"""What a running job holds: its work, its project, and the way it reports."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from popcat_backend.errors import Stopped, Unavailable
from popcat_backend.queue.backlog import TAKEN, Backlog, Work
from popcat_backend.studio.project import Project

from popcat.progress import Progress

CHECK_SECONDS = 0.5
STATUS_SECONDS = 4


@dataclass
class JobContext:
    work: Work
    backlog: Backlog
    project: Project
    log: logging.LoggerAdapter
    key: str | None = None  # What the labelling job was wanted for, once that is known.


class JobProgress(Progress):
    """Puts the stage into the task's status, and stops the job if it was cancelled or `check` raises.

    A `quiet` job leaves the status alone.
    """

    def __init__(self, job: JobContext, check: Callable[[], None] = lambda: None, *, quiet: bool = False) -> None:
        super().__init__()
        self.job, self.check, self.quiet = job, check, quiet
        self.current, self.checked, self.shown = "", 0.0, 0.0

    def show(self, stage: str, share: float) -> None:
        job, now = self.job, time.monotonic()
        if now - self.checked > CHECK_SECONDS:
            self.checked = now
            if not job.backlog.files(job.work, TAKEN):
                raise Stopped("it was cancelled")
            self.check()
        if stage != self.current:
            job.log.info("stage %s", stage)
        if job.work.task and not self.quiet and (stage != self.current or now - self.shown > STATUS_SECONDS):
            self.shown = now
            with suppress(Unavailable):
                job.project.set_status(
                    job.work.task, f"running: {stage}, {share:.0%}. Reload to follow the job.", check=self.check
                )
        self.current = stage

    def tell(self, note: str) -> None:
        self.job.log.info("%s", note)

    def record(self) -> None:
        for stage, seconds in self.seconds.items():
            self.job.backlog.measure("stage_seconds", stage, seconds)
