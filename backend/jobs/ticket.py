"""What a running job holds: its work, its project, and the way it reports."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from popcat_backend.errors import Stopped, Unavailable
from popcat_backend.project import Project
from popcat_backend.work import TAKEN, Backlog, Work

from popcat.progress import Progress

CHECK_SECONDS = 0.5
STATUS_SECONDS = 4


@dataclass
class Ticket:
    work: Work
    backlog: Backlog
    project: Project
    log: logging.LoggerAdapter
    key: str | None = None  # The revision being made, once that is known.


class JobProgress(Progress):
    """Puts the stage into the task's status, and stops the job if it was cancelled or `check` raises."""

    def __init__(self, ticket: Ticket, check: Callable[[], None] = lambda: None) -> None:
        super().__init__()
        self.ticket, self.check = ticket, check
        self.current, self.checked, self.shown = "", 0.0, 0.0

    def show(self, stage: str, share: float) -> None:
        ticket, now = self.ticket, time.monotonic()
        if now - self.checked > CHECK_SECONDS:
            self.checked = now
            if not ticket.backlog.files(ticket.work, TAKEN):
                raise Stopped("it was cancelled")
            self.check()
        if stage != self.current:
            ticket.log.info("stage %s", stage)
        if ticket.work.task and (stage != self.current or now - self.shown > STATUS_SECONDS):
            self.shown = now
            with suppress(Unavailable):
                ticket.project.set_status(
                    ticket.work.task, f"running: {stage}, {share:.0%}. {' '.join(self.notes)}", check=self.check
                )
        self.current = stage

    def tell(self, note: str) -> None:
        self.ticket.log.info("%s", note)

    def record(self) -> None:
        for stage, seconds in self.seconds.items():
            self.ticket.backlog.measure("stage_seconds", stage, seconds)
