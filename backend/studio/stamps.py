"""How our predictions and their regions are recognised. `origin` hides edits, and `parent_prediction` can be reset."""

import hashlib
import json
import re
from collections.abc import Iterable
from typing import Any

from popcat_backend.storage.folders import VERSION_PREFIX
from popcat_backend.studio.api import Json


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def stamped(region: Json, revision: str, track: int) -> Json:
    return region | {"meta": region.get("meta", {}) | {"popcat_revision": revision, "popcat_track": track}}


def revision_of(result: Iterable[Json] | None) -> str | None:
    """The revision that these regions came from, if any did."""
    stamps = ((region.get("meta") or {}).get("popcat_revision") for region in result or ())
    return next((stamp for stamp in stamps if isinstance(stamp, str) and re.fullmatch("[0-9a-f]{16}", stamp)), None)


def is_ours(prediction_or_backend: Json) -> bool:
    return bool(re.fullmatch(rf"{VERSION_PREFIX}\d+", prediction_or_backend.get("model_version") or ""))


def holds(prediction: Json, revision: str, regions: list[Json], model_version: str) -> bool:
    """Whether a prediction is this revision. One that found nothing has no region to carry a stamp."""
    stamp = revision if revision_of(regions) else None
    return prediction["model_version"] == model_version and revision_of(prediction["result"]) == stamp
