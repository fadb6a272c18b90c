"""Python runs this on starting, in each process of a `Stack`, which puts this folder on PYTHONPATH."""

import os
import sys


def refuse_fork(event, _arguments):
    if event == "os.fork":
        raise RuntimeError("A worker must not fork: on macOS the copy would abort.")


if "popcat_backend.queue.worker" in sys.orig_argv:
    sys.addaudithook(refuse_fork)
    os.nice = lambda _: 0  # Or the tests that run meanwhile would leave the jobs no time.
    if sys.orig_argv[-1] == "heavy" and "HELD_STAGES" in os.environ:
        import scripted_models

        scripted_models.install()
