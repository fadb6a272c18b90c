import cv2
import numpy as np

from benchmarks.clips import Clip, find_clips
from benchmarks.reviewer import correct
from popcat import Tracks
from popcat.evaluation.truth import Truth
from tests.clips import moving


def test_a_folder_of_frames_with_truth_counted_from_0(tmp_path):
    for name in ("img1", "gt"):
        (tmp_path / "birds" / name).mkdir(parents=True)
    for number in range(3):
        cv2.imwrite(str(tmp_path / "birds" / "img1" / f"{number:06d}.jpg"), np.zeros((32, 32, 3), np.uint8))
    (tmp_path / "birds" / "gt" / "gt.txt").write_text("".join(f"{n},0,{n},1,5,5,1,-1,-1,-1\n" for n in range(3)))
    (clip,) = find_clips([tmp_path])
    assert (clip.name, len(clip.video), clip.seeds().xyxy.tolist()) == ("birds", 3, [[0, 1, 5, 6]])
    assert clip.seeds(3).frames.tolist() == [0, 1, 2]


def test_the_reviewer_uses_the_boxes_of_one_frame_only():
    right, loose, missed = (moving(n, range(40), (50, 100 * n)) for n in (1, 2, 3))
    predicted = Tracks.concat([right, loose.changed(xyxy=loose.xyxy + 4, ids=7), moving(8, range(40), (400, 400))])
    clip = Clip("made up", None, Truth(Tracks.concat([right, loose, missed]), Tracks.of()))
    said = correct(clip, predicted, Tracks.of(), [20], 1)
    assert (said.seeds.frames.tolist(), said.seeds.ids.tolist()) == ([20, 20], [7, 9])
    assert set(said.rejected.ids) == {8} and len(said.previous) == 79
