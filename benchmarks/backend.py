"""The backend's times, through a real Label Studio."""

import json
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from popcat_backend.commands.demo import local_project, submit_seed
from popcat_backend.commands.local_label_studio import PROGRAM
from popcat_backend.queue.backlog import Backlog
from popcat_backend.storage.records import TaskState
from popcat_backend.studio.project import Project

from benchmarks import peers
from benchmarks.running import print_header, print_row
from benchmarks.speed import generated
from popcat.errors import PopcatError
from popcat.formats.label_studio import box_regions
from popcat.synthetic.conveyor import Conveyor


def through_label_studio(out: Path, frames: int, objects: int, sam_frames: int) -> None:
    """A seed, then a correction on a quiet backend, and another while a second video trains."""
    clip, other = (generated(Conveyor(n, (640, 360), objects, random_seed=7), out) for n in (frames, 300))
    with ExitStack() as stack:
        project = local_project(stack, PROGRAM, clip.seeds().class_names)
        time.sleep(15)  # The workers import torch once, when they start.
        start, task = time.perf_counter(), submit_seed(project, clip.video.path, clip.seeds())
        _until_status(project, task, "ready")
        print(f"Seed to prediction: {time.perf_counter() - start:.0f} s.")
        while list(Backlog(project.config).pending()):
            time.sleep(1)
        print(f"A correction: {correction_seconds(project, task):.1f} s.")
        _until_status(project, submit_seed(project, other.video.path, other.seeds()), "running: train")
        print(f"A correction while another video trains: {correction_seconds(project, task):.1f} s.\n")
        probe = _Probe(project, task)
        for _ in range(10):
            probe.call_each()
    if sam_frames:
        sam = peers.sam_video_seconds(clip.video, clip.seeds(), sam_frames) * len(clip.video)
        print(f"SAM 2.1 video tracking of the same seeds: {sam:.0f} s.\n")
    print_header("Request during that training", "Calls", "99th percentile, ms")
    for name, seconds in probe.seconds.items():
        print_row([name, len(seconds), 1000 * float(np.percentile(seconds, 99))])


def correction_seconds(project: Project, task: int) -> float:
    """From pressing Submit on one moved box and one split track, in the first segment if any, until it is answered."""
    segments = TaskState.read(project.folder.task(task)).segments
    task = segments[0].task if segments else task
    result: list[Any] = project.predictions(task)[0]["result"]
    moved, split = sorted(
        box_regions(result), key=lambda r: -r["value"]["sequence"][-1]["frame"] + r["value"]["sequence"][0]["frame"]
    )[:2]
    moved["value"]["sequence"][-1]["y"] += 0.1
    split["meta"]["text"] = [f"split {split['value']['sequence'][-1]['frame']}"]
    start = time.perf_counter()
    project.api.post(f"/api/tasks/{task}/annotations/", {"result": result})
    _until_status(project, task, f"Split {split['meta']['popcat_track']} ")
    return time.perf_counter() - start


def _until_status(project: Project, task: int, text: str) -> None:
    while text not in (status := project.api.task(project.id, task)["data"].get("status", "")):
        if "failed" in status:
            raise PopcatError(status)
        time.sleep(0.25)


class _Probe:
    def __init__(self, project: Project, task: int) -> None:
        self.client = httpx.Client(base_url=project.connection["url"], headers={"Content-Type": "application/json"})
        event = {"action": "PING", "project": {"id": project.id}}
        keyframes = [
            {"frame": n, "enabled": True, "x": n / 7, "y": n / 9, "width": 1.5, "height": 2.5} for n in range(185_000)
        ]
        bodies = {
            "/setup": {"project": project.folder.path.name, "schema": project.facts["label_config"]},
            "/predict": {
                "project": project.folder.path.name,
                "tasks": [{"id": task, "predictions": [{"model_version": "popcat-0"}]}],
            },
            "/webhook": event,
            "/webhook, 20 MB": event | {"annotation": {"result": keyframes}},
        }
        self.bodies = {"/health": b""} | {name: json.dumps(body).encode() for name, body in bodies.items()}
        self.seconds: dict[str, list[float]] = {name: [] for name in self.bodies}

    def call_each(self) -> None:
        for name, body in self.bodies.items():
            for _ in range(3 if len(body) < 10**6 else int(len(self.seconds[name]) < 3)):
                start = time.perf_counter()
                self.client.request("POST" if body else "GET", name.partition(",")[0], content=body).raise_for_status()
                self.seconds[name].append(time.perf_counter() - start)
