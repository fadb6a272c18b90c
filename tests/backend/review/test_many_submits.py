"""Submits that are late, updated or deleted, or that meet another person's or a new result."""

import shutil

import numpy as np
import pytest
from popcat_backend.review.training import reviewed_videos
from popcat_backend.storage.records import ProjectState

import popcat
from popcat import Tracks
from tests.backend.review.conftest import FIRST, MISSED, OBJECTS, WHOLE, close, with_model, without
from tests.backend.review.memory_studio import now
from tests.backend.review.world import box_of, film, labels, spans


def test_an_older_copy_goes_on_top_of_a_done_review(world):
    first, second = world.open(), world.open()
    fixed = box_of(OBJECTS, 1, 41) + np.array([0, 0, 9, 9])
    first.delete(4).drag(1, 41, fixed).note(2, "swap 51 with 3").submit()
    world.settle().open().submit(done=True)
    theirs = box_of(OBJECTS, 2, 90) + 3
    second.drag(2, 90, theirs).relabel(6, "dog").submit()
    run = world.settle().exported()
    assert run.report.reviewed and spans(run.tracks) == without(4) and labels(run.tracks)[6] == {"dog"}
    close([box_of(run.tracks, 1, 41), box_of(run.tracks, 3, 90)], [fixed, theirs])
    assert world.status().startswith("done. An older copy was submitted after Done. Done stands")
    assert spans(world.taught().truth) == without(4)


def test_two_people_who_make_the_same_corrections_make_them_once(world):
    for editor in [world.open(), world.open()]:
        editor.note(2, "swap 51 with 3").type_id(6, "5").draw(50, box_of(MISSED, 7, 50))
        editor.submit()
        world.settle()
    tracks = world.predicted()
    assert spans(tracks) == without(6) | {5: (1, 100, 60), 7: WHOLE} and "An older copy" in world.status()
    close(box_of(tracks, 2, 90), box_of(OBJECTS, 3, 90), 1.1)


def test_updating_an_old_review_does_not_say_its_old_edits_again(world):
    first = world.open().drag(1, 41, box_of(OBJECTS, 1, 41) + 2).submit()
    world.settle().open().drag(1, 41, box_of(OBJECTS, 1, 41) - 2).submit()
    first.delete(4).submit()
    tracks = world.settle().predicted()
    close(box_of(tracks, 1, 41), box_of(OBJECTS, 1, 41) - 2)
    assert spans(tracks) == without(4)


def test_done_on_ones_own_earlier_review_finishes_what_it_led_to(world):
    editor = world.open()
    editor.draw(50, box_of(MISSED, 7, 50))
    editor.submit()
    world.settle()
    editor.submit(done=True)
    run = world.settle().exported()
    close(run.tracks[run.tracks.ids == 7].xyxy, MISSED.xyxy, 3)
    assert run.report.reviewed and "finishes the newest result" in world.status()


def test_an_editor_that_was_open_when_a_new_model_arrived_submits_what_it_showed(make_world):
    world = with_model(make_world())
    editor, shown = world.open(), world.predicted()
    world.detections = Tracks.concat([OBJECTS[OBJECTS.ids != 1], MISSED])
    assert spans(with_model(world, 2).predicted()) != spans(shown)
    editor.submit()
    run = world.settle().exported()
    assert run.report.reviewed and run.tracks.ids.tolist() == shown.ids.tolist() and world.trainings == 0
    close(run.tracks.xyxy, shown.xyxy)


def test_a_new_model_relabels_only_when_asked_and_without_training(world):
    ProjectState(model=1).write(world.project.folder.path)
    assert world.settle().jobs.count("label") == 1
    assert world.settle(kind="retrieve").jobs.count("label") == 2 and world.trainings == 1
    assert [prediction["model_version"] for prediction in world.project.predictions(world.task)] == ["popcat-1"]
    assert world.settle(kind="retrieve").jobs.count("label") == 2


def test_a_deleted_review_stops_counting_unless_a_later_one_was_built_on_it(world):
    first = world.open().delete(4).submit()
    second = world.settle().open().delete(6).submit()
    for editor in (world.seeding, first):
        world.settle().api.call("DELETE", f"/api/annotations/{editor.annotation}/")
    tracks = world.settle().exported().tracks
    assert spans(tracks) == without(4, 6) and tracks.drawn.sum() == 4
    world.open().drag(1, 41, box_of(OBJECTS, 1, 41) + 1).submit(done=True)
    last = max(world.settle().api.annotations)
    world.api.call("DELETE", f"/api/annotations/{last}/")
    run = world.settle().exported()
    assert not run.report.reviewed and run.tracks.drawn.sum() == 4 and second.annotation in world.api.annotations


def test_a_seed_that_is_updated(world):
    world.seeding.delete(world.seeding.result[0]["id"]).draw(50, box_of(MISSED, 7, 50))
    world.seeding.submit()
    assert spans(world.settle().predicted()) == without(1) | {7: WHOLE} and world.trainings == 2
    world.seeding.submit(done=True)
    assert "Done on the seed finishes nothing" in world.settle().status() and not world.state.done


