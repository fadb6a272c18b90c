import pytest

from tests.backend.label_studio import new_label_studio
from tests.backend.stack import Stack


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
