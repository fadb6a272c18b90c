import os
import sys

import pytest

from popcat.synthetic.conveyor import Conveyor
from tests.clips import Clip

# The tests start many processes, and each would otherwise compile all that it imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False


MODEL_FIXTURES, SERVER_FIXTURES = {"trained", "stack"}, {"studio", "browser", "chromium"}
# The tests that share one of these stay in one process. Each process that needs a Label Studio starts its own.
SHARED_FIXTURES = ("team", "stack", "scripted", "studio", "trained")


def pytest_configure(config):
    config.addinivalue_line("markers", "model: loads weights or trains, so `make check` leaves it out")
    config.addinivalue_line("markers", "server: starts Label Studio, Redis or a browser, so `make check` leaves it out")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for marker, fixtures in (("model", MODEL_FIXTURES), ("server", SERVER_FIXTURES)):
            if fixtures & set(item.fixturenames):
                item.add_marker(marker)
        if shared := next((name for name in SHARED_FIXTURES if name in item.fixturenames), None):
            item.add_marker(pytest.mark.xdist_group(shared))


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """A small conveyor clip with its truth."""
    return Clip.make(tmp_path_factory.mktemp("clip"), Conveyor(frames=45, size_wh=(320, 192), parts=7, random_seed=3))
