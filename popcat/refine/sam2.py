"""SAM 2.1, through `transformers`."""

from collections.abc import Iterator

import torch
from transformers import Sam2Model

from popcat.core.boxes import Array
from popcat.models import weights
from popcat.models.device import fast_dtype
from popcat.refine.protocol import PROMPT_BATCH, PointPrompt

CPU_BATCH = 2  # Few enough prompts to stay in a processor's cache, which saves a third of their time.
_MEAN, _DEVIATION = torch.tensor([123.675, 116.28, 103.53]), torch.tensor([58.395, 57.12, 57.375])


class Sam2:
    weights = weights.SAM2

    def __init__(self, device: torch.device) -> None:
        self.device, self.dtype = device, fast_dtype(device)
        self.batch = CPU_BATCH if device.type == "cpu" else PROMPT_BATCH
        self.network = weights.load_transformer(Sam2Model, self.weights).to(device, self.dtype)

    @torch.inference_mode()
    def segment(self, picture: Array, xyxy: Array) -> Iterator[tuple[Array, float]]:
        embeddings = self._encode(picture)
        for prompts in torch.from_numpy(xyxy).float().to(self.device).split(self.batch):
            output = self.network(image_embeddings=embeddings, input_boxes=prompts[None], multimask_output=False)
            logits, scores = output.pred_masks[0, :, 0].float().cpu().numpy(), output.iou_scores[0, :, 0].tolist()
            yield from zip(logits, scores, strict=True)

    def point_prompt(self, picture: Array) -> PointPrompt:
        embeddings = self._encode(picture)

        @torch.inference_mode()
        def prompt(points_xy: Array) -> tuple[Array, Array]:
            points = torch.from_numpy(points_xy).float().to(self.device)[None, :, None]
            output = self.network(image_embeddings=embeddings, input_points=points, multimask_output=True)
            return output.pred_masks[0].float().cpu().numpy(), output.iou_scores[0].float().cpu().numpy()

        return prompt

    @torch.inference_mode()
    def _encode(self, picture: Array) -> list[torch.Tensor]:
        pixels = ((torch.from_numpy(picture).flip(-1) - _MEAN) / _DEVIATION).permute(2, 0, 1)[None]
        return self.network.get_image_embeddings(pixels.to(self.device, self.dtype))
