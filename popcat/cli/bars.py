"""Progress on standard error: bars on a terminal, and plain lines in a log."""

from time import monotonic

from rich import progress as rich_progress
from rich.console import Console

from popcat.progress import Progress

LINE_EVERY_SECONDS = 10  # Shows that a job is alive, without flooding a log.


class Bars(Progress):
    """Use as a context manager."""

    def __init__(self) -> None:
        super().__init__()
        columns = (*rich_progress.Progress.get_default_columns()[:3], rich_progress.TimeElapsedColumn())
        self.display = rich_progress.Progress(*columns, console=Console(stderr=True), refresh_per_second=4)
        self.tasks: dict[str, rich_progress.TaskID] = {}
        self.last_line, self.last_line_time = ("", 0), 0.0

    def __enter__(self) -> "Bars":
        return self

    def __exit__(self, *_: object) -> None:
        if self.tasks:
            self.display.stop()

    def show(self, stage: str, share: float) -> None:
        if self.display.console.is_interactive:
            self._show_bar(stage, share)
        else:
            self._show_line(stage, int(100 * share))

    def tell(self, note: str) -> None:
        self.display.console.print(note, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def _show_bar(self, stage: str, share: float) -> None:
        if stage not in self.tasks:
            self.display.start()
            self.tasks[stage] = self.display.add_task(stage, total=1)
        elif share == 0:
            self.display.reset(self.tasks[stage])
        self.display.update(self.tasks[stage], completed=share)

    def _show_line(self, stage: str, percent: int) -> None:
        is_due = monotonic() - self.last_line_time >= LINE_EVERY_SECONDS
        if (stage, percent) != self.last_line and (is_due or percent == 100 or stage != self.last_line[0]):
            self.tell(f"{stage}: {percent}%")
            self.last_line, self.last_line_time = (stage, percent), monotonic()
