"""Real processes, killed or cut off at the worst moments. Every job must end once, with one prediction."""

import random
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil
import pytest
from popcat_backend.commands.demo import seed_regions, submit_seed
from popcat_backend.jobs.run import MOST_KILLS
from popcat_backend.queue.backlog import Work
from popcat_backend.storage.records import TaskState
from popcat_backend.studio.stamps import revision_of

from popcat.formats.video_regions import Player
from tests.backend.stack import predictions, status, until


def worker_of(supervisor, role="heavy"):
    """The process of this role under a `popcat-backend worker`."""

    def find():
        with suppress(psutil.Error):
            children = psutil.Process(supervisor.process.pid).children()
            return next((child for child in children if child.cmdline()[-1:] == [role]), None)

    return until(find, what=f"a {role} worker")


def kill_whole(supervisor):
    """As when its machine or container goes down."""
    parent = psutil.Process(supervisor.process.pid)
    for process in [*parent.children(recursive=True), parent]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    supervisor.process.wait()
    supervisor.start()


def seeded_and_held(stack, project, clip, held, stage="train"):
    """A task whose job stays in a stage until `held` closes."""
    held.enter_context(stack.holding(stage))
    task = submit_seed(project, clip.path, clip.seeds)
    stack.entered(task, stage)
    return task


def ends_once(stack, project, task):
    stack.wait_for(project, task)
    stack.settle()
    (prediction,) = predictions(project, task)
    assert revision_of(prediction["result"]) == TaskState.read(project.folder.task(task)).delivered
    assert not [path for path in project.folder.task(task).rglob("*") if path.name.startswith((".", "work"))]
    return prediction


def test_killed_before_and_after_each_thing_that_a_job_saves(team, tiny):
    project, stages = team.project(), ("train", "label", "post")
    with ExitStack() as held:
        holds = {stage: held.enter_context(ExitStack()) for stage in stages}
        for stage in stages:
            holds[stage].enter_context(team.holding(stage))
        task = submit_seed(project, tiny.path, tiny.seeds)
        for stage in stages:
            team.entered(task, stage)
            kill_whole(team.worker) if stage == "label" else worker_of(team.worker).kill()
            holds[stage].close()
    ends_once(team, project, task)
    assert team.started(project) == 4 and len(project.annotations(task)) == 1
    # The model was saved before the second kill, and the result before the third.
    assert [team.logged().count(f"task={task} job=label stage {stage}") for stage in stages] == [2, 2, 2]


def test_a_job_that_is_killed_too_often_fails_with_a_status_and_a_stop_is_no_kill(team, tiny):
    project, attempts = team.project(), team.backlog.attempts
    with ExitStack() as held:
        task = seeded_and_held(team, project, tiny, held)
        name, mark = Work("label", project.id, task).name, len(team.logged())
        for earlier in range(MOST_KILLS - 1):
            (attempts.folder / f"{name}.{earlier}").touch()
        worker_of(team.worker).terminate()
        team.entered(task, "train", mark)
        team.backlog.redis.flushall()
        worker_of(team.worker).kill()
        assert f"killed {MOST_KILLS} times" in team.wait_for(project, task, "failed")
    team.settle()
    assert not attempts.deaths(name) and not predictions(project, task)


def test_a_submit_is_taken_up_while_a_video_trains_and_a_chore_hangs(team, tiny):
    project, hanging, release = team.project(), threading.Event(), threading.Event()

    def hang(request):
        if request.path.startswith("/api/webhooks/"):
            hanging.set()
            release.wait(120)

    with ExitStack() as held:
        training = seeded_and_held(team, project, tiny, held)
        held.enter_context(team.relay.failing(hang))
        held.callback(release.set)
        team.backlog.submit(Work("scan", project.id), "chores")
        until(hanging.is_set)
        task = submit_seed(project, tiny.path, tiny.seeds)
        team.wait_for(project, task, "queued")
        assert team.backlog.is_running(Work("scan", project.id))
    warm = worker_of(team.worker)
    for each in (training, task):
        ends_once(team, project, each)
    assert worker_of(team.worker) == warm


@pytest.mark.parametrize("fault", ["restarted", "emptied"])
def test_redis_is_lost(team, tiny, fault):
    project = team.project()
    with ExitStack() as held:
        running, waiting = seeded_and_held(team, project, tiny, held), submit_seed(project, tiny.path, tiny.seeds)
        team.wait_for(project, waiting, "queued")
        if fault == "emptied":
            team.backlog.redis.flushall()
        else:
            team.redis.process.kill()
            team.redis.process.wait()
            team.redis.start()
    for task in (running, waiting):
        ends_once(team, project, task)


