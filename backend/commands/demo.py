"""`demo`: Label Studio, the backend and one labelled conveyor clip, on loopback."""

import os
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from popcat_backend.commands.connect import connect
from popcat_backend.commands.export import export_runs
from popcat_backend.commands.local_label_studio import USER, LocalLabelStudio, answers
from popcat_backend.commands.processes import Child, exit_on_signals, free_port
from popcat_backend.config import Config
from popcat_backend.studio.api import Json
from popcat_backend.studio.controls import Controls
from popcat_backend.studio.project import STATUS_PREFIX, Project

import popcat
from popcat.core.tracks import Tracks
from popcat.errors import PopcatError
from popcat.formats import label_studio
from popcat.formats.video_regions import Player, rate_of
from popcat.synthetic.conveyor import KINDS, Conveyor

LABEL_STUDIO = Path(".venv-label-studio/bin/label-studio")
PATIENCE = 3600


def demo(program: Path) -> None:
    exit_on_signals()
    with ExitStack() as stack:
        print("Starting Label Studio and the backend, and drawing a conveyor belt...", flush=True)
        project = local_project(stack, program, KINDS)
        folder = project.config.data_dir.parent
        seeds = Conveyor(size_wh=(880, 496)).write(folder / "clip").on_frame(0)
        task = submit_seed(project, folder / "clip" / "video.mp4", seeds)
        _follow(project, task)

        list(export_runs(project, folder / "export"))
        found = popcat.evaluate(folder / "export" / f"task-{task}", folder / "clip" / "gt.txt").overall
        print(
            f"\nFrom {len(seeds)} boxes on frame 1: {found.tp} of {found.tp + found.fn} found, mAP50 {found.map50:.1f}."
        )
        print(f"Open {project.api.url}/projects/{project.id}/data?task={task}")
        print(f"and log in as {USER} with the password {(folder / 'password').read_text()}")
        with suppress(EOFError):
            input("Press Enter to stop the demo and delete its data. ")


def local_project(stack: ExitStack, program: Path, labels: Sequence[str]) -> Project:
    """A connected project in a new Label Studio. Both it and the backend last until `stack` closes."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="popcat-demo-")))
    studio, port = stack.enter_context(LocalLabelStudio(program, folder / "label-studio", 8080)), free_port(9090)
    (folder / "password").write_text(studio.password)
    variables = {
        "LABEL_STUDIO_URL": studio.url,
        "LABEL_STUDIO_API_KEY": studio.token,
        "POPCAT_DATA_DIR": str(folder / "data"),
    }
    os.environ.update(variables, REDIS_URL="", BASIC_AUTH_PASS="")
    command, url = [sys.executable, "-m", "popcat_backend", "serve", "--port", str(port)], f"http://127.0.0.1:{port}"
    backend = stack.enter_context(
        Child("The backend", command, None, stack.enter_context((folder / "backend.log").open("w")))
    )
    studio.wait()
    backend.wait_until(lambda: answers(f"{url}/health"), 120)
    config = Config.load()
    return Project(config, connect(config, url, title="Conveyor demo", labels=labels))


def submit_seed(project: Project, path: Path, seeds: Tracks) -> int:
    """Upload a video as a new task, and submit boxes on it as a person would. Returns the task."""
    video, controls = popcat.open_video(path), project.controls
    address = project.api.host_files(project.id, [(path.name, path.read_bytes())])[0]
    data = {controls.video_key: address} | ({controls.rate_key: rate_of(video)} if controls.rate_key else {})
    task = project.api.post("/api/tasks/", {"project": project.id, "data": data})["id"]
    result = seed_regions(seeds, Player(video, controls.rate(data)), controls)
    project.api.post(f"/api/tasks/{task}/annotations/", {"result": result})
    return task


def seed_regions(seeds: Tracks, player: Player, controls: Controls) -> list[Json]:
    """Boxes as the editor submits them, each running on from its last keyframe."""
    regions = label_studio.regions(seeds, player, controls.box, controls.video)
    for number, region in enumerate(regions):
        del region["meta"], region["score"]
        region["id"], region["value"]["sequence"][-1]["enabled"] = f"seed{number}", True
    return regions


def _follow(project: Project, task: int) -> None:
    shown, deadline = "", time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        status = project.api.task(project.id, task)["data"].get("status", "").removeprefix(STATUS_PREFIX)
        if status.startswith("failed"):
            raise PopcatError(status)
        line = status if status.startswith("ready") else status.partition(". ")[0]
        if line != shown:
            print(f"  {(shown := line)}", flush=True)
        if status.startswith("ready"):
            return
        time.sleep(2)
    raise PopcatError("The demo's job did not finish within an hour.")
