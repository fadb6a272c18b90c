"""Each thing that a person can do in the video editor, and what comes of it in the prediction and the export."""

import numpy as np
import pytest
from popcat_backend.storage.records import ProjectState

import popcat
from popcat import Tracks
from popcat.core.matching import matching_rows
from popcat.core.tracks import Provenance
from popcat.formats.label_configs import video_config
from tests.backend.review.conftest import FIRST, MISSED, OBJECTS, WHOLE, cat, close, with_model, without
from tests.backend.review.world import box_of, labels, spans


def test_a_seed_becomes_tracks_and_only_the_seed_is_drawn(world):
    tracks = world.exported().tracks
    assert spans(world.predicted()) == spans(tracks) == FIRST and world.status().startswith("ready: 6 tracks")
    close(tracks[tracks.drawn].xyxy, OBJECTS.on_frame(0).xyxy)


def test_an_untouched_copy_is_done_unless_re_run_is_ticked(world):
    editor = world.open().submit(done=False)
    assert world.settle().status().startswith("ready")
    editor.submit(done=True)
    assert world.settle().status().startswith("done") and world.jobs.count("train") == 1
    world.open().submit(done=False)
    assert "open again" in world.settle().status()
    world.open().submit()
    run = world.settle().exported()
    assert run.report.reviewed and spans(run.tracks) == FIRST and run.tracks.vouched.all() and world.trainings == 1


def test_a_deleted_track_stays_deleted_when_a_box_that_crosses_it_is_moved(world):
    moved = box_of(OBJECTS, 3, 51) + np.array([0, -3, 0, -3])
    world.open().delete(2).drag(3, 51, moved).drag(1, 1, box_of(OBJECTS, 1, 1) + 2).submit()
    world.settle()
    assert spans(world.predicted()) == spans(world.exported().tracks) == without(2) and world.trainings == 2
    close(box_of(world.predicted(), 3, 51), moved)
    assert "Deleted 2. Corrected 1 and 3." in world.status()


def test_the_answer_comes_before_any_training_and_a_good_box_calls_for_none(world):
    world.open().drag(1, 41, box_of(OBJECTS, 1, 41) + 1).submit()
    assert world.settle().trainings == 1 and "learning" not in world.status()
    world.open().drag(1, 81, box_of(OBJECTS, 1, 81) + np.array([0, 0, 14, 14])).submit()
    world.settle(hold=["label"])
    close(box_of(world.predicted(), 1, 81), box_of(OBJECTS, 1, 81) + np.array([0, 0, 14, 14]))
    assert world.status().startswith("ready") and "learning" in world.status() and world.trainings == 1
    assert world.settle().trainings == 2 and "learning" not in world.status() and "Corrected 1" in world.status()


def test_a_fix_moves_the_boxes_around_it_and_no_others(world):
    before = world.predicted()
    world.open().drag(1, 41, box_of(OBJECTS, 1, 41) + np.array([0, 8, 0, 8])).submit()
    after = world.settle(hold=["label"]).predicted()
    close(box_of(after, 1, 33) - box_of(before, 1, 33), [0, 4, 0, 4], 1.1)
    far = (before.ids != 1) | (np.abs(before.frames - 40) > 20)
    close(after.xyxy[far], before.xyxy[far], 1.1)


def test_parked_objects_stay_when_a_models_prediction_is_corrected(make_world):
    world = with_model(make_world())
    before = spans(world.predicted())
    world.open().drag(1, 41, box_of(world.predicted(), 1, 41) + np.array([0, 0, 14, 14])).submit()
    assert spans(world.settle().predicted()) == before and len(before) == 6 and world.trainings == 1


def test_a_parked_object_that_is_drawn_halfway_gets_every_frame(make_world):
    world = make_world()
    world.seed(OBJECTS[(OBJECTS.ids <= 3) & (OBJECTS.frames == 0)])
    assert (matching_rows(OBJECTS[OBJECTS.ids == 4], world.predicted()) < 0).all()
    editor = world.open()
    editor.draw(50, box_of(OBJECTS, 4, 50))
    editor.submit()
    assert (matching_rows(OBJECTS[OBJECTS.ids == 4], world.settle().predicted()) >= 0).all()


