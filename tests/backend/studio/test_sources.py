"""Fetching videos from a real Label Studio."""

import shutil

import pytest
from popcat_backend.studio.api import LabelStudio
from popcat_backend.studio.download import fetch_video
from popcat_backend.studio.project import Project
from pydantic import SecretStr

from popcat.errors import InputError
from popcat.formats.label_configs import video_config
from tests.backend.servers import serving
from tests.backend.stack import Stack


@pytest.fixture
def project(studio, tmp_path):
    with Stack(studio, tmp_path) as stack:
        return Project(stack.config, LabelStudio(stack.config).create_project("Sources", video_config(["a"])))


def fetch(project, address, **config):
    task = project.api.post("/api/tasks/", {"project": project.id, "data": {"video": address}})
    return fetch_video(Project(project.config.model_copy(update=config), project.id), task)


def test_uploads_and_local_files_with_a_personal_token(project, clip, media):
    project.api.post("/api/jwt/settings", {"api_tokens_enabled": True, "legacy_api_tokens_enabled": True})
    token = project.api.post("/api/token/", {})["token"]
    try:
        (media / "belts").mkdir(exist_ok=True)
        shutil.copy(clip.path, media / "belts" / "café 1.mp4")
        local = "/data/local-files/?d=belts/caf%C3%A9%201.mp4"
        with pytest.raises(InputError, match="Local Files storage"):
            fetch(project, local)
        project.api.post("/api/storages/localfiles/", {"project": project.id, "path": str(media / "belts")})
        uploaded = project.api.host_files(project.id, [("a.mp4", clip.path.read_bytes())])[0]
        for address in (uploaded, project.api.url + uploaded, local):
            assert len(fetch(project, address, api_key=SecretStr(token))) == 45

        api = LabelStudio(project.config.model_copy(update={"api_key": SecretStr(token)}))
        api._header = "Bearer expired"
        assert api.get(f"/api/projects/{project.id}/")["title"] == "Sources"
    finally:
        project.api.post("/api/token/blacklist/", {"refresh": token})


@pytest.mark.parametrize("presign", [True, False])
def test_cloud_storage(project, clip, presign):
    def bucket(request):
        if ".mp4" in request.path:
            return 200, {"Content-Type": "video/mp4", "ETag": '"1"'}, clip.path.read_bytes()
        return (
            200,
            {},
            b"<ListBucketResult><KeyCount>1</KeyCount><Contents><Key>a.mp4</Key></Contents></ListBucketResult>",
        )

    with serving(bucket) as (port, requests):
        keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test", "region_name": "us-east-1"}
        storage = {
            "project": project.id,
            "bucket": "belts",
            "s3_endpoint": f"http://127.0.0.1:{port}",
            "presign": presign,
        }
        project.api.post("/api/storages/s3/", storage | keys)
        assert len(fetch(project, "s3://belts/a.mp4")) == 45
    assert not any(project.config.api_key.get_secret_value() in str(request.headers) for request in requests)
