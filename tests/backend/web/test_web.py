"""The web process on its own, with a real Redis and no worker."""

import subprocess
import sys

import pytest
from popcat_backend.config import Config
from popcat_backend.queue.backlog import Work
from popcat_backend.storage.folders import ProjectFolder
from popcat_backend.storage.records import Posted, TaskState
from popcat_backend.storage.task_folder import TaskFolder
from popcat_backend.studio.controls import read_controls
from popcat_backend.studio.settings import read_settings
from popcat_backend.web import app

from popcat.core.records import FORMAT_VERSION
from popcat.errors import InputError
from popcat.formats.label_configs import video_config
from tests.backend.stack import until

EVENT = {"action": "ANNOTATION_CREATED", "annotation": {"task": 7}, "project": {"id": 3}}


def test_many_events_make_one_json_job(bare):
    client = app.create_app(bare.config).test_client()
    assert [client.post("/webhook", json=EVENT).status_code for _ in range(5)] == [200] * 5
    (job,) = bare.backlog.queues["quick"].jobs
    assert list(job.args) == ["sync-3-7"] and job.data.startswith(b"[") and bare.studio.token.encode() not in job.data
    assert 'popcat_queue_length{queue="quick"} 1' in client.get("/metrics").text


def test_page_loads_ask_for_no_scan_during_or_just_after_one_unless_the_config_changed(bare):
    client, backlog, scan = app.create_app(bare.config).test_client(), bare.backlog, Work("scan", 3)

    def asks_for_a_scan(label):
        assert client.post("/setup", json={"project": "3.99", "schema": video_config([label])}).status_code == 200
        return bool(backlog.files(scan, ""))

    assert asks_for_a_scan("a")
    backlog.postpone(scan, 0)
    until(lambda: backlog.take(scan))
    assert not asks_for_a_scan("a")
    backlog.rest_after_scan(3, took=100)
    backlog.finish(scan)
    assert not asks_for_a_scan("a") and backlog.redis.ttl("popcat:recent:scan:3") > 400
    assert asks_for_a_scan("b")
    backlog.cancel(scan)
    backlog.redis.delete("popcat:recent:scan:3")
    assert asks_for_a_scan("b")


def test_a_request_during_a_job_makes_exactly_one_more(bare):
    backlog, work = bare.backlog, Work("train", 3)
    backlog.submit(work, "bulk")
    backlog.queues["bulk"].empty()
    with backlog.lock(work):
        assert backlog.take(work)
        for _ in range(3):
            backlog.submit(work, "bulk")
        backlog.sweep()
        assert backlog.queues["bulk"].count == 0
        backlog.finish(work)
    backlog.sweep()
    backlog.sweep()
    assert backlog.queues["bulk"].count == 1


def test_a_seed_goes_ahead_of_bulk_work(bare):
    for task, queue in ((1, "bulk"), (2, "bulk"), (3, "opened"), (2, "seeds")):
        bare.backlog.submit(Work("label", 1, task), queue)
    assert [(work.task, queue) for work, queue in bare.backlog.pending()] == [(2, "seeds"), (3, "opened"), (1, "bulk")]


def test_predict_returns_only_a_result_that_the_task_has_lost(bare):
    client, folder = app.create_app(bare.config).test_client(), ProjectFolder(bare.config.data_dir, 3, 99)
    for task in (1, 2):
        TaskState(delivered="k").write(folder.task(task))
        Posted(regions=[{"id": "a"}], score=0.5, model_version="popcat-0").write(
            TaskFolder(folder.task(task)).revision("k")
        )
    tasks = [{"id": 1, "predictions": []}, {"id": 2, "predictions": [{"model_version": "popcat-0"}]}, {"id": 3}]
    first, again = (client.post("/predict", json={"project": "3.99", "tasks": tasks}).json["results"] for _ in range(2))
    assert first == [{"result": [{"id": "a"}], "score": 0.5, "model_version": "popcat-0"}, [], []]
    assert again == [[], [], []]


