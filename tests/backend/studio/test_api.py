"""What Label Studio's answers, and those of a proxy in front of it, are taken to mean."""

import json

import pytest
from popcat_backend.errors import Gone, Unavailable
from popcat_backend.studio.api import LabelStudio, TooLarge
from pydantic import SecretStr

from popcat.errors import InputError
from tests.backend.servers import serving
from tests.backend.studio.stand_ins import JSON, stand_in_project

HTML = {"Content-Type": "text/html"}


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        ((404, JSON, b'{"detail": "Not found."}'), Gone, "has no"),
        ((404, HTML, b"<h1>nginx</h1>"), Unavailable, "LABEL_STUDIO_URL"),
        ((404, {}, b""), Unavailable, "LABEL_STUDIO_URL"),
        ((200, HTML, b"<h1>Sign in</h1>"), Unavailable, "LABEL_STUDIO_URL"),
        ((502, HTML, b"<h1>nginx</h1>"), Unavailable, "502"),
        ((413, HTML, b"<h1>nginx</h1>"), TooLarge, "client_max_body_size"),
        ((500, JSON, b'{"detail": "You cannot access body after reading from request"}'), TooLarge, "DATA_UPLOAD"),
        ((400, JSON, b'{"detail": "No such label."}'), InputError, "No such label"),
    ],
)
def test_only_label_studio_itself_can_say_that_something_is_gone(tmp_path, answer, error, message):
    with stand_in_project(tmp_path, lambda _: answer) as (project, _), pytest.raises(error, match=message):
        project.api.get("/api/tasks/1/")


@pytest.mark.parametrize(
    ("answer", "message"),
    [((401, JSON, b"{}"), "refuses the API token"), ((502, HTML, b"down"), "502"), ((200, HTML, b"Sign in"), "_URL")],
)
def test_a_personal_token_is_blamed_only_when_it_is_refused(tmp_path, answer, message):
    with stand_in_project(tmp_path, lambda _: answer) as (project, _), pytest.raises(Unavailable, match=message):
        LabelStudio(project.config.model_copy(update={"api_key": SecretStr("a.b.c")})).get("/api/tasks/1/")


def test_the_token_does_not_follow_a_redirect(tmp_path):
    with (
        serving(lambda _: (200, JSON, b"{}")) as (other, reached),
        stand_in_project(tmp_path, lambda _: (307, {"Location": f"http://127.0.0.1:{other}/"}, b"")) as (project, _),
        pytest.raises(Unavailable, match="LABEL_STUDIO_URL"),
    ):
        project.api.get("/api/tasks/1/")
    assert not reached


@pytest.mark.parametrize(
    ("public", "root"), [("", ""), ("https://example.org", ""), ("https://example.org/studio", "/studio")]
)
def test_a_hosted_file_has_the_sub_path_that_browsers_use(tmp_path, public, root):
    def uploads(request):
        body = {"file_upload_ids": [5]} if request.command == "POST" else [{"id": 5, "file": "upload/3/1f-a.jpg"}]
        return 200, JSON, json.dumps(body).encode()

    with stand_in_project(tmp_path, uploads, public=public) as (project, _):
        assert project.api.host_files(3, [("a.jpg", b"")]) == [f"{root}/data/upload/3/1f-a.jpg"]
