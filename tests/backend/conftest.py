import pytest
from popcat_backend.commands.local_label_studio import LocalLabelStudio

from tests.backend.stack import Stack
from tests.clips import ROOT


@pytest.fixture(scope="session")
def media(tmp_path_factory):
    """The root of Label Studio's local files."""
    return tmp_path_factory.mktemp("media")


@pytest.fixture(scope="session")
def studio(tmp_path_factory, media):
    program = ROOT / ".venv-label-studio" / "bin" / "label-studio"
    local_files = {"LOCAL_FILES_SERVING_ENABLED": "true", "LOCAL_FILES_DOCUMENT_ROOT": str(media)}
    with LocalLabelStudio(program, tmp_path_factory.mktemp("studio"), **local_files) as running:
        running.wait()
        yield running


@pytest.fixture(scope="session")
def stack(studio, tmp_path_factory):
    """`popcat-backend serve` alone, with its private Redis and workers."""
    with Stack(studio, tmp_path_factory.mktemp("stack"), POPCAT_ALLOWED_HOSTS="localhost") as running:
        running.serve()
        yield running
