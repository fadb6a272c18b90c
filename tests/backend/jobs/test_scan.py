"""Catching up, working without a webhook, and clearing deleted projects."""

import logging
import shutil

import pytest
from popcat_backend.commands.demo import seed_regions, submit_seed
from popcat_backend.jobs.context import JobContext
from popcat_backend.jobs.scan import scan
from popcat_backend.queue.backlog import Backlog, Work
from popcat_backend.storage.folders import ProjectFolder
from popcat_backend.studio.api import LabelStudio
from popcat_backend.studio.project import Project

from popcat.formats.label_configs import video_config
from popcat.formats.video_regions import Player
from tests.backend.stack import predictions, submit, until, upload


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


def test_a_backend_whose_webhook_is_refused_polls_and_says_why(team, tiny, capsys):
    # 127.0.0.1 as one number: like `backend`, a host with no dot.
    project = team.project(url=f"http://2130706433:{team.port}")
    assert "has no dot" in capsys.readouterr().out and not project.api.get("/api/webhooks/", project=project.id)
    task = upload(project, tiny.path)
    team.wait_for(project, task, "waiting for boxes")
    regions = seed_regions(tiny.seeds, Player(tiny.video, 30), project.controls)
    seed = submit(project, task, regions)
    team.wait_for(project, task)
    assert len(predictions(project, task)) == 1

    # An update changes none of the project's totals, and nothing may fall back on a scan to find it.
    team.settle()
    with team.relay.failing(lambda request: 503 if request.path.startswith("/api/webhooks/") else None):
        answers = team.started(project, "answer")
        project.api.patch(f"/api/annotations/{seed['id']}/", {"result": regions[:1]})
        until(lambda: team.started(project, "answer") > answers, 60)
    assert f"FAIL Project {project.id}: It has no webhook" in (report := team.run("doctor").stdout)
    assert "has no dot" in report

    assert "has no dot" in team.run("connect", "--project", project.id, POPCAT_URL="").stdout
    assert "webhook" not in team.run("connect", "--project", project.id).stdout
    assert [c["url"] for c in project.api.get("/api/ml/", project=project.id)] == [team.url]
    team.backlog.submit(Work("scan", project.id), "chores")
    team.settle()
    assert not team.backlog.redis.smembers("popcat:polled")


@pytest.fixture
def project(bare):
    """One that only the test scans."""
    project = Project(bare.config, LabelStudio(bare.config).create_project("Scanned", video_config(["a"])))
    project.connection = {"url": bare.url}
    return project


def scanned(project):
    """What a scan asks for, which is then taken off the queue."""
    backlog = Backlog(project.config)
    scan(JobContext(Work("scan", project.id), backlog, project, logging.getLogger()))
    pending = list(backlog.pending())
    for work, _ in pending:
        backlog.cancel(work)
    return pending


def test_a_scan_puts_submitted_tasks_ahead_of_an_import_and_nothing_on_the_quick_worker(project):
    tasks = [{"data": {"video": f"/data/{number}.mp4"}} for number in range(120)]
    last = project.api.post(f"/api/projects/{project.id}/import", tasks, return_task_ids=True)["task_ids"][-1]
    submit(project, last, [])
    first, *rest = scanned(project)
    assert first == (Work("sync", project.id, last), "chores")
    assert [queue for _, queue in rest] == ["imports"] * 119 and not scanned(project)


def test_scans_do_not_repeat_a_failed_job_until_someone_changes_its_task(project):
    task = project.api.post("/api/tasks/", {"project": project.id, "data": {"video": "/data/a.mp4"}})["id"]
    Backlog(project.config).note_cause(Work("answer", project.id, task), "It was killed.")
    assert scanned(project)
    project.set_status(task, "failed: It was killed.")
    assert not scanned(project)
    submit(project, task, [])
    assert scanned(project)


def test_a_folder_is_cleared_only_when_its_own_label_studio_has_deleted_the_project(team, tiny):
    deleted, kept = team.project(), team.project()
    team.wait_for(deleted, submit_seed(deleted, tiny.path, tiny.seeds))
    team.settle()
    # Projects of another Label Studio, and of a POPCat that noted no account. This one knows neither.
    foreign, unknown = (ProjectFolder(team.config.data_dir, id_, 1) for id_ in (10**6, 10**6 + 1))
    for folder in (foreign, unknown):
        folder.path.mkdir()
    foreign.account.write_text("another")
    deleted.api.call("DELETE", f"/api/projects/{deleted.id}/")

    for answer in (503, 401, 404):
        mark = len(team.logged())
        with team.relay.failing(lambda _, answer=answer: answer):
            team.backlog.submit(Work("scan", deleted.id), "chores")
            until(lambda mark=mark: f"project={deleted.id} task=- job=scan will try" in team.logged()[mark:])
            assert deleted.folder.path.exists()
    for folder in (deleted.folder, kept.folder, foreign, unknown):
        team.backlog.submit(Work("scan", folder.id), "chores")
    team.settle()
    assert not deleted.folder.path.exists() and kept.folder.path.exists()
    for folder in (foreign, unknown):
        shutil.rmtree(folder.path)
