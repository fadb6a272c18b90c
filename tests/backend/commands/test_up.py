"""`popcat-backend up`, as a person uses it: with the printed password, and no token."""

import json
import os
import re
import stat
import subprocess

import httpx
import pytest
from popcat_backend.commands.demo import submit_seed
from popcat_backend.commands.processes import Child, free_port
from popcat_backend.commands.up import LocalLogin, with_local_login
from popcat_backend.config import Config
from popcat_backend.studio.project import Project

from popcat.formats.label_configs import video_config
from tests.backend.label_studio import BYTECODE, copy_empty_database
from tests.backend.servers import serving
from tests.backend.stack import COMMAND, SCRIPTED, predictions, status, until
from tests.clips import QUICK

pytestmark = pytest.mark.server


class Up(Child):
    def __init__(self, folder, *options):
        elsewhere = ("LABEL_STUDIO_", "REDIS_", "BASIC_AUTH_")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(elsewhere)}
        self.env |= BYTECODE | {"POPCAT_DATA_DIR": str(folder / "data")}
        self.env |= {"PYTHONPATH": str(SCRIPTED), "HELD_STAGES": str(folder / "held")}
        self.said = folder / "said.txt"
        super().__init__("up", [*COMMAND, "up", "--port", str(free_port()), *options], self.env, self.said.open("w"))

    def logged_in(self):
        """A browser's session, and the project that the printed address opens."""
        self.wait_until(lambda: "Ctrl-C" in self.said.read_text(), 300)
        printed = re.search(r"Open (\S+)/projects/(\d+)/data\nand log in as (\S+) .* (\S+)\n", self.said.read_text())
        url, project, email, password = printed.groups()
        browser = httpx.Client(base_url=url, timeout=60)
        csrf = browser.get("/user/login/").cookies["csrftoken"]
        browser.post("/user/login/", data={"email": email, "password": password, "csrfmiddlewaretoken": csrf})
        browser.get(f"/api/projects/{project}/").raise_for_status()
        return browser, int(project)

    def run(self, *arguments):
        return subprocess.run([*COMMAND, *arguments], env=self.env, capture_output=True, text=True, timeout=120)


def test_up_labels_a_video_connects_new_projects_and_keeps_it_all(tiny, tmp_path):
    data, labels = tmp_path / "data", tiny.seeds.class_names
    (data / "label-studio").mkdir(mode=0o700, parents=True)
    copy_empty_database(data / "label-studio")
    with Up(tmp_path, *(f"--label={label}" for label in labels)) as up:
        browser, first = up.logged_in()
        config = with_local_login(Config(data_dir=data, label_studio_url=""))
        project = Project(config, first)
        assert project.controls.labels == labels
        assert not up.run("connect", "--project", str(first), "--settings", json.dumps(QUICK)).returncode
        task = submit_seed(project, tiny.path, tiny.seeds)
        until(lambda: status(project, task).startswith("ready"))

        pictures = '<View><Image name="image" value="$image"/></View>'
        other, later = (
            browser.post("/api/projects/", json={"title": title, "label_config": text}).json()["id"]
            for title, text in (("Pictures", pictures), ("Later", video_config(["cap"])))
        )
        until(lambda: f"Project {later} is connected" in up.said.read_text())
        assert not project.api.get("/api/ml/", project=other)
        assert "is connected" in up.run("connect", "--title", "Third", "--label", "egg").stdout
        assert "running already" in up.run("up").stderr
        assert browser.get("/health", headers={"Host": "rebound.example"}).status_code == 400
        assert not stat.S_IMODE((data / "label-studio").stat().st_mode) & 0o077
    assert up.process.returncode == 0 and "Traceback" not in up.said.read_text()
    assert not with_local_login(Config(data_dir=data, label_studio_url="")).label_studio_url

    # Something else has taken the backend's port since.
    with serving(lambda _: (404, {}, b""), httpx.URL(config.url).port), Up(tmp_path, f"--label={labels[0]}") as up:
        _, opened = up.logged_in()
        project = Project(with_local_login(Config(data_dir=data, label_studio_url="")), first)
        assert opened == first and len(predictions(project, task)) == 1
        backend = LocalLogin.read(data / "label-studio").backend_url
        assert backend != config.url and project.connection["url"] == backend
        assert [hook["url"] for hook in project.api.get("/api/webhooks/", project=first)] == [f"{backend}/webhook"]
        again = submit_seed(project, tiny.path, tiny.seeds)
        until(lambda: status(project, again).startswith("ready"))
