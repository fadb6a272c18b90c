"""An object-detection model from the Hugging Face hub, such as `facebook/detr-resnet-50`."""

from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from popcat.core.boxes import Array
from popcat.core.tracks import Tracks
from popcat.detect.protocol import LOWEST_SCORE
from popcat.detect.suppress import winners
from popcat.errors import InputError
from popcat.models import weights
from popcat.models.device import half_precision
from popcat.models.model import WALKING_SPEED

LONG_SIDE = 800  # DETR's kind is trained with a shorter side from 480, which is about what this gives.
# A softmax over classes is surer of itself than YOLO's scores, for which the tracker's thresholds are set.
SOFTMAX_POWER = 3


class HubDetector:
    speed = WALKING_SPEED

    def __init__(self, repository: str, device: torch.device) -> None:
        self.device = device
        try:
            self.network = weights.load_transformer(AutoModelForObjectDetection, repository).to(device)
        except ValueError as error:
            raise InputError(f"{repository} is not an object-detection model.") from error
        self.processor = AutoImageProcessor.from_pretrained(
            weights.fetch(repository, "preprocessor_config.json").parent
        )
        labels = self.network.config.id2label
        self.class_names = tuple(dict.fromkeys(labels.values()))
        self.class_of = np.array([self.class_names.index(labels[index]) for index in range(len(labels))])

    def scale_for(self, size_wh: tuple[int, int]) -> float:
        return LONG_SIDE / max(size_wh)

    @torch.inference_mode()
    def detect(self, pictures: Sequence[Array]) -> list[Tracks]:
        rgb = [np.ascontiguousarray(picture[..., ::-1]) for picture in pictures]
        inputs = self.processor(images=rgb, do_resize=False, return_tensors="pt").to(self.device)
        with half_precision(self.device):
            outputs = self.network(**inputs)
        outputs.logits, outputs.pred_boxes = outputs.logits.float(), outputs.pred_boxes.float()
        power = SOFTMAX_POWER if outputs.logits.shape[-1] > len(self.class_of) else 1
        sizes = [picture.shape[:2] for picture in pictures]
        results = self.processor.post_process_object_detection(outputs, LOWEST_SCORE ** (1 / power), sizes)
        found = []
        for result in results:
            xyxy, scores, labels = (result[name].cpu().numpy() for name in ("boxes", "scores", "labels"))
            rows = Tracks.of(xyxy, scores=scores**power, classes=self.class_of[labels], class_names=self.class_names)
            found.append(rows[winners(rows.xyxy, rows.scores, rows.classes)])
        return found
