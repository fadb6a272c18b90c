"""The Compose set-up of docs/deployment.md, through a seed and a prediction."""

import json
import re
import subprocess

import pytest

from popcat.models import weights
from tests.backend.stack import until
from tests.clips import QUICK, ROOT
from tests.deployments.compose import Compose

SEED = """
import sys
from pathlib import Path
from popcat_backend.commands.demo import submit_seed
from popcat_backend.config import Config
from popcat_backend.studio.project import Project
from tests.backend.stack import predictions, status, until
import popcat

project, folder = Project(Config.load(), int(sys.argv[1])), Path(sys.argv[2])
seeds = popcat.read_seeds(folder / "seed.txt", popcat.open_video(folder / "video.mp4"))
task = submit_seed(project, folder / "video.mp4", seeds.changed(classes=0, class_names=("object",)))
until(lambda: status(project, task).startswith(("ready", "failed")), 180, lambda: status(project, task))
print(status(project, task), [len(prediction["result"]) > 0 for prediction in predictions(project, task)])
"""


@pytest.fixture(scope="module")
def compose(tmp_path_factory):
    folder, manual = tmp_path_factory.mktemp("compose"), (ROOT / "docs" / "deployment.md").read_text()
    subprocess.run(["sh", "-c", re.search(r"^cat > \.env.*?^EOF", manual, re.M | re.S)[0]], cwd=folder, check=True)
    weights.fetch(weights.TRUNK)
    with Compose(folder, folder / ".env") as running:
        running.up()
        until(lambda: running.is_healthy("backend"), what=(folder / "label-studio.log").read_text)
        yield running


def connect_and_label(compose, clip, *options):
    """Returns what `connect` said, and then `doctor` of that project."""
    settings = json.dumps(QUICK | {"only_seeded": True, "polygon_frames": 0})
    connected = compose.exec("backend", "popcat-backend", "connect", "--label=object", "--settings", settings, *options)
    assert connected.returncode == 0, connected.stderr
    project = re.search(r"Project (\d+) is connected", connected.stdout)[1]
    labelled = compose.exec("backend", "env", f"PYTHONPATH={ROOT}", "python", "-c", SEED, project, clip.folder)
    assert re.fullmatch(r"ready.*\[True\]\n", labelled.stdout, re.S), labelled.stdout + labelled.stderr
    report = compose.exec("backend", "popcat-backend", "doctor").stdout
    assert all(f"ok   {name}" in report for name in ("Redis", "Worker", "Jobs", "Token", "Local addresses")), report
    return connected.stdout, next(line for line in report.splitlines() if f"Project {project}:" in line)


def test_as_documented(compose, clip):
    said, doctor = connect_and_label(compose, clip)
    assert "no webhook" not in said and doctor.startswith("ok") and "with a webhook" in doctor


def test_at_the_services_bare_name(compose, clip):
    said, doctor = connect_and_label(compose, clip, "--url", "http://backend:9090")
    assert "has no dot" in said and "has no dot" in doctor


def test_label_studio_cannot_reach_redis(compose):
    reach = "import socket; socket.create_connection(('redis', 6379), 5)"
    assert [compose.exec(name, "python", "-c", reach).returncode for name in ("worker", "label-studio")] == [0, 1]
