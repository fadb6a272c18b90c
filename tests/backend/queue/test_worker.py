"""A worker's own life, with a real Redis."""

import os
import sys

from popcat_backend.commands.processes import Child
from popcat_backend.queue.backlog import Work
from popcat_backend.queue.liveness import living_workers

from tests.backend.stack import until


def start_worker(stack, setup):
    """A chores worker, after some lines that change its module."""
    script = f"import os\nfrom popcat_backend.queue import worker\n{setup}\nworker.work('chores')"
    return stack.enter_context(Child("worker", [sys.executable, "-c", script], os.environ | stack.variables, stack.log))


def test_a_worker_that_holds_too_much_after_a_job_makes_way(bare):
    worker = start_worker(bare, "worker.ROLES['chores'] = worker.Role(('chores',), niceness=0, most_gb=0.01)")
    until(lambda: living_workers(bare.backlog.data) == ["chores"])
    bare.backlog.submit(Work("scan", 10**9), "chores")
    assert worker.process.wait(60) == 0 and "makes way" in bare.logged()
    assert not list(bare.backlog.pending()) and not living_workers(bare.backlog.data)


def test_after_an_import_has_killed_a_worker_the_next_one_takes_jobs(bare):
    worker = start_worker(bare, "worker.import_module = lambda _name: os._exit(3)")
    assert worker.process.wait(60) == 3
    worker.start()
    bare.backlog.submit(Work("scan", 10**9), "chores")
    until(lambda: "job=scan ended early" in bare.logged())


def test_a_worker_still_warms_up_beside_another_and_after_being_stopped_at_it(bare):
    slow = "import time; worker.import_module = lambda _name: print('warming', flush=True) or time.sleep(600)"
    first = start_worker(bare, slow)
    until(lambda: bare.logged().count("warming") == 1)
    start_worker(bare, slow)
    until(lambda: bare.logged().count("warming") == 2, 60)
    first.stop()
    first.start()
    until(lambda: bare.logged().count("warming") == 3, 60)
