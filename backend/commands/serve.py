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
from popcat_backend.queue.backlog import Backlog
from popcat_backend.queue.worker import ROLES
from popcat_backend.storage.folders import DataFolder
from popcat_backend.studio.api import LabelStudio
from redis import RedisError

from popcat.errors import PopcatError

SWEEP_SECONDS = 0.5  # How soon a dead worker's job is handed out again.
POLL_SECONDS = 2  # How soon a submit is seen in a project with no webhook. Each poll is two small requests.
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
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    with ExitStack() as stack:
        children = [] if config.redis_url else [_private_redis(config, stack), *_workers(stack)]
        children.append(stack.enter_context(_web_process(address)))
        url = config.url if "url" in config.model_fields_set else f"http://{address}"
        log.info("Add %s under Settings > Model in Label Studio. Data is kept in %s.", url, config.data_dir)
        _supervise(config, children)


def run_workers(config: Config) -> None:
    configure_logging()
    exit_on_signals()
    Backlog(config)
    with ExitStack() as stack:
        _supervise(config, _workers(stack))


def _workers(stack: ExitStack) -> list[Child]:
    command = [sys.executable, "-m", "popcat_backend.queue.worker"]
    return [stack.enter_context(Child(f"The {role} worker", [*command, role])) for role in ROLES]


def _web_process(address: str) -> Child:
    options = [f"--bind={address}", "--threads=8", "--log-level=warning", "--graceful-timeout=2", "--no-control-socket"]
    # Gunicorn forks once, before the app is loaded. macOS would abort that copy when it looks up the system's proxy.
    env = os.environ | {"OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES"}
    command = [sys.executable, "-m", "gunicorn", *options, "popcat_backend.web.app:create_app()"]
    return Child("The web process", command, env)


def _private_redis(config: Config, stack: ExitStack) -> Child:
    """On a socket in a folder that only this user can enter. It saves nothing, as pending work is on disk."""
    places = os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.executable).parent)])
    program, data = shutil.which("redis-server", path=places), DataFolder(config.data_dir)
    if not program:
        raise PopcatError("redis-server is not installed. Install it with apt or Homebrew, or set REDIS_URL.")
    try:
        stack.enter_context(FileLock(data.serve_lock, timeout=0))
    except Timeout as error:
        raise PopcatError(f"Another backend is using {config.data_dir}. Stop it, or set POPCAT_DATA_DIR.") from error
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="popcat-"))
    socket = Path(folder, "redis.sock")
    options = ["--port", "0", "--unixsocket", str(socket), "--save", "", "--logfile", os.devnull, "--dir", folder]
    redis = stack.enter_context(Child("Redis", [program, *options]))
    redis.wait_until(socket.exists, 20)
    data.redis_address.write_text(f"unix://{socket}")
    stack.callback(data.redis_address.unlink, missing_ok=True)
    return redis


def _supervise(config: Config, children: list[Child]) -> None:
    backlog = Backlog(config)
    while True:
        for child in children:
            child.keep_alive()
        with suppress(RedisError, OSError):
            backlog.sweep()
            # The timers are in Redis, so several supervisors share them, and a Redis that was emptied catches up.
            if backlog.first_time("catch-up", config.catch_up_seconds):
                backlog.catch_up()
            if backlog.first_time("poll", POLL_SECONDS):
                backlog.poll()
        time.sleep(SWEEP_SECONDS)
