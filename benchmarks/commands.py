"""The time of everything that is done with a finished run, on the command line and in a Python that is running."""

import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import popcat
from benchmarks.running import print_header, print_row
from benchmarks.speed import timed
from popcat.core.tracks import Tracks
from popcat.formats import mot
from popcat.runs.folder import Run

EXPORTS = (("counts", 1), ("cvat", 1), ("label-studio", 1), ("mot", 30), ("coco", 30), ("yolo-seg", 30))


@dataclass(frozen=True)
class Task:
    """One thing, as a command's arguments and as a call. It starts from a copy of `start`, or from no folder."""

    name: str
    arguments: tuple[object, ...]
    call: Callable[[], object]
    start: Path | None = None


def other_commands(folder: Path, truth: Path, preview: bool, out: Path) -> None:
    print_header("Task", "Command, s", "Python, s", "Peak GB")
    run, target = popcat.read_run(folder, with_polygons=False), out / "result"
    out.mkdir(parents=True, exist_ok=True)
    for task in chain(_reading(run, truth, target, preview), _labelling(run, target)):
        _reset(target, task.start)
        cost = timed(*task.arguments)
        _reset(target, task.start)
        start = time.perf_counter()
        task.call()
        print_row([task.name, cost.seconds, time.perf_counter() - start, cost.peak_gb])


def _reset(target: Path, start: Path | None) -> None:
    shutil.rmtree(target, ignore_errors=True)
    if start:
        shutil.copytree(start, target)


def _reading(run: Run, truth: Path, out: Path, preview: bool) -> Iterator[Task]:
    folder, middle, height = run.folder, run.report.video.width / 2, run.report.video.height
    yield Task("evaluate", ("evaluate", folder, "--truth", truth), partial(popcat.evaluate, folder, truth))
    for shape, points in (("line", [middle, 0, middle, height]), ("zone", [0, 0, middle, 0, middle, height])):
        call = partial(popcat.count, folder, out, **{shape: points})
        yield Task(f"count, a {shape}", ("count", folder, f"--{shape}", *points, "--out", out), call)
    if preview:
        yield Task("preview", ("preview", out), partial(popcat.preview, out), folder)
    for name, every in EXPORTS:
        arguments = "export", folder, "--format", name, "--every", every, "--out", out
        yield Task(f"export {name}, every {every}", arguments, partial(popcat.export, folder, name, out, every=every))


def _labelling(run: Run, out: Path) -> Iterator[Task]:
    video, seed, tracks = run.report.video.path, out.with_name("more-seeds.txt"), run.tracks
    # A box that the run has already calls for no learning.
    mot.write_tracks(seed, Tracks.concat([tracks[tracks.drawn], tracks.on_frame(150)[3:4]]))
    arguments = "annotate", video, "--seed", seed, "--out", out
    yield Task("annotate, one more box", arguments, partial(popcat.annotate, video, seed, out), run.folder)

    part, settings = ("--start", 101, "--end", 200), popcat.Settings(start=101, end=200)
    call = partial(popcat.apply, run.model, video, out, settings)
    yield Task("apply, 100 frames", ("apply", run.model, video, *part, "--out", out), call)
    of_a_part = out.with_name("part")
    shutil.rmtree(of_a_part, ignore_errors=True)
    shutil.copytree(out, of_a_part)
    yield Task("preview of those", ("preview", out), partial(popcat.preview, out), of_a_part)

    copies = [out.with_name(f"video-{number}{video.suffix}") for number in range(3)]
    for copy in copies:
        shutil.copy(video, copy)
    call = partial(popcat.apply_many, run.model, copies, out, settings)
    yield Task("apply, 100 frames of 3 videos", ("apply", run.model, *copies, *part, "--out", out), call)
    yield Task("train", ("train", run.folder, "--out", out), partial(popcat.train_model, [run.folder], out))
