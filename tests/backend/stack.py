"""Real processes for the tests: Label Studio, Redis, the web process and workers, all on loopback."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from copy import deepcopy

from popcat_backend.commands.connect import connect
from popcat_backend.commands.local_label_studio import answers
from popcat_backend.commands.processes import Child, free_port
from popcat_backend.config import Config
from popcat_backend.queue.backlog import Backlog
from popcat_backend.studio.project import STATUS_PREFIX, Project
from pydantic import SecretStr

from popcat.formats.label_configs import DONE, RERUN
from popcat.synthetic.conveyor import KINDS
from tests.clips import QUICK, ROOT

PATIENCE = float(os.environ.get("PATIENCE", 300))  # Seconds.
COMMAND = [sys.executable, "-m", "popcat_backend"]
SCRIPTED = ROOT / "tests" / "backend" / "scripted"


def until(condition, seconds=PATIENCE, what="a condition"):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Timed out waiting for {what() if callable(what) else what}"
        time.sleep(0.1)
    return value


class Stack(ExitStack):
    def __init__(self, studio, folder, *, scripted=False, **variables):
        super().__init__()
        self.studio, self.folder, self.port = studio, folder, free_port()
        self.url, self.log = f"http://127.0.0.1:{self.port}", self.enter_context((folder / "log.txt").open("a"))
        self.variables = {
            "LABEL_STUDIO_URL": studio.url,
            "LABEL_STUDIO_API_KEY": studio.token,
            "POPCAT_DATA_DIR": str(folder / "data"),
            "POPCAT_TRAIN_DELAY": "3",
            "POPCAT_DEVICE": "cpu",
            "POPCAT_URL": self.url,
            "PYTHONPATH": str(SCRIPTED),
            "REDIS_URL": "",
            "BASIC_AUTH_PASS": "",
        } | variables
        if scripted:
            self.variables["HELD_STAGES"] = str(folder / "held")

    @property
    def config(self):
        names = self.variables
        return Config(
            label_studio_url=names["LABEL_STUDIO_URL"],
            api_key=SecretStr(names["LABEL_STUDIO_API_KEY"]),
            redis_url=SecretStr(names["REDIS_URL"]),
            password=SecretStr(names["BASIC_AUTH_PASS"]),
            data_dir=names["POPCAT_DATA_DIR"],
        )

    @property
    def backlog(self):
        return Backlog(self.config)

    def start(self, *arguments):
        return self.enter_context(Child(arguments[0], [*COMMAND, *arguments], os.environ | self.variables, self.log))

    def serve(self):
        child = self.start("serve", "--port", str(self.port))
        child.wait_until(lambda: answers(f"{self.url}/health"), 120)
        return child

    def start_redis(self):
        port = str(free_port())
        self.variables["REDIS_URL"] = f"redis://127.0.0.1:{port}"
        command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", str(self.folder)]
        redis = self.enter_context(Child("Redis", command, None, self.log))
        redis.wait_until(lambda: "Ready to accept" in self.logged(), 20)
        return redis

    def run(self, *arguments, **variables):
        env = os.environ | self.variables | variables
        return subprocess.run([*COMMAND, *map(str, arguments)], env=env, capture_output=True, text=True, timeout=300)

    def project(self, labels=KINDS, url=None, **settings):
        return Project(
            self.config,
            connect(self.config, url or self.url, title="Test", labels=labels, settings=json.dumps(QUICK | settings)),
        )

    def started(self, project, kind="label"):
        """How many jobs of a kind the project has had."""
        lines = self.logged().splitlines()
        return sum(f"project={project.id} " in line and line.endswith(f"job={kind} started") for line in lines)

    def logged(self):
        return (self.folder / "log.txt").read_text()

    @contextmanager
    def holding(self, stage):
        """Meanwhile, a scripted job on the heavy worker goes no further than the start of this stage."""
        (self.folder / "held").mkdir(exist_ok=True)
        (self.folder / "held" / stage).touch()
        try:
            yield
        finally:
            (self.folder / "held" / stage).unlink()

    def entered(self, task, stage, after=0):
        """Wait until the log, from character `after` on, says that a job of this task has reached a stage."""
        line = re.compile(rf"task={task} job=\S+ stage {stage}$", re.MULTILINE)
        until(lambda: line.search(self.logged(), after), what=lambda: f"stage {stage}\n{self.logged()[-3000:]}")

    def settle(self):
        """Wait until nothing has been pending for a second."""

        def quiet():
            return all(not list(self.backlog.pending()) and not time.sleep(0.1) for _ in range(10))

        until(quiet, what=lambda: f"a quiet queue: {list(self.backlog.pending())}\n{self.logged()[-3000:]}")

    def wait_for(self, project, task, start="ready"):
        def reached():
            now = status(project, task)
            assert start == "failed" or not now.startswith("failed"), f"{now}\n{self.logged()[-3000:]}"
            return now if now.startswith(start) else None

        return until(reached, what=lambda: f"{start!r}, with {status(project, task)!r}\n{self.logged()[-3000:]}")


def status(project, task):
    return project.api.task(project.id, task)["data"].get("status", "").removeprefix(STATUS_PREFIX)


def predictions(project, task):
    return sorted(project.api.task(project.id, task, "id,predictions")["predictions"], key=lambda p: p["id"])


def upload(project, path):
    """As the Import button does. Returns the task."""
    files = {path.name: (path.name, path.read_bytes())}
    imported = project.api.call(
        "POST", f"/api/projects/{project.id}/import", files=files, params={"return_task_ids": True}
    )
    return imported["task_ids"][0]


def submit(project, task, result, *, done=None, **fields):
    result = deepcopy(result)
    if done is not None:
        value = {"choices": [DONE if done else RERUN]}
        result.append({"id": "choice", "from_name": "review", "to_name": "video", "type": "choices", "value": value})
    return project.api.post(f"/api/tasks/{task}/annotations/", {"result": result, **fields})
