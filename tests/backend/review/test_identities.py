"""Joining, splitting and swapping tracks, by pointing and by notes."""

import numpy as np
import pytest

from popcat import Tracks
from popcat.core.matching import matching_rows
from tests.backend.review.conftest import FIRST, MISSED, OBJECTS, WHOLE, cat, close, without
from tests.backend.review.world import box_of, labels, spans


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


def test_dragging_a_box_off_another_object_leaves_that_object_a_track(world):
    world.open().drag(5, 25, box_of(MISSED, 7, 25)).submit()
    tracks = world.settle().predicted()
    assert "Split 5 from frame 25, as 7." in world.status() and spans(tracks)[7] == (25, 30, 6)
    close([box_of(tracks, 5, 25), box_of(tracks, 7, 28)], [box_of(MISSED, 7, 25), box_of(OBJECTS, 5, 28)], 1.1)


def test_dragging_a_track_that_has_ended_onto_a_later_one_joins_them(world):
    world.open().toggle(5, 30).drag(5, 80, box_of(OBJECTS, 6, 80)).submit()
    assert spans(world.settle().predicted()) == without(6) | {5: (1, 100, 60)} and "Joined 6 to 5." in world.status()


@pytest.mark.parametrize(
    "gesture", [lambda e, second: e.toggle(1, 50).drag(1, 55, box_of(second, 2, 55)), lambda e, _: e.type_id(2, "1")]
)
def test_two_tracks_that_lie_on_one_object_are_asked_about_and_joined(make_world, gesture):
    first, second = cat(1, range(50), (30, 25)), cat(2, range(42, 100), (36, 25))
    world = make_world(Tracks.concat([first, second]))
    world.seed(first.on_frame(0))
    assert "frame 55:** 1 has just ended on 2, and may be the same object" in world.guide()
    gesture(world.open(), second).submit()
    assert spans(world.settle().predicted()) == {1: WHOLE}
    assert "Kept one box where 1 and 2 had two, on 8 frames. Joined 2 to 1." in world.status()


def test_a_copy_of_a_region_is_a_new_object(world):
    editor = world.open()
    editor.drag(editor.copy(1), 50, box_of(MISSED, 7, 50)).submit()
    tracks = world.settle().exported().tracks
    assert spans(tracks) == FIRST | {7: WHOLE} and tracks[tracks.drawn & (tracks.ids == 7)].frames.tolist() == [49]
    close(tracks[tracks.ids == 7].xyxy, MISSED.xyxy, 3)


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
