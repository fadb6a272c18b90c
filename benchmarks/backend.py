"""The backend's times, through a real Label Studio."""

import json
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from popcat_backend.commands.demo import local_project, submit_seed
from popcat_backend.commands.local_label_studio import PROGRAM
from popcat_backend.studio.project import Project

from benchmarks import peers
from benchmarks.running import print_header, print_row
from benchmarks.speed import generated
from popcat.synthetic.conveyor import Conveyor

OBJECTS = 7


def through_label_studio(out: Path, sam_frames: int) -> None:
    clip = generated(Conveyor(300, (1280, 720), OBJECTS, random_seed=7), out)
    seeds = clip.seeds()
    with ExitStack() as stack:
        project = local_project(stack, PROGRAM, seeds.class_names)
        time.sleep(15)  # The workers import torch once, when they start.
        start, task = time.perf_counter(), submit_seed(project, clip.video.path, seeds)
        first, result = _until_predicted(project, task, 1, start, lambda: None)
        while "ready" not in project.api.task(project.id, task)["data"]["status"]:
            time.sleep(0.2)
        polygons = time.perf_counter() - start - first

        result[0]["value"]["sequence"][-1]["x"] += 0.5
        start = time.perf_counter()
        project.api.post(f"/api/tasks/{task}/annotations/", {"result": result})
        probe = _Probe(project, task)
        again, _ = _until_predicted(project, task, 2, start, probe.call_each)
    sam = peers.sam_video_seconds(clip.video, seeds[:OBJECTS], sam_frames) * len(clip.video)
    print(f"Submit to prediction: {first:.0f} s, 1/{sam / first:.0f} of SAM 2.1 video tracking ({sam:.0f} s).")
    print(f"Polygon tasks: {polygons:.0f} s more. Re-run: {again:.0f} s, {again / first:.2f} of the first run.\n")
    print_header("Request during the re-run", "Calls", "99th percentile, ms")
    for name, seconds in probe.seconds.items():
        print_row([name, len(seconds), 1000 * float(np.percentile(seconds, 99))])


def _until_predicted(
    project: Project, task: int, count: int, start: float, meanwhile: Callable[[], None]
) -> tuple[float, list[Any]]:
    while project.api.task(project.id, task, "id,total_predictions")["total_predictions"] < count:
        meanwhile()
        time.sleep(1)
    return time.perf_counter() - start, project.api.task(project.id, task, "id,predictions")["predictions"][-1][
        "result"
    ]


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
