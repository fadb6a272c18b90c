"""`preview`, `count`, `evaluate` and `export`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import popcat
from popcat.cli.bars import Bars
from popcat.cli.options import NumberLists, RunsArgument

app = typer.Typer()

RunArgument = Annotated[Path, Argument(metavar="RUN", help="A run's folder.")]


@app.command()
def preview(
    runs: RunsArgument,
    out: Annotated[
        Path | None, Option(help="A folder for one page of all the runs, which opens on a table, worst first.")
    ] = None,
) -> None:
    """Draw runs on their videos, and write a page to look at.

    Each run's folder gets preview.mp4, contact-sheet.jpg and index.html, which needs no server.
    """
    from popcat.runs.page.document import PAGE

    with Bars() as bars:
        paths = popcat.preview(runs, out, progress=bars)
    print(*paths, sep="\n")
    if paths[0].name != PAGE:
        print((out or paths[0].parent) / PAGE)
    elif not out:
        print("For one page of them all, with a table, add --out and a folder.")


@app.command(cls=NumberLists)
def count(
    runs: RunsArgument,
    out: Annotated[Path, Option(help="The folder for the tables. An earlier count there is replaced.")],
    line: Annotated[
        tuple[float, float, float, float] | None, Option(metavar="X1 Y1 X2 Y2", help="The ends of a line, in pixels.")
    ] = None,
    zone: Annotated[
        list[float] | None,
        Option(metavar="X Y X Y ...", help="The corners of a zone, in pixels. Two corners make a rectangle."),
    ] = None,
    separate: Annotated[bool, Option("--separate", help="Follow no object from one run into the next.")] = False,
) -> None:
    """Count the crossings of a line, or the visits to a zone.

    Give the consecutive files of one recording in order, and they add up to the count of the whole.
    """
    with Bars() as bars:
        counts = popcat.count(runs, out, line=line, zone=zone or None, separate=separate, progress=bars)
    for name, figures in counts.totals().items():
        print(f"{name}:", ", ".join(f"{value} {figure.replace('_', ' ')}" for figure, value in figures.items()))
    print(f"The tables are in {out}")


@app.command()
def evaluate(
    run: RunArgument,
    truth: Annotated[Path, Option(help="Ground truth, in any format of seeds.")],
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
        print("HOTA, MOTA and IDF1 need an id on every true box.")
    if scores.mask_iou is not None:
        print(f"Mask IoU {scores.mask_iou:.3f}")
    if target := scores.target:
        print(f"Average overlap {target.average_overlap:.3f}, average precision {target.average_precision:.3f}")


@app.command()
def export(
    runs: RunsArgument,
    format: Annotated[str, Option(help="yolo, yolo-seg, coco, mot, cvat, label-studio or counts.")],
    out: Annotated[Path, Option(help="A new folder for the dataset.")],
    every: Annotated[int, Option(help="Keep every Nth frame.")] = 1,
    validation: Annotated[float, Option(help="The share that the YOLO formats hold out.")] = 0.2,
) -> None:
    """Write runs as a dataset in a standard format."""
    from popcat.runs.several import find_runs

    with Bars() as bars:
        popcat.export(list(find_runs(runs)), format, out, every=every, validation=validation, progress=bars)
    print(out)
