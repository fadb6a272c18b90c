"""Child processes that are kept alive, and stopped on the way out."""

import logging
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO, Self

from popcat.errors import PopcatError

RESTART_SECONDS = 2
STOP_SECONDS = 10
log = logging.getLogger(__name__)


class Child:
    def __init__(
        self, name: str, command: Sequence[str], env: Mapping[str, str] | None = None, output: IO[str] | None = None
    ) -> None:
        self.name, self._command, self._env, self._output = name, command, env, output
        self.start()

    def start(self) -> None:
        self.started = time.monotonic()
        self.process = subprocess.Popen(
            self._command, env=self._env, stdin=subprocess.DEVNULL, stdout=self._output, stderr=self._output
        )

    def keep_alive(self) -> None:
        if self.process.poll() is not None and time.monotonic() - self.started > RESTART_SECONDS:
            log.warning("%s ended with status %s; starting it again", self.name, self.process.returncode)
            self.start()

    def wait_until(self, ready: Callable[[], object], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise PopcatError(
                    f"{self.name} did not start." + (f" See {self._output.name}." if self._output else "")
                )
            time.sleep(0.2)

    def stop(self, patience: float = STOP_SECONDS) -> None:
        """Asks twice, as RQ takes the first request to mean "after this job". The job stays pending, and resumes."""
        for wait in (patience, STOP_SECONDS):
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(wait)
                return
        self.process.kill()
        self.process.wait()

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
    try:
        with socket.create_server(
            (host, preferred), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ) as server:
            return server.getsockname()[1]
    except OSError:
        return free_port() if preferred else 0
