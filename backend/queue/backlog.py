"""The queue. What must be done is a file in the data folder; RQ only hands it to a worker.

So nothing is lost when Redis is emptied or a worker dies: `sweep` hands out whatever is pending and is neither
waiting in RQ nor locked by a living process.
"""

import math
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from popcat_backend.config import Config
from popcat_backend.queue.liveness import Attempts, is_locked
from popcat_backend.storage.folders import DataFolder
from redis import Redis, RedisError
from rq import Queue
from rq.serializers import JSONSerializer
from rq.utils import as_text

from popcat.errors import PopcatError

# The queues of each worker, in order of priority.
QUICK_QUEUES = ("quick",)  # What a person is waiting for, and needs no model.
CHORE_QUEUES = ("chores", "imports")
HEAVY_QUEUES = ("seeds", "opened", "bulk")
QUEUES = QUICK_QUEUES + CHORE_QUEUES + HEAVY_QUEUES
TAKEN = ".taken"
SCAN_REST_SECONDS = 30  # Between scans that nothing but a page load has asked for.
SCAN_REST_FACTOR = 5  # A large project rests this many times as long as its scan took, or it would do little else.
_PENDING_FILE = re.compile(rf"([a-z_]+-\d+-\d+)\.({'|'.join(QUEUES)})({TAKEN})?")
_WEEK = 7 * 24 * 3600  # Longer than any job.


@dataclass(frozen=True)
class Work:
    kind: str
    project: int
    task: int = 0

    def __post_init__(self) -> None:
        if not (0 < self.project < 2**63 and 0 <= self.task < 2**63):
            raise ValueError(f"Expected ids from 1, got project {self.project} and task {self.task}")

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.project}-{self.task}"

    @classmethod
    def named(cls, name: str) -> "Work":
        kind, project, task = name.split("-")
        return cls(kind, int(project), int(task))


