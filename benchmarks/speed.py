"""Times, as ratios to a peer measured in the same run. Run these on a quiet machine."""

import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

import popcat
from benchmarks import peers
from benchmarks.clips import Clip, find_clips
from benchmarks.running import print_header, print_row
from popcat.core import boxes
from popcat.formats import mot
from popcat.propagate.choose import CPU_AREA, CPU_FRAMES, CPU_OBJECTS
from popcat.propagate.pips import AREA, PipsTracker, load_pips
from popcat.propagate.stage import REACH
from popcat.runs.folder import Report, Run, VideoFacts, write_labels, write_report
from popcat.synthetic.conveyor import Conveyor

# A child's peak memory starts at its parent's, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_gb: float


def timed(*arguments: object) -> Cost:
    """One `popcat` command, in a process of its own."""
    command = [sys.executable, "-c", _MEASURE, str(Path(sys.executable).with_name("popcat")), *map(str, arguments)]
    return Cost(*map(float, subprocess.check_output(command).split()))


def generated(conveyor: Conveyor, out: Path) -> Clip:
    folder = out / "-".join(
        map(
            str,
            ("conveyor", conveyor.frames, *conveyor.size_wh, conveyor.parts, f"{conveyor.fps:g}", conveyor.random_seed),
        )
    )
    if not (folder / "gt.txt").exists():
        conveyor.write(folder)
    return find_clips([folder])[0]


def annotated(clip: Clip, out: Path) -> tuple[Run, Cost]:
    folder, seed = out / f"{clip.name}-run", out / f"{clip.name}-seed.txt"
    shutil.rmtree(folder, ignore_errors=True)
    out.mkdir(parents=True, exist_ok=True)
    mot.write_tracks(seed, clip.seeds())
    cost = timed("annotate", clip.video.path, "--seed", seed, "--out", folder)
    return popcat.read_run(folder, with_polygons=False), cost


def long_video(conveyor: Conveyor, out: Path, busy: bool) -> None:
    """The whole job on a generated conveyor, against stock Ultralytics tracking alone."""
    clip = generated(conveyor, out)
    run, cost = annotated(clip, out)
    peer, stages = peers.stock_tracking_rate(clip.video, 500), run.report.seconds
    rate, scores = (
        conveyor.frames / (stages["label"] + stages["write"]),
        popcat.evaluate(run, clip.video.path.with_name("gt.txt")),
    )
    print_header("Stage", "Seconds")
    for row in (*stages.items(), ("whole command", cost.seconds)):
        print_row(row)
    print(f"\nLabelling pass: {rate:.1f} frames a second, {rate / peer:.2f} times the peer's {peer:.1f}.")
    print(f"Whole job: {cost.seconds * peer / conveyor.frames:.2f} of the peer's time, in {cost.peak_gb:.2f} GB.")
    print(f"mAP50 {scores.overall.map50:.1f}; {scores.tracking}")
    if busy:
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
            try:
                seconds = annotated(clip, out)[1].seconds
            finally:
                neighbour.kill()
        print(f"Beside one busy process: {seconds:.0f} s, {seconds / cost.seconds:.2f} times as long.")


def training_cost(clip: Clip, out: Path, epochs: int) -> None:
    run, cost = annotated(clip, out)
    stock = 100 * peers.stock_epoch_cpu_seconds(run, epochs)
    print(
        f"{cost.cpu_seconds:.0f} CPU seconds ({cost.seconds:.0f} s), "
        f"{cost.cpu_seconds / stock:.2f} of 100 stock epochs ({stock:.0f})."
    )


def large_project(videos: int, steps: int, size_wh: tuple[int, int], out: Path) -> None:
    """`popcat train` on one run and on many. They are copies of a short generated clip's truth, and SAM is off."""
    clip, run = generated(Conveyor(frames=12, size_wh=size_wh), out), out / "project-run"
    run.mkdir(exist_ok=True)
    tracks = clip.truth.objects
    write_labels(run, clip.video, tracks, 1.0)
    write_report(run, Report(video=VideoFacts.of(clip.video), class_names=list(tracks.class_names), reviewed=True))
    copies = [shutil.copytree(run, out / "project-runs" / str(n), dirs_exist_ok=True) for n in range(videos)]
    print_header("Videos", "CPU seconds", "Peak GB")
    for count in (1, videos):
        cost = timed("train", *copies[:count], "--out", out / "project-model", "--steps", steps, "--segmenter", "none")
        print_row([count, cost.cpu_seconds, f"{cost.peak_gb:.2f}"])


def pips_cost(checkpoint: Path) -> None:
    """CPU seconds when asked for, and the most that it can add under `auto`."""
    cpu, random = torch.device("cpu"), np.random.default_rng(0)
    pictures = list(random.integers(256, size=(REACH, 360, 640, 3), dtype=np.uint8))
    xyxy = boxes.from_centres(random.uniform(50, 300, (30, 2)), np.full(2, 30))
    network = load_pips(checkpoint, cpu)
    print_header("Tracker", "Objects", "Frames", "CPU seconds")
    for name, area, objects, frames in (("pips", AREA, len(xyxy), REACH), ("auto", CPU_AREA, CPU_OBJECTS, CPU_FRAMES)):
        start = time.process_time()
        PipsTracker(network, cpu, area).follow(pictures[:frames], xyxy[:objects])
        print_row([name, objects, frames, time.process_time() - start])
