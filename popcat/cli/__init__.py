"""The `popcat` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import sys
from collections.abc import Callable

import typer

from popcat.cli import datasets, labelling, videos
from popcat.errors import PopcatError

app = typer.Typer(
    help="Label every frame of a video from boxes on one.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (labelling, datasets, videos):
    app.add_typer(group.app)


def run_command(command: Callable[[], None]) -> None:
    """Run a command line, turning the failures that a user can mend into one line."""
    try:
        command()
    except (PopcatError, OSError) as error:
        sys.exit(f"Error: {error}")


def main() -> None:
    run_command(app)
