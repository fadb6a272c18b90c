import pytest
import torch

from popcat.errors import InputError
from popcat.models.device import choose_device

TOO_OLD = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def gpu(monkeypatch):
    """A stand-in, which is counted and holds tensors."""
    ones = torch.ones
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", lambda *shape, device: ones(*shape))


@pytest.fixture
def old_gpu(gpu, monkeypatch):
    def fail(*_):
        raise RuntimeError(f"{TOO_OLD}\nCUDA kernel errors might be asynchronously reported")

    monkeypatch.setattr(torch.nn.functional, "conv2d", fail)


def test_auto_takes_a_gpu_that_computes(gpu):
    notes = []
    assert choose_device("auto", notes.append).type == "cuda" and not notes


def test_auto_passes_over_a_gpu_that_is_too_old_and_says_so(old_gpu):
    notes = []
    assert choose_device("auto", notes.append).type == "cpu"
    assert notes == [f"Running on the CPU, because this build of torch cannot use the GPU ({TOO_OLD})."]


def test_a_gpu_that_was_asked_for_is_refused_with_the_cause(old_gpu):
    with pytest.raises(InputError, match=TOO_OLD):
        choose_device("cuda")


def test_an_unknown_device_is_refused():
    with pytest.raises(InputError, match="'gpu' is not available"):
        choose_device("gpu")
