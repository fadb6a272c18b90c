"""One worker: `python -m popcat_backend.queue.worker ROLE`. `serve` and `worker` keep one of each role alive.

It runs its jobs in its own process. So it never forks, which macOS does not survive, and no job pays for imports.
A job that crashes takes the worker with it: the worker is started again, and `liveness.Attempts` counts the death.
"""

import gc
import logging
import os
import signal
import sys
import time
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import psutil
from popcat_backend.config import Config
from popcat_backend.logs import configure_logging
from popcat_backend.queue.backlog import CHORE_QUEUES, HEAVY_QUEUES, QUICK_QUEUES, Backlog
from popcat_backend.queue.liveness import Attempts, seated
from redis import RedisError
from rq import SimpleWorker
from rq.serializers import JSONSerializer

log = logging.getLogger("popcat.worker")


@dataclass(frozen=True)
class Role:
    """`most_gb` is the memory that a worker may still hold after a job, well above what its imports take."""

    queues: tuple[str, ...]
    niceness: int
    most_gb: float
    runs_models: bool = False


# Someone is waiting for the quick worker, and Label Studio gives the web process one second: the others yield to both.
ROLES = {
    "quick": Role(QUICK_QUEUES, niceness=0, most_gb=1),
    "chores": Role(CHORE_QUEUES, niceness=5, most_gb=1),
    "heavy": Role(HEAVY_QUEUES, niceness=10, most_gb=1.5, runs_models=True),
}


class WarmWorker(SimpleWorker):
    def __init__(self, role: Role, backlog: Backlog) -> None:
        queues = [backlog.queues[name] for name in role.queues]
        super().__init__(queues, connection=backlog.redis, serializer=JSONSerializer, worker_ttl=60)
        self.role, self.attempts = role, backlog.attempts
        self.max_connection_wait_time = 5

    def subscribe(self) -> None:
        """RQ's remote commands are for forked jobs, and the thread that listens for them can hold up an exit."""

    def request_stop(self, signum: Any, frame: Any) -> None:
        """RQ would finish the job first."""
        leave(self.attempts)

    def execute_job(self, job: Any, queue: Any) -> None:
        super().execute_job(job, queue)
        if self.role.runs_models:
            gc.collect()
        # Only the end of a process is sure to give memory back. A GPU's context also keeps an error for good.
        used_gpu = "torch" in sys.modules and sys.modules["torch"].cuda.is_initialized()
        held_gb = psutil.Process().memory_info().rss / 2**30
        if used_gpu or held_gb > self.role.most_gb:
            log.info("A worker holds %.1f GB after its job, and makes way for a fresh one.", held_gb)
            sys.exit(0)


def leave(attempts: Attempts) -> None:
    """End now, as asked. A running job stays pending, and resumes."""
    attempts.withdraw_own()
    os._exit(0)


def warm_up(role: Role, seat: str, attempts: Attempts) -> None:
    """Import what the jobs need. If that fails or kills the worker, it is left to a job, which can tell its user."""
    warming = f"warming-{seat}"
    if attempts.deaths(warming):
        attempts.forget(warming)
        return
    with attempts.marked(warming):
        try:
            import_module("popcat_backend.jobs.run").import_jobs(with_models=role.runs_models)
        except Exception:
            log.exception("The worker %s could not import its jobs.", seat)


def wait_for_redis(backlog: Backlog) -> None:
    warned = False
    while True:
        try:
            backlog.redis.ping()
            return
        except RedisError as error:
            if not warned:
                log.warning("Waiting for Redis: %s", error)
            warned = True
            time.sleep(1)


def work(name: str) -> None:
    configure_logging()
    config, role = Config.load(), ROLES[name]
    backlog = Backlog(config, timeout=None)
    signal.signal(signal.SIGTERM, lambda *_: leave(backlog.attempts))
    with seated(backlog.data, name) as seat:
        os.nice(role.niceness)
        warm_up(role, seat, backlog.attempts)
        wait_for_redis(backlog)
        try:
            WarmWorker(role, backlog).work(logging_level="WARNING")
        except RedisError as error:
            log.warning("The %s worker lost Redis (%s).", name, type(error).__name__)


if __name__ == "__main__":
    work(sys.argv[1])
