"""`preview`, `evaluate` and `export`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import popcat
from popcat.cli.bars import Bars

app = typer.Typer()

RunArgument = Annotated[Path, Argument(metavar="DIR", help="A run's folder.")]


@app.command()
def preview(run: RunArgument) -> None:
    """Draw a run on its video, and on a contact sheet."""
    with Bars() as bars:
        paths = popcat.preview(run, progress=bars)
    print(*paths, sep="\n")


@app.command()
def evaluate(
    run: RunArgument,
    truth: Annotated[Path, Option(help="Ground truth in MOT text.")],
    masks: Annotated[Path | None, Option(help="Indexed PNGs. By default, masks/ beside the truth.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score a run against ground truth."""
    scores = popcat.evaluate(run, truth, masks)
    if as_json:
        print(json.dumps(asdict(scores), indent=2))
        return
    rows = [("all", scores.overall), *(scores.by_class.items() if len(scores.by_class) > 1 else ())]
    width = max(len(name) for name, _ in [*rows, ("class", None)])
    print(
        "class".ljust(width),
        *(f"{name:>9}" for name in ("TP", "FP", "FN", "precision", "recall", "F1", "mAP50", "mAP")),
    )
    for name, row in rows:
        print(
            name.ljust(width),
            *(f"{value:9{'d' if isinstance(value, int) else '.1f'}}" for value in asdict(row).values()),
        )
    if tracking := scores.tracking:
        print(f"HOTA {tracking.hota:.1f}, MOTA {tracking.mota:.1f}, IDF1 {tracking.idf1:.1f}", end="; ")
        print(f"{tracking.tracks} tracks for {tracking.true_tracks} objects")
    else:
        print("HOTA, MOTA and IDF1 need TrackEval: pip install --no-deps trackeval pycocotools tabulate")
    if scores.mask_iou is not None:
        print(f"Mask IoU {scores.mask_iou:.3f}")
    if target := scores.target:
        print(f"Average overlap {target.average_overlap:.3f}, average precision {target.average_precision:.3f}")


@app.command()
def export(
    runs: Annotated[list[Path], Argument(metavar="DIR...", help="The folders of one or more runs.")],
    format: Annotated[str, Option(help="yolo, yolo-seg, coco, mot, cvat, label-studio or counts.")],
    out: Annotated[Path, Option(help="A new folder for the dataset.")],
    every: Annotated[int, Option(help="Keep every Nth frame.")] = 1,
    validation: Annotated[float, Option(help="The share that the YOLO formats hold out.")] = 0.2,
) -> None:
    """Write runs as a dataset in a standard format."""
    with Bars() as bars:
        popcat.export(runs, format, out, every=every, validation=validation, progress=bars)
    print(out)
