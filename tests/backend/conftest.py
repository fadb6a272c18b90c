import pytest

from popcat.synthetic.conveyor import Conveyor
from tests.backend.label_studio import new_label_studio
from tests.backend.servers import Relay, serving
from tests.backend.stack import Stack
from tests.clips import Clip


@pytest.fixture(scope="session")
def media(tmp_path_factory):
    """The root of Label Studio's local files."""
    return tmp_path_factory.mktemp("media")


@pytest.fixture(scope="session")
def studio(tmp_path_factory, media):
    local_files = {"LOCAL_FILES_SERVING_ENABLED": "true", "LOCAL_FILES_DOCUMENT_ROOT": str(media)}
    with new_label_studio(tmp_path_factory.mktemp("studio"), **local_files) as running:
        running.wait()
        yield running


@pytest.fixture(scope="session")
def stack(studio, tmp_path_factory):
    """`popcat-backend serve` alone, with its private Redis and workers."""
    with Stack(studio, tmp_path_factory.mktemp("stack"), POPCAT_ALLOWED_HOSTS="localhost") as running:
        running.serve()
        yield running


@pytest.fixture(scope="session")
def scripted(studio, tmp_path_factory):
    """The same with stand-ins for the networks, so that a job on a conveyor clip takes about a second."""
    with Stack(studio, tmp_path_factory.mktemp("scripted"), scripted=True, POPCAT_ALLOWED_HOSTS="localhost") as running:
        running.serve()
        yield running


@pytest.fixture(scope="session")
def team(studio, tmp_path_factory):
    """A scripted stack of separate processes with a password. They reach Label Studio through a relay that can fail."""
    relay, folder = Relay(studio.url), tmp_path_factory.mktemp("team")
    with serving(relay) as (port, _), Stack(studio, folder, scripted=True, BASIC_AUTH_PASS="open sesame") as stack:
        stack.relay, stack.redis = relay, stack.start_redis()
        stack.variables["LABEL_STUDIO_URL"] = f"http://127.0.0.1:{port}"
        stack.worker, stack.web = stack.start("worker"), stack.serve()
        stack.variables["LABEL_STUDIO_URL"] = studio.url
        yield stack
    assert studio.token not in stack.logged() and "open sesame" not in stack.logged()


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return Clip.make(tmp_path_factory.mktemp("tiny"), Conveyor(frames=8, size_wh=(128, 96), parts=3))


@pytest.fixture
def bare(studio, tmp_path):
    """A real Redis and an empty data folder, with no process of the backend's."""
    with Stack(studio, tmp_path) as stack:
        stack.start_redis()
        yield stack
