import zlib
from pathlib import Path

import numpy as np
import pytest
import torch

import popcat
from popcat.core import boxes
from popcat.errors import WeightsError
from popcat.models import weights
from popcat.propagate import pips, stage
from popcat.propagate.choose import choose_trackers
from popcat.propagate.flow import FlowTracker
from popcat.propagate.stage import propagate
from tests.clips import QUICK

HERE, CPU = Path(__file__).parent, torch.device("cpu")


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """The weights that the conformance vector was made with. They track nothing."""
    state = {}
    for line in (HERE / "checkpoint-tensors.tsv").read_text().splitlines():
        name, sizes = line.split("\t")
        shape = tuple(map(int, sizes.split("x")))
        noise = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
        state[name] = noise / np.sqrt(np.prod(shape[1:])) if len(shape) > 1 else 0.1 * noise + name.endswith("weight")
    for part in ("weight", "bias"):
        state[f"delta_block.to_delta.15.{part}"] *= 0.3
    state["delta_block.to_delta.0.weight"][:, 324:516] *= 0.002
    path = tmp_path_factory.mktemp("pips") / "model.pth"
    torch.save({"model_state_dict": {name: torch.from_numpy(value).float() for name, value in state.items()}}, path)
    return path


@pytest.mark.model
@torch.inference_mode()
def test_the_network_matches_the_authors(checkpoint):
    expected, network = np.load(HERE / "conformance.npz"), pips.load_pips(checkpoint, CPU)
    pyramid, points = network.encode(torch.from_numpy(expected["frames"])), torch.from_numpy(expected["points"])
    features = network.features_at(pyramid, points)
    positions, logits = network.track(pyramid, list(range(8)), points, features)
    for name, actual in (("query_features", features), ("positions", positions), ("visibility_logits", logits)):
        np.testing.assert_allclose(actual, expected[name], atol=0.001, rtol=0)


class Scripted:
    """Every point moves a pixel a frame. Point 1 is hidden on frames 5 to 8, where its positions are wrong."""

    def __init__(self):
        self.windows = []

    def features_at(self, _pyramid, points):
        return torch.arange(len(points))[:, None]

    def track(self, _pyramid, frames, points, features):
        if frames[1] > frames[0]:
            self.windows.append((frames[0], features[:, 0].tolist()))
        hidden = torch.tensor([5 <= frame <= 8 for frame in frames])[:, None] & (features[:, 0] == 1)
        positions = points + (torch.tensor(frames) - frames[0])[:, None, None] + 50 * hidden[..., None]
        return positions[None], torch.where(hidden, -5.0, 5.0)


def test_windows_restart_where_a_point_is_visible():
    network = Scripted()
    path, errors = pips.chain(network, [torch.zeros(17)], torch.zeros(3, 2))
    assert network.windows == [(0, [0, 1, 2]), (4, [1]), (7, [0, 2]), (11, [1]), (14, [0, 2])]
    assert path[:, 0, 0].tolist() == list(range(17)) and path[9:, 1, 0].tolist() == list(range(9, 17))
    assert errors.max() == 0


@pytest.mark.parametrize(
    ("visibility", "offset"),
    [([1, 1, 1, 1, 1, 1, 1, 1], 7), ([1, 1, 0.95, 0.99, 0.91, 0, 0.9, 0], 4), ([1, 1, 0.515, 0, 0.505, 0.49, 0, 0], 4)],
)
def test_the_threshold_falls_until_an_offset_passes(visibility, offset):
    assert pips.restart_offsets(torch.tensor(visibility, dtype=torch.float32)[:, None]).tolist() == [offset]


def right_share(clip, trusted):
    same = (trusted.frames[:, None] == clip.truth.frames) & (trusted.ids[:, None] == clip.truth.ids)
    return ((boxes.iou(trusted.xyxy, clip.truth.xyxy) * same).max(axis=1) >= 0.5).mean()


@pytest.mark.model
def test_nonsense_tracks_are_rejected(checkpoint, clip, monkeypatch):
    monkeypatch.setattr(stage, "REACH", 8)
    nonsense = pips.PipsTracker(pips.load_pips(checkpoint, CPU), CPU)
    alone = propagate(clip.video, clip.seeds[:3], (160, 96), [nonsense], True, lambda _: None)
    assert len(alone.trusted) < 3 and (not len(alone.trusted) or right_share(clip, alone.trusted) == 1)


@pytest.mark.model
def test_a_whole_job_keeps_flow_over_nonsense(checkpoint, clip, tmp_path):
    settings = popcat.Settings(**QUICK | {"tracker": "auto", "pips_weights": checkpoint, "only_seeded": True})
    report = popcat.annotate(clip.path, clip.seeds, tmp_path, settings).report
    assert report.objects_by_tracker == {"flow": len(clip.seeds), "pips": 0}
    assert "PIPs for a few objects that flow loses" in report.notes[0]


@pytest.mark.model
@pytest.mark.skipif(not weights.cached(*weights.PIPS), reason="The authors' checkpoint is not cached.")
def test_the_real_checkpoint_follows_real_motion(clip):
    tracker = pips.PipsTracker(pips.load_pips(weights.cached(*weights.PIPS), CPU), CPU)
    trusted = propagate(clip.video, clip.seeds, clip.video.size_wh, [tracker], True, lambda _: None).trusted
    assert len(trusted) > 10 * len(clip.seeds) and right_share(clip, trusted) > 0.95


def test_an_unreachable_hub_is_asked_once(monkeypatch, tmp_path):
    asked = []

    def unreachable(*arguments, **_):
        asked.append(arguments)
        raise OSError

    monkeypatch.setattr(weights.constants, "HF_HOME", str(tmp_path))
    monkeypatch.setattr(weights, "cached", lambda *_: None)
    monkeypatch.setattr(weights, "get_hf_file_metadata", unreachable)
    monkeypatch.setattr(weights, "hf_hub_download", unreachable)
    progress = popcat.Progress()
    for _ in range(2):
        assert [type(tracker) for tracker in choose_trackers(popcat.Settings(), CPU, progress)] == [FlowTracker]
    assert len(asked) == 1 and "could not be downloaded" in progress.notes[0]
    with pytest.raises(popcat.InputError, match="--pips-weights"):
        choose_trackers(popcat.Settings(tracker="pips"), CPU, progress)
    with pytest.raises(WeightsError, match=r"sam2\.1-hiera-tiny could not be downloaded"):
        weights.fetch(weights.SAM2)
