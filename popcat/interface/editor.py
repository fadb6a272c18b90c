"""The editor's view of a video, and its regions."""

from popcat.formats import label_studio
from popcat.formats.label_studio import BOX_TYPE, NOTE, image_region, label_of, note_of, polygon_regions, track_number
from popcat.formats.video_regions import Keyframes, Player, rate_of

__all__ = [
    "BOX_TYPE",
    "NOTE",
    "Keyframes",
    "Player",
    "image_region",
    "label_of",
    "label_studio",
    "note_of",
    "polygon_regions",
    "rate_of",
    "track_number",
]
