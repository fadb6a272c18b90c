"""Real processes, killed or cut off at the worst moments. Every job must end once, with one prediction."""

import random
import time
from contextlib import suppress

import httpx
import psutil
import pytest
from popcat_backend.commands.demo import seed_regions, submit_seed
from popcat_backend.storage.records import TaskState
from popcat_backend.studio.stamps import revision_of

from popcat.formats.video_regions import Player
from popcat.synthetic.conveyor import Conveyor
from tests.backend.servers import Relay, serving
from tests.backend.stack import Stack, predictions, status, until
from tests.clips import Clip

SLOW = {"steps": 40}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return Clip.make(tmp_path_factory.mktemp("tiny"), Conveyor(frames=8, size_wh=(128, 96), parts=3))


@pytest.fixture(scope="module")
def team(studio, tmp_path_factory):
    """Separate processes with a password, which reach Label Studio through a relay that can fail."""
    relay = Relay(studio.url)
    with (
        serving(relay) as (port, _),
        Stack(studio, tmp_path_factory.mktemp("team"), BASIC_AUTH_PASS="open sesame") as stack,
    ):
        stack.relay, stack.redis = relay, stack.start_redis()
        stack.variables["LABEL_STUDIO_URL"] = f"http://127.0.0.1:{port}"
        stack.worker, stack.web = stack.start("worker"), stack.serve()
        stack.variables["LABEL_STUDIO_URL"] = studio.url
        yield stack
    assert studio.token not in stack.logged() and "open sesame" not in stack.logged()


def heavy_jobs(worker):
    """The processes that are running jobs under a `popcat-backend worker`."""
    with suppress(psutil.Error):
        heavy = (child for child in psutil.Process(worker.process.pid).children() if "heavy" in child.cmdline())
        return [job for child in heavy for job in child.children()]
    return []


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def kill_whole(worker):
    parent = psutil.Process(worker.process.pid)
    kill([parent, *parent.children(recursive=True)])
    worker.process.wait()
    worker.start()


def entered(stack, task, stage, after=0):
    deadline = time.monotonic() + 180
    while f"task={task} job=label stage {stage}" not in stack.logged()[after:]:
        assert time.monotonic() < deadline, stack.logged()[-3000:]
        time.sleep(0.01)


def ends_once(stack, project, task):
    stack.wait_for(project, task)
    stack.settle()
    (prediction,) = predictions(project, task)
    assert revision_of(prediction["result"]) == TaskState.read(project.folder.task(task)).wanted
    assert not [path for path in project.folder.task(task).rglob("*") if path.name.startswith((".", "checkpoint"))]
    return prediction


def test_killed_in_every_stage(team, tiny):
    project = team.project(self_training=True, steps=20)
    task, mark = submit_seed(project, tiny.path, tiny.seeds), 0
    for stage in ("refine", "propagate", "train", "self-train", "label", "post", "polygons"):
        entered(team, task, stage, mark)
        kill_whole(team.worker) if stage == "label" else kill(heavy_jobs(team.worker))
        mark = len(team.logged())
    assert "Reusing the model" in team.wait_for(project, task)
    ends_once(team, project, task)
    assert team.started(project) >= 6 and len(project.annotations(task)) == 1


@pytest.mark.parametrize("fault", ["restarted", "emptied"])
def test_redis_is_lost(team, tiny, fault):
    project = team.project(**SLOW)
    running, waiting = (submit_seed(project, tiny.path, tiny.seeds) for _ in range(2))
    entered(team, running, "train")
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
    project = team.project(**SLOW)
    task = submit_seed(project, tiny.path, tiny.seeds)
    entered(team, task, "train")
    team.relay.fault = lambda _: answer
    until(lambda: f"task={task} job=label will try again" in team.logged())
    team.relay.fault = lambda _: None
    ends_once(team, project, task)
    assert team.logged().count(f"task={task} job=label stage train") == 1


def test_the_backend_is_down_when_the_user_submits(team, tiny):
    project = team.project()
    team.settle()
    team.web.stop()
    task = submit_seed(project, tiny.path, tiny.seeds)
    team.web.start()
    ends_once(team, project, task)


def test_a_webhook_that_lost_its_header_is_mended(team, tiny):
    project = team.project()
    team.settle()
    (hook,) = project.api.get("/api/webhooks/", project=project.id)
    project.api.patch(f"/api/webhooks/{hook['id']}/", {"headers": {}})
    task = submit_seed(project, tiny.path, tiny.seeds)
    project.api.post(f"/api/ml/{project.connection['id']}/train", {})
    team.wait_for(project, task)
    assert project.api.get("/api/webhooks/", project=project.id)[0]["headers"] == hook["headers"] != {}
    team.settle()


def test_the_seed_changes_and_tasks_and_projects_are_deleted_mid_job(team, tiny):
    project, doomed = team.project(**SLOW), team.project(**SLOW)
    changed = submit_seed(project, tiny.path, tiny.seeds)
    entered(team, changed, "train")
    fewer = seed_regions(tiny.seeds[:1], Player(tiny.video, 30), project.controls)
    project.api.patch(f"/api/annotations/{project.annotations(changed)[0]['id']}/", {"result": fewer})
    ends_once(team, project, changed)
    assert len(list(project.folder.task(changed).glob("revisions/*/posted.json"))) == 1

    for owner, path in ((project, "/api/tasks/{task}/"), (doomed, f"/api/projects/{doomed.id}/")):
        task = submit_seed(owner, tiny.path, tiny.seeds)
        entered(team, task, "train")
        owner.api.call("DELETE", path.format(task=task))
        team.settle()
        assert f"task={task} job=label ended early" in team.logged()
    assert "unexpected error" not in team.logged()


def test_the_disk_is_full(team, tiny):
    project = team.project(**SLOW)
    task = submit_seed(project, tiny.path, tiny.seeds)
    entered(team, task, "train")
    # Writing to /dev/full fails just as writing to a full disk does.
    (draft,) = project.folder.task(task).glob("revisions/.*/draft")
    (draft / "tracks.txt").symlink_to("/dev/full")
    assert "disk is full" in team.wait_for(project, task, "waiting to try again")
    assert not predictions(project, task)
    ends_once(team, project, task)


def test_cancel_and_retry(team, tiny):
    project = team.project(steps=60)
    task = submit_seed(project, tiny.path, tiny.seeds)
    name = f"label-{project.id}-{task}"
    entered(team, task, "train")
    assert team.run("jobs", "cancel", name).returncode == 0
    team.settle()
    assert status(project, task).startswith("cancelled") and not predictions(project, task)
    assert f"{name:24} failed: cancelled" in team.run("jobs", "list").stdout
    assert team.run("jobs", "retry", name).returncode == 0
    ends_once(team, project, task)
    metrics = httpx.get(f"{team.url}/metrics", auth=("popcat", "open sesame")).text
    assert 'popcat_stage_seconds_total{stage="train"}' in metrics and 'popcat_jobs_total{kind="label"}' in metrics


def test_three_workers_with_random_kills(team, tiny):
    workers, chance = [team.worker, team.start("worker"), team.start("worker")], random.Random(0)
    projects = [team.project(steps=2) for _ in range(3)]
    tasks = [(projects[n % 3], submit_seed(projects[n % 3], tiny.path, tiny.seeds)) for n in range(20)]
    for _ in range(8):
        kill([chance.choice(until(lambda: [job for worker in workers for job in heavy_jobs(worker)]))])
        time.sleep(chance.uniform(0, 2))
    kill_whole(workers[2])
    team.settle()
    for project, task in tasks:
        assert status(project, task).startswith("ready") and len(predictions(project, task)) == 1
