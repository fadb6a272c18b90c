"""`popcat actions`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import popcat
from popcat.cli.bars import Bars
from popcat.cli.options import Device

app = typer.Typer(help="Make an AVA-style action dataset.", no_args_is_help=True)

Folder = Annotated[Path, Argument(metavar="DIR", help="The folder of `actions prepare`.")]


@app.command()
def prepare(
    sources: Annotated[list[Path], Argument(help="Videos, or runs whose tracks are people.")],
    action: Annotated[list[str], Option(help="An action to choose from. Repeatable.")],
    out: Annotated[Path, Option(help="A new folder for the dataset.")],
    clip_seconds: int = 15,
    detector: Annotated[list[str] | None, Option(help="As for `popcat track`. By default, DETR.")] = None,
    person_class: Annotated[str, Option("--class", help="The class that people have.")] = "person",
    device: Device = "auto",
) -> None:
    """Cut clips, extract frames, and find the people on each second."""
    with Bars() as bars:
        sheet = popcat.prepare_actions(
            sources,
            action,
            out,
            clip_seconds=clip_seconds,
            detectors=detector or (),
            person_class=person_class,
            device=device,
            progress=bars,
        )
    print(f"{len(sheet.videos)} clips and {len(sheet.keyframes)} keyframes, in {out}")


@app.command()
def to_via(folder: Folder) -> None:
    """Write a VIA 3 project, via.json, into the folder."""
    from popcat.actions import via
    from popcat.actions.sheet import Sheet

    path = folder / "via.json"
    if path.exists():
        raise popcat.InputError(f"{path} exists already, and may hold someone's work. Move it away first.")
    via.write(path, Sheet.read(folder), folder)
    print(path)


@app.command()
def from_via(folder: Folder, project: Annotated[Path, Argument(help="The project as VIA saved it.")]) -> None:
    """Take the boxes and actions from a VIA project."""
    from popcat.actions import via
    from popcat.actions.sheet import Sheet

    sheet = Sheet.read(folder)
    via.read(project, sheet)
    sheet.write(folder)


@app.command()
def write(folder: Folder, validation: Annotated[float, Option(min=0.01, max=0.99)] = 0.2) -> None:
    """Write annotations/ from the actions chosen so far."""
    from popcat.actions import ava
    from popcat.actions.sheet import Sheet

    counts = ava.write(folder, Sheet.read(folder), validation)
    print(f"{counts['train']} rows for training and {counts['val']} for validation, in {folder / 'annotations'}")
