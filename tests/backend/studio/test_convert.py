"""`convert` against an upload limit, and what it leaves in the task."""

import json

import numpy as np
import pytest
from popcat_backend.commands import convert as module
from popcat_backend.commands.convert import MB, convert, convert_to_file
from popcat_backend.review.status import WAITING

from popcat.errors import InputError
from popcat.video import open_video
from popcat.video.write import write_video
from tests.backend.studio.stand_ins import JSON, File, stand_in_project


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    """Eight seconds that hardly compress."""
    path = tmp_path_factory.mktemp("noise") / "noise.mp4"
    write_video(path, np.random.default_rng(0).integers(0, 256, (80, 96, 128, 3), np.uint8), 10)
    return path


class Uploads:
    """A Label Studio with one task, behind a proxy that refuses uploads of `limit` bytes."""

    def __init__(self, video, limit=10 * MB, status="POPCat: Browsers cannot play this file", annotations=0):
        self.limit, self.file, self.sizes = limit, File(video.read_bytes()), []
        data = {"video": "/data/upload/3/old.mp4", "fps": 10, "status": status}
        self.task = {"id": 7, "data": data, "total_annotations": annotations, "total_predictions": 0}

    def __call__(self, request):
        if request.path.startswith("/data/"):
            return self.file(request)
        if "/import" in request.path:
            self.sizes.append(len(request.body))
            if len(request.body) >= self.limit:
                return 413, {}, b""
            body = {"file_upload_ids": [1]}
        elif "/file-uploads" in request.path:
            body = [{"id": 1, "file": "upload/3/new.mp4"}]
        elif request.command == "GET":
            body = {"tasks": [self.task], "total": 1}
        else:
            body = self.task = self.task | {"data": json.loads(request.body)["data"]}
        return 200, JSON, json.dumps(body).encode()


def test_a_copy_is_made_to_fit_the_limit(noise, tmp_path):
    studio = Uploads(noise, limit=0.2 * MB)
    with stand_in_project(tmp_path, studio) as (project, _):
        convert_to_file(project, str(noise), tmp_path / "whole.mp4")
        assert (tmp_path / "whole.mp4").stat().st_size > 2 * studio.limit
        assert len(open_video(tmp_path / "whole.mp4")) == 80
        with pytest.raises(InputError, match="exists already"):
            convert_to_file(project, str(noise), tmp_path / "whole.mp4")
        assert convert(project, str(noise), 0.2) == 7
    assert studio.limit / 2 < studio.sizes[0] < studio.limit
    assert studio.task["data"] == {"video": "/data/upload/3/new.mp4", "fps": 10, "status": f"POPCat: {WAITING}"}


def test_a_video_that_cannot_fit_is_refused_before_it_is_encoded(noise, tmp_path, monkeypatch):
    monkeypatch.delattr(module, "write_video")
    with stand_in_project(tmp_path, Uploads(noise)) as (project, _), pytest.raises(InputError, match="--out FILE"):
        convert(project, "7", 0.003)


def test_a_refused_copy_is_kept_and_a_second_try_only_uploads_it(noise, tmp_path, monkeypatch):
    studio = Uploads(noise, limit=1000)
    with stand_in_project(tmp_path, studio) as (project, _):
        with pytest.raises(InputError, match="--limit-mb") as raised:
            convert(project, "7", 250)
        assert len(open_video(str(raised.value).partition("kept at ")[2])) == 80
        assert studio.task["data"]["video"] == "/data/upload/3/old.mp4"
        studio.limit = 10 * MB
        monkeypatch.delattr(module, "write_video")
        convert(project, "7", 250)
    assert studio.task["data"]["video"] == "/data/upload/3/new.mp4" and not list(tmp_path.glob("converted/*"))


@pytest.mark.parametrize(
    ("before", "annotations", "after"),
    [("POPCat: Browsers cannot play this file", 0, f"POPCat: {WAITING}"), ("POPCat: done.", 2, "POPCat: done.")],
)
def test_the_status_gives_the_next_step(noise, tmp_path, before, annotations, after):
    studio = Uploads(noise, status=before, annotations=annotations)
    with stand_in_project(tmp_path, studio) as (project, _):
        convert(project, "7", 250)
    videos = {"video": "/data/upload/3/new.mp4", "original_video": "/data/upload/3/old.mp4"}
    assert studio.task["data"] == videos | {"fps": 10, "status": after}
