"""Python runs this on starting, in each process of a `Stack(scripted=True)`, which puts this folder on PYTHONPATH."""

import sys

if sys.orig_argv[-2:] == ["popcat_backend.queue.worker", "heavy"]:
    import scripted_models

    scripted_models.install()
