"""Several runs at once: finding them, ordering them and naming them."""

import re
from collections.abc import Sequence
from pathlib import Path

from popcat.errors import InputError
from popcat.runs.folder import REPORT, Report, Run

Runs = Run | Path | str | Sequence[Run | Path | str]


def by_number(path: Path) -> str:
    """A sort key that puts `part-2` before `part-10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)).casefold()


def find_runs(runs: Runs) -> dict[Path, Report]:
    """Each run's folder and report, once, in the order given. A folder of runs stands for all of them."""
    given = [runs] if isinstance(runs, Run | Path | str) else runs
    paths = [run.folder if isinstance(run, Run) else Path(run) for run in given]
    # A shell expands `runs/*` in the order of the alphabet, and includes a preview's page.
    paths = [path for path in paths if path.suffix != ".html" or not path.is_file()]
    if paths == sorted(paths):
        paths.sort(key=by_number)
    folders: dict[Path, Path] = {}
    for path in paths:
        inside = [] if (path / REPORT).exists() else [report.parent for report in path.glob(f"[!.]*/{REPORT}")]
        for folder in sorted(inside, key=by_number) or [path]:
            folders.setdefault(folder.resolve(), folder)
    if not folders:
        raise InputError("Name at least one run.")
    remedy = "Give the folder of a run, or a folder of runs."
    return {folder: Report.load(folder / REPORT, remedy) for folder in folders.values()}


def run_names(reports: dict[Path, Report]) -> list[str]:
    """The names of the runs' videos or, where those do not tell the runs apart, of their folders."""
    videos = [report.video.path.name for report in reports.values()]
    folders = [folder.resolve().name for folder in reports]
    for names in (videos, folders):
        if len(set(names)) == len(names):
            return names
    return [str(folder) for folder in reports]
