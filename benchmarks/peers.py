"""What POPCat is timed against. Each runs briefly, and its time is scaled."""

import shutil
import tempfile
import time
from contextlib import chdir
from itertools import islice
from pathlib import Path

import matplotlib
import torch

import popcat
from popcat.core.tracks import Tracks
from popcat.models import weights, yolo  # noqa: F401 - Importing `yolo` first keeps Ultralytics offline.
from popcat.runs.folder import Run
from popcat.video import Video

WARM_UP = 10


def stock_tracking_rate(video: Video, frames: int) -> float:
    """Frames a second of `YOLO.track` with YOLOv8n and all cores. Random weights find nothing, which favours it."""
    from ultralytics import YOLO

    threads = torch.get_num_threads()
    results = YOLO("yolov8n.yaml").track(str(video.path), stream=True, device="cpu", verbose=False)
    list(islice(results, WARM_UP))
    torch.set_num_threads(threads)
    start = time.perf_counter()
    return sum(1 for _ in islice(results, frames)) / (time.perf_counter() - start)


@torch.inference_mode()
def sam_video_seconds(video: Video, seeds: Tracks, frames: int) -> float:
    """Seconds a frame of SAM 2.1 tiny as a video tracker, as it comes."""
    from transformers import Sam2VideoModel, Sam2VideoProcessor

    network, processor = (
        weights.load_transformer(Sam2VideoModel, weights.SAM2),
        Sam2VideoProcessor.from_pretrained(weights.SAM2),
    )
    session = processor.init_video_session(
        video=[picture[..., ::-1].copy() for _, picture in video.frames(range(frames + 1))]
    )
    processor.add_inputs_to_inference_session(
        session, frame_idx=0, obj_ids=seeds.ids.tolist(), input_boxes=[seeds.xyxy.tolist()]
    )
    network(session, frame_idx=0)
    start = time.perf_counter()
    for _ in network.propagate_in_video_iterator(session, start_frame_idx=1):
        pass
    return (time.perf_counter() - start) / frames


def stock_epoch_cpu_seconds(run: Run, epochs: int) -> float:
    """CPU seconds an epoch of `YOLO.train` with YOLOv8n and its defaults, on about 30 of a run's frames."""
    from ultralytics import YOLO
    from ultralytics.utils import USER_CONFIG_DIR

    shutil.copy(Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf", USER_CONFIG_DIR / "Arial.ttf")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        data = popcat.export(run, "yolo", Path(scratch) / "data", every=max(run.report.video.frames // 38, 1))
        model, marks = YOLO("yolov8n.yaml"), []
        model.add_callback("on_train_epoch_start", lambda _: marks.append(time.process_time()))
        model.train(data=str(data / "data.yaml"), epochs=epochs + 1, device="cpu", plots=False, project=scratch)
    return (marks[-1] - marks[0]) / epochs
