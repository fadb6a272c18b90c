import cv2
import numpy as np

from benchmarks.clips import Clip, find_clips
from benchmarks.reviewer import Reviewer, errors
from benchmarks.trust import trust
from popcat import Tracks
from popcat.evaluation.truth import Truth
from popcat.runs.folder import Report, Run, write_report
from popcat.tracking.questions import Question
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


def test_the_reviewer_answers_only_what_is_asked_with_the_gestures_that_it_has():
    right, loose, missed = (moving(n, range(40), (50, 100 * n)) for n in (1, 2, 3))
    false, unasked = moving(8, range(40), (400, 400)), moving(9, range(40), (400, 50))
    predicted = Tracks.concat([right, loose.changed(xyxy=loose.xyxy + 7, ids=7), false, unasked])
    clip = Clip("made up", None, Truth(Tracks.concat([right, loose, missed]), Tracks.of()))
    asked = [Question(frame=21, reason="", ids=ids) for ids in ([1], [7], [8], [])]
    run = Run(None, predicted, Report.model_construct(questions=asked))
    edits = Reviewer(clip, run, 10).edits()
    assert (edits.drawn.frames.tolist(), edits.drawn.ids.tolist(), edits.deleted) == ([20, 20], [7, 10], {8})
    assert Reviewer(clip, run, 1).edits().drawn.ids.tolist() == [7] and errors(clip, predicted) == 200


def test_warnings_are_counted_against_each_runs_true_f1(clip, tmp_path, capsys):
    cases = [("right", 1, 0.9, []), ("third", 3, 0.2, ["Bad."]), ("missed", 5, 0.3, [])]
    for name, step, score, warnings in cases:
        run = clip.as_run(tmp_path / "deeper" / name, clip.truth[::step])
        write_report(run.folder, run.report.model_copy(update={"score": score, "warnings": warnings}))
    trust(find_clips([clip.folder]), tmp_path)
    assert capsys.readouterr().out.splitlines()[-3:] == [
        "Rank correlation of score and F1, over 3 runs: 0.50",
        "Runs under 60 F1 with a warning: 1 of 2",
        "Runs over 85 F1 with a warning: 0 of 1",
    ]
