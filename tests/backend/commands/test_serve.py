"""Nothing that `serve` starts outlives it."""

import os
import signal
import subprocess
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest
from popcat_backend.commands import processes
from popcat_backend.commands.local_label_studio import answers
from popcat_backend.commands.processes import Child
from popcat_backend.queue.liveness import living_workers

from popcat.errors import PopcatError
from tests.backend.stack import COMMAND, Stack, until


def alive(family):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return list(filter(is_alive, family))


@pytest.mark.server
def test_serve_leaves_nothing_after_kill_9_starts_again_and_is_quiet_on_ctrl_c(tmp_path):
    with Stack(SimpleNamespace(url="", token=""), tmp_path, scripted=True) as stack:
        # Ctrl-C goes to the terminal's whole foreground group.
        for send in (lambda pid: os.kill(pid, signal.SIGKILL), lambda pid: os.killpg(pid, signal.SIGINT)):
            command, env = [*COMMAND, "serve", "--port", str(stack.port)], os.environ | stack.variables
            serve = subprocess.Popen(command, env=env, stdout=stack.log, stderr=stack.log, process_group=0)
            stack.callback(serve.kill)
            until(lambda: answers(f"{stack.url}/health") and {"quick", "chores"} <= set(roles(stack)), 120)
            family = psutil.Process(serve.pid).children(recursive=True)
            commands = " ".join(word for process in family for word in process.cmdline())
            assert all(name in commands for name in ("redis-server", "gunicorn", "quick", "chores", "heavy"))
            mark = len(stack.logged())
            send(serve.pid)
            serve.wait(60)
            until(lambda family=family: not alive(family), 30)
        assert serve.returncode == 0 and stack.logged()[mark:] == ""


def roles(stack):
    return living_workers(stack.backlog.data)


def test_what_a_killed_child_leaves_behind_ends_before_it_starts_again(monkeypatch):
    monkeypatch.setattr(processes, "RESTART_SECONDS", 0)
    with Child("A parent", ["/bin/sh", "-c", "trap '' TERM; sleep 600 & wait"]) as child:
        orphans = until(psutil.Process(child.process.pid).children)
        child.process.kill()
        child.process.wait()
        child.keep_alive()
        assert child.process.poll() is None
        until(lambda: not alive(orphans), 30)
        child.process.kill()


def test_a_child_that_never_starts_is_given_up_on_with_its_last_words(monkeypatch, tmp_path):
    monkeypatch.setattr(processes, "RESTART_SECONDS", 0)
    command = ["/bin/sh", "-c", "echo no such port; exit 1"]
    with (
        (tmp_path / "log").open("w") as log,
        Child("The server", command, None, log) as child,
        pytest.raises(PopcatError, match=r"The server failed 20 times in a row.*no such port"),
    ):
        for _ in range(processes.MOST_FAILED_STARTS):
            child.process.wait()
            child.keep_alive()