def test_a_new_box_becomes_a_whole_track_both_ways_with_no_training(world):
    editor = world.open()
    editor.draw(50, box_of(MISSED, 7, 50), "dog")
    editor.submit()
    tracks = world.settle(hold=["label"]).predicted()
    assert spans(tracks) == FIRST | {7: WHOLE} and labels(tracks)[7] == {"dog"} and "Added 1 object" in world.status()
    close(tracks[tracks.ids == 7].xyxy, MISSED.xyxy, 3)
    assert spans(world.settle().predicted()) == FIRST | {7: WHOLE}


def test_a_new_box_on_an_object_before_its_track_begins_lengthens_that_track(make_world):
    world = make_world(OBJECTS[(OBJECTS.ids != 1) | (OBJECTS.frames >= 40)])
    world.seed(OBJECTS.on_frame(0)[1:])
    before, editor = world.predicted(), world.open()
    editor.draw(5, box_of(OBJECTS, 1, 5))
    editor.submit()
    id_ = before.ids[matching_rows(OBJECTS[[50]], before)[0]]
    assert spans(world.settle(hold=["label"]).predicted()) == spans(before) | {id_: WHOLE}
    world.open().delete(id_).submit()
    assert (matching_rows(OBJECTS[OBJECTS.ids == 1], world.settle().predicted()) < 0).all()


def test_a_new_box_that_is_switched_off_ends_there(world):
    editor = world.open()
    editor.toggle(editor.draw(50, box_of(MISSED, 7, 50)), 50).submit()
    assert spans(world.settle().predicted())[7] == (1, 50, 50) and "Shortened" not in world.status()


def test_a_track_that_was_left_stays_when_the_next_model_misses_it(world):
    editor = world.open()
    editor.draw(50, box_of(MISSED, 7, 50))
    editor.submit()
    world.detections = Tracks.concat([OBJECTS[OBJECTS.ids != 6], MISSED])
    run = world.settle().exported()
    assert run.report.generation == 2 and spans(run.tracks) == FIRST | {7: WHOLE}
    assert (run.tracks.provenance[run.tracks.ids == 6] == Provenance.ACCEPTED).all()


@pytest.mark.parametrize(("also_loses", "score", "moves"), [((), 0.98, True), ((), 0.7, False), ((5, 6), 0.98, False)])
def test_a_new_model_tightens_what_was_left_if_it_agrees_as_well_and_is_surer(world, also_loses, score, moves):
    world.open().drag(1, 81, box_of(OBJECTS, 1, 81) + np.array([-5, -5, 5, 5])).submit()
    kept = OBJECTS[~np.isin(OBJECTS.ids, also_loses)]
    world.detections = kept.changed(xyxy=kept.xyxy + np.array([-2, -2, 2, 2]), scores=score)
    tracks = world.settle().exported().tracks
    close(box_of(tracks, 2, 40), box_of(OBJECTS, 2, 40) + np.array([-1, -1, 1, 1]) * moves, 0.4)
    assert world.trainings == 2 and spans(tracks) == FIRST


def test_a_deleted_keyframe_and_a_closed_gap_are_as_the_editor_showed(make_world):
    jolted = OBJECTS.changed(xyxy=OBJECTS.xyxy + 4 * ((OBJECTS.ids == 1) & (abs(OBJECTS.frames - 40) < 9))[:, None])
    world = make_world(jolted)
    world.seed(OBJECTS.on_frame(0))
    world.open().type_id(6, "5").submit()
    editor = world.settle().open()
    assert abs(box_of(world.predicted(), 1, 41) - box_of(OBJECTS, 1, 41)).max() > 2
    for key in editor.keys(1)[1:-1]:
        editor.delete_keyframe(1, key["frame"])
    editor.toggle(5, 40).delete(4).submit()
    for tracks in (world.settle().predicted(), world.exported().tracks):
        close(box_of(tracks, 1, 41), box_of(OBJECTS, 1, 41), 0.5)
        assert spans(tracks)[5] == WHOLE and world.trainings == 2


