"""Each thing that a person can do in the video editor, and what comes of it in the prediction and the export."""

import shutil

import numpy as np
import pytest
from popcat_backend.storage.records import ProjectState

import popcat
from popcat import Tracks
from popcat.core.matching import matching_rows
from popcat.core.tracks import Provenance
from popcat.formats.label_configs import video_config
from tests.backend.review.conftest import MISSED, OBJECTS, cat
from tests.backend.review.memory_studio import now
from tests.backend.review.world import box_of, film, labels, spans

WHOLE = (1, 100, 100)
FIRST = {1: WHOLE, 2: WHOLE, 3: WHOLE, 4: WHOLE, 5: (1, 30, 30), 6: (71, 100, 30)}


def close(actual, expected, pixels=0.02):
    np.testing.assert_allclose(actual, expected, atol=pixels)


def without(*ids):
    return {id_: span for id_, span in FIRST.items() if id_ not in ids}


def with_model(world, number=1):
    ProjectState(model=number).write(world.project.folder.path)
    world.project.folder.model(number).mkdir(parents=True)
    return world.settle(kind="open")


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
    far = (before.ids != 1) | (np.abs(before.frames - 40) > 15)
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


@pytest.mark.parametrize(("also_loses", "is_used"), [((), True), ((5, 6), False)])
def test_a_new_model_is_used_only_if_it_agrees_as_well_and_then_tightens_what_was_left(world, also_loses, is_used):
    world.open().drag(1, 81, box_of(OBJECTS, 1, 81) + np.array([-5, -5, 5, 5])).submit()
    kept = OBJECTS[~np.isin(OBJECTS.ids, also_loses)]
    world.detections = kept.changed(xyxy=kept.xyxy + np.array([-2, -2, 2, 2]))
    tracks = world.settle().exported().tracks
    close(box_of(tracks, 2, 20), box_of(OBJECTS, 2, 20) + np.array([-1, -1, 1, 1]) * is_used, 0.4)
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


@pytest.mark.parametrize("note", ["not sure, looks like track 3", "track 3?", "split 40 maybe", "track 3 is the other"])
def test_a_note_that_is_not_exactly_a_command_is_a_remark(world, note):
    world.open().note(1, note).submit(done=True)
    run = world.settle().exported()
    assert spans(run.tracks) == FIRST and run.report.reviewed and "remark" in world.status()
    assert [(a["track"], a["value"]["text"]) for a in run.answers] == [(1, [note])]
    assert world.open().region(1)["meta"]["text"] == [note]


@pytest.mark.parametrize(
    ("track", "note", "cause", "done"),
    [
        (2, "split 31 to 3", "both have a box on frame 31 to 100", True),
        (2, "split 31 to 3", "both have a box", False),
        (2, "join 1", "both have a box", False),
        (2, "track 11", "no such track", True),
        (2, "swap 31 with 11", "no such track", False),
        (2, "split 500", "cannot be split at frame 500", True),
    ],
)
def test_a_command_that_would_drop_boxes_is_refused_and_can_be_mended(world, track, note, cause, done):
    editor = world.open().note(track, note).delete(4).submit(done)
    assert world.settle().status().startswith("failed") and cause in world.status()
    run = world.exported()
    assert spans(run.tracks) == FIRST and not run.report.reviewed
    editor.note(track, f"track {track}").submit(done)
    assert world.settle().status().startswith("done" if done else "ready")
    assert spans(world.exported().tracks) == without(4)


def test_a_refused_submit_is_still_named_after_a_later_one(world):
    world.open().type_id(2, "the big one").submit()
    world.settle().open().delete(4).submit()
    assert world.settle().status().startswith("ready") and "'the big one'" in world.status()


@pytest.mark.parametrize("notes", [{2: "swap 31 with 3"}, {2: "split 31 to 3", 3: "Track 3, split at 31 to track 2"}])
def test_a_swap_by_notes(world, notes):
    editor = world.open()
    for track, note in notes.items():
        editor.note(track, note)
    editor.submit()
    tracks = world.settle().predicted()
    assert spans(tracks) == FIRST and "Swapped 2 and 3 from frame 31." in world.status() and world.trainings == 1
    close([box_of(tracks, 2, 30), box_of(tracks, 2, 31)], [box_of(OBJECTS, 2, 30), box_of(OBJECTS, 3, 31)], 1.1)


@pytest.mark.parametrize("gesture", [lambda e: e.note(6, "join 5"), lambda e: e.type_id(6, "5")])
def test_a_join_keeps_the_gap_and_takes_the_label_of_its_target(world, gesture):
    world.open().relabel(5, "dog").submit()
    gesture(world.settle().open()).delete(4).submit()
    tracks = world.settle().exported().tracks
    assert spans(tracks) == without(4, 6) | {5: (1, 100, 60)} and labels(tracks)[5] == {"dog"}
    assert "Joined 6 to 5." in world.status()


def test_a_split_and_taking_it_back(world):
    editor = world.open().note(1, "split 61").submit()
    assert spans(world.settle().predicted()) == FIRST | {1: (1, 60, 60), 7: (61, 100, 40)}
    editor.note(1, "track 1").submit(done=False)
    assert spans(world.settle().predicted()) == FIRST


