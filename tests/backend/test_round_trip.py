"""Seeds in, predictions out, through a real Label Studio, Redis and worker."""

import json

import httpx
import numpy as np
import pytest
from popcat_backend.commands.connect import connect
from popcat_backend.commands.demo import seed_regions, submit_seed
from popcat_backend.studio.download import fetch_video
from popcat_backend.studio.polygon_project import polygon_project_of
from popcat_backend.studio.project import Project

import popcat
from popcat.core import boxes
from popcat.core.matching import matching_rows
from popcat.core.tracks import Tracks
from popcat.errors import InputError
from popcat.formats.label_configs import GUIDE
from popcat.formats.label_studio import box_regions
from popcat.formats.video_regions import Keyframes, Player
from tests.backend.stack import Stack, predictions, status, submit, until, upload
from tests.clips import QUICK, numbered_video


def played(prediction, player):
    return Tracks.concat(Keyframes.of(region["value"], player).played() for region in box_regions(prediction["result"]))


def test_a_seed_comes_back_as_one_prediction_with_polygon_tasks(stack, clip, tmp_path):
    project = stack.project(steps=150, segmenter="sam2", polygon_frames=5)
    task = upload(project, clip.path)
    assert until(lambda: project.api.task(project.id, task)["data"].get("fps")) == 30
    assert status(project, task).startswith("waiting for boxes")

    player = Player(clip.video, 30)
    seed = submit(project, task, seed_regions(clip.seeds, player, project.controls))
    event = {"action": "ANNOTATION_UPDATED", "annotation": seed, "project": {"id": project.id}}
    for _ in range(5):
        httpx.post(f"{stack.url}/webhook", json=event).raise_for_status()
        project.api.get(f"/api/tasks/{task}/")
    assert "optical flow" not in stack.wait_for(project, task)
    assert "Duplicate Annotation" in project.api.task(project.id, task)["data"][GUIDE]
    project.api.get(f"/api/tasks/{task}/")
    stack.settle()

    assert stack.started(project) == 1
    (prediction,) = predictions(project, task)
    assert prediction["model_version"] == "popcat-0" and 0.3 < prediction["score"] < 1
    assert (matching_rows(clip.truth, played(prediction, player), 0.5) >= 0).mean() > 0.85
    assert [annotation["result"] for annotation in project.annotations(task)] == [seed["result"]]

    frames = list(project.api.tasks(polygon_project_of(project), "id,data,predictions"))
    assert sorted(frame["data"]["frame"] for frame in frames) == [1, 12, 23, 34, 45]
    for frame in frames:
        regions = frame["predictions"][0]["result"]
        assert frame["data"]["source_task"] == task
        assert frame["data"]["tracks"].split() == [region["id"].removeprefix("track-") for region in regions]
        assert all(len(region["value"]["points"]) >= 3 for region in regions)

    # A polygon that a person redraws reaches the export, and starts no job.
    first = next(frame for frame in frames if frame["data"]["frame"] == 23)
    result = first["predictions"][0]["result"]
    points = result[0]["value"]["points"] = boxes.corners(boxes.around(np.array(result[0]["value"]["points"]))).tolist()
    submit(project, first["id"], result)
    assert "unreviewed" in stack.run("export", "--project", project.id, "--out", tmp_path).stdout
    run = popcat.read_run(tmp_path / f"task-{task}")
    edited = run.tracks[(run.tracks.frames == 22) & (run.tracks.ids == int(result[0]["id"].removeprefix("track-")))]
    np.testing.assert_allclose(edited.polygons[0], np.multiply(points, clip.video.size_wh) / 100, atol=0.1)
    assert not run.report.reviewed and run.tracks.has_polygon.all() and stack.started(project) == 1
    assert "optical flow" in run.report.notes[0]


def test_a_config_with_its_own_names_and_the_default_rate(scripted, clip):
    config = """<View><Video name="film" value="$url"/><VideoRectangle name="rect" toName="film"/>
    <Labels name="kind" toName="film"><Label value="Écrou &amp; vis"/></Labels></View>"""
    api = scripted.project().api
    project = Project(
        scripted.config,
        connect(scripted.config, scripted.url, api.create_project("Own", config), settings=json.dumps(QUICK)),
    )
    seeds = clip.truth.on_frame(20).changed(classes=0, class_names=("Écrou & vis",))
    task = submit_seed(project, clip.path, seeds)
    scripted.wait_for(project, task)
    (prediction,) = predictions(project, task)
    for region in prediction["result"]:
        assert (region["from_name"], region["to_name"], region["value"]["labels"]) == ("rect", "film", ["Écrou & vis"])
        assert region["value"]["framesCount"] == 36
    assert (matching_rows(seeds, played(prediction, Player(clip.video, 24)), 0.99) >= 0).all()
    assert "fps" not in project.api.task(project.id, task)["data"]


