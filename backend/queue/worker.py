"""One RQ worker: `python -m popcat_backend.worker quick|heavy`. `popcat-backend worker` keeps one of each alive."""

import logging
import os
import sys
from importlib import import_module

from popcat_backend.config import Config
from popcat_backend.logs import configure_logging
from popcat_backend.queue.backlog import HEAVY_QUEUES, QUICK_QUEUES, Backlog
from redis import RedisError
from rq import Worker
from rq.serializers import JSONSerializer

# Imported before forking, so that no job pays for it. None of these touches CUDA.
_PRELOADED = {
    "quick": ("popcat_backend.jobs.run", "popcat_backend.jobs.scan", "popcat_backend.jobs.deliver"),
    "heavy": ("popcat_backend.jobs.run", "popcat_backend.jobs.label", "popcat.pipeline", "popcat.refine.sam2"),
}
HEAVY_NICENESS = 10  # Label Studio gives the web process one second, however busy the cores are.


def work(role: str) -> None:
    configure_logging()
    for module in _PRELOADED[role]:
        import_module(module)
    if role == "heavy":
        os.nice(HEAVY_NICENESS)
    backlog = Backlog(Config.load(), timeout=None)
    queues = [backlog.queues[name] for name in (QUICK_QUEUES if role == "quick" else HEAVY_QUEUES)]
    try:
        Worker(queues, connection=backlog.redis, serializer=JSONSerializer, worker_ttl=60).work(logging_level="WARNING")
    except RedisError as error:
        logging.getLogger("popcat").warning("The %s worker lost Redis (%s).", role, type(error).__name__)


if __name__ == "__main__":
    work(sys.argv[1])
