"""`serve` and `worker`: start the processes, keep them alive, and hand out pending work."""

import logging
import os
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from popcat_backend.commands.processes import Child, exit_on_signals, free_port
from popcat_backend.config import Config, is_loopback
from popcat_backend.logs import configure_logging
from popcat_backend.queue.backlog import Backlog, private_redis_file
from popcat_backend.studio.api import LabelStudio
from redis import RedisError

from popcat.errors import PopcatError

SWEEP_SECONDS = 0.5
SECOND_SIGNAL_SECONDS = 1.2  # RQ ignores a second signal that comes within a second of the first.
log = logging.getLogger(__name__)


def serve(config: Config, host: str, port: int) -> None:
    if not is_loopback(host) and not config.password:
        raise PopcatError(f"Set BASIC_AUTH_PASS before serving on {host}: other machines could reach the backend.")
    if free_port(port, host) != port:
        raise PopcatError(f"Cannot listen on {host} port {port}. It may be in use; choose another with --port.")
    configure_logging()
    exit_on_signals()
    try:
        LabelStudio(config, timeout=3).get("/api/current-user/whoami")
    except PopcatError as error:
        log.warning("%s", error)
    with ExitStack() as stack:
        children = []
        if not config.redis_url:
            children = [_private_redis(config, stack), *_workers(stack)]
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        options = [
            "--bind",
            address,
            "--threads",
            "8",
            "--log-level",
            "warning",
            "--graceful-timeout",
            "2",
            "--no-control-socket",
        ]
        children.append(
            stack.enter_context(
                Child(
                    "The web process",
                    [sys.executable, "-m", "gunicorn", *options, "popcat_backend.web.app:create_app()"],
                )
            )
        )
        log.info("Add http://%s under Settings > Model in Label Studio. Data is kept in %s.", address, config.data_dir)
        _supervise(config, children)


def run_workers(config: Config) -> None:
    configure_logging()
    exit_on_signals()
    Backlog(config)
    with ExitStack() as stack:
        _supervise(config, _workers(stack))


def _workers(stack: ExitStack) -> list[Child]:
    workers = [
        Child(f"The {role} worker", [sys.executable, "-m", "popcat_backend.queue.worker", role])
        for role in ("quick", "heavy")
    ]
    for worker in workers:
        stack.callback(worker.stop, SECOND_SIGNAL_SECONDS)
    return workers


def _private_redis(config: Config, stack: ExitStack) -> Child:
    """On a socket in a folder that only this user can enter. It saves nothing, as pending work is on disk."""
    program = shutil.which(
        "redis-server", path=os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.executable).parent)])
    )
    if not program:
        raise PopcatError("redis-server is not installed. Install it with apt or Homebrew, or set REDIS_URL.")
    config.data_dir.mkdir(parents=True, exist_ok=True)
    try:
        stack.enter_context(FileLock(config.data_dir / "serve.lock", timeout=0))
    except Timeout as error:
        raise PopcatError(f"Another backend is using {config.data_dir}. Stop it, or set POPCAT_DATA_DIR.") from error
    socket = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="popcat-"))) / "redis.sock"
    options = [
        "--port",
        "0",
        "--unixsocket",
        str(socket),
        "--save",
        "",
        "--logfile",
        os.devnull,
        "--dir",
        str(socket.parent),
    ]
    redis = stack.enter_context(Child("Redis", [program, *options]))
    redis.wait_until(socket.exists, 20)
    private_redis_file(config).write_text(f"unix://{socket}")
    stack.callback(private_redis_file(config).unlink, missing_ok=True)
    return redis


def _supervise(config: Config, children: list[Child]) -> None:
    backlog, caught_up = Backlog(config), -config.catch_up_seconds
    while True:
        for child in children:
            child.keep_alive()
        with suppress(RedisError, OSError):
            if time.time() - caught_up > config.catch_up_seconds:
                backlog.catch_up()
                caught_up = time.time()
            backlog.sweep()
        time.sleep(SWEEP_SECONDS)