def test_switching_interpolation_off_opens_a_gap_and_ending_a_track_shortens_it(world):
    world.open().add_keyframe(1, 20).add_keyframe(1, 40).toggle(1, 20).end(2, 60).submit()
    tracks = world.settle().exported().tracks
    assert spans(tracks) == FIRST | {1: (1, 100, 81), 2: (1, 60, 60)} and "Shortened 1 and 2" in world.status()
    assert set(tracks.frames[tracks.drawn]) == {0}


@pytest.mark.parametrize("done", [False, True])
def test_deleting_every_track_and_drawing_one_box_keeps_the_deletions(world, done):
    editor = world.open().delete(*FIRST)
    editor.draw(11, box_of(MISSED, 7, 11))
    editor.submit(done)
    run = world.settle().exported()
    assert spans(run.tracks) == {7: (11, 100, 90) if done else WHOLE} and run.report.reviewed == done


def test_a_track_that_is_deleted_and_drawn_again_is_tracked_again(world):
    editor = world.open().delete(1)
    editor.draw(30, box_of(OBJECTS, 1, 30))
    editor.submit()
    assert spans(world.settle().predicted()) == without(1) | {7: WHOLE}


def test_a_deleted_false_track_is_not_found_again_in_the_same_place_at_another_time(make_world):
    false = [cat(id_, range(start, start + 12), (150, 120), (0, 0), 0.8) for id_, start in ((8, 10), (9, 85))]
    world = make_world(Tracks.concat([OBJECTS, false[0]]))
    world.seed(OBJECTS.on_frame(0))
    (id_,) = set(world.predicted().ids[matching_rows(false[0], world.predicted())])
    world.detections = Tracks.concat([OBJECTS, false[1]])
    world.open().delete(id_).submit()
    run = world.settle().exported()
    assert run.report.generation == 2 and (matching_rows(Tracks.concat(false), run.tracks) < 0).all()


def test_a_box_that_runs_to_the_end_of_a_done_video_is_exported_taught_and_told(world):
    editor = world.open()
    editor.draw(11, box_of(MISSED, 7, 11))
    editor.submit(done=True)
    tracks = world.settle().exported().tracks
    assert spans(tracks)[7] == (11, 100, 90) and spans(world.taught().truth) == spans(tracks)
    assert "7 stands still from frame 11 to the end" in world.status()


@pytest.mark.parametrize("seeded", [False, True])
def test_a_box_with_no_label_is_refused_at_once(make_world, seeded):
    world = make_world()
    if seeded:
        world.seed(OBJECTS.on_frame(0))
    editor = world.open()
    editor.draw(11, box_of(MISSED, 7, 11), label=None)
    editor.submit(done=seeded or None)
    assert world.settle(hold=["label"]).status().startswith("failed: A box on frame 11 has no label")
    assert not world.backlog.pending and not world.state.done


def test_adding_a_missing_label_tries_the_submit_again(world):
    world.open().relabel(1, "fox").submit()
    assert "'fox' is not in the label config" in world.settle().status()
    world.api.patch(f"/api/projects/{world.project_id}/", {"label_config": video_config(["cat", "fox"])})
    assert labels(world.settle().predicted())[1] == {"fox"} and world.status().startswith("ready")


