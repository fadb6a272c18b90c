"""Corrections and training, through a real Label Studio."""

import json
from copy import deepcopy
from importlib.resources import files

import cv2
import numpy as np
from popcat_backend.commands.demo import seed_regions, submit_seed

import popcat
from popcat import Tracks
from popcat.core import boxes
from popcat.core.matching import matching_rows
from popcat.evaluation.scores import score
from popcat.evaluation.truth import read_truth
from popcat.formats.label_configs import video_config
from popcat.formats.label_studio import box_regions
from popcat.formats.video_regions import Keyframes, Player
from popcat.synthetic.conveyor import KINDS, Conveyor
from popcat.video.write import write_video
from tests.backend.stack import predictions, status, submit, until, upload
from tests.clips import Clip


def tracks_of(result, player):
    parts = (
        Keyframes.of(r["value"], player).played().changed(ids=int(r["id"].split("-")[1]), scores=r["score"])
        for r in box_regions(result)
    )
    return Tracks.concat(parts)


def newer_prediction(stack, project, task, than):
    """The prediction once it has been answered, and any learning has ended."""
    until(
        lambda: predictions(project, task)[-1]["result"] != than["result"] or status(project, task).startswith("failed")
    )
    stack.settle()
    stack.wait_for(project, task)
    return predictions(project, task)[-1]


def test_from_a_seed_to_a_video_that_needs_none(stack, clip, tmp_path):
    project, player = stack.project(steps=120, polygon_frames=0), Player(clip.video, 30)
    truth, visible = read_truth(clip.folder / "gt.txt"), clip.truth.on_frame(22).without_polygons()
    # The seed has a box on the bare rail, and leaves out the brackets.
    rail = Tracks.of([100, 0, 140, 11], ids=99, class_names=KINDS)
    task = submit_seed(project, clip.path, Tracks.concat([clip.seeds[clip.seeds.classes != 2], rail]))
    stack.wait_for(project, task)
    (first,) = predictions(project, task)
    before = tracks_of(first["result"], player)

    regions = {region["id"]: deepcopy(region) for region in box_regions(first["result"])}
    false = before[matching_rows(before, rail) >= 0].ids[0]
    del regions[f"track-{false}"]
    gear = visible[(visible.classes != 2) & (matching_rows(visible, before) >= 0)][[0]]
    moved_id = before.ids[matching_rows(gear, before)[0]]
    keys = regions[f"track-{moved_id}"]["value"]["sequence"]
    keys[:] = sorted(
        [*(k for k in keys if k["frame"] != 23), *seed_regions(gear, player, project.controls)[0]["value"]["sequence"]],
        key=lambda k: k["frame"],
    )
    brackets = visible[visible.classes == 2]
    for id_ in set(before.ids[matching_rows(before, clip.truth[clip.truth.classes == 2]) >= 0]):
        regions.pop(f"track-{id_}", None)
    others = {id_: rows for id_, rows in before.by_id() if f"track-{id_}" in regions and id_ != moved_id}
    split = max(others, key=lambda id_: len(others[id_]))
    middle = int(np.median(others[split].frames))
    regions[f"track-{split}"]["meta"]["text"] = [f"split {middle + 1}"]
    submit(
        project,
        task,
        [*regions.values(), *seed_regions(brackets, player, project.controls)],
        parent_prediction=first["id"],
    )

    second = newer_prediction(stack, project, task, first)
    after = tracks_of(second["result"], player)
    errors = [scores.fp + scores.fn for scores in (score(rows, truth).overall for rows in (before, after))]
    assert errors[1] < errors[0] * 0.7
    assert len(brackets) and (matching_rows(Tracks.concat([gear, brackets]), after, 0.99) >= 0).all()
    assert after.ids[matching_rows(gear, after)[0]] == moved_id and false not in after.ids
    assert after[after.ids == split].frames.max() == middle - 1
    assert [prediction["id"] for prediction in predictions(project, task)] == [first["id"]]

    submit(project, task, second["result"], done=True)
    stack.wait_for(project, task, "done")
    project.api.post(f"/api/ml/{project.connection['id']}/train", {})
    other = Clip.make(tmp_path, Conveyor(frames=30, size_wh=(320, 192), parts=7, random_seed=8))
    unseeded = upload(project, other.path)
    until(lambda: project.api.get("/api/ml/", project=project.id)[0]["model_version"] == "popcat-1", 300)
    project.api.get(f"/api/tasks/{unseeded}/")
    stack.wait_for(project, unseeded)
    stack.settle()
    (third,) = predictions(project, unseeded)
    assert third["model_version"] == "popcat-1"
    assert (
        score(tracks_of(third["result"], Player(other.video, 30)), read_truth(tmp_path / "gt.txt")).overall.recall > 70
    )
    assert stack.started(project) == 3 and len(project.folder.models()) == 1

    assert stack.run("export", "--project", project.id, "--out", tmp_path / "out").returncode == 0
    reviewed, unreviewed = (popcat.read_run(tmp_path / "out" / f"task-{id_}") for id_ in (task, unseeded))
    assert reviewed.report.reviewed and not unreviewed.report.reviewed
    np.testing.assert_allclose(reviewed.tracks.xyxy, after.in_order().xyxy, atol=0.02)


