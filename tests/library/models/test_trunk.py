import pytest
import torch

from popcat.models import int8, trunk, weights, yolo

pytestmark = pytest.mark.model
CPU = torch.device("cpu")


@pytest.fixture
def picture(clip):
    return next(clip.video.frames([0]))[1][None]


def error_of(network, picture):
    with torch.no_grad():
        exact = torch.nn.Sequential(*yolo.frozen_layers(network)).eval()(yolo.as_input(torch.from_numpy(picture)))
    quick = trunk.split(network, CPU)[0](picture)
    return max(float((a - b).norm() / b.norm()) for a, b in zip(quick[-3:], exact[-3:], strict=True))


@pytest.mark.parametrize(("integers", "most"), [(True, 0.2), (False, 0.03)])
def test_the_quick_trunk_gives_nearly_the_same_features(picture, monkeypatch, integers, most):
    monkeypatch.setattr(trunk, "_has_integers", lambda _: integers)
    assert error_of(yolo.new_network(["a"], masks=False), picture) < most


def test_the_quantised_trunk_is_kept_for_later_jobs_where_it_can_be(picture, tmp_path, monkeypatch):
    network, made = yolo.new_network(["a"], masks=False), []
    graph = int8.quantised(trunk._Features(*yolo.frozen_layers(network)), [picture[..., ::-1].copy()], typical=False)
    monkeypatch.setattr(trunk, "_has_integers", lambda _: True)
    monkeypatch.setattr(int8, "quantised", lambda *_, **__: made.append(1) or graph)

    def quantisations_after_a_job_with(folder):
        monkeypatch.setattr(trunk, "_known", {})
        monkeypatch.setattr(weights, "own_folder", lambda: folder)
        assert error_of(network, picture) < 0.2
        return len(made)

    (tmp_path / "file").touch()
    folders = tmp_path / "file" / "cannot be written", tmp_path / "cache", tmp_path / "cache"
    assert [quantisations_after_a_job_with(folder) for folder in folders] == [1, 2, 2]
