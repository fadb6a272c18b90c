"""Where a task's video may come from, and where the token may go."""

import pytest
from popcat_backend.studio.addresses import file_name, is_public, path_in_label_studio
from popcat_backend.studio.download import fetch_video

from popcat.errors import InputError
from tests.backend.servers import serving
from tests.backend.studio.stand_ins import TOKEN, File, stand_in_project, task

PUBLIC = "https://label.example.org/studio"
UPLOAD, LOCAL = "/data/upload/3/a.mp4", "/data/local-files/?d=belts/a.mp4"


@pytest.fixture(scope="module", params=["", "/studio"], ids=["direct", "through the proxy"])
def project(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    with stand_in_project(folder, None, sub_path=request.param, public=PUBLIC) as (opened, _):
        yield opened


@pytest.mark.parametrize(
    ("address", "path"),
    [
        (UPLOAD, UPLOAD),
        (f"/studio{UPLOAD}", UPLOAD),
        ("upload/3/a.mp4", UPLOAD),
        ("upload/3/café.mp4", "/data/upload/3/caf%C3%A9.mp4"),
        (f"{PUBLIC}/storage-data/uploaded/?filepath=upload/3/a.mp4", UPLOAD),
        (f"{PUBLIC}{LOCAL}", LOCAL),
        (f"http://LABEL.example.org:80/studio{LOCAL}", LOCAL),
        ("s3://belts/a.mp4", "/tasks/7/resolve/?fileuri=czM6Ly9iZWx0cy9hLm1wNA=="),
        (f"{PUBLIC}/tasks/7/resolve/?fileuri=eA==", "/tasks/7/resolve/?fileuri=eA=="),
        # Other servers, and other sites on the same one.
        (f"https://example.org/studio{LOCAL}", None),
        (f"https://label.example.org:8443/studio{LOCAL}", None),
        (f"https://label.example.org@example.org/studio{LOCAL}", None),
        (f"https://label.example.org{UPLOAD}", None),
        (f"https://label.example.org/studio-old{UPLOAD}", None),
        (f"{PUBLIC}/api/projects/", None),
    ],
)
def test_which_addresses_are_label_studios(project, address, path):
    assert path_in_label_studio(address, project, 7) == path
    assert path_in_label_studio(project.api.url + LOCAL, project, 7) == LOCAL


@pytest.mark.parametrize(
    "address",
    [
        "/home/a.mp4",
        "file:///home/a.mp4",
        "/api/projects/",
        "/data/../api/projects/",
        "/data/%2e%2e/api/projects/",
        "/../data/a.mp4",
        "upload/../../api/projects/",
        "/storage-data/uploaded/?filepath=upload/../../api/projects/",
    ],
)
def test_a_task_cannot_name_a_local_file_or_the_api(project, address):
    with pytest.raises(InputError, match="must be an upload"):
        fetch_video(project, task(address))


def test_the_token_follows_a_redirect_within_label_studio_and_not_out_of_it(clip, tmp_path):
    with serving(File(clip.path.read_bytes())) as (port, reached):

        def redirect(request):
            slash_added = "/data/local-files/?d=a.mp4"
            return 302, {"Location": f"http://127.0.0.1:{port}/a" if request.path == slash_added else slash_added}, b""

        with stand_in_project(tmp_path, redirect) as (project, requests):
            assert len(fetch_video(project, task("/data/local-files?d=a.mp4"))) == 45
    assert all(TOKEN in request.headers["Authorization"] for request in requests)
    assert len(reached) == 1 and TOKEN not in str(reached[0].headers)


def test_nothing_is_sent_to_the_public_address(clip, tmp_path):
    with serving(File(b"")) as (port, reached):
        public = f"http://127.0.0.1:{port}/studio"
        with stand_in_project(tmp_path, File(clip.path.read_bytes()), public=public) as (project, requests):
            assert len(fetch_video(project, task(public + LOCAL))) == 45
    assert not reached and requests[-1].path == LOCAL


def test_an_internal_address_must_be_allowed_at_every_hop(clip, tmp_path):
    def fetch(address, allowed):
        with stand_in_project(tmp_path, None, allowed_hosts=allowed) as (project, _):
            return fetch_video(project, task(address))

    with serving(File(clip.path.read_bytes())) as (inner, reached):
        target = f"http://127.0.0.1:{inner}/a.mp4"
        with serving(lambda _: (302, {"Location": target}, b"")) as (outer, _):
            hop = f"http://127.0.0.1:{outer}/a.mp4"
            for address in (target, hop, f"http://localhost:{inner}/a.mp4", f"//127.0.0.1:{inner}/a.mp4"):
                with pytest.raises(InputError, match=r"POPCAT_ALLOWED_HOSTS|http or https"):
                    fetch(address, f"127.0.0.1:{outer}")
            assert not reached
            assert len(fetch(hop, "127.0.0.1")) == 45
    assert "Authorization" not in reached[0].headers


@pytest.mark.parametrize(
    "address",
    ["127.0.0.1", "10.1.2.3", "169.254.0.9", "100.64.0.1", "::1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1"],
)
def test_which_addresses_are_internal(address):
    assert not is_public(address) and is_public("93.184.216.34")


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("https://example.org/belts/a%201.mp4?signature=hush", "a 1.mp4"),
        ("/data/local-files/?d=belts/caf%C3%A9.mp4", "café.mp4"),
        ("/storage-data/uploaded/?filepath=upload/3/a.mp4", "a.mp4"),
        ("https://example.org/..", "video"),
    ],
)
def test_the_name_of_the_copy(address, name):
    assert file_name(address) == name