def test_a_password_guards_every_route_and_the_webhooks_token_only_the_webhook(bare):
    bare.variables["BASIC_AUTH_PASS"] = "sécret"
    client, token = app.create_app(bare.config).test_client(), {"Authorization": bare.config.webhook_header}
    for route in ("/", "/health", "/metrics", "/setup", "/predict"):
        assert {
            client.get(route, **how).status_code for how in ({}, {"auth": ("popcat", "no")}, {"headers": token})
        } == {401}
    assert client.post("/webhook", json=EVENT).status_code == 401 and not list(bare.backlog.pending())
    assert client.post("/webhook", json=EVENT, headers=token).status_code == 200
    assert client.get("/health", auth=("popcat", "sécret")).status_code == 200


def test_bad_requests_get_a_plain_answer(bare, monkeypatch):
    monkeypatch.setattr(app, "MOST_REQUEST_BYTES", 1000)
    client = app.create_app(bare.config).test_client()
    assert client.get("/health", headers={"Host": "rebound.example"}).status_code == 403
    assert client.post("/webhook", data="{}", content_type="text/plain").status_code == 415
    assert client.post("/webhook", json={"text": "x" * 2000}).status_code == 413
    for body in (
        "{",
        "[]",
        "{}",
        '{"project": "../x", "tasks": []}',
        '{"project": "1.2", "tasks": [{"id": "../x"}]}',
        '{"project": "1.2", "tasks": [{"id": -1}]}',
    ):
        response = client.post("/predict", data=body, content_type="application/json")
        assert response.status_code == 400 and "Traceback" not in response.text
    assert not list(bare.backlog.pending())


def test_other_addresses_need_a_password(bare):
    refused = bare.run("serve", "--host", "0.0.0.0")
    assert refused.returncode == 1 and refused.stderr.startswith("Error: Set BASIC_AUTH_PASS")


def test_the_web_process_and_the_light_workers_never_import_torch():
    script = (
        "import sys, popcat_backend.web.app, popcat_backend.jobs.run as run;"
        "run.import_jobs(with_models=False); print('torch' in sys.modules, 'scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False True\n"


def test_files_that_a_file_manager_leaves_are_passed_over(bare):
    backlog, folder = bare.backlog, ProjectFolder(bare.config.data_dir, 3, 99)
    folder.task(7).mkdir(parents=True)
    for place in (backlog.folder, backlog.data.projects, folder.task(7).parent):
        (place / ".DS_Store").touch()
    backlog.catch_up()
    assert list(backlog.pending()) == [(Work("scan", 3), "chores")] and folder.known_tasks() == [7]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("only_seeded", "not JSON"),
        ("[1]", "JSON object"),
        ('{"pips_weights": "/etc/passwd"}', "no such setting"),
        ('{"detector": "/tmp/evil.pt"}', "not offered"),
        ('{"pre_annotate": ["someone/model"]}', "not offered"),
        ('{"box_size": [0, 5]}', "box_size"),
    ],
)
def test_project_settings_that_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        read_settings(text, Config())


def test_a_project_picks_among_the_operators_detectors():
    config = Config(detectors="/models/belt.pt, yolov8n.yaml")
    assert read_settings({"detector": "belt.pt"}, config).for_pipeline(config).detector == "/models/belt.pt"
    assert read_settings(" ", config) == read_settings(None, config)


@pytest.mark.parametrize(("fps", "rate"), [(29.97, 29.97), ("25", 25), (None, 24), ("30000/1001", 24), (0.04, 25)])
def test_the_editors_rate(fps, rate):
    assert read_controls(video_config(["a"])).rate({"fps": fps}) == rate


def test_a_record_from_a_newer_version_is_refused(tmp_path):
    TaskState(format_version=FORMAT_VERSION + 1).write(tmp_path)
    with pytest.raises(InputError, match="newer POPCat"):
        TaskState.read(tmp_path)
