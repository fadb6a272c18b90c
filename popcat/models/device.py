"""Where, and at what precision, the networks run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from popcat.errors import InputError


def choose_device(name: str, note: Callable[[str], None] = lambda _text: None) -> torch.device:
    """`auto` is the GPU if there is one that works. If there is one that does not, `note` is told why."""
    if name != "auto":
        if fault := _fault(name):
            raise InputError(f"The device {name!r} is not available here ({fault}). Use auto, cpu or cuda.")
        return torch.device(name)
    if not torch.cuda.is_available():
        return torch.device("cpu")
    if fault := _fault("cuda"):
        note(f"Running on the CPU, because this build of torch cannot use the GPU ({fault}).")
        return torch.device("cpu")
    return torch.device("cuda")


def _fault(device: str) -> str | None:
    """A GPU that is too old for the build is still counted, and still holds tensors. Only computing on it fails."""
    try:
        ones = torch.ones(1, 1, 3, 3, device=device)
        torch.nn.functional.conv2d(ones, ones).item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0][:200] or type(error).__name__
    return None


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it, which about halves the time. Emulating it would be slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


@contextmanager
def half_the_threads() -> Iterator[None]:
    """For each of two jobs that run side by side. With all threads, they spend their time waiting for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(max(threads // 2, 1))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def half_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=fast_dtype(device) == torch.bfloat16)
