import json
import pickle
import pickletools
import runpy

import numpy as np
import pytest

import popcat
from popcat.actions import ava, via
from popcat.actions.sheet import Sheet
from popcat.synthetic.conveyor import Conveyor
from tests.clips import Clip

ACTIONS = ["walk", 'say "hi", twice', "座る"]


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("actions")
    clip = Clip.make(folder, Conveyor(frames=110, size_wh=(160, 96), parts=4, fps=10))
    run = clip.as_run(folder / "run", clip.truth.changed(classes=0, class_names=("person",), scores=0.7))
    popcat.prepare_actions([run.folder], ACTIONS, folder / "set", clip_seconds=5)
    return folder / "set", clip


def with_random_actions(folder, seed):
    sheet, random = Sheet.read(folder), np.random.default_rng(seed)
    for person in (person for keyframe in sheet.keyframes[1:] for person in keyframe.people):
        person.actions = [action for action in ACTIONS if random.random() < 0.6]
    return sheet


def test_clips_are_equal_and_people_are_those_of_their_second(prepared):
    folder, clip = prepared
    sheet = Sheet.read(folder)
    assert [(k.clip, k.second) for k in sheet.keyframes] == [
        (f"video_00{n}", second) for n in (1, 2) for second in (2, 3)
    ]
    for name in sheet.videos:
        assert len(popcat.open_video(folder / "video_crop" / f"{name}.mp4")) == 150
        assert sorted(file.name for file in (folder / "rawframes" / name).iterdir()) == [
            f"img_{n:05d}.jpg" for n in range(1, 151)
        ]
    true = clip.truth.on_frame(80).in_order()
    np.testing.assert_allclose(
        [person.box for person in sheet.keyframes[3].people], true.xyxy / ([160, 96] * 2), atol=1e-3
    )


@pytest.mark.parametrize("seed", range(3))
def test_via_round_trip(prepared, tmp_path, seed):
    sheet, again = with_random_actions(prepared[0], seed), Sheet.read(prepared[0])
    via.write(tmp_path / "via.json", sheet, prepared[0])
    via.read(tmp_path / "via.json", again)
    for ours, theirs in zip(sheet.keyframes, again.keyframes, strict=True):
        assert [(p.id, p.actions) for p in ours.people] == [(p.id, p.actions) for p in theirs.people]
        np.testing.assert_allclose([p.box for p in ours.people], [p.box for p in theirs.people], atol=1e-4)
    (tmp_path / "via.json").write_text(json.dumps({"_via_img_metadata": {}}))
    with pytest.raises(popcat.InputError, match="not this dataset's VIA project"):
        via.read(tmp_path / "via.json", again)


def test_the_files_follow_mmaction2s_rules(prepared):
    folder, sheet = prepared[0], with_random_actions(prepared[0], 0)
    with pytest.raises(popcat.InputError, match="Nobody has an action"):
        ava.write(folder, Sheet.read(folder))
    ava.write(folder, sheet)
    out = folder / "annotations"
    overrides = runpy.run_path(str(out / "mmaction2_overrides.py"))
    assert max(overrides["bbox_head"]["topk"]) < overrides["dataset"]["num_classes"] == 4
    assert overrides["evaluator"] == {"num_classes": 4}
    actors = {}
    for split, clip in (("train", "video_001"), ("val", "video_002")):
        stored = (out / f"dense_proposals_{split}.pkl").read_bytes()
        assert not any("_core" in str(argument) for _, argument, _ in pickletools.genops(stored))
        proposals = pickle.loads(stored)
        assert all(
            found.shape[1] == 5 and len(found) and 0 <= found.min() <= found.max() <= 1 for found in proposals.values()
        )
        for row in (out / f"{split}.csv").read_text().splitlines():
            video, second, *corners, action, entity = row.split(",")
            assert video == clip and f"{video},{int(second):04d}" in proposals
            assert (
                all(0 <= float(side) <= 1 for side in corners) and int(second) < overrides["dataset"]["timestamp_end"]
            )
            assert all(
                (folder / "rawframes" / video / f"img_{int(second) * 30 + 1 + reach:05d}.jpg").exists()
                for reach in (-32, 32)
            )
            actors.setdefault((video, int(second), int(entity), *corners), []).append(ACTIONS[int(action) - 1])
    assert {key[:3]: value for key, value in actors.items()} == {
        (k.clip, k.second, p.id): p.actions for k in sheet.keyframes for p in k.people if p.actions
    }
    assert (out / "train_excluded_timestamps.csv").read_text() == "video_001,0002\n"
    lines = (out / "action_list.pbtxt").read_text().splitlines()
    assert [line.split('"')[1] for line in lines if line.startswith("  name:")] == ["walk", "say 'hi', twice", "座る"]
    assert [int(line.strip().split(" ")[-1]) for line in lines if line.startswith("  id:")] == [1, 2, 3]
