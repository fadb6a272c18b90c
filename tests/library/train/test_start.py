import pytest
import torch

from popcat import Settings
from popcat.models import yolo
from popcat.models.model import load_model
from popcat.train.start import FRESH, RESUMED, is_built_for, starting_point

pytestmark = pytest.mark.model

BOXES, MASKS, OTHER = Settings(boxes_only=True), Settings(), Settings(detector="yolov8n.yaml")


@pytest.fixture(scope="module")
def folders(clip, tmp_path_factory):
    """A saved model for each of the settings."""
    folders = {settings: tmp_path_factory.mktemp("model") for settings in (BOXES, MASKS, OTHER)}
    for settings, folder in folders.items():
        starting_point(clip.video, clip.seeds, settings, None).model.save(folder, clip.video.size_wh)
    return folders


@pytest.mark.parametrize(
    ("earlier", "now", "schedule", "own", "masks", "suits"),
    [
        (MASKS, MASKS, RESUMED, True, True, True),
        (MASKS, BOXES, RESUMED, True, True, True),
        (BOXES, MASKS, FRESH, True, True, False),
        (MASKS, OTHER, FRESH, False, False, False),
        (OTHER, OTHER, RESUMED, False, False, True),
        (OTHER, MASKS, RESUMED, False, False, False),
    ],
)
def test_the_settings_decide_what_an_earlier_model_becomes(clip, folders, earlier, now, schedule, own, masks, suits):
    start = starting_point(clip.video, clip.seeds, now, load_model(folders[earlier]))
    network = start.model.network
    assert (start.schedule, yolo.is_own(network), yolo.has_masks(network)) == (schedule, own, masks)
    assert is_built_for(folders[earlier], now) == suits


def test_a_new_mask_head_keeps_what_was_learnt_of_boxes(clip, folders):
    earlier = load_model(folders[BOXES])
    start = starting_point(clip.video, clip.seeds, MASKS.model_copy(update={"random_seed": 1}), earlier)
    now = start.model.network.state_dict()
    assert all(torch.equal(tensor, now[name]) for name, tensor in earlier.network.state_dict().items())
