"""Progress bars on the terminal."""

from rich import progress as rich_progress
from rich.console import Console

from popcat.progress import Progress


class Bars(Progress):
    """Use as a context manager. Bars and notes go to standard error."""

    def __init__(self) -> None:
        super().__init__()
        columns = (*rich_progress.Progress.get_default_columns()[:3], rich_progress.TimeElapsedColumn())
        self.display = rich_progress.Progress(*columns, console=Console(stderr=True), refresh_per_second=4)
        self.tasks: dict[str, rich_progress.TaskID] = {}

    def __enter__(self) -> "Bars":
        return self

    def __exit__(self, *_: object) -> None:
        if self.tasks:
            self.display.stop()

    def show(self, stage: str, share: float) -> None:
        if stage not in self.tasks:
            self.display.start()
            self.tasks[stage] = self.display.add_task(stage, total=1)
        self.display.update(self.tasks[stage], completed=share)

    def tell(self, note: str) -> None:
        self.display.console.print(note, markup=False, highlight=False, soft_wrap=True)
