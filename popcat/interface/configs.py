"""Label configs and versioned records. This imports nothing heavy, so the web process may use it."""

from popcat.core.records import Versioned
from popcat.formats.label_configs import (
    DEFAULT_RATE,
    DONE,
    GUIDE,
    RERUN,
    TRACK_FIELD,
    ControlNames,
    action_config,
    polygon_config,
    video_config,
)

__all__ = [
    "DEFAULT_RATE",
    "DONE",
    "GUIDE",
    "RERUN",
    "TRACK_FIELD",
    "ControlNames",
    "Versioned",
    "action_config",
    "polygon_config",
    "video_config",
]
