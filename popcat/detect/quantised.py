"""A whole network as 8-bit integers, for a video that is long enough to repay the seconds that this takes."""

from collections.abc import Sequence
from functools import cache

import torch

from popcat.core.boxes import Array
from popcat.detect.yolo import Engine, padded
from popcat.models import int8, yolo


class _FromPictures(torch.nn.Module):
    def __init__(self, network: yolo.Network) -> None:
        super().__init__()
        self.network = yolo.for_inference(network).cpu()

    def forward(self, rgb: torch.Tensor) -> list[torch.Tensor]:
        return yolo.raw_outputs(self.network(rgb.permute(0, 3, 1, 2) / 255))


def quantised_engine(network: yolo.Network, samples: Sequence[Array]) -> Engine:
    """An engine whose ranges are calibrated on `samples`."""
    graph = int8.quantised(_FromPictures(network), [int8.as_rgb(padded([sample])) for sample in samples], typical=True)

    @cache
    def requests_for(shape: tuple[int, ...]) -> int8.openvino.AsyncInferQueue:
        return int8.openvino.AsyncInferQueue(int8.compiled(graph, (1, *shape), PERFORMANCE_HINT="THROUGHPUT"))

    def run(pictures: Array) -> list[list[Array]]:
        queue, outputs = requests_for(pictures.shape[1:]), [list[Array]() for _ in pictures]
        queue.set_callback(
            lambda request, index: outputs[index].extend(t.data[0].copy() for t in request.output_tensors)
        )
        for index, picture in enumerate(int8.as_rgb(pictures)):
            queue.start_async(picture[None], index)
        queue.wait_all()
        return outputs

    return run
