"""`annotate`, `apply`, `train` and `track`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import popcat
from popcat.cli.bars import Bars
from popcat.cli.options import Device, End, NumberLists, Region, RunsArgument, Start
from popcat.settings import BoxFit, EffortName, SegmenterName, Settings, TrackerName

if TYPE_CHECKING:
    from popcat.core.tracks import Tracks
    from popcat.runs.folder import Run

app = typer.Typer()
_DEFAULTS = Settings()

VideoArgument = Annotated[Path, Argument(help="A video file, or a folder of frames.")]
Out = Annotated[Path, Option(help="The folder to write the run into.")]
Segmenter = Annotated[SegmenterName, Option(help="SAM 2.1, the original SAM, or neither.")]
BoxesOnly = Annotated[bool, Option("--boxes-only", help="Make no polygons.")]
Objects = Annotated[int | None, Option(metavar="N", help="There are exactly N objects, and none enters or leaves.")]


@app.command(cls=NumberLists)
def annotate(
    context: typer.Context,
    video: VideoArgument,
    seed: Annotated[Path, Option(help="Boxes or points: MOT, Label Studio, CVAT, COCO, YOLO or CSV.")],
    out: Annotated[Path, Option(help="The folder to write the run into. Reusing a run's folder corrects that run.")],
    label: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A name for a class that the seed file leaves unnamed. Repeat it, in their order."),
    ] = None,
    model: Annotated[Path | None, Option(help="A model to start from: a run's model/ folder, or from `train`.")] = None,
    box_size: Annotated[
        tuple[float, float] | None, Option(metavar="W H", help="Take seeds as centre points with boxes of this size.")
    ] = None,
    start: Start = None,
    end: End = None,
    region: Region = None,
    only_seeded: Annotated[bool, Option("--only-seeded", help="Follow just the objects that were drawn.")] = False,
    objects: Objects = None,
    boxes: Annotated[BoxFit, Option(help="As loose as you drew them, or tight around each outline.")] = _DEFAULTS.boxes,
    boxes_only: BoxesOnly = False,
    effort: Annotated[EffortName, Option(help="quick is for a first look. auto is best on a GPU.")] = _DEFAULTS.effort,
    tracker: Annotated[TrackerName, Option(help="The point tracker.")] = _DEFAULTS.tracker,
    pips_weights: Annotated[Path | None, Option(help="The PIPs checkpoint.")] = None,
    segmenter: Segmenter = _DEFAULTS.segmenter,
    sam_weights: Annotated[Path | None, Option(help="A ViT-B, L or H checkpoint of the original SAM.")] = None,
    positional_filter: Annotated[bool, Option(help="End propagated tracks at the picture's edge.")] = True,
    detector: Annotated[str | None, Option(help="An Ultralytics .pt or YAML to train in place of POPCat's.")] = None,
    steps: Annotated[int, Option(help="Training steps, over all rounds.")] = _DEFAULTS.steps,
    self_training: Annotated[bool, Option(help="Train again on the model's own tracks.")] = True,
    device: Device = _DEFAULTS.device,
    random_seed: int = _DEFAULTS.random_seed,
) -> None:
    """Label a video from boxes on one or more frames.

    To correct a run, add boxes on more frames to the seed file, and annotate into the same --out again.
    """
    settings = Settings.checked(**{name: context.params[name] for name in Settings.model_fields})
    with Bars() as bars:
        seeds = _named_seeds(seed, video, out, label) if label else seed
        run = popcat.annotate(video, seeds, out, settings, start=model, progress=bars)
    _summarise(run)


@app.command(cls=NumberLists)
def apply(
    model: Annotated[Path, Argument(help="A run's model/ folder, or a model from `train`.")],
    videos: Annotated[list[Path], Argument(metavar="VIDEO", help="Video files, folders of them, or of frames.")],
    out: Annotated[Path, Option(help="The folder for the run. Several videos get a run each under it.")],
    start: Start = None,
    end: End = None,
    region: Region = None,
    objects: Objects = None,
    boxes_only: BoxesOnly = False,
    device: Device = _DEFAULTS.device,
) -> None:
    """Label one or many videos with a trained model.

    With several videos, or a folder of them, it skips those that are finished and carries on past a bad file.
    """
    from popcat.api.batch import videos_in

    settings = Settings.checked(
        boxes_only=boxes_only, device=device, start=start, end=end, region=region, objects=objects
    )
    if len(videos) == 1 and not videos_in(videos[0]):
        with Bars() as bars:
            run = popcat.apply(model, videos[0], out, settings, progress=bars)
        _summarise(run)
        return
    with Bars() as bars:
        batch = popcat.apply_many(model, videos, out, settings, progress=bars)
    for folder in batch.labelled.values():
        _summarise(popcat.read_run(folder, with_polygons=False))
    print(f"{len(batch.labelled)} labelled, {len(batch.skipped)} skipped and {len(batch.failed)} failed, in {out}")
    if batch.failed:
        failures = "".join(f"\n  {video}: {reason}" for video, reason in batch.failed.items())
        raise popcat.PopcatError(f"These videos were not labelled:{failures}")


@app.command()
def train(
    runs: RunsArgument,
    out: Annotated[Path, Option(metavar="MODEL", help="The folder to write the model into.")],
    boxes_only: BoxesOnly = False,
    segmenter: Segmenter = _DEFAULTS.segmenter,
    steps: Annotated[int, Option(help="Training steps for one run. More runs get more.")] = _DEFAULTS.steps,
    device: Device = _DEFAULTS.device,
    random_seed: int = _DEFAULTS.random_seed,
) -> None:
    """Train one model on the labels of several runs."""
    from popcat.runs.several import find_runs

    settings = Settings.checked(
        boxes_only=boxes_only, segmenter=segmenter, steps=steps, device=device, random_seed=random_seed
    )
    with Bars() as bars:
        popcat.train_model(list(find_runs(runs)), out, settings, progress=bars)
    print(f"The model is in {out}")


@app.command(cls=NumberLists)
def track(
    video: VideoArgument,
    detector: Annotated[
        list[str], Option(help="An Ultralytics .pt, a run's model/ folder or a hub model. Repeatable.")
    ],
    out: Out,
    classes: Annotated[list[str] | None, Option("--class", help="Keep only this class. Repeatable.")] = None,
    start: Start = None,
    end: End = None,
    region: Region = None,
    objects: Objects = None,
    boxes_only: BoxesOnly = False,
    device: Device = _DEFAULTS.device,
) -> None:
    """Label a video with ready-made detectors, and no seed."""
    settings = Settings.checked(
        boxes_only=boxes_only, device=device, start=start, end=end, region=region, objects=objects
    )
    with Bars() as bars:
        run = popcat.track(video, detector, out, settings, classes=classes or (), progress=bars)
    _summarise(run)


def _named_seeds(seed: Path, video: Path, out: Path, labels: list[str]) -> "Tracks":
    """The seeds with `labels` for classes that are only numbered, in the order of the numbers."""
    from popcat.runs.folder import check_free

    check_free(out, seed)
    names = tuple(label.strip() for label in labels)
    if not all(names) or len({name.casefold() for name in names}) < len(names):
        raise popcat.InputError("Each --label needs a name of its own.")
    seeds = popcat.read_seeds(seed, popcat.open_video(video))
    found = seeds.class_names
    if set(found) == set(names):
        return seeds
    if found != ("object",) and not all(name.isdecimal() for name in found):
        raise popcat.InputError(f"{seed.name} names its classes already: {', '.join(found)}. Leave out --label.")
    if len(found) != len(names):
        classes = "one class" if len(found) == 1 else f"the classes {', '.join(found)}"
        raise popcat.InputError(f"{seed.name} has {classes}. Give one --label for each class, not {len(names)}.")
    in_order = sorted(found, key=int) if len(found) > 1 else found
    return seeds.with_class_names(in_order).changed(class_names=names)


def _summarise(run: "Run") -> None:
    tracks, frames = len(set(run.tracks.ids.tolist())), len(run.report.labelled_part.frames)
    print(f"{tracks} tracks, {len(run.tracks)} boxes on {frames} frames, score {run.report.score:.2f}, in {run.folder}")
    for warning in run.report.warnings:
        print(f"Warning: {warning}")
    for question in run.report.questions:
        print(f"frame {question.frame}: {question.reason}")
