"""The wheel, and what a job does on the network."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
import yaml

from popcat.models import weights
from tests.clips import ROOT

WATCH = """
import socket, sys
def record(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print("NETWORK", event, arguments, flush=True)
        raise OSError("no network in this test")
sys.addaudithook(record)
import popcat.cli, popcat.detect.choose
popcat.detect.choose.WORTH_QUANTISING = 0
print(popcat.__file__)
try:
    popcat.cli.main()
finally:
    print("CONTROL", flush=True)
    socket.getaddrinfo("localhost", 0)
"""


@pytest.mark.model
def test_the_wheel_labels_a_video_without_touching_the_network(clip, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in ("popcat", "backend"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [
            ROOT / ".tools" / "bin" / "uv",
            "build",
            "--quiet",
            "--wheel",
            "--python",
            sys.executable,
            "--out-dir",
            tmp_path,
            source,
        ],
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    modules = {
        str(path.relative_to(source)).replace("backend/", "popcat_backend/", 1)
        for path in source.glob("[pb][oa]*/**/*.py")
    }
    assert {str(path.relative_to(site)) for path in site.rglob("*.py")} == modules
    assert {path.name for path in (site / "popcat/runs/page").glob("page.*")} == {"page.css", "page.html", "page.js"}

    for repository, name in (
        (weights.SAM2, "config.json"),
        (weights.SAM2, weights.TENSORS),
        (weights.DINO, "config.json"),
        (weights.DINO, weights.TENSORS),
        (weights.TRUNK, weights.TENSORS),
    ):
        weights.fetch(repository, name)
    # Ultralytics and NNCF send nothing under pytest or CI, so this process must look like neither.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST", "CI", "YOLO", "GITHUB"))} | {
        "PYTHONPATH": str(site)
    }
    options = ["--seed", clip.seed_file, "--out", "run", "--steps", "4", "--tracker", "flow", "--no-self-training"]
    done = subprocess.run(
        [sys.executable, "-c", WATCH, "annotate", clip.path, *options],
        cwd=tmp_path,
        env=env,
        capture_output=True,
        text=True,
    )
    job, control = done.stdout.split("CONTROL")
    assert job.startswith(str(site)) and "NETWORK" not in job and "NETWORK" in control, done.stdout + done.stderr
    assert json.loads((tmp_path / "run" / "report.json").read_text())["weights"]["segmenter"] == weights.SAM2


def test_compose_publishes_only_label_studio_and_has_no_default_secret():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    assert {name: service["ports"] for name, service in services.items() if "ports" in service} == {
        "label-studio": ["127.0.0.1:8080:8080"]
    }
    variables = [item for service in services.values() for item in service.get("environment", {}).items()]
    secrets = [value for name, value in variables if name.endswith(("PASS", "PASSWORD", "KEY", "USER_TOKEN"))]
    assert len(secrets) == 6 and all(":?" in value for value in secrets)
    assert "\nUSER popcat\n" in (ROOT / "Dockerfile").read_text()


def test_compose_builds_no_image_name_twice_and_gives_the_backend_a_name_with_a_dot():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    assert [name for name, service in services.items() if "build" in service and "image" not in service] == [
        "backend",
        "worker",
    ]
    (alias,) = services["backend"]["networks"]["default"]["aliases"]
    assert "." in alias and services["backend"]["environment"]["POPCAT_URL"] == f"http://{alias}:9090"
