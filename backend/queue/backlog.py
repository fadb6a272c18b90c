"""The queue. What must be done is a file in the data folder; RQ only hands it to a worker.

So nothing is lost when Redis is emptied or a worker dies: `sweep` hands out whatever is pending and is neither
waiting in RQ nor locked by a living process.
"""

import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from popcat_backend.config import Config
from redis import Redis, RedisError
from rq import Queue
from rq.serializers import JSONSerializer
from rq.utils import as_text

from popcat.errors import PopcatError

# In order of priority. A quick worker keeps statuses and bookkeeping moving while a heavy one runs the models.
QUICK_QUEUES = ("quick", "chores")
HEAVY_QUEUES = ("seeds", "opened", "bulk")
QUEUES = QUICK_QUEUES + HEAVY_QUEUES
TAKEN = ".taken"
_LONGEST_JOB = 7 * 24 * 3600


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


def private_redis_file(config: Config) -> Path:
    """Where `serve` notes the address of its private Redis, for the other commands."""
    return config.data_dir / "redis-url"


class Backlog:
    """A pending file is named `<work>.<queue>`, and gains `.taken` when a job starts on it.

    A request that arrives during the job makes a new file, and so exactly one more run.
    """

    def __init__(self, config: Config, timeout: float | None = 10) -> None:
        self.folder = config.data_dir / "pending"
        self.folder.mkdir(parents=True, exist_ok=True)
        url, private = config.redis_url.get_secret_value(), private_redis_file(config)
        if not url and not private.exists():
            raise PopcatError("There is no Redis. Start `popcat-backend serve`, or set REDIS_URL.")
        self.redis = Redis.from_url(
            url or private.read_text(), socket_connect_timeout=timeout, socket_timeout=timeout, retry=None
        )
        self.queues = {name: Queue(f"popcat-{name}", self.redis, serializer=JSONSerializer) for name in QUEUES}

    def submit(self, work: Work, queue: str, delay: float = 0) -> None:
        with suppress(RedisError):
            self.redis.delete(self._key("tries", work))
            self.postpone(work, delay)
        (self.folder / f"{work.name}.{queue}").touch()
        with suppress(RedisError):
            self._dispatch(work, queue)

    def catch_up(self) -> None:
        """Look over every project that has been seen."""
        for folder in self.folder.with_name("projects").glob("*"):
            self.submit(Work("scan", int(folder.stem)), "chores")

    def first_time(self, what: str, seconds: int) -> bool:
        """False if the same thing was asked within these seconds. Without Redis, everything is new."""
        try:
            return bool(self.redis.set(f"popcat:recent:{what}", 1, nx=True, ex=seconds))
        except RedisError:
            return True

    def pending(self) -> Iterator[tuple[Work, str]]:
        """Each piece of work, oldest first, with the most urgent queue that it was asked on."""
        files = []
        for file in self.folder.iterdir():
            with suppress(FileNotFoundError):
                name, queue = file.name.split(".")[:2]
                files.append((QUEUES.index(queue), file.stat().st_mtime, name))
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

    def _dispatch(self, work: Work, queue: str) -> None:
        if self.waits_for(work) or self.is_running(work):
            return
        with self.redis.lock(self._key("dispatch", work), timeout=2, sleep=0.01, blocking_timeout=0.3):
            last = self.redis.get(self._key("job", work))
            if last and self.queues[queue].get_job_position(as_text(last)) is not None:
                return
            id_ = f"{work.name}_{uuid.uuid4().hex[:8]}"
            self.redis.set(self._key("job", work), id_, ex=_LONGEST_JOB)
            self.queues[queue].enqueue(
                "popcat_backend.jobs.run.perform",
                work.name,
                job_id=id_,
                job_timeout=_LONGEST_JOB,
                result_ttl=600,
                failure_ttl=600,
            )

    def lock(self, work: Work) -> FileLock:
        """Held while a job runs. The system frees it when the process dies."""
        return FileLock(self.folder.with_name("locks") / work.name, timeout=1)

    def is_running(self, work: Work) -> bool:
        if not self.files(work, TAKEN):
            return False
        try:
            with self.lock(work).acquire(timeout=0):
                return False
        except Timeout:
            return True

    def take(self, work: Work) -> int:
        """Mark the work as started, and return which try this is: 0 if there is nothing to do now."""
        if self.waits_for(work):
            return 0
        for file in self.files(work, ""):
            file.replace(file.with_name(file.name + TAKEN))
        return int(self.redis.incr(self._key("tries", work))) if self.files(work, TAKEN) else 0

    def finish(self, work: Work) -> None:
        for file in self.files(work, TAKEN):
            file.unlink(missing_ok=True)
        with suppress(RedisError):
            self.redis.delete(self._key("tries", work), self._key("kills", work))

    def cancel(self, work: Work) -> None:
        """A running job notices at its next report of progress."""
        for file in self.files(work):
            file.unlink(missing_ok=True)

    def postpone(self, work: Work, seconds: float) -> None:
        self.redis.set(self._key("after", work), time.time() + seconds, px=round(seconds * 1000) + 1)

    def waits_for(self, work: Work) -> float:
        return max(float(self.redis.get(self._key("after", work)) or 0) - time.time(), 0)

    def count_kills(self, work: Work, change: int) -> int:
        """A job adds 1 as it starts and takes it off as it ends, so what remains is the tries that were killed."""
        return int(self.redis.incrby(self._key("kills", work), change))

    def measure(self, metric: str, label: str, amount: float = 1) -> None:
        with suppress(RedisError):
            self.redis.hincrbyfloat(f"popcat:metrics:{metric}", label, amount)

    def measured(self, metric: str) -> dict[str, float]:
        return {as_text(label): float(value) for label, value in self.redis.hgetall(f"popcat:metrics:{metric}").items()}

    @staticmethod
    def _key(what: str, work: Work) -> str:
        return f"popcat:{what}:{work.name}"
