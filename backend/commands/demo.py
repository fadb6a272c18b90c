"""`demo`: Label Studio, the backend and one labelled conveyor clip, on loopback."""

import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from popcat_backend.commands.connect import connect
from popcat_backend.commands.export import export_runs
from popcat_backend.commands.local_label_studio import USER
from popcat_backend.commands.processes import exit_on_signals
from popcat_backend.commands.up import LocalLogin, local_servers
from popcat_backend.config import Config
from popcat_backend.storage.folders import DataFolder
from popcat_backend.studio.api import Json
from popcat_backend.studio.controls import Controls
from popcat_backend.studio.project import STATUS_PREFIX, Project

import popcat
from popcat.errors import PopcatError
from popcat.interface.configs import ControlNames
from popcat.interface.editor import Player, label_studio, rate_of
from popcat.interface.tracks import Provenance, Tracks
from popcat.interface.videos import KINDS, Conveyor

PATIENCE = 3600  # Seconds. The job takes a few minutes on two cores.
NEXT_STEP = "To label your own videos, and keep the work: make run LABELS='bottle cap'"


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
        print(f"and log in as {USER} with the password {password_of(project)}")
        print(f"\n{NEXT_STEP}")
        with suppress(EOFError):
            input("Press Enter to stop the demo and delete its data. ")


def local_project(stack: ExitStack, program: Path, labels: Sequence[str]) -> Project:
    """A connected project in a new Label Studio. Both it and the backend last until `stack` closes."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="popcat-demo-")))
    config = Config.load().model_copy(update={"data_dir": folder / "data"})
    config = stack.enter_context(local_servers(config, program, 8080)).config
    return Project(config, connect(config, config.url, title="Conveyor demo", labels=labels))


def password_of(project: Project) -> str:
    return LocalLogin.read(DataFolder(project.config.data_dir).label_studio).password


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
    regions = label_studio.regions(
        seeds.changed(provenance=Provenance.DRAWN), player, ControlNames(controls.box, controls.video)
    )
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