def test_dragging_a_box_onto_another_object_swaps_the_two_from_where_they_crossed(world):
    editor = world.open().drag(2, 80, box_of(OBJECTS, 3, 80) + 2).submit()
    tracks = world.settle().predicted()
    assert spans(tracks) == FIRST and "Swapped 2 and 3 from frame 51." in world.status()
    close([box_of(tracks, 2, 40), box_of(tracks, 2, 60)], [box_of(OBJECTS, 2, 40), box_of(OBJECTS, 3, 60)], 1.1)
    # The person's own tab still shows the two swapped. Pointing again there changes no id.
    editor.drag(2, 95, box_of(OBJECTS, 3, 95)).submit()
    close(box_of(world.settle().predicted(), 3, 90), box_of(OBJECTS, 2, 90), 1.1)


def test_dragging_a_track_that_has_ended_onto_a_later_one_joins_them(world):
    world.open().toggle(5, 30).drag(5, 80, box_of(OBJECTS, 6, 80)).submit()
    assert spans(world.settle().predicted()) == without(6) | {5: (1, 100, 60)} and "Joined 6 to 5." in world.status()


def test_a_copy_of_a_region_is_a_new_object(world):
    editor = world.open()
    editor.drag(editor.copy(1), 50, box_of(MISSED, 7, 50)).submit()
    tracks = world.settle().exported().tracks
    assert spans(tracks) == FIRST | {7: WHOLE} and tracks[tracks.drawn & (tracks.ids == 7)].frames.tolist() == [49]
    close(tracks[tracks.ids == 7].xyxy, MISSED.xyxy, 3)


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


def test_answers_reach_the_next_prediction_and_every_export(world, tmp_path):
    editor = world.open().answer(6, "state", "choices", {"choices": ["eating"]})
    editor.answer(None, "weather", "textarea", {"text": ["rain"]}).submit()
    world.settle().open().type_id(6, "5").submit(done=True)
    expected = [(5, "state", {"choices": ["eating"]}), (None, "weather", {"text": ["rain"]})]
    run = world.settle().exported()
    assert sorted(((a["track"], a["from_name"], a["value"]) for a in run.answers), key=str) == expected
    assert world.open().parts(5)[-1]["value"] == {"choices": ["eating"]}
    assert '"eating"' in (popcat.export(run, "coco", tmp_path / "coco", every=50) / "answers.json").read_text()


def test_ids_that_a_person_gives_to_seeds_are_kept_and_others_are_merged(make_world):
    world = make_world()
    editor = world.open()
    editor.note(editor.draw(1, box_of(OBJECTS, 1, 1)), "track 7").note(
        editor.draw(61, box_of(OBJECTS, 1, 61)), "track 8"
    )
    editor.draw(1, box_of(OBJECTS, 2, 1)), editor.draw(91, box_of(OBJECTS, 2, 91))
    editor.submit()
    found = spans(world.settle().predicted())
    assert (found[7], found[8], found[9]) == ((1, 31, 31), (32, 100, 69), WHOLE) and 10 not in found
    world.open().delete(9).submit()
    assert (matching_rows(OBJECTS[(OBJECTS.ids == 2) & (OBJECTS.frames > 70)], world.settle().predicted()) < 0).all()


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


def test_old_revisions_keep_only_what_a_late_copy_needs(world):
    world.open().delete(4).submit()
    revisions = list(world.settle().project.folder.task(world.task).glob("revisions/*"))
    kept = [{path.name for path in folder.iterdir()} for folder in revisions if folder.name != world.state.delivered]
    assert len(kept) == 2 and all(names <= {"posted.json", "posted-polygons.json"} for names in kept)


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


def test_a_removed_stretch_stays_away_once_its_track_goes_on_elsewhere(world):
    world.open().end(2, 70).type_id(6, "2").submit()
    world.settle(hold=["label"]).open().drag(1, 81, box_of(OBJECTS, 1, 81) + np.array([0, 0, 14, 14])).submit()
    run = world.settle().exported()
    assert run.report.generation > 1 and spans(run.tracks) == without(6)


def test_a_track_may_take_the_id_of_one_that_is_deleted_in_the_same_submit(world):
    world.open().delete(3).type_id(2, "3").drag(2, 80, box_of(OBJECTS, 2, 80) + 2).submit()
    tracks = world.exported().tracks
    assert spans(tracks) == without(2)
    close(box_of(tracks, 3, 10), box_of(OBJECTS, 2, 10), 1.1)


def test_two_new_boxes_on_one_undetected_object_make_one_track(world):
    editor = world.open()
    editor.draw(20, box_of(MISSED, 7, 20)), editor.draw(80, box_of(MISSED, 7, 80))
    editor.submit()
    assert spans(world.exported().tracks) == FIRST | {7: WHOLE}


def test_an_update_of_a_done_review_is_as_the_editor_shows_it(world):
    editor = world.open().submit(done=True)
    world.exported()
    editor.drag(4, 51, box_of(OBJECTS, 4, 51) + 10).submit(done=True)
    close(box_of(world.exported().tracks, 4, 26), box_of(OBJECTS, 4, 26) + 5, 0.5)


def test_pictures_that_a_slow_player_skips_go_with_the_box_beside_them(make_world):
    world = make_world(fps=10)
    world.seed(OBJECTS.on_frame(0))
    editor = world.open().end(1, 21).submit(done=False)
    assert spans(world.exported().tracks) == FIRST | {1: (1, 51, 51)}
    editor.submit(done=True)
    assert spans(world.exported().tracks) == FIRST | {1: (1, 51, 51)}
