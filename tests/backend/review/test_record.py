"""Which submits count, and what each is compared with, when they are copied, refused, withdrawn or read late."""

from copy import deepcopy

import pytest
from popcat_backend.commands.export import export_runs
from popcat_backend.review.training import reviewed_videos
from popcat_backend.storage.records import TaskState

from popcat import InputError
from tests.backend.review.conftest import FIRST, MISSED, OBJECTS, WHOLE, close, without
from tests.backend.review.memory_studio import now
from tests.backend.review.world import box_of, labels, spans


def withdraw(world, editor):
    world.api.call("DELETE", f"/api/annotations/{editor.annotation}/")
    return world


def duplicate(world, editor):
    copy = world.open(copy=False)
    copy.result = deepcopy(editor.result)
    return copy


def labelled_by_hand(world, last_box):
    editor = world.open()
    editor.drag(editor.draw(1, box_of(OBJECTS, 1, 1)), 100, last_box).draw(1, box_of(OBJECTS, 2, 1))
    editor.submit()
    world.api.connected_at = now()
    assert world.settle().status().startswith("done")
    return editor


def test_training_that_listed_its_videos_earlier_withdraws_no_later_submit(world):
    (listed,) = reviewed_videos(world.project)
    world.open().delete(4).submit(done=True)
    world.settle()
    assert spans(listed.load().truth) == without(4)


def test_a_deleted_review_goes_once_the_review_that_was_built_on_it_has_gone(world):
    first = world.open().delete(4).submit()
    second = world.settle().open().delete(6).submit()
    # Deleted before the second has been read.
    assert set(withdraw(world, first).exported().corrections().said.deleted) == {4, 6}
    assert len(spans(withdraw(world, second).exported().tracks)) == len(FIRST)


def test_a_copy_of_an_annotation_undoes_nothing_that_the_original_has_gained(world):
    first = world.open().delete(4).submit()
    world.exported()
    second, fixed = duplicate(world, first), box_of(OBJECTS, 1, 41) + 3
    first.drag(1, 41, fixed).relabel(2, "dog").submit()
    world.exported()
    second.delete(6).submit(parent_annotation=first.annotation)
    tracks = withdraw(world, first).exported().tracks
    assert spans(tracks) == without(4, 6) and labels(tracks)[2] == {"dog"}
    close(box_of(tracks, 1, 41), fixed)


def test_a_refused_submit_does_not_come_true_when_its_unknown_track_appears(world):
    world.open().type_id(5, "7").submit(done=True)
    world.open().note(1, "split 61").submit()
    world.settle()
    run = world.exported()
    assert spans(run.tracks)[5] == FIRST[5] and not run.report.reviewed
    ((_, line),) = export_runs(world.project, world.folder / "out")
    assert "no such track" in line


@pytest.mark.parametrize("spoil", [lambda key: key.pop("x"), lambda key: key.update(frame="last")])
def test_a_malformed_keyframe_is_refused_and_can_be_mended(world, spoil):
    editor = world.open().delete(4)
    whole = deepcopy(editor.result)
    spoil(editor.keys(1)[0])
    editor.submit()
    assert world.settle().status().startswith("failed: A keyframe")
    editor.result = whole
    editor.submit()
    assert spans(world.exported().tracks) == without(4)


def test_a_copy_that_a_script_has_stripped_gives_no_seeds(world):
    editor = world.open().delete(4)
    editor.result = [{k: v for k, v in region.items() if k not in ("meta", "origin")} for region in editor.result]
    editor.submit(parent_prediction=None)
    tracks = world.exported().tracks
    assert spans(tracks) == without(4) and tracks.drawn.sum() == 4


def test_a_second_seed_with_another_label_relabels_its_object(world):
    editor = world.open(copy=False)
    editor.draw(20, box_of(OBJECTS, 1, 20), "dog")
    editor.submit()
    tracks = world.exported().tracks
    assert spans(tracks) == FIRST and labels(tracks)[1] == {"dog"}


def test_a_finished_video_may_have_a_box_that_was_dragged_out_of_the_picture(make_world):
    world = make_world()
    labelled_by_hand(world, [618, 13, 642, 37])
    assert spans(world.exported().tracks) == {1: (1, 50, 50), 2: WHOLE}


def test_an_export_fails_for_a_finished_video_that_cannot_be_read(make_world):
    world = make_world()
    editor = labelled_by_hand(world, box_of(OBJECTS, 1, 100))
    world.api.call("DELETE", f"/api/annotations/{editor.annotation}/")
    editor.annotation = None
    editor.note(editor.result[0]["id"], "split 500").submit(done=True)
    with pytest.raises(InputError, match="cannot be split at frame 500"):
        world.exported()


def test_a_submit_is_answered_in_the_status_after_learning_has_failed(world):
    editor = world.open()
    editor.draw(50, box_of(MISSED, 7, 50))
    editor.submit()
    with TaskState.edit(world.settle(hold=["label"]).project.folder.task(world.task)) as state:
        state.failed, state.failure, world.backlog.pending = state.wanted, "Out of memory.", []
    world.open().type_id(6, "5").submit()
    status = world.settle().status()
    assert status.startswith("ready") and "Joined 6 to 5." in status and "Out of memory." in status
