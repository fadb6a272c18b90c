"""Python runs this on starting, in each process of a `Stack(scripted=True)`, which puts this folder on PYTHONPATH."""

import os
import sys


def refuse_fork(event, _arguments):
    if event == "os.fork":
        raise RuntimeError("A worker must not fork: on macOS the copy would abort.")


if "popcat_backend.queue.worker" in sys.orig_argv:
    sys.addaudithook(refuse_fork)
    os.nice = lambda _: 0  # Or whatever else runs on the machine would hold these short jobs up.
    if sys.orig_argv[-1] == "heavy":
        import scripted_models

        scripted_models.install()
