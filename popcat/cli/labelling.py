"""`annotate`, `apply` and `track`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import popcat
from popcat.cli.bars import Bars
from popcat.settings import SegmenterName, Settings, TrackerName

if TYPE_CHECKING:
    from popcat.runs.folder import Run

app = typer.Typer()
_DEFAULTS = Settings()

VideoArgument = Annotated[Path, Argument(help="A video file, or a folder of frames.")]
Out = Annotated[Path, Option(help="The folder to write the run into.")]
BoxesOnly = Annotated[bool, Option("--boxes-only", help="Make no polygons.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:1...")]


@app.command()
def annotate(
    context: typer.Context,
    video: VideoArgument,
    seed: Annotated[Path, Option(help="Boxes or points: MOT, Label Studio JSON, CVAT XML, YOLO text or CSV.")],
    out: Out,
    box_size: Annotated[
        tuple[float, float] | None, Option(metavar="W H", help="Take seeds as centre points with boxes of this size.")
    ] = None,
    only_seeded: Annotated[bool, Option("--only-seeded", help="Follow just the objects that were drawn.")] = False,
    boxes_only: BoxesOnly = False,
    tracker: Annotated[TrackerName, Option(help="The point tracker.")] = _DEFAULTS.tracker,
    pips_weights: Annotated[Path | None, Option(help="The PIPs checkpoint.")] = None,
    segmenter: Annotated[SegmenterName, Option(help="SAM 2.1, the original SAM, or neither.")] = _DEFAULTS.segmenter,
    sam_weights: Annotated[Path | None, Option(help="A ViT-B, L or H checkpoint of the original SAM.")] = None,
    positional_filter: Annotated[bool, Option(help="End propagated tracks at the picture's edge.")] = True,
    detector: Annotated[str | None, Option(help="An Ultralytics .pt or YAML to train in place of POPCat's.")] = None,
    steps: Annotated[int, Option(help="Training steps, over all rounds.")] = _DEFAULTS.steps,
    self_training: Annotated[bool, Option(help="Train again on the model's own tracks.")] = True,
    device: Device = _DEFAULTS.device,
    random_seed: int = _DEFAULTS.random_seed,
) -> None:
    """Label a video from boxes on one or more frames."""
    settings = Settings.checked(**{name: context.params[name] for name in Settings.model_fields})
    with Bars() as bars:
        run = popcat.annotate(video, seed, out, settings, progress=bars)
    _summarise(run)


@app.command()
def apply(
    model: Annotated[Path, Argument(help="The model/ folder of a run.")],
    video: VideoArgument,
    out: Out,
    boxes_only: BoxesOnly = False,
    device: Device = _DEFAULTS.device,
) -> None:
    """Label a video with a trained model."""
    with Bars() as bars:
        run = popcat.apply(model, video, out, Settings(boxes_only=boxes_only, device=device), progress=bars)
    _summarise(run)


@app.command()
def track(
    video: VideoArgument,
    detector: Annotated[
        list[str], Option(help="An Ultralytics .pt, a run's model/ folder or a hub model. Repeatable.")
    ],
    out: Out,
    classes: Annotated[list[str] | None, Option("--class", help="Keep only this class. Repeatable.")] = None,
    boxes_only: BoxesOnly = False,
    device: Device = _DEFAULTS.device,
) -> None:
    """Label a video with ready-made detectors, and no seed."""
    settings = Settings(boxes_only=boxes_only, device=device)
    with Bars() as bars:
        run = popcat.track(video, detector, out, settings, classes=classes or (), progress=bars)
    _summarise(run)


def _summarise(run: "Run") -> None:
    tracks = len(set(run.tracks.ids.tolist()))
    print(f"{tracks} tracks, {len(run.tracks)} boxes on {run.report.video.frames} frames, in {run.folder}")
    if run.report.review_frames:
        print(f"Frames most worth checking: {', '.join(map(str, run.report.review_frames))}")
