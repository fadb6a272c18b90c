import json

import pytest

from popcat import InputError
from popcat.actions import ava, edits, via
from popcat.actions.sheet import Person, Sheet

HERE, NEXT = ("a_001", 2), ("a_001", 3)
BOX, ELSEWHERE = [0.1, 0.1, 0.3, 0.5], [0.5, 0.5, 0.7, 0.9]


def stored(folder, actions=("walk", "wave"), people=None):
    """A sheet without a fingerprint or a record of edits, as users have stored them."""
    tracked = [{"id": 1, "box": BOX, "score": 0.7, "actions": []}]
    keyframes = [
        {"clip": clip, "second": second, "size_wh": [160, 96], "proposals": tracked, "people": people or tracked}
        for clip, second in (HERE, NEXT)
    ]
    facts = {"format_version": 1, "actions": actions, "clip_seconds": 5, "videos": {"a_001": "a"}}
    (folder / "actions.json").write_text(json.dumps(facts | {"keyframes": keyframes}))
    return Sheet.read(folder)


def doing(*actions, id=1, box=BOX, region="track-1"):
    return Person(id=id, box=box, actions=list(actions), region=region)


def take(sheet, editor, people=None):
    edits.take(sheet, editor, {} if people is None else {HERE: people}, among=[HERE, NEXT])
    return [(person.id, *person.actions) for person in sheet.keyframes[0].people]


def test_a_withdrawn_edit_leaves_what_was_there_before_it(tmp_path):
    sheet = stored(tmp_path)
    assert take(sheet, "VIA", [doing("wave")]) == [(1, "wave")]
    assert take(sheet, "project 7", []) == []
    assert take(sheet, "project 7") == [(1, "wave")]
    assert take(sheet, "VIA") == [(1,)]


def test_fetching_unchanged_work_again_does_not_hide_later_work(tmp_path):
    sheet = stored(tmp_path)
    take(sheet, "project 7", [doing("walk")])
    take(sheet, "VIA", [doing("wave")])
    assert take(sheet, "project 7", [doing("walk")]) == [(1, "wave")]
    assert take(sheet, "project 7", [doing("walk", "jump")]) == [(1, "walk", "jump")]
    assert sheet.actions == ["walk", "wave", "jump"]


def test_added_and_copied_people_keep_their_ids_when_moved(tmp_path):
    sheet = stored(tmp_path)
    for box in (ELSEWHERE, ELSEWHERE, [0.4, 0.4, 0.6, 0.6]):
        people = [doing(), doing(id=-1, box=box, region="new"), doing(box=box, region="copy")]
        assert take(sheet, "project 7", people) == [(1,), (2,), (3,)]
        sheet.write(tmp_path)
        sheet = Sheet.read(tmp_path)


def test_a_new_id_is_not_one_given_on_a_later_keyframe(tmp_path):
    sheet = stored(tmp_path)
    edits.take(sheet, "VIA", {HERE: [doing(id=-1, box=ELSEWHERE)], NEXT: [doing(id=2)]}, among=[HERE, NEXT])
    assert [keyframe.people[0].id for keyframe in sheet.keyframes] == [3, 2]


def test_stored_labels_stay_until_an_editor_shows_that_they_were_its_own(tmp_path):
    sheet = stored(tmp_path, people=[{"id": 5, "box": ELSEWHERE, "actions": ["walk"]}])
    assert take(sheet, "project 7") == [(5, "walk")]
    assert take(sheet, "project 7", [doing("walk", id=-1, box=ELSEWHERE)]) == [(5, "walk")]
    assert take(sheet, "project 7") == [(1,)]


def test_an_action_without_a_name_is_never_written(tmp_path):
    sheet = stored(tmp_path, ["$pay", ""], [{"id": 1, "box": BOX, "actions": [""]}])
    with pytest.raises(InputError, match="lost its name"):
        ava.write(tmp_path, sheet)
    edits.take(sheet, "project 7", {HERE: [doing("$pay")], NEXT: [doing("$pay")]}, among=[HERE, NEXT])
    assert ava.write(tmp_path, sheet)["train"] == 2 and sheet.actions == ["$pay"]


@pytest.fixture
def through_via(tmp_path):
    """A sheet, and a function that reads its VIA project back after changing the first box."""
    sheet, path = stored(tmp_path), tmp_path / "via.json"
    via.write(path, sheet, tmp_path)
    written = path.read_text()

    def read(into=sheet, **changes):
        project = json.loads(written)
        project["metadata"]["1_0"] |= changes
        path.write_text(json.dumps(project), encoding="utf-16")
        via.read(path, into)
        return [[(person.id, *person.actions) for person in keyframe.people] for keyframe in into.keyframes]

    return sheet, read


def test_a_keyframe_left_alone_in_via_keeps_the_work_from_label_studio(through_via):
    sheet, read = through_via
    edits.take(sheet, "project 7", {NEXT: [doing("walk")]}, among=[HERE, NEXT])
    assert read(av={"1": "1", "2": " 4 "}) == [[(4, "wave")], [(1, "walk")]]


def test_someone_added_in_via_keeps_an_id(through_via):
    _, read = through_via
    assert read(av={}, xy=[2, 90, 50, -20, 20])[0] == read(av={}, xy=[2, 95, 50, 20, 20])[0] == [(2,)]


def test_what_via_has_that_cannot_be_taken(through_via, tmp_path):
    _, read = through_via
    with pytest.raises(InputError, match="shape other than a rectangle on rawframes/a_001/img_00061"):
        read(xy=[3, 50, 50, 9])
    with pytest.raises(InputError, match="person 'Ann'"):
        read(av={"2": "Ann"})
    with pytest.raises(InputError, match="another dataset"):
        read(stored(tmp_path, ["sit"]))