class Backlog:
    """A pending file is named `<work>.<queue>`, and gains `.taken` when a job starts on it.

    A request that arrives during the job makes a new file, and so exactly one more run.
    """

    def __init__(self, config: Config, timeout: float | None = 10) -> None:
        self.data = DataFolder(config.data_dir)
        self.folder, self.attempts = self.data.pending, Attempts(self.data)
        self.folder.mkdir(parents=True, exist_ok=True)
        url, private = config.redis_url.get_secret_value(), self.data.redis_address
        if not url and not private.exists():
            raise PopcatError("There is no Redis. Start `popcat-backend serve`, or set REDIS_URL.")
        self.redis = Redis.from_url(
            url or private.read_text(), socket_connect_timeout=timeout, socket_timeout=timeout, retry=None
        )
        self.queues = {name: Queue(f"popcat-{name}", self.redis, serializer=JSONSerializer) for name in QUEUES}

    def submit(self, work: Work, queue: str, delay: float = 0) -> None:
        with suppress(RedisError):
            self.redis.delete(self._key("failures", work))
            self.postpone(work, delay)
        (self.folder / f"{work.name}.{queue}").touch()
        with suppress(RedisError):
            self._dispatch(work, queue)

    def catch_up(self) -> None:
        """Look over every project that has been seen."""
        for folder in self.data.project_folders():
            self.submit(Work("scan", folder.id), "chores")

    def set_polled(self, project: int, polled: bool) -> None:
        """A project is polled while Label Studio has no webhook by which to tell of its submits."""
        (self.redis.sadd if polled else self.redis.srem)("popcat:polled", project)

    def poll(self) -> None:
        for project in self.redis.smembers("popcat:polled"):
            work = Work("poll", int(project))
            if not self.files(work):
                self.submit(work, "quick")

    def scan_is_due(self, project: int) -> bool:
        return not self.files(Work("scan", project)) and self.first_time(f"scan:{project}", SCAN_REST_SECONDS)

    def rest_after_scan(self, project: int, took: float) -> None:
        seconds = max(SCAN_REST_SECONDS, SCAN_REST_FACTOR * took)
        self.redis.set(f"popcat:recent:scan:{project}", 1, ex=math.ceil(seconds))

    def has_changed(self, what: str, value: str) -> bool:
        """Whether this is another value than was last given for the same thing. Without Redis, it is."""
        key = f"popcat:last:{what}"
        try:
            before = self.redis.get(key)
            self.redis.set(key, value, ex=_WEEK)
        except RedisError:
            return True
        return before != value.encode()

    def first_time(self, what: str, seconds: float) -> bool:
        """False if the same thing was asked within these seconds. Without Redis, everything is new."""
        try:
            return bool(self.redis.set(f"popcat:recent:{what}", 1, nx=True, px=math.ceil(seconds * 1000)))
        except RedisError:
            return True

    def pending(self) -> Iterator[tuple[Work, str]]:
        """Each piece of work, oldest first, with the most urgent queue that it was asked on."""
        files = []
        for file in self.folder.iterdir():
            if parts := _PENDING_FILE.fullmatch(file.name):
                with suppress(FileNotFoundError):
                    files.append((QUEUES.index(parts[2]), file.stat().st_mtime, parts[1]))
        queues: dict[str, int] = {}
        for rank, _, name in sorted(files):
            queues.setdefault(name, rank)
        return ((Work.named(name), QUEUES[rank]) for name, rank in queues.items())

    def files(self, work: Work, ending: str | None = None) -> list[Path]:
        endings = ("", TAKEN) if ending is None else (ending,)
        return [
            file for queue in QUEUES for end in endings if (file := self.folder / f"{work.name}.{queue}{end}").exists()
        ]

    def sweep(self) -> None:
        waiting = {queue: {id_.rpartition("_")[0] for id_ in self.queues[queue].get_job_ids()} for queue in QUEUES}
        for work, queue in self.pending():
            if work.name not in waiting[queue]:
                self._dispatch(work, queue)

    def hand_out_again(self, work: Work) -> None:
        """After a job, what was asked during it need not wait for the next sweep."""
        with suppress(RedisError):
            for file in self.files(work, "")[:1]:
                self._dispatch(work, file.suffix.removeprefix("."))

    def _dispatch(self, work: Work, queue: str) -> None:
        if self.waits_for(work) or self.is_running(work):
            return
        with self.redis.lock(self._key("dispatch", work), timeout=2, sleep=0.01, blocking_timeout=0.3):
            last = self.redis.get(self._key("job", work))
            if last and self.queues[queue].get_job_position(as_text(last)) is not None:
                return
            id_ = f"{work.name}_{uuid.uuid4().hex[:8]}"
            self.redis.set(self._key("job", work), id_, ex=_WEEK)
            self.queues[queue].enqueue(
                "popcat_backend.jobs.run.perform",
                work.name,
                job_id=id_,
                job_timeout=_WEEK,
                result_ttl=600,
                failure_ttl=600,
            )

    def lock(self, work: Work) -> FileLock:
        """Held while a job runs."""
        return FileLock(self.data.locks / work.name, timeout=1)

    def is_running(self, work: Work) -> bool:
        return bool(self.files(work, TAKEN)) and is_locked(self.data.locks / work.name)

    def take(self, work: Work) -> bool:
        """Mark the work as started, unless there is nothing to do now."""
        if self.waits_for(work):
            return False
        for file in self.files(work, ""):
            with suppress(FileNotFoundError):
                file.replace(file.with_name(file.name + TAKEN))
        return bool(self.files(work, TAKEN))

    def finish(self, work: Work) -> None:
        for file in self.files(work, TAKEN):
            file.unlink(missing_ok=True)
        self.attempts.forget(work.name)
        with suppress(RedisError):
            self.redis.delete(self._key("failures", work))

    def cancel(self, work: Work) -> None:
        """A running job notices at its next report of progress."""
        for file in self.files(work):
            file.unlink(missing_ok=True)
        self.attempts.forget(work.name)

    def postpone(self, work: Work, seconds: float) -> None:
        self.redis.set(self._key("after", work), time.time() + seconds, px=round(seconds * 1000) + 1)

    def waits_for(self, work: Work) -> float:
        return max(float(self.redis.get(self._key("after", work)) or 0) - time.time(), 0)

    def count_failure(self, work: Work, kind: str) -> int:
        """How often the work has failed in this way since it was last asked for."""
        try:
            return int(self.redis.hincrby(self._key("failures", work), kind))
        except RedisError:
            return 1

    def note_cause(self, work: Work, cause: str | None) -> None:
        """Keep why a job last failed, for `jobs list` and `doctor`: not every job has a task with a status."""
        with suppress(RedisError):
            if cause:
                self.redis.set(self._key("cause", work), cause, ex=_WEEK)
            else:
                self.redis.delete(self._key("cause", work))

    def causes(self) -> dict[Work, str]:
        found = {as_text(key): self.redis.get(key) for key in self.redis.scan_iter("popcat:cause:*", count=1000)}
        return {Work.named(key.rpartition(":")[2]): as_text(cause) for key, cause in sorted(found.items()) if cause}

    def measure(self, metric: str, label: str, amount: float = 1) -> None:
        with suppress(RedisError):
            self.redis.hincrbyfloat(f"popcat:metrics:{metric}", label, amount)

    def measured(self, metric: str) -> dict[str, float]:
        return {as_text(label): float(value) for label, value in self.redis.hgetall(f"popcat:metrics:{metric}").items()}

    @staticmethod
    def _key(what: str, work: Work) -> str:
        return f"popcat:{what}:{work.name}"
