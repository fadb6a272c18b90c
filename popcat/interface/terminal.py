"""What the two command lines share."""

from popcat.cli import run_command
from popcat.cli.bars import Bars

__all__ = ["Bars", "run_command"]
