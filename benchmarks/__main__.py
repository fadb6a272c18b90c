"""`python -m benchmarks`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from benchmarks.clips import find_clips
from popcat.cli import run_command
from popcat.settings import Settings
from popcat.synthetic.conveyor import Conveyor

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

Clips = Annotated[list[Path], Argument(help="Clips, or folders of clips: gt.txt beside a video or frames.")]
Jobs = Annotated[int, Option(help="Clips to run at once, on one thread each.")]
SettingsJson = Annotated[str, Option("--settings", help="Settings other than the defaults, as JSON.")]
OUT = Path("runs")


@app.command()
def accuracy(
    clips: Clips,
    settings: SettingsJson = "{}",
    half: bool = False,
    three: Annotated[bool, Option(help="Seed only three boxes of each class.")] = False,
    loose: Annotated[bool, Option(help="Make each seed 20 to 50% larger.")] = False,
    points: bool = False,
    seed_frames: int = 1,
    out: Path = OUT,
    jobs: Jobs = 1,
) -> None:
    """Label each clip from its first frame, and score it."""
    from benchmarks.accuracy import Variant, accuracy

    variant = Variant(Settings.checked(**json.loads(settings)), half, points, seed_frames, three, loose)
    accuracy(find_clips(clips), variant, out, jobs)


@app.command()
def ablation(clips: Clips, settings: SettingsJson = "{}", out: Path = OUT, jobs: Jobs = 1) -> None:
    """Fixed or variable boxes, SAM or not, the positional filter or not."""
    from benchmarks.accuracy import ablation

    ablation(find_clips(clips), Settings.checked(**json.loads(settings)), out, jobs)


@app.command()
def reviewer(clips: Clips, gestures: int = 10, learn: bool = True, out: Path = OUT, jobs: Jobs = 1) -> None:
    """Correct the runs that `accuracy` left in OUT, and count the errors."""
    from benchmarks.reviewer import reviewer

    reviewer(find_clips(clips), out, gestures, learn, jobs)


@app.command()
def transfer(clips: Clips, runs: Path = OUT, end: int = 60, out: Path = OUT / "transfer") -> None:
    """Apply the model of each run that `accuracy` left in RUNS to the first frames of every other clip."""
    from benchmarks.trust import transfer

    transfer(find_clips(clips), runs, end, out)


@app.command()
def trust(clips: Clips, runs: Path = OUT) -> None:
    """How well the scores and warnings of all runs of these clips, anywhere under RUNS, tell their true F1."""
    from benchmarks.trust import trust

    trust(find_clips(clips), runs)


@app.command()
def conveyor(
    out: Path,
    frames: int = 300,
    width: int = 1280,
    height: int = 720,
    parts: int = 20,
    fps: float = 30,
    random_seed: int = 0,
) -> None:
    """Write a generated clip."""
    Conveyor(frames, (width, height), parts, fps, random_seed).write(out)


@app.command()
def speed(
    frames: int = 18000,
    width: int = 1280,
    height: int = 720,
    parts: int = 20,
    fps: float = 30,
    random_seed: int = 7,
    busy: Annotated[bool, Option(help="Run it again beside one busy process.")] = False,
    out: Path = OUT,
) -> None:
    """The whole job on a generated conveyor, against stock Ultralytics tracking."""
    from benchmarks.speed import long_video

    long_video(Conveyor(frames, (width, height), parts, fps, random_seed), out, busy)


@app.command()
def training_cost(clip: Path, epochs: int = 3, out: Path = OUT) -> None:
    """The job's CPU seconds against 100 epochs of stock training, scaled from a few."""
    from benchmarks.speed import training_cost

    training_cost(find_clips([clip])[0], out.absolute(), epochs)


@app.command()
def project(videos: int = 200, steps: int = 10, width: int = 640, height: int = 360, out: Path = OUT) -> None:
    """The time and memory of training one model from many videos."""
    from benchmarks.speed import large_project

    large_project(videos, steps, (width, height), out)


@app.command()
def commands(run: Path, truth: Path, preview: bool = True, out: Path = OUT) -> None:
    """Time all that is done with a finished run, on the command line and in Python."""
    from benchmarks.commands import other_commands

    other_commands(run, truth, preview, out)


@app.command()
def backend(frames: int = 300, objects: int = 30, sam_frames: int = 0, out: Path = OUT) -> None:
    """From submit to prediction through a real Label Studio, for a seed and for corrections."""
    from benchmarks.backend import through_label_studio

    through_label_studio(out, frames, objects, sam_frames)


@app.command()
def editor(run: Path, tracks: list[int]) -> None:
    """Post so many of a run's tracks to a real Label Studio, and open and play them in Chromium."""
    from benchmarks.editor import in_the_editor

    in_the_editor(run, tracks)


@app.command()
def pips(checkpoint: Path) -> None:
    """What PIPs costs on a CPU, when asked for and under `auto`."""
    from benchmarks.speed import pips_cost

    pips_cost(checkpoint)


@app.command()
def captions(clip: Path, frames: int = 60, out: Path = OUT) -> None:
    """DETR beside a text-and-logo model, on footage of people with captions added."""
    from benchmarks.captions import captions

    captions(find_clips([clip])[0], frames, out)


if __name__ == "__main__":
    run_command(app)
