import json
from pathlib import Path

import numpy as np
import pytest

from popcat.formats.seeds import read_seeds
from popcat.video import Video


@pytest.fixture(scope="session")
def full_hd():
    """All that a reader of boxes needs of a video: 300 frames of 1920x1080 at 25 a second."""
    return Video((1920, 1080), np.arange(300) / 25, 12.0, Path("video.mp4"), True)


@pytest.fixture
def rows(tmp_path, full_hd):
    """Read a text, a JSON document or a path, as [frame from 1, left, top, right, bottom] for each box."""

    def read(content, name="seed.txt", video=full_hd):
        if not isinstance(content, Path):
            (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        read.seeds = seeds = read_seeds(content if isinstance(content, Path) else tmp_path / name, video)
        read.labels = [seeds.class_names[index] for index in seeds.classes]
        return np.column_stack([seeds.frames + 1, seeds.xyxy]).round(2).tolist()

    return read