def test_bad_input_fails_once_with_its_cause_and_the_queue_goes_quiet(scripted, clip, tmp_path):
    project, player = scripted.project(), Player(clip.video, 30)
    good = seed_regions(clip.seeds, player, project.controls)
    unlabelled = [{**good[0], "value": {**good[0]["value"], "labels": []}}]
    outside = seed_regions(clip.seeds.changed(xyxy=clip.seeds.xyxy + 1000), player, project.controls)
    whole = project.api.host_files(project.id, [("a.mp4", clip.path.read_bytes())])[0]
    cut, text = project.api.host_files(project.id, [("b.mp4", clip.path.read_bytes()[:9000]), ("c.mp4", b"hello")])
    cases = [
        (whole, [], "no boxes"),
        (whole, unlabelled, "has no label"),
        (whole, outside, "outside the 320x192 picture"),
        (cut, good, "truncated"),
        (text, good, "not a video"),
        (f"/data/upload/{project.id}/missing.mp4", good, "cannot be fetched"),
    ]
    tasks = []
    for video, result, _ in cases:
        tasks.append(
            project.api.post("/api/tasks/", {"project": project.id, "data": {"video": video, "fps": 30}})["id"]
        )
        submit(project, tasks[-1], result)
    for task, (_, _, cause) in zip(tasks, cases, strict=True):
        assert cause in scripted.wait_for(project, task, "failed")
        project.api.get(f"/api/tasks/{task}/")
    scripted.settle()
    # The box with no label needs no job to be refused.
    assert scripted.started(project) == len(cases) - 1
    assert not any(predictions(project, task) for task in tasks)
    assert "Traceback" not in scripted.logged()
    assert f"label-{project.id}-{tasks[0]}" in scripted.run("jobs", "list").stdout


def test_the_rate_is_not_set_under_a_draft_and_a_status_field_is_not_overwritten(scripted, clip):
    api = scripted.project().api
    id_ = api.create_project("Before", Project(scripted.config, scripted.project().id).facts["label_config"])
    address = api.host_files(id_, [("a.mp4", clip.path.read_bytes())])[0]
    drafted, fresh = (
        api.post("/api/tasks/", {"project": id_, "data": {"video": address, "status": "mine"}})["id"] for _ in range(2)
    )
    api.post(f"/api/tasks/{drafted}/drafts", {"result": []})
    connect(scripted.config, scripted.url, id_)
    until(lambda: api.task(id_, fresh)["data"].get("fps"))
    scripted.settle()
    assert "fps" not in api.task(id_, drafted)["data"]
    data = api.task(id_, fresh)["data"]
    assert data["status"] == "mine" and "waiting for boxes" in data["popcat_status"]


def test_connecting_fails_with_the_remedy(scripted, studio, tmp_path):
    api = scripted.project().api
    no_boxes = api.create_project("No boxes", '<View><Video name="v" value="$video"/></View>')
    with pytest.raises(InputError, match=r"Add (<|&lt;)VideoRectangle"):
        connect(scripted.config, scripted.url, no_boxes)
    with pytest.raises(InputError, match="no such setting"):
        scripted.project(stepz=1)
    with Stack(studio, tmp_path, LABEL_STUDIO_API_KEY="0" * 40, REDIS_URL=f"unix://{tmp_path}/none.sock") as refused:
        refused.serve()
        with pytest.raises(InputError, match="Set LABEL_STUDIO_API_KEY"):
            connect(scripted.config, refused.url)
        report = refused.run("doctor")
    assert report.returncode == 1 and "FAIL Token" in report.stdout and "FAIL Redis" in report.stdout


def test_doctor_finds_a_missing_webhook(scripted):
    project = scripted.project()
    scripted.settle()
    (hook,) = project.api.get("/api/webhooks/", project=project.id)
    project.api.call("DELETE", f"/api/webhooks/{hook['id']}/")
    report = scripted.run("doctor", "--url", scripted.url).stdout
    assert f"FAIL Project {project.id}: It has no working webhook" in report
    assert all(f"ok   {name}" in report for name in ("Redis", "Worker", "Weights", "Token", "Local addresses"))


def test_an_unplayable_file_is_named_and_converted(scripted, tmp_path):
    project = scripted.project()
    task = upload(project, numbered_video(tmp_path / "old.mp4", codec="mpeg4"))
    assert f"popcat-backend convert {project.id} {task}" in scripted.wait_for(project, task, "Browsers cannot play")
    assert scripted.run("convert", project.id, task).returncode == 0
    video = fetch_video(project, project.api.task(project.id, task))
    assert video.plays_in_browser and len(video) == 12
