"""Where a task's video may come from, and where the token may go."""

import os
import shutil

import pytest
from popcat_backend.errors import DownloadFailed, Unavailable
from popcat_backend.studio.api import LabelStudio
from popcat_backend.studio.download import fetch_video, is_public, trim_cache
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


def test_an_internal_address_must_be_allowed_at_every_hop(project, clip):
    with serving(lambda _: (200, {}, clip.path.read_bytes())) as (inner, reached):
        target = f"http://127.0.0.1:{inner}/a.mp4"
        with serving(lambda _: (302, {"Location": target}, b"")) as (outer, _):
            hop = f"http://127.0.0.1:{outer}/a.mp4"
            for address in (target, hop, f"http://localhost:{inner}/a.mp4", f"//127.0.0.1:{inner}/a.mp4"):
                with pytest.raises(InputError, match=r"POPCAT_ALLOWED_HOSTS|http or https"):
                    fetch(project, address, allowed_hosts=f"127.0.0.1:{outer}")
            assert not reached
            assert len(fetch(project, hop, allowed_hosts="127.0.0.1")) == 45
    assert "Authorization" not in reached[0].headers


def test_a_task_cannot_name_a_local_file_or_the_api(project, clip):
    for address in (
        str(clip.path),
        clip.path.as_uri(),
        "/api/projects/",
        "/data/../api/projects/",
        "/data/%2e%2e/api/projects/",
    ):
        with pytest.raises(InputError, match="must be an upload"):
            fetch(project, address)


def test_the_token_does_not_follow_a_redirect(project):
    with (
        serving(lambda _: (200, {}, b"{}")) as (other, reached),
        serving(lambda _: (307, {"Location": f"http://127.0.0.1:{other}/"}, b"")) as (port, _),
        pytest.raises(Unavailable, match="LABEL_STUDIO_URL"),
    ):
        LabelStudio(project.config.model_copy(update={"label_studio_url": f"http://127.0.0.1:{port}"})).get(
            "/api/projects/"
        )
    assert not reached


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        ((200, {"Content-Length": 10**12}, b""), InputError, "larger than 20 GB"),
        ((200, {"Content-Length": 1000}, b"short"), DownloadFailed, "could not be downloaded"),
        ((503, {}, b""), DownloadFailed, "503"),
        ((404, {}, b""), InputError, "404"),
    ],
)
def test_a_failed_download_leaves_nothing_and_hides_the_signature(project, answer, error, message):
    with serving(lambda _: answer) as (port, _), pytest.raises(error, match=message) as raised:
        fetch(project, f"http://127.0.0.1:{port}/a.mp4?signature=hush", allowed_hosts="127.0.0.1")
    assert "hush" not in str(raised.value) and not list(project.config.data_dir.rglob("*.mp4"))


@pytest.mark.parametrize(
    "address",
    ["127.0.0.1", "10.1.2.3", "169.254.0.9", "100.64.0.1", "::1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1"],
)
def test_which_addresses_are_internal(address):
    assert not is_public(address) and is_public("93.184.216.34")


def test_the_cache_drops_the_oldest_videos_that_are_not_in_use(tmp_path):
    for name, used in (("oldest", 1), ("old", 2), ("in-use", None)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.mp4").write_bytes(bytes(100))
        os.utime(tmp_path / name / "a.mp4", used and (used, used))
    trim_cache(tmp_path, 200)
    assert {path.name for path in tmp_path.iterdir()} == {"old", "in-use"}
    trim_cache(tmp_path, 0)
    assert {path.name for path in tmp_path.iterdir()} == {"in-use"}
