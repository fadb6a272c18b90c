from dataclasses import replace

import numpy as np
import pytest
import torch

import popcat
from popcat import Guidance, Tracks
from popcat.models import yolo
from popcat.models.loss import Loss
from popcat.train import lessons
from popcat.train.crops import Batches
from popcat.train.examples import Examples

pytestmark = pytest.mark.model


def network_for(layout):
    names = ["a", "b", "c"]
    return (yolo.network_from(layout, names) if layout else yolo.new_network(names, masks=False)).train()


def loss_on(frame, network):
    batch = Batches(Examples([frame]), np.random.default_rng(0)).next()
    return Loss(network)(network(yolo.as_input(batch["img"])), batch)


@pytest.fixture
def frame(clip):
    return lessons.from_seeds(clip.video, clip.video.size_wh, Guidance(clip.seeds)).frames[0]


@pytest.mark.parametrize("layout", [None, "yolo26n.yaml"])
def test_an_unknown_area_teaches_nothing(frame, layout):
    network = network_for(layout)

    def loss(unknown):
        return loss_on(replace(frame, objects=frame.objects[:0], unknown=np.reshape(unknown, (-1, 4))), network).item()

    assert loss([]) > loss([-2000, -2000, 160, 2000]) > loss([-2000, -2000, 2000, 2000]) == 0


@pytest.mark.parametrize("layout", [None, "yolo26n.yaml"])
@pytest.mark.parametrize("edges", [0, 1])
def test_a_guessed_box_teaches_its_class_and_not_its_edges(frame, layout, edges):
    network = network_for(layout)
    loss_on(replace(frame, objects=frame.objects.changed(scores=edges)), network).backward()
    head = network.model[-1]
    assert any(branch[-1].bias.grad.any() for branch in head.cv2) == bool(edges)
    assert head.cv3[0][-1].bias.grad.min() < 0


def test_a_tiny_object_pulls_on_its_class_about_as_hard_as_a_large_one(frame):
    def pull(side):
        torch.manual_seed(0)
        network = network_for(None)
        one = Tracks.of([150, 90, 150 + side, 90 + side], class_names=("a", "b", "c"))
        loss_on(replace(frame, objects=one), network).backward()
        return -network.model[-1].cv3[0][-1].bias.grad[0]

    assert pull(7) > 0.7 * pull(40) > 0


def test_a_known_class_keeps_what_was_learnt():
    network = network_for(None)
    old, new = network.model[-1].cv3[0][2], yolo.for_classes(network, ["new", "c"]).model[-1].cv3[0][2]
    assert torch.equal(new.weight[1], old.weight[2]) and not torch.equal(new.weight[0], old.weight[0])


def test_a_pickle_is_not_run(clip, tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"model": Touch()}, tmp_path / "bad.pt")
    with pytest.raises(popcat.InputError, match="not an Ultralytics checkpoint"):
        popcat.track(clip.path, [tmp_path / "bad.pt"], tmp_path / "run")
    assert not (tmp_path / "ran").exists()
