"""What a submit means, for each thing that a person can do in the editor."""

from copy import deepcopy
from itertools import count

import numpy as np
import pytest
from popcat_backend.review.compare import compare
from popcat_backend.review.labels import outlined
from popcat_backend.review.segments import plan_segments
from popcat_backend.review.submits import read_submit
from popcat_backend.storage.records import Posted
from popcat_backend.studio.controls import read_controls
from popcat_backend.studio.polygon_project import with_polygon_edits
from popcat_backend.studio.stamps import stamped

from popcat import Guidance, InputError, Tracks
from popcat.core import boxes
from popcat.formats import label_studio
from popcat.formats.label_configs import DONE, RERUN, video_config
from popcat.formats.video_regions import Player
from tests.clips import moving, timeline

REVISION, PLAYER, CONTROLS = "0123456789abcdef", Player(timeline(), 25), read_controls(video_config(["cat", "dog"]))
_first = moving(1, range(100), name="cat")
PREDICTED = Tracks.concat(
    [
        _first.changed(scores=np.where(_first.frames == 0, 1, 0.9)),
        moving(2, range(40), (50, 200), name="cat"),
        moving(3, range(50, 100), (50, 200), name="dog"),
    ]
).boxed_in()


class Editor:
    def __init__(self, folder):
        self.folder = folder
        posted = [stamped(region, REVISION, n) for n, region in enumerate(label_studio.regions(PREDICTED, PLAYER), 1)]
        Posted(regions=posted).write(folder / REVISION)
        self.regions, self.others = dict(enumerate(deepcopy(posted), 1)), []

    def keys(self, track):
        return self.regions[track]["value"]["sequence"]

    def put(self, track, frame, x, y, enabled=True):
        if track not in self.regions:
            self.regions[track] = {
                "id": f"new{track}",
                "type": "videorectangle",
                "from_name": "box",
                "value": {"labels": ["dog"], "sequence": []},
            }
        key = {"frame": frame, "x": x / 6.4, "y": y / 4.8, "width": 30 / 6.4, "height": 30 / 4.8, "enabled": enabled}
        self.keys(track)[:] = [*(old for old in self.keys(track) if old["frame"] != frame), key]

    def note(self, track, text):
        self.regions[track].setdefault("meta", {})["text"] = [text]

    def choose(self, choice, name="review", id_="x"):
        self.others.append({"id": id_, "from_name": name, "type": "choices", "value": {"choices": [choice]}})

    @property
    def submit(self):
        annotation = {"id": 1, "task": 1, "updated_at": "", "result": [*self.regions.values(), *self.others]}
        return read_submit(annotation, CONTROLS, self.folder)

    @property
    def review(self):
        return compare(
            self.submit, PLAYER, Guidance(Tracks.of(), PREDICTED if self.submit.revision else Tracks.of()), count(10)
        )


@pytest.fixture
def editor(tmp_path):
    return Editor(tmp_path)


def spans(tracks):
    return {id_: (rows.frames[0], rows.frames[-1]) for id_, rows in tracks.by_id()}


def test_no_edits_is_done_unless_the_choice_says_otherwise(editor):
    editor.keys(1)[0] |= {"x": editor.keys(1)[0]["x"] + 1e-9, "time": 99}
    assert editor.submit.kind == "done"
    np.testing.assert_allclose(editor.review.played.in_order().xyxy, PREDICTED.in_order().xyxy, atol=0.01)
    editor.choose(RERUN)
    assert editor.submit.kind == "rerun"


def test_a_moved_keyframe_is_an_anchor_and_the_boxes_around_it_are_not_truth(editor):
    editor.put(1, 51, 300, 300)
    said = editor.review.guidance
    assert editor.submit.kind == "rerun" and said.seeds.in_order().frames.tolist() == [0, 50]
    np.testing.assert_allclose(said.seeds.on_frame(50).xyxy, [[300, 300, 330, 330]])
    assert 45 not in said.previous[said.previous.ids == 1].frames and not len(said.rejected)
    np.testing.assert_allclose(said.previous.on_frame(20).xyxy, PREDICTED.on_frame(20).xyxy)
    editor.choose(DONE)
    assert editor.submit.kind == "done"