def retrieve(stack, project, task):
    """As Retrieve Predictions does."""
    selected = {"selectedItems": {"all": False, "included": [task]}}
    project.api.post("/api/dm/actions/", selected, id="retrieve_tasks_predictions", project=project.id)
    stack.settle()


def test_training_is_coalesced_versioned_and_can_be_rolled_back(scripted, clip):
    project, stranger = scripted.project(), scripted.project()
    tasks = [submit_seed(project, clip.path, clip.seeds) for _ in range(3)]
    waiting, untouched = upload(project, clip.path), upload(stranger, clip.path)
    theirs = project.api.post("/api/predictions/", {"task": tasks[2], "result": [], "model_version": "theirs"})
    for task in tasks:
        scripted.wait_for(project, task)
    for id_, owner in ((waiting, project), (untouched, stranger)):
        owner.api.get(f"/api/tasks/{id_}/")
    scripted.settle()
    assert not predictions(project, waiting)

    accept = {"selectedItems": {"all": False, "included": tasks[:2]}, "model_version": ["popcat-0"]}
    project.api.post("/api/dm/actions/", accept, id="predictions_to_annotations", project=project.id)
    until(lambda: predictions(project, waiting))
    scripted.settle()
    assert [status(project, task) for task in tasks[:2]] == ["done.", "done."] and scripted.started(
        project, "train"
    ) == 1
    assert [p["model_version"] for p in predictions(project, tasks[2])] == ["theirs", "popcat-0"]
    retrieve(scripted, project, tasks[2])
    assert [p["model_version"] for p in predictions(project, tasks[2])] == ["theirs", "popcat-1"]
    assert predictions(project, tasks[2])[0]["id"] == theirs["id"] and not predictions(stranger, untouched)

    # A new label, used in a seed; a skip; and a review that is withdrawn.
    project.api.patch(f"/api/projects/{project.id}/", {"label_config": video_config([*KINDS, "bolt"])})
    submit(project, waiting, [], was_cancelled=True)
    bolts = submit_seed(project, clip.path, clip.seeds.changed(classes=0, class_names=("bolt",)))
    scripted.wait_for(project, bolts)
    project.api.call("DELETE", f"/api/annotations/{max(a['id'] for a in project.annotations(tasks[1]))}/")
    until(lambda: len(project.folder.models()) == 2)
    scripted.settle()
    record = project.folder.models()[1]
    assert set(record.trained_on) == {*tasks, bolts} and "too few" in record.decision
    assert status(project, tasks[1]).startswith("ready")
    retrieve(scripted, project, waiting)
    assert [p["model_version"] for p in predictions(project, waiting)] == ["popcat-2"]

    assert "*   2" in scripted.run("models", "list", project.id).stdout
    assert "Model 1 is in use" in scripted.run("models", "rollback", project.id).stdout
    scripted.backlog.redis.flushall()  # Or it takes this for a repeat of the last request for this model.
    retrieve(scripted, project, waiting)
    assert [p["model_version"] for p in predictions(project, waiting)] == ["popcat-1"]