def test_boxes_drawn_before_the_rate_arrived_stay_on_their_objects(make_world, tmp_path):
    world = make_world(video=film(tmp_path / "fast.mp4", OBJECTS, 100, fps=60), fps=None)
    editor, data = world.open(), world.api.task_rows[world.task]
    assert world.settle().api.task_rows[world.task]["data"]["fps"] == 60 and editor.player.rate == 24
    seeds = OBJECTS.on_frame(20)
    for box in seeds.xyxy:
        editor.draw(9, box)
    editor.submit()
    assert world.settle(hold=["label"]).status().startswith("queued") and data["data"]["fps"] == 24
    # Someone sets the rate again, reloads, and presses Update.
    data["data"]["fps"], editor.player = 60, world.open(rate=60).player
    editor.submit(done=False)
    tracks = world.settle().exported().tracks
    assert set(tracks.frames[tracks.drawn]) == {20}
    close(tracks[tracks.drawn].xyxy, seeds.xyxy)


def test_a_change_of_rate_under_an_open_review_moves_nothing(world):
    editor = world.open(rate=50).drag(1, 81, box_of(OBJECTS, 1, 41) + 1).submit()
    tracks = world.settle().exported().tracks
    assert spans(tracks) == FIRST and editor.annotation
    close(box_of(tracks, 1, 41), box_of(OBJECTS, 1, 41) + 1)


@pytest.mark.parametrize("prediction_is_lost", [False, True])
def test_a_review_is_a_review_when_the_data_folder_is_lost(world, prediction_is_lost):
    editor, shown = world.open().delete(4), world.predicted()
    shutil.rmtree(world.config.data_dir)
    if prediction_is_lost:
        world.api.predictions.clear()
        editor.parent = None
    editor.submit(done=True)
    run = world.settle().exported()
    assert run.report.reviewed and spans(run.tracks) == without(4) and run.tracks.drawn.sum() == 4
    close(run.tracks.xyxy, shown[shown.ids != 4].xyxy)
    assert world.trainings == 1


def test_a_copy_of_someone_elses_prediction_gives_no_seeds(make_world, tmp_path):
    world = make_world()
    theirs = popcat.formats.label_studio.prediction(OBJECTS, world.video, 0.5)
    world.api.post("/api/predictions/", theirs | {"task": world.task})
    world.open().delete(4).submit(done=False)
    tracks = world.settle().exported().tracks
    assert spans(tracks) == without(4) and not tracks.drawn.any() and world.trainings == 0


def test_a_video_that_was_labelled_before_connecting_starts_no_job(make_world):
    world = make_world()
    editor = world.open()
    editor.drag(editor.draw(1, box_of(OBJECTS, 1, 1)), 100, box_of(OBJECTS, 1, 100))
    editor.end(editor.draw(1, box_of(OBJECTS, 4, 1), "dog"), 50).submit()
    world.api.connected_at = now()
    assert with_model(world.settle()).status().startswith("done") and set(world.jobs) == {"sync", "open", "train"}
    run = world.exported(reviewed_only=True)
    assert spans(run.tracks) == spans(world.taught().truth) == {1: WHOLE, 2: (1, 50, 50)}
    close(run.tracks[run.tracks.ids == 1].xyxy, OBJECTS[OBJECTS.ids == 1].xyxy)
    editor.end(editor.result[0]["id"], 80).submit()
    assert spans(world.settle().exported(reviewed_only=True).tracks)[1] == (1, 80, 80) and "label" not in world.jobs
    editor.submit(done=False)
    tracks = world.settle().exported().tracks
    assert world.trainings == 1 and spans(tracks)[2] == WHOLE and (tracks.vouched == tracks.drawn).all()


def test_old_revisions_keep_only_what_a_late_copy_needs(world):
    world.open().delete(4).submit()
    revisions = list(world.settle().project.folder.task(world.task).glob("revisions/*"))
    kept = [{path.name for path in folder.iterdir()} for folder in revisions if folder.name != world.state.delivered]
    assert len(kept) == 2 and all(names <= {"posted.json", "posted-polygons.json"} for names in kept)


def test_an_update_of_a_done_review_is_as_the_editor_shows_it(world):
    editor = world.open().submit(done=True)
    world.exported()
    editor.drag(4, 51, box_of(OBJECTS, 4, 51) + 10).submit(done=True)
    close(box_of(world.exported().tracks, 4, 26), box_of(OBJECTS, 4, 26) + 5, 0.5)


def test_the_projects_model_reads_a_video_again_once_it_has_a_prediction(make_world):
    world = make_world()
    editor = world.open(copy=False)
    editor.draw(1, box_of(OBJECTS, 1, 1))
    editor.submit()
    (before,) = reviewed_videos(world.settle(hold=["label"]).project)
    (after,) = reviewed_videos(world.settle().project)
    assert before.key != after.key and len(after.load().guesses)
