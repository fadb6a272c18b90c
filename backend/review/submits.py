"""What a submit means: a seed, a request to run again, or a finished review."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from popcat_backend.storage.records import Posted, Segment
from popcat_backend.studio.api import Json
from popcat_backend.studio.controls import Controls
from popcat_backend.studio.stamps import digest, revision_of

from popcat.formats.label_configs import DONE
from popcat.formats.label_studio import BOX_TYPE, box_regions, note_of

MOVED = 0.005  # Percent. The editor rewrites numbers that nobody touched by less than this.


@dataclass(frozen=True)
class Submit:
    """`posted` is the regions that the person started from, and `revision` the folder of that result, if any."""

    kind: Literal["seed", "rerun", "done"]
    task: int
    key: str
    at: str
    regions: list[Json]
    extras: list[Json]
    revision: Path | None
    posted: list[Json]


def read_submit(annotation: Json, controls: Controls, revisions: Path, segment: Segment | None = None) -> Submit:
    result = annotation.get("result") or []
    regions = [region for region in box_regions(result) if region.get("from_name") == controls.box]
    choice = next(
        (r["value"].get("choices") for r in result if r.get("from_name") == controls.review and "value" in r), None
    )
    stamp = revision_of(regions)
    revision = revisions / stamp if stamp and (revisions / stamp / Posted.file_name).exists() else None
    posted = Posted.read(revision).shown_in(segment) if revision else []
    extras = _extras(result, controls)
    if choice:
        # A bare seed is never a finished video, whatever was ticked.
        bare = revision is None and regions and all(len(region["value"]["sequence"]) == 1 for region in regions)
        done = DONE in choice and not bare
    elif revision:
        done = not _edited(regions, box_regions(posted)) and _gist(extras) == _gist(_extras(posted, controls))
    else:
        done = not regions and bool(annotation.get("parent_prediction"))
    kind: Literal["seed", "rerun", "done"] = "done" if done else "rerun" if revision else "seed"
    key = digest(annotation["id"], result)
    return Submit(
        kind, annotation["task"], key, annotation["updated_at"], regions, extras, revision, box_regions(posted)
    )


def _extras(result: list[Json], controls: Controls) -> list[Json]:
    """The answers to the config's other controls, for a track or for the whole video."""
    return [r for r in result if "value" in r and r.get("type") != BOX_TYPE and r.get("from_name") != controls.review]


def without_geometry(value: Json) -> Json:
    return {name: part for name, part in value.items() if name not in ("sequence", "framesCount", "duration", "labels")}


def _gist(extras: list[Json]) -> set[str]:
    return {
        digest(r["id"] if r["id"].startswith("track-") else "", r["from_name"], without_geometry(r["value"]))
        for r in extras
    }


def moved_keyframes(region: Json, posted: Json) -> set[int]:
    """The frame numbers of keyframes that the person added or moved."""
    before = {key["frame"]: key for key in posted["value"]["sequence"]}

    def same(key: Json) -> bool:
        old = before.get(key["frame"])
        return old is not None and all(
            abs((key.get(n) or 0) - old[n]) < MOVED for n in ("x", "y", "width", "height", "rotation")
        )

    return {key["frame"] for key in region["value"]["sequence"] if not same(key)}


def _edited(regions: list[Json], posted: list[Json]) -> bool:
    def outline(region: Json) -> object:
        spans = {key["frame"]: bool(key.get("enabled")) for key in region["value"]["sequence"]}
        return region["value"].get("labels"), note_of(region), spans

    before = {region["id"]: region for region in posted}
    if {region["id"] for region in regions} != set(before):
        return True
    return any(outline(r) != outline(before[r["id"]]) or moved_keyframes(r, before[r["id"]]) for r in regions)
