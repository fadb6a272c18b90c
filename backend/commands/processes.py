"""Child processes that are kept alive, and that end when this process does, however it ends."""

import logging
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

from popcat.errors import PopcatError

RESTART_SECONDS = 2  # The least time between two starts, so that a child that cannot start does not spin.
STOP_SECONDS = 10  # For a child to finish a request or a write, before it is killed.
SOUND_SECONDS = 30  # A child that lived this long did start.
MOST_FAILED_STARTS = 20  # Above what two jobs can cause that end their worker on every try.
# Waits for its input to close, which the system does when we die, even by `kill -9`. Then it ends its process group.
WATCHDOG = "trap '' TERM HUP; read line; kill -s TERM 0; sleep 5; kill -s KILL 0"
log = logging.getLogger(__name__)


class Child:
    """It shares a process group with a watchdog and nothing else, so Ctrl-C in the terminal reaches only us."""

    def __init__(
        self, name: str, command: Sequence[str], env: Mapping[str, str] | None = None, output: IO[str] | None = None
    ) -> None:
        self.name, self._command, self._env, self._output = name, command, env, output
        self._watchdog: subprocess.Popen | None = None
        self._failed_starts = 0
        self.start()

    def start(self) -> None:
        self._kill_group()
        self.started = time.monotonic()
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", WATCHDOG],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self.process = subprocess.Popen(
            self._command,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            process_group=self._watchdog.pid,
        )

    def keep_alive(self) -> None:
        """Start it again if it has ended. Status 0 means that it asked for that, and a negative one is a signal."""
        status, age = self.process.poll(), time.monotonic() - self.started
        if status is None or age < RESTART_SECONDS:
            return
        self._failed_starts = self._failed_starts + 1 if status > 0 and age < SOUND_SECONDS else 0
        if self._failed_starts >= MOST_FAILED_STARTS:
            raise PopcatError(f"{self.name} failed {self._failed_starts} times in a row.{self._last_words()}")
        if status:
            log.warning("%s ended with status %s; starting it again", self.name, status)
        self.start()

    def wait_until(self, ready: Callable[[], object], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise PopcatError(f"{self.name} did not start.{self._last_words()}")
            time.sleep(0.1)

    def _last_words(self) -> str:
        if not self._output:
            return ""
        lines = Path(self._output.name).read_text(errors="replace").strip().splitlines()
        return f" Its log, {self._output.name}, ends: {lines[-1]}" if lines else ""

    def stop(self) -> None:
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(STOP_SECONDS)
        self._kill_group()
        self.process.wait()

    def _kill_group(self) -> None:
        """The watchdog, and whatever the child has left behind."""
        if self._watchdog:
            # macOS answers "not permitted" for a group in which all have ended.
            with self._watchdog, suppress(ProcessLookupError, PermissionError):
                os.killpg(self._watchdog.pid, signal.SIGKILL)
            self._watchdog = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def exit_on_signals() -> None:
    """Turn a request to stop into an exit that runs `finally` blocks."""

    def leave(*_: object) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        raise SystemExit(0)

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, leave)


def free_port(preferred: int = 0, host: str = "127.0.0.1") -> int:
    """`preferred` if it is free, else any."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, preferred), family=family) as server:
            return server.getsockname()[1]
    except OSError:
        return free_port() if preferred else 0
