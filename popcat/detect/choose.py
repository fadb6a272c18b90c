"""Make the detector for a labelling pass."""

import math
import re
from pathlib import Path

import numpy as np
import torch

from popcat.detect.observe import stride_for
from popcat.detect.protocol import Detector
from popcat.detect.yolo import YoloDetector, torch_engine
from popcat.models import yolo
from popcat.models.device import fast_dtype
from popcat.models.model import FACTS, Model, ModelFacts, load_model
from popcat.video import Video

# Pixels to detect on, past which quantising the whole network saves more time than it takes. It is a third of this
# without bfloat16, or for a network that has no trunk which is quantised already.
WORTH_QUANTISING = 400e6
CALIBRATION_FRAMES = 8  # Spread over the video. Its own frames are all that the ranges must suit.


def detector_for(model: Model, video: Video, device: torch.device, *, polygons: bool) -> Detector:
    size_wh = model.facts.size_for(video)
    pixels = math.prod(size_wh) * len(video) / stride_for(model.facts.speed, video)
    is_quick = yolo.is_own(model.network) and fast_dtype(device) == torch.bfloat16
    if device.type != "cpu" or pixels < WORTH_QUANTISING / (1 if is_quick else 3):
        return YoloDetector(model, torch_engine(model.network, device), polygons=polygons)
    from popcat.detect.quantised import quantised_engine

    samples = [picture for _, picture in video.frames(np.linspace(0, len(video) - 1, CALIBRATION_FRAMES), size_wh)]
    return YoloDetector(model, quantised_engine(model.network, samples), polygons=polygons)


def open_detector(source: str, video: Video, device: torch.device, *, polygons: bool) -> Detector:
    """A run's model folder or its `.pt`, any other Ultralytics `.pt`, or `owner/name` on the hub."""
    path = Path(source)
    if not path.exists() and path.suffix != ".pt" and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source):
        from popcat.detect.hub import HubDetector

        return HubDetector(source, device)
    if path.is_dir() or (path.is_file() and path.with_name(FACTS).exists()):
        return detector_for(load_model(path if path.is_dir() else path.parent), video, device, polygons=polygons)
    network = yolo.load(source)
    scale = np.max(network.args["imgsz"]) / max(video.size_wh)
    facts = ModelFacts(frame_side=scale * math.sqrt(math.prod(video.size_wh)))
    return detector_for(Model(network, facts), video, device, polygons=polygons)
