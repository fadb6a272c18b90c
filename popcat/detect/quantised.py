"""A network as 8-bit integers on OpenVINO: some seconds to prepare, then several times quicker on a CPU."""

import logging
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import cache
from io import StringIO

import torch

from popcat.core.boxes import Array
from popcat.detect.yolo import Engine, padded
from popcat.models import yolo

# Without this package both libraries fall back to a telemetry stub that sends nothing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import nncf  # noqa: E402
import openvino  # noqa: E402


def quantised_engine(network: yolo.Network, samples: Sequence[Array]) -> Engine:
    """An engine whose ranges are calibrated on `samples`."""
    calibration = [padded([sample]) for sample in samples]
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
    nncf.set_log_level(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()):
        example = torch.from_numpy(calibration[0])
        # Strict export, which is torch 2.6's default, fails on Ultralytics' TorchVision module.
        exported = torch.export.export(yolo.Inference(network).cpu(), (example,), strict=False)
        converted = openvino.convert_model(exported)
        converted.reshape(example.shape)
        options = {"subset_size": len(calibration), "preset": nncf.QuantizationPreset.MIXED}
        quantised = nncf.quantize(converted, nncf.Dataset(calibration), **options)

    @cache
    def requests_for(shape: tuple[int, ...]) -> openvino.AsyncInferQueue:
        fixed = quantised.clone()
        fixed.reshape([1, *shape])
        config = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
        return openvino.AsyncInferQueue(openvino.Core().compile_model(fixed, "CPU", config))

    def run(pictures: Array) -> list[list[Array]]:
        queue, outputs = requests_for(pictures.shape[1:]), [list[Array]() for _ in pictures]
        queue.set_callback(
            lambda request, index: outputs[index].extend(t.data[0].copy() for t in request.output_tensors)
        )
        for index, picture in enumerate(pictures):
            queue.start_async(picture[None], index)
        queue.wait_all()
        return outputs

    return run
