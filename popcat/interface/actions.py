"""Action datasets."""

from popcat.actions import edits
from popcat.actions.edits import Place
from popcat.actions.sheet import Keyframe, Person, Sheet
from popcat.formats.label_studio_seeds import shape_of

__all__ = ["Keyframe", "Person", "Place", "Sheet", "edits", "shape_of"]
