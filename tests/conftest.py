import os
import sys

import pytest

from popcat.synthetic.conveyor import Conveyor
from tests.clips import Clip

# The tests start many processes, and each would otherwise compile all that it imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share servers, or a trained model, stay in one process."""
    for item in items:
        if shared := next((name for name in ("team", "studio", "trained") if name in item.fixturenames), None):
            item.add_marker(pytest.mark.xdist_group(shared))


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """A small conveyor clip with its truth."""
    return Clip.make(tmp_path_factory.mktemp("clip"), Conveyor(frames=45, size_wh=(320, 192), parts=7, random_seed=3))