def test_an_added_box_runs_to_the_end_only_in_the_editor(editor):
    editor.put(4, 11, 500, 400)
    review = editor.review
    assert [spans(rows)[10] for rows in (review.guidance.seeds, review.vouched, review.played)] == [
        (10, 10),
        (10, 10),
        (10, 99),
    ]


def test_deleted_and_shortened_tracks_are_rejected(editor):
    del editor.regions[2]
    editor.keys(3).pop()
    assert spans(editor.review.guidance.rejected) == {2: (0, 39), 3: (51, 99)}


def test_a_track_drawn_again_is_not_rejected(editor):
    del editor.regions[2]
    editor.put(4, 1, 37, 187)
    assert not len(editor.review.guidance.rejected)


def test_deleting_everything_and_drawing_again_is_a_seed_even_if_done_is_ticked(editor):
    editor.regions.clear()
    editor.put(4, 1, 37, 187)
    editor.choose(DONE)
    assert editor.submit.kind == "seed" and not len(editor.review.guidance.rejected)


def test_a_join_takes_the_label_of_its_target(editor):
    editor.note(3, "Track 2")
    said = editor.review.guidance
    assert editor.submit.kind == "rerun" and spans(said.previous)[2] == (0, 99) and said.confirmed_ids == {2}
    assert {said.previous.class_names[index] for index in said.previous.classes} == {"cat"}


def test_a_split_and_a_swap(editor):
    editor.note(2, "track 2 split 21")
    editor.note(1, "split at 71 to track 3")
    editor.note(3, "track 3, split 71 to 1")
    played = editor.review.played
    assert spans(played) == {1: (0, 99), 2: (0, 19), 10: (20, 39), 3: (50, 99)}
    assert played[(played.ids == 1) & (played.frames == 70)].xyxy[0, 1] == pytest.approx(185, abs=0.01)
    editor.note(2, "split 500")
    with pytest.raises(InputError, match="cannot be split at frame 500"):
        _ = editor.review


def test_a_copy_of_a_region_is_a_new_object(editor):
    editor.regions[4] = deepcopy(editor.regions[2]) | {"id": "copy"}
    assert spans(editor.review.played)[10] == (0, 39)


def test_labels_and_choices_are_kept(editor):
    editor.regions[2]["value"]["labels"] = ["dog"]
    editor.choose("eating", "actions", "track-3")
    review = editor.review
    rows = review.guidance.previous[review.guidance.previous.ids == 2]
    assert rows.class_names[rows.classes[0]] == "dog" and review.guidance.confirmed_ids == {2}
    assert [(id_, extra["value"]) for id_, extra in review.extras] == [(3, {"choices": ["eating"]})]


def test_a_polygon_follows_its_corrected_box(editor):
    editor.put(1, 51, 300, 300)
    editor.put(4, 11, 500, 400)
    final = outlined(editor.review.played, PREDICTED)
    np.testing.assert_allclose([boxes.around(polygon) for polygon in final.polygons], final.xyxy, atol=0.01)


@pytest.mark.parametrize("final", [False, True])
def test_polygon_edits(final):
    shown = PREDICTED.on_frame(10)
    redrawn = shown[[0]].changed(polygons=[shown.polygons[0][:3]])
    added = {"value": {"points": [[80, 80], [90, 80], [90, 90]], "polygonlabels": ["dog"]}}
    edit = {"result": [*label_studio.polygon_regions(redrawn, (640, 480)), added], "shown": [1, 2]}
    tracks, touched = with_polygon_edits(PREDICTED, {10: edit}, (640, 480), final=final)
    assert tracks.on_frame(10).ids.tolist() == ([1, 2, 4] if final else [1, 4])
    assert [len(polygon) for polygon in tracks[touched].polygons] == [3, 3]


def test_segments_are_planned_only_where_they_help():
    passing = Tracks.concat(moving(n, range(n * 10, n * 10 + 20)) for n in range(100))
    assert plan_segments(passing, 200, 1010, 100) == []
    assert plan_segments(passing, 200, 1010, 40) == [(0, 336), (336, 673), (673, 1010)]
    assert plan_segments(Tracks.concat(moving(n, range(1000)) for n in range(50)), 100, 1000, 40) == []
