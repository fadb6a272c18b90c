"""A task's labels as they stand, with every submit so far: what exports and training read."""

from collections.abc import Iterator
from contextlib import contextmanager

from popcat_backend.review.record import updated_record
from popcat_backend.review.snapshot import TaskSnapshot

from popcat.interface.runs import Run, correct
from popcat.interface.videos import Video
from popcat.progress import Progress


@contextmanager
def current_run(snapshot: TaskSnapshot, video: Video) -> Iterator[Run]:
    """The delivered result, or what it becomes with the submits that it lacks. Its folder lasts for the block.

    The snapshot must be `locked`.
    """
    with snapshot.folder.scratch() as scratch:
        newest = snapshot.newest_run()
        corrections, _ = updated_record(snapshot, video, newest)
        is_current = newest and set(newest.report.submissions) == corrections.numbers
        yield newest if newest and is_current else correct(newest, corrections, video, scratch / "run", Progress())
