"""`demo`: Label Studio, the backend and one labelled conveyor clip, on loopback."""

import os
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from popcat_backend.api import Json
from popcat_backend.commands.connect import connect
from popcat_backend.commands.export import export_runs
from popcat_backend.commands.local_label_studio import USER, LocalLabelStudio, answers
from popcat_backend.config import Config
from popcat_backend.controls import Controls
from popcat_backend.processes import Child, exit_on_signals, free_port
from popcat_backend.project import STATUS_PREFIX, Project
from pydantic import SecretStr

import popcat
from popcat.conveyor import KINDS, Conveyor
from popcat.errors import PopcatError
from popcat.formats import label_studio
from popcat.formats.video_regions import Player, rate_of
from popcat.tracks import Tracks

PATIENCE = 3600


def demo(program: Path) -> None:
    exit_on_signals()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="popcat-demo-")))
        print("Starting Label Studio and the backend, and drawing a conveyor belt...", flush=True)
        studio = stack.enter_context(LocalLabelStudio(program, folder / "label-studio", 8080))
        truth = Conveyor(size_wh=(960, 540)).write(folder / "clip")
        studio.wait()
        port = free_port(9090)
        variables = {
            "LABEL_STUDIO_URL": studio.url,
            "LABEL_STUDIO_API_KEY": studio.token,
            "POPCAT_DATA_DIR": str(folder / "data"),
        }
        env = os.environ | variables | {"REDIS_URL": "", "BASIC_AUTH_PASS": ""}
        command = [sys.executable, "-m", "popcat_backend", "serve", "--port", str(port)]
        backend = stack.enter_context(
            Child("The backend", command, env, stack.enter_context((folder / "backend.log").open("w")))
        )
        backend.wait_until(lambda: answers(f"http://127.0.0.1:{port}/health"), 120)

        ours = {
            "label_studio_url": studio.url,
            "api_key": SecretStr(studio.token),
            "data_dir": folder / "data",
            "password": SecretStr(""),
        }
        config = Config.load().model_copy(update=ours)
        project = Project(config, connect(config, f"http://127.0.0.1:{port}", title="Conveyor demo", labels=KINDS))
        task = submit_seed(project, folder / "clip" / "video.mp4", truth.on_frame(0))
        _follow(project, task)

        list(export_runs(project, folder / "export"))
        scores = popcat.evaluate(folder / "export" / f"task-{task}", folder / "clip" / "gt.txt")
        found = scores.overall
        print(
            f"\nFrom {len(truth.on_frame(0))} boxes on frame 1: {found.tp} of {found.tp + found.fn} boxes found, mAP50 {found.map50:.1f}."
        )
        print(
            f"Open {studio.url}/projects/{project.id}/data?task={task} and log in as {USER} with password {studio.password}"
        )
        with suppress(EOFError):
            input("Press Enter to stop the demo and delete its data. ")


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