@pytest.mark.parametrize("answer", [503, 401])
def test_label_studio_is_down_or_refuses_the_token_when_the_result_is_ready(team, tiny, answer):
    project = team.project()
    with ExitStack() as held:
        task = seeded_and_held(team, project, tiny, held)
        with team.relay.failing(lambda _: answer):
            held.close()
            until(lambda: f"task={task} job=label will try again" in team.logged())
    ends_once(team, project, task)
    assert team.logged().count(f"task={task} job=label stage train") == 1


def test_the_backend_is_down_when_the_user_submits(team, tiny):
    project = team.project()
    team.settle()
    team.web.stop()
    task = submit_seed(project, tiny.path, tiny.seeds)
    team.web.start()
    ends_once(team, project, task)


def test_the_seed_changes_and_tasks_and_projects_are_deleted_mid_job(team, tiny):
    project, doomed, mark = team.project(), team.project(), len(team.logged())
    with ExitStack() as held:
        changed = seeded_and_held(team, project, tiny, held)
        fewer = seed_regions(tiny.seeds[:1], Player(tiny.video, 30), project.controls)
        project.api.patch(f"/api/annotations/{project.annotations(changed)[0]['id']}/", {"result": fewer})
        until(lambda: f"task={changed} job=label ended early" in team.logged())
    ends_once(team, project, changed)
    assert len(list(project.folder.task(changed).glob("revisions/*/posted.json"))) == 1

    for owner, path in ((project, "/api/tasks/{task}/"), (doomed, f"/api/projects/{doomed.id}/")):
        with ExitStack() as held:
            task = seeded_and_held(team, owner, tiny, held)
            owner.api.call("DELETE", path.format(task=task))
        team.settle()
        assert f"task={task} job=label ended early" in team.logged()
    assert "unexpected error" not in team.logged()[mark:]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="Only Linux has a device that is always full.")
def test_the_disk_is_full(team, tiny):
    project = team.project()
    with ExitStack() as held:
        task = seeded_and_held(team, project, tiny, held, "track")
        (draft,) = until(lambda: list(project.folder.task(task).glob("work-*/.run-*/draft")))
        (draft / "tracks.txt").symlink_to("/dev/full")
    assert "disk is full" in team.wait_for(project, task, "waiting to try again")
    assert not predictions(project, task)
    ends_once(team, project, task)


def test_a_job_that_cannot_even_set_its_status_ends_and_is_listed(team):
    project = team.project()
    task = project.api.post("/api/tasks/", {"project": project.id, "data": {"video": "/data/a.mp4", "fps": 30}})["id"]
    team.settle()
    (project.folder.task(task) / TaskState.file_name).write_text("{")
    team.backlog.submit(work := Work("label", project.id, task), "seeds")
    team.settle()
    TaskState().write(project.folder.task(task))
    assert team.started(project) == 1 and "a.mp4 cannot be fetched" in team.backlog.causes()[work]


def test_cancel_and_retry(team, tiny):
    project = team.project()
    with ExitStack() as held:
        task = seeded_and_held(team, project, tiny, held)
        name = f"label-{project.id}-{task}"
        assert team.run("jobs", "cancel", name).returncode == 0
    team.settle()
    assert status(project, task).startswith("cancelled") and not predictions(project, task)
    assert f"{name:24} failed: cancelled" in team.run("jobs", "list").stdout
    assert team.run("jobs", "retry", name).returncode == 0
    ends_once(team, project, task)
    metrics = httpx.get(f"{team.url}/metrics", auth=("popcat", "open sesame")).text
    assert 'popcat_stage_seconds_total{stage="train"}' in metrics and 'popcat_jobs_total{kind="label"}' in metrics


def test_two_sets_of_workers_with_random_kills(team, tiny):
    projects, chance = [team.project(polygon_frames=2) for _ in range(2)], random.Random(0)
    with team.start("worker") as second:
        tasks = [(project, submit_seed(project, tiny.path, tiny.seeds)) for project in projects * 4]
        for role in ("quick", "heavy", "chores", "heavy"):
            worker_of(chance.choice([team.worker, second]), role).kill()
            time.sleep(chance.uniform(0, 2))
        team.settle()
    for project, task in tasks:
        assert status(project, task).startswith("ready") and len(predictions(project, task)) == 1
