"""The `popcat` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from popcat.cli import actions, labelling, results
from popcat.errors import PopcatError

app = typer.Typer(
    help="Label every frame of a video from boxes on one.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich's tables cut off the names of options at 80 columns.
)
app.add_typer(labelling.app)
app.add_typer(results.app)
app.add_typer(actions.app, name="actions")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"popcat {version('popcat')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    pass


def run_command(command: Callable[[], None]) -> None:
    """Run a command line, turning the failures that a user can mend into one line."""
    try:
        command()
    except (PopcatError, OSError) as error:
        sys.exit(f"Error: {error}")


def main() -> None:
    run_command(app)
