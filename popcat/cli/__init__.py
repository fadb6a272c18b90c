"""The `popcat` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import sys
from collections.abc import Callable

import typer

from popcat.cli import actions, labelling, results
from popcat.errors import PopcatError

app = typer.Typer(
    help="Label every frame of a video from boxes on one.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(labelling.app)
app.add_typer(results.app)
app.add_typer(actions.app, name="actions")


def run_command(command: Callable[[], None]) -> None:
    """Run a command line, turning the failures that a user can mend into one line."""
    try:
        command()
    except (PopcatError, OSError) as error:
        sys.exit(f"Error: {error}")


def main() -> None:
    run_command(app)
