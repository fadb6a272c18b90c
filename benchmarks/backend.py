"""The backend's times, through a real Label Studio."""

import json
import time
from collections.abc import Callable
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
from popcat_backend.commands.demo import local_project, submit_seed
from popcat_backend.commands.export import export_runs
from popcat_backend.commands.local_label_studio import PROGRAM
from popcat_backend.queue.backlog import Backlog
from popcat_backend.storage.records import TaskState
from popcat_backend.studio.api import Json
from popcat_backend.studio.project import Project

from benchmarks import peers
from benchmarks.running import print_header, print_row
from benchmarks.speed import generated
from popcat.errors import PopcatError
from popcat.formats.label_studio import box_regions
from popcat.synthetic.conveyor import Conveyor

LONGEST_ANSWER = 120  # Seconds, after which the status is asked whether the job has failed.


def through_label_studio(out: Path, frames: int, objects: int, sam_frames: int) -> None:
    """A seed, then corrections on a quiet backend, and another while a second video trains."""
    clip, other = (generated(Conveyor(n, (640, 360), objects, random_seed=7), out) for n in (frames, 300))
    with ExitStack() as stack:
        project = local_project(stack, PROGRAM, clip.seeds().class_names)
        time.sleep(15)  # The workers import torch once, when they start.
        start, task = time.perf_counter(), submit_seed(project, clip.video.path, clip.seeds())
        _until_status(project, task, "ready")
        print(f"Seed to prediction: {time.perf_counter() - start:.0f} s.")
        print(f"The polygon tasks after that: {_until_idle(project):.1f} s.")
        for name, gesture in (("A moved box and a split", _move_and_split), ("A swap", _swap), ("A new box", _draw)):
            print(f"{name}: {correction_seconds(project, task, gesture):.1f} s.")
            # Any learning would slow the next one.
            print(f"What follows in the background: {_until_idle(project):.0f} s.")
        start = time.perf_counter()
        list(export_runs(project, Path(stack.enter_context(TemporaryDirectory()))))
        print(f"Export: {time.perf_counter() - start:.1f} s.")
        _until_status(project, submit_seed(project, other.video.path, other.seeds()), "running: train")
        print(f"A correction while another video trains: {correction_seconds(project, task, _move_and_split):.1f} s.\n")
        probe = _Probe(project, task)
        for _ in range(10):
            probe.call_each()
    if sam_frames:
        sam = peers.sam_video_seconds(clip.video, clip.seeds(), sam_frames) * len(clip.video)
        print(f"SAM 2.1 video tracking of the same seeds: {sam:.0f} s.\n")
    print_header("Request during that training", "Calls", "99th percentile, ms")
    for name, seconds in probe.seconds.items():
        print_row([name, len(seconds), 1000 * float(np.percentile(seconds, 99))])


def correction_seconds(project: Project, task: int, gesture: Callable[[list[Json]], str]) -> float:
    """From pressing Submit, in the first segment if any, until the status has the text that the gesture returns."""
    folder = project.folder.task(task)
    before = TaskState.read(folder)
    task = before.segments[0].task if before.segments else task
    result: list[Any] = project.predictions(task)[0]["result"]
    answer, start = gesture(result), time.perf_counter()
    project.api.post(f"/api/tasks/{task}/annotations/", {"result": result})
    # Each look at a long video's task costs Label Studio a quarter of a second, which would slow what is being timed.
    while TaskState.read(folder).delivered == before.delivered and time.perf_counter() < start + LONGEST_ANSWER:
        time.sleep(0.05)
    _until_status(project, task, answer)
    return time.perf_counter() - start


def _longest_first(result: list[Json]) -> list[Json]:
    return sorted(box_regions(result), key=lambda r: r["value"]["sequence"][0]["frame"] - _last(r)["frame"])


def _last(region: Json) -> Json:
    return region["value"]["sequence"][-1]


def _move_and_split(result: list[Json]) -> str:
    moved, split = _longest_first(result)[:2]
    _last(moved)["y"] += 0.1
    split["meta"]["text"] = [f"split {_last(split)['frame']}"]
    return f"Split {split['meta']['popcat_track']} "


def _swap(result: list[Json]) -> str:
    """Of two tracks that start on one frame, the first is dragged onto the second there."""
    by_start = sorted(box_regions(result), key=lambda region: -region["value"]["sequence"][0]["frame"])
    starts = (region["value"]["sequence"][0] for region in by_start[len(by_start) // 2 :])
    ours, theirs = next(pair for pair in pairwise(starts) if pair[0]["frame"] == pair[1]["frame"])
    ours |= {key: theirs[key] for key in ("x", "y", "width", "height")}
    return "Swapped"


def _draw(result: list[Json]) -> str:
    """On the belt, which flow can follow."""
    region = _longest_first(result)[0]
    box = {"frame": 100, "enabled": True, "x": 45, "y": 45, "width": 6, "height": 10}
    new = {key: value for key, value in region.items() if key != "meta"}
    result.append(new | {"id": "new", "value": region["value"] | {"sequence": [box]}})
    return "Added 1 object"


def _until_idle(project: Project) -> float:
    start = time.perf_counter()
    while list(Backlog(project.config).pending()):
        time.sleep(0.25)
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
