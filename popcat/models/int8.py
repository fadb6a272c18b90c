"""Networks as 8-bit integers on OpenVINO: some seconds to prepare, then two or three times as quick on a CPU."""

import logging
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from io import StringIO
from typing import Any

import cv2
import torch

from popcat.core.boxes import Array

# Without this package both libraries fall back to a telemetry stub that sends nothing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

Graph = Any  # An openvino.Model.


def quantised(module: torch.nn.Module, samples: Sequence[Array], *, typical: bool) -> Graph:
    """`module` takes uint8 RGB pictures (N, H, W, 3). Its ranges are calibrated on `samples`, each a batch of one.

    If those are `typical` of what it will see, the mean error of each layer on them is taken off too.
    """
    import nncf  # It takes a second to import.

    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
    nncf.set_log_level(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()):
        example = torch.from_numpy(samples[0])
        # Strict export, which is torch 2.6's default, fails on Ultralytics' TorchVision module.
        converted = openvino.convert_model(torch.export.export(module, (example,), strict=False))
        converted.reshape(example.shape)
        return nncf.quantize(
            converted,
            nncf.Dataset(samples),
            subset_size=len(samples),
            preset=nncf.QuantizationPreset.MIXED,
            advanced_parameters=nncf.AdvancedQuantizationParameters(disable_bias_correction=not typical),
        )


def compiled(graph: Graph, shape: Sequence[int], **config: object) -> openvino.CompiledModel:
    """For pictures of this shape, in which -1 is any size."""
    fixed = graph.clone()
    fixed.reshape(list(shape))
    config |= {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    return openvino.Core().compile_model(fixed, "CPU", config)


def as_rgb(pictures: Array) -> Array:
    """From BGR (N, H, W, 3). OpenVINO takes a tenth of a network's time to do this."""
    return cv2.cvtColor(pictures.reshape(-1, *pictures.shape[2:]), cv2.COLOR_BGR2RGB).reshape(pictures.shape)
