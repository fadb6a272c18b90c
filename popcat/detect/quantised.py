"""A network as 8-bit integers on OpenVINO: some seconds to prepare, then several times quicker on a CPU."""

import logging
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from io import StringIO

import torch

from popcat import yolo
from popcat.boxes import Array
from popcat.detect.yolo import Engine, padded
from popcat.train.loop import as_input

# Without this package both libraries fall back to a telemetry stub that sends nothing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import nncf  # noqa: E402
import openvino  # noqa: E402


class _FromPictures(torch.nn.Module):
    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pictures: torch.Tensor) -> object:
        return self.network(as_input(pictures))


def quantised_engine(network: yolo.Network, samples: Sequence[Array]) -> Engine:
    """An engine for pictures of the size of `samples`, whose ranges it is calibrated on."""
    calibration = [padded([sample]) for sample in samples]
    nncf.set_log_level(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()):
        source = _FromPictures(yolo.for_inference(network).cpu()).eval()
        traced = torch.jit.trace(source, torch.from_numpy(calibration[0]), check_trace=False)
        converted = openvino.convert_model(traced, input=[(calibration[0].shape, openvino.Type.u8)])
        quantised = nncf.quantize(
            converted,
            nncf.Dataset(calibration),
            subset_size=len(calibration),
            preset=nncf.QuantizationPreset.MIXED,
            # Box decoding stays in floating point: eight bits cannot place an edge.
            ignored_scope=nncf.IgnoredScope(
                patterns=[r".*\.dfl.*"], types=["Multiply", "Subtract", "Divide", "Sigmoid"], validate=False
            ),
        )
    config = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    queue = openvino.AsyncInferQueue(openvino.Core().compile_model(quantised, "CPU", config))

    def run(pictures: Array) -> list[list[Array]]:
        outputs: list[list[Array]] = [[] for _ in pictures]
        queue.set_callback(
            lambda request, index: outputs[index].extend(t.data[0].copy() for t in request.output_tensors)
        )
        for index, picture in enumerate(pictures):
            queue.start_async(picture[None], index)
        queue.wait_all()
        return outputs

    return run
