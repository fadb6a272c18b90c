"""The training job's bookkeeping, with no server and no network trained."""

import logging
from types import SimpleNamespace

import numpy as np
import pytest
from popcat_backend.jobs import train
from popcat_backend.review.training import ReviewedVideo, _held_out
from popcat_backend.storage.folders import ProjectFolder
from popcat_backend.storage.records import ProjectState

from popcat import InputError, Progress, Settings, Tracks
from popcat.train.excerpt import LabelledVideo


class QuietProgress(Progress):
    def record(self):
        pass


class StandInProject:
    """Its reviewed videos are `keys`, by task. Each model scores what `scores` has for its version."""

    id = 1

    def __init__(self, clip, folder):
        self.clip, self.folder = clip, ProjectFolder(folder, 1, 0)
        self.config, self.controls = SimpleNamespace(device="cpu"), SimpleNamespace(labels=clip.truth.class_names)
        self.settings = SimpleNamespace(for_pipeline=lambda _: Settings(segmenter="none"))
        self.keys, self.held_out, self.scores, self.loads, self.gone = {7: "a"}, [], {}, [], set()

    @property
    def model(self):
        version = ProjectState.read(self.folder.path).model
        return self.folder.model(version) if version else None

    def reviewed(self):
        return [ReviewedVideo(task, key, lambda task=task: self.load(task)) for task, key in self.keys.items()]

    def load(self, task):
        if task in self.gone:
            raise InputError("The video is gone.")
        self.loads.append(task)
        truth = self.clip.truth[self.clip.truth.frames % 11 == 0]
        return LabelledVideo(self.clip.video, truth, truth[:0], self.held_out)

    def score(self, model, *_):
        return self.scores.get(int(model.name) if model == self.model else "new", 50)

    def train(self):
        backlog = SimpleNamespace(submit=lambda *_: None)
        train.train(SimpleNamespace(project=self, backlog=backlog, log=logging.getLogger("test")))
        return self.folder.models()[-1]


@pytest.fixture
def project(clip, tmp_path, monkeypatch):
    project = StandInProject(clip, tmp_path)
    monkeypatch.setattr(train, "reviewed_videos", StandInProject.reviewed)
    monkeypatch.setattr(train, "JobProgress", lambda _: QuietProgress())
    monkeypatch.setattr(train, "train_on_excerpts", lambda *_: None)
    monkeypatch.setattr(train, "is_built_for", lambda *_: True)
    monkeypatch.setattr(train, "score_model", project.score)
    return project


def test_only_a_video_whose_labels_changed_is_read_again(project):
    project.keys = {7: "a", 8: "a", 9: "a"}
    project.train()
    project.keys, project.gone = {7: "a", 8: "b", 10: "a"}, {7}
    assert set(project.train().trained_on) == {7, 8, 10} and project.loads == [7, 8, 9, 8, 10]
    assert not project.folder.examples(9).exists()


def test_withdrawn_labels_are_not_taught_when_the_video_is_gone(project):
    project.keys = {7: "a", 8: "a"}
    project.train()
    project.keys[8], project.gone = "b", {8}
    assert set(project.train().trained_on) == {7} and not project.folder.examples(8).exists()


@pytest.mark.parametrize(
    ("held_out_before", "new_score", "suits", "scored", "wins"),
    [
        ([0, 11, 22], 50, True, 3, True),
        ([0, 11, 22], 49, True, 3, False),
        ([0, 11], 49, True, 2, True),  # The rival trained on frame 22, which leaves too few.
        ([0, 11, 22], 49, False, 0, True),
    ],
)
def test_a_new_model_must_not_score_worse_on_fair_frames(
    project, monkeypatch, held_out_before, new_score, suits, scored, wins
):
    project.held_out = held_out_before
    project.train()
    project.keys, project.held_out, project.scores = {7: "b"}, [0, 11, 22], {"new": new_score}
    monkeypatch.setattr(train, "is_built_for", lambda *_: suits)
    record = project.train()
    assert (record.scored_frames, record.won, record.trained_on) == (scored, wins, {7: [33, 44]})
    assert project.model.name == ("2" if wins else "1")


def test_a_fault_in_the_settings_is_not_blamed_on_the_videos(project, tmp_path):
    project.settings.for_pipeline = lambda _: Settings(segmenter="sam", sam_weights=tmp_path / "missing.pth")
    with pytest.raises(InputError, match="not a SAM"):
        project.train()


def test_a_steady_quarter_of_the_whole_drawn_frames_is_held_out(clip):
    def held_out(frames, partly=()):
        parts = [(clip.seeds[:1] if frame in partly else clip.seeds).changed(frames=frame) for frame in frames]
        labelled = LabelledVideo(clip.video, Tracks.concat(parts), clip.seeds[:0])
        return _held_out(SimpleNamespace(id=7), labelled, np.array(frames))

    many = held_out(range(0, 4000, 20))
    assert 35 < len(many) < 65 and held_out(range(0, 2000, 20)) == [frame for frame in many if frame < 2000]
    assert held_out(range(0, 4000, 20), partly=many[:1]) == many[1:]
    assert held_out(many[:1]) == []  # Or nothing would be left to train on.


def test_old_models_are_cleared_but_for_the_one_in_use_and_a_few_more(project):
    def versions_after_training(key):
        project.keys = {7: key}
        project.train()
        return [record.version for record in project.folder.models()]

    project.held_out = [0, 11, 22]
    assert [versions_after_training(key) for key in "abcdef"][-1] == [3, 4, 5, 6]
    with ProjectState.edit(project.folder.path) as state:
        state.model = 3
    project.scores = {"new": 10}
    assert versions_after_training("g") == [3, 4, 5, 6, 7] and versions_after_training("h") == [3, 4, 5, 6, 8]
    assert project.model.name == "3" and len(list(project.model.parent.iterdir())) == 5
