"""The decoder reads Ultralytics' raw outputs, so it is held to what stock Ultralytics makes of them."""

import numpy as np
import pytest
import torch

from popcat.core import boxes
from popcat.detect import yolo as decoding
from popcat.detect.protocol import LOWEST_SCORE
from popcat.detect.suppress import MOST_OVERLAP
from popcat.models import trunk, yolo
from popcat.models.model import Model, ModelFacts

pytestmark = pytest.mark.model


def excitable(layout, picture):
    """An untrained network that reports a few dozen boxes, of all its classes, on this picture."""
    torch.manual_seed(0)
    names = ["a", "b", "c"]
    network = yolo.network_from(layout, names) if layout else yolo.new_network(names, masks=True)
    for module in network.model[1:].modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    pictures, head = torch.from_numpy(picture[None]), network.model[-1]
    with torch.no_grad():
        network.train()(yolo.as_input(pictures))
        for scores, distances in zip(head.cv3, head.cv2, strict=True):
            scores[-1].bias.zero_()
            distances[-1].bias.copy_(5 if head.reg_max == 1 else -0.4 * torch.arange(head.reg_max).repeat(4))
        logits = yolo.for_inference(network)(yolo.as_input(pictures))["scores"]
        for scores in head.cv3:
            scores[-1].bias += torch.logit(torch.tensor(LOWEST_SCORE)) - logits.amax(dim=1).quantile(0.97)
    return network


@pytest.mark.parametrize("layout", [None, "yolov8n.yaml", "yolo26n.yaml"])
def test_stock_ultralytics_finds_the_same_boxes(clip, tmp_path, monkeypatch, layout):
    from ultralytics import YOLO

    ((_, picture),) = clip.video.frames([0])
    network = excitable(layout, picture)
    yolo.save(network, tmp_path / "weights.pt", 320)
    options = {"conf": LOWEST_SCORE, "iou": MOST_OVERLAP, "agnostic_nms": True}
    (stock,) = YOLO(tmp_path / "weights.pt").predict(picture, device="cpu", **options)

    # Stock does not average the boxes that it suppresses or run at a lower precision, and it clips boxes last.
    clip_boxes = boxes.clip
    monkeypatch.setattr(boxes, "clip", lambda xyxy, _: xyxy)
    monkeypatch.setattr(decoding, "MERGE_OVERLAP", 0.9999)
    monkeypatch.setattr(decoding, "half_precision", lambda _: torch.autocast("cpu", enabled=False))
    monkeypatch.setattr(trunk, "fast_dtype", lambda _: torch.float32)
    monkeypatch.setattr(trunk, "_has_integers", lambda _: False)
    model = Model(yolo.load(tmp_path / "weights.pt"), ModelFacts(frame_side=248))
    engine = decoding.torch_engine(model.network, torch.device("cpu"))
    (ours,) = decoding.YoloDetector(model, engine, polygons=False).detect([picture])
    ours = ours.changed(xyxy=clip_boxes(ours.xyxy, clip.video.size_wh))

    theirs = stock.boxes.numpy()
    assert len(ours) == len(theirs) >= 5 and len(set(ours.classes)) > 1
    np.testing.assert_allclose(ours.xyxy, theirs.xyxy, atol=0.05)
    np.testing.assert_allclose(ours.scores, theirs.conf, atol=1e-3)
    np.testing.assert_array_equal(ours.classes, theirs.cls)
