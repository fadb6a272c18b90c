import pytest

from popcat.conveyor import Conveyor
from tests.clips import Clip


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """A small conveyor clip with its truth."""
    return Clip.make(tmp_path_factory.mktemp("clip"), Conveyor(frames=45, size_wh=(320, 192), parts=7, random_seed=3))
