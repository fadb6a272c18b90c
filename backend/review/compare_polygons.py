"""Compare a submit of a polygon task with what that person started from."""

from collections.abc import Iterator

import numpy as np
from popcat_backend.storage.records import ReadSubmit
from popcat_backend.studio.stamps import track_of
from popcat_backend.studio.types import Region

from popcat.errors import InputError
from popcat.interface.corrections import Edits, Shown
from popcat.interface.tracks import Array, Tracks, boxes

UNMOVED = 0.05  # Pixels. Points are posted to a thousandth of a percent.


def compare_polygons(
    source: str,
    before: list[Region],
    after: list[Region],
    read: ReadSubmit,
    frame: int,
    size_wh: tuple[int, int],
    new_ids: Iterator[int],
) -> tuple[Edits, dict[str, int]]:
    """The edits, and the track of each region. A copy of a polygon is a new object."""
    old, new = _polygons(before), _polygons(after)
    ids = {name: read.ids.get(name, track_of(region)) for name, region in old.items()}
    numbers = {name: next(new_ids) if (id_ := ids.get(name)) is None else id_ for name in old | new}

    def row(name: str, region: Region, xyxy: Array, polygon: Array | None) -> Tracks:
        label = region["value"]["polygonlabels"][:1]
        return Tracks.of(xyxy, frames=frame, ids=numbers[name], polygons=[polygon], class_names=label)

    shown, drawn, removed, classes = list[Tracks](), list[Tracks](), list[Tracks](), dict[int, str]()
    for name, region in old.items():
        outline = _points(region, size_wh)
        # A task of format 1 has no box stamped on its regions, nor has a polygon that a person added.
        stamp = (region.get("meta") or {}).get("popcat_box") if track_of(region) is not None else None
        box = np.array(stamp) if stamp else boxes.around(outline)
        edited = _points(new[name], size_wh) if name in new else None
        is_left = edited is not None and edited.shape == outline.shape and np.abs(edited - outline).max() < UNMOVED
        shown.append(row(name, region, box, outline if is_left else None))
        if edited is None:
            removed.append(shown[-1])
            continue
        if not is_left:
            drawn.append(row(name, new[name], _following(box, outline, edited), edited))
        if new[name]["value"]["polygonlabels"] != region["value"]["polygonlabels"]:
            classes[numbers[name]] = new[name]["value"]["polygonlabels"][0]
    for name in (name for name in new if name not in old):
        drawn.append(row(name, new[name], boxes.around(_points(new[name], size_wh)), _points(new[name], size_wh)))
    edits = Edits(
        source,
        Shown(Tracks.concat(shown), frozenset(read.known), read.generation),
        span=None,
        drawn=Tracks.concat(drawn),
        removed=Tracks.concat(removed),
        new=frozenset(numbers[name] for name in new.keys() - old),
        classes=classes,
    )
    return edits, numbers


def _polygons(result: list[Region]) -> dict[str, Region]:
    polygons = [region for region in result if len(region.get("value", {}).get("points", ())) >= 3]
    if not all(region["value"].get("polygonlabels") for region in polygons):
        raise InputError("A polygon has no label. Select it, pick a label and submit again.")
    return {str(region.get("id") or f"unnamed-{number}"): region for number, region in enumerate(polygons)}


def _points(region: Region, size_wh: tuple[int, int]) -> Array:
    return (np.array(region["value"]["points"]) / 100 * size_wh).astype(np.float32)


def _following(box: Array, outline: Array, edited: Array) -> Array:
    """The box, with each side moved as far as the outline's was, and holding all of the new outline."""
    moved, tight = box + boxes.around(edited) - boxes.around(outline), boxes.around(edited)
    return np.concatenate([np.minimum(moved[:2], tight[:2]), np.maximum(moved[2:], tight[2:])])