def test_a_long_video_is_reviewed_in_segments_and_joined_on_export(scripted, tmp_path):
    long = Clip.make(tmp_path, Conveyor(frames=200, size_wh=(160, 96), parts=4))
    project = scripted.project(segment_tracks=2, polygon_frames=0)
    seeds = long.truth[np.isin(long.truth.frames, (0, 95, 105, 199))].without_polygons()
    task = submit_seed(project, long.path, seeds)
    assert scripted.wait_for(project, task).startswith("ready")
    parts = [row["id"] for row in project.api.tasks(project.id, "id,data") if row["data"].get("segment_of") == task]
    assert len(parts) == 2 and not predictions(project, task)
    (first,), (second,) = (predictions(project, part) for part in parts)
    shown = [tracks_of(prediction["result"], Player(long.video, 30)) for prediction in (first, second)]
    assert shown[0].frames.max() < 100 <= shown[1].frames.min()

    submit(project, parts[0], first["result"])
    scripted.wait_for(project, parts[0], "done")
    submit(project, parts[1], [r for r in second["result"] if r["id"] != second["result"][0]["id"]], done=True)
    scripted.wait_for(project, task, "done")
    scripted.run("export", "--project", project.id, "--out", tmp_path / "out")
    (folder,) = (tmp_path / "out").iterdir()
    expected = Tracks.concat([shown[0], shown[1][shown[1].ids != shown[1].ids[0]]]).in_order()
    run = popcat.read_run(folder)
    assert run.report.reviewed and run.tracks.ids.tolist() == expected.ids.tolist() and scripted.started(project) == 1
    assert set(shown[0].ids) & set(shown[1].ids)
    scripted.settle()


def test_label_studio_imports_our_export_and_labels_actions(scripted, media, tmp_path):
    clip = Clip.make(media / "actions", Conveyor(frames=50, size_wh=(160, 96), parts=4, fps=10))
    run = clip.as_run(tmp_path / "run", clip.truth.changed(classes=0, class_names=('=a, "b" ね',), scores=0.8))
    out, api = popcat.export(run, "label-studio", tmp_path / "out"), scripted.project().api
    imported = api.create_project("Imported", (out / "label_config.xml").read_text())
    api.post(f"/api/projects/{imported}/import", json.loads((out / "tasks.json").read_text()))
    (task,) = api.tasks(imported, "id,predictions")
    assert {region["value"]["labels"][0] for region in task["predictions"][0]["result"]} == set(run.tracks.class_names)

    folder = tmp_path / "set"
    sheet = popcat.prepare_actions([run.folder], ["walk", "wave"], folder, clip_seconds=5)
    actions = int(scripted.run("actions", "push", folder).stdout.split()[1])
    frame = next(task for task in api.tasks(actions, "id,data,predictions") if task["data"]["second"] == 3)
    result = frame["predictions"][0]["result"]
    chosen = result[0] | {"from_name": "actions", "type": "choices", "value": {"choices": ["wave", "walk"]}}
    api.post(f"/api/tasks/{frame['id']}/annotations/", {"result": [*result, chosen]})
    assert scripted.run("actions", "pull", folder, actions).stdout.startswith("1 keyframes")
    person = type(sheet).read(folder).keyframes[1].people[0]
    assert (person.id, person.actions) == (sheet.keyframes[1].people[0].id, ["wave", "walk"])
    assert boxes.paired_iou(np.array(person.box), np.array(sheet.keyframes[1].people[0].box)) > 0.999


def test_a_ready_made_detector_pre_annotates_with_the_configs_labels(stack, tmp_path):
    project = stack.project(labels=["Person", "forklift"], pre_annotate=["facebook/detr-resnet-50"])
    people = cv2.resize(cv2.imread(str(files("ultralytics") / "assets" / "bus.jpg")), (216, 288))
    write_video(tmp_path / "people.mp4", [people] * 2, 30)
    task = upload(project, tmp_path / "people.mp4")
    stack.wait_for(project, task, "labelling starts")
    project.api.get(f"/api/tasks/{task}/")
    stack.wait_for(project, task)
    stack.settle()
    run = popcat.read_run(next(project.folder.task(task).glob("revisions/*")))
    assert run.report.class_names == ["person"] and len(predictions(project, task)) == stack.started(project) == 1
    regions = box_regions(predictions(project, task)[0]["result"])
    assert len(regions) >= 3 and all(region["value"]["labels"] == ["Person"] for region in regions)