def test_answers_reach_the_next_prediction_and_every_export(world, tmp_path):
    editor = world.open().answer(6, "state", "choices", {"choices": ["eating"]})
    editor.answer(None, "weather", "textarea", {"text": ["rain"]}).submit()
    world.settle().open().type_id(6, "5").submit(done=True)
    expected = [(5, "state", {"choices": ["eating"]}), (None, "weather", {"text": ["rain"]})]
    run = world.settle().exported()
    assert sorted(((a["track"], a["from_name"], a["value"]) for a in run.answers), key=str) == expected
    assert world.open().parts(5)[-1]["value"] == {"choices": ["eating"]}
    assert '"eating"' in (popcat.export(run, "coco", tmp_path / "coco", every=50) / "answers.json").read_text()


def test_an_export_during_a_re_run_has_the_fixes(world):
    world.open().delete(4).submit()
    assert spans(world.exported().tracks) == without(4) and spans(world.predicted()) == FIRST
    assert "Deleted 4." in world.settle().status()


def test_an_export_of_reviewed_tasks_leaves_no_earlier_unreviewed_one(world):
    folder = world.exported().folder
    with pytest.raises(popcat.InputError, match="no readable report"):
        world.exported(reviewed_only=True)
    assert not folder.exists()


def test_each_status_says_what_to_do_next(make_world):
    world = make_world(OBJECTS[:0])
    assert world.settle().status().startswith("waiting for boxes") and "doctor" in world.guide()
    config = world.api.projects[world.project_id]["label_config"]
    world.api.patch(f"/api/projects/{world.project_id}/", {"label_config": config.replace("<Markdown", "<Other")})
    world.project.set_status(world.task, "failed: the config was broken.")
    assert world.settle().status().startswith("waiting for boxes") and "doctor" in world.status()
    world.api.patch(f"/api/projects/{world.project_id}/", {"label_config": config})
    ProjectState(model=1).write(world.project.folder.path)
    assert "Draw nothing yet" in world.settle().status()
    assert world.settle(kind="open").status().startswith("ready: 0 tracks") and "Nothing was found" in world.guide()
    assert "frame " not in world.guide().replace("one frame", "")


@pytest.mark.parametrize("is_update", [False, True])
def test_deleting_a_keyframe_that_was_drawn_takes_that_box_back(world, is_update):
    editor = world.open().drag(1, 41, box_of(OBJECTS, 1, 41) + np.array([0, 12, 0, 12])).submit()
    world.settle(hold=["label"])
    editor = editor if is_update else world.open()
    for key in editor.keys(1)[1:-1]:
        editor.delete_keyframe(1, key["frame"])
    editor.submit()
    tracks = world.exported().tracks
    close(tracks[tracks.ids == 1].xyxy, OBJECTS[OBJECTS.ids == 1].xyxy, 1.1)
    assert set(tracks.frames[tracks.drawn]) == {0}


def test_two_new_boxes_on_one_undetected_object_make_one_track(world):
    editor = world.open()
    editor.draw(20, box_of(MISSED, 7, 20)), editor.draw(80, box_of(MISSED, 7, 80))
    editor.submit()
    assert spans(world.exported().tracks) == FIRST | {7: WHOLE}


def test_pictures_that_a_slow_player_skips_go_with_the_box_beside_them(make_world):
    world = make_world(fps=10)
    world.seed(OBJECTS.on_frame(0))
    editor = world.open().end(1, 21).submit(done=False)
    assert spans(world.exported().tracks) == FIRST | {1: (1, 51, 51)}
    editor.submit(done=True)
    assert spans(world.exported().tracks) == FIRST | {1: (1, 51, 51)}


@pytest.mark.parametrize(("score", "last_frame"), [(0.9, 50), (0.5, 30)])
def test_a_new_model_adds_to_a_reviewed_track_only_what_it_sees_clearly(world, score, last_frame):
    editor = world.open()
    editor.draw(50, box_of(MISSED, 7, 50))
    editor.submit()
    world.detections = Tracks.concat([OBJECTS, MISSED, cat(5, range(30, 50), (30, 165), score=score)])
    assert spans(world.settle().predicted())[5] == pytest.approx((1, last_frame, last_frame), abs=1)
    assert world.exported().report.generation == 2
