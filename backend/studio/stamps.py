"""How our predictions and their regions are recognised. `origin` hides edits, and `parent_prediction` can be reset."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from typing import Any

import orjson
from popcat_backend.storage.folders import VERSION_PREFIX
from popcat_backend.studio.types import Region


def digest(*parts: Any) -> str:
    text = orjson.dumps(parts, str, orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS)
    return hashlib.sha256(text).hexdigest()[:16]


def stamped(region: Mapping[str, Any], revision: str, **more: Any) -> dict[str, Any]:
    """A track's region with the result that it is part of, and its id, where the editor leaves them alone."""
    stamp = {"popcat_revision": revision, "popcat_track": int(region["id"].removeprefix("track-"))}
    return {**region, "meta": region.get("meta", {}) | stamp | more}


def revision_of(result: Iterable[Region] | None) -> str | None:
    """The revision that these regions came from, if any did."""
    stamps = ((region.get("meta") or {}).get("popcat_revision") for region in result or ())
    return next((stamp for stamp in stamps if isinstance(stamp, str) and re.fullmatch("[0-9a-f]{16}", stamp)), None)


def track_of(region: Region) -> int | None:
    """The track that POPCat posted this region for. A copy of a region has another id, and is no such region."""
    match = re.fullmatch(r"track-(\d{1,12})", str(region["id"]))
    return int(match[1]) if match else None


def is_ours(prediction_or_backend: Mapping[str, Any]) -> bool:
    return bool(re.fullmatch(rf"{VERSION_PREFIX}\d+", prediction_or_backend.get("model_version") or ""))
