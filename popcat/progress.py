"""How a run says what it is doing."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float], None]


def unwatched(_share: float) -> None:
    """An `Advance` for work that nobody watches."""


class Progress:
    """Keeps a run's stage times and notes. Subclass `show` and `tell` to put them in front of someone."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self.notes: list[str] = []

    def show(self, stage: str, share: float) -> None:
        """Called often, with the share of `stage` that is done, from 0 to 1."""

    def tell(self, note: str) -> None:
        """Called with each sentence worth reading, such as which point tracker ran and why."""

    def note(self, text: str) -> None:
        self.notes.append(text)
        self.tell(text)

    @contextmanager
    def stage(self, name: str) -> Iterator[Advance]:
        start = time.perf_counter()
        self.show(name, 0.0)
        yield lambda share: self.show(name, min(share, 1.0))
        self.show(name, 1.0)
        self.seconds[name] = self.seconds.get(name, 0.0) + time.perf_counter() - start


def part(advance: Advance, start: float, end: float) -> Advance:
    """An `Advance` for a step that takes a stage from `start` to `end`."""
    return lambda share: advance(start + share * (end - start))
