"""Options and arguments that several commands share."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

NUMBER_LISTS = ("--zone", "--region")
_NUMBERS = re.compile(r"(-?(\d+\.?\d*|\.\d+)([,\s]+|$))+")

Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, cuda:1...")]
Start = Annotated[str | None, Option(metavar="AT", help="The first frame to label: a number, or a time such as 0:10.")]
End = Annotated[str | None, Option(metavar="AT", help="The last frame to label. Frames keep the video's numbers.")]
Region = Annotated[
    list[float] | None, Option(metavar="X Y X Y ...", help="Label only this area: two opposite corners, or a polygon.")
]
RunsArgument = Annotated[list[Path], Argument(metavar="RUN", help="Runs, or a folder of runs.")]


class NumberLists(TyperCommand):
    """A command in which each option of `NUMBER_LISTS`, a `list[float]`, takes all the numbers that follow it."""

    def parse_args(self, context: Any, args: list[str]) -> list[str]:
        rewritten, option = [], None
        for word in args:
            if option and _NUMBERS.fullmatch(word):
                # The parser knows only repeated options: the first number takes the place of the bare name.
                rewritten = rewritten[:-1] if rewritten[-1] == option else rewritten
                rewritten += [f"{option}={number}" for number in word.replace(",", " ").split()]
            else:
                rewritten.append(word)
                option = word if word in NUMBER_LISTS else None
        return super().parse_args(context, rewritten)
