"""A result of the video editor, sorted into its parts. Nothing here needs the video."""

import json
from dataclasses import dataclass
from functools import cached_property

from popcat_backend.studio.controls import Controls
from popcat_backend.studio.types import Annotation, Region

from popcat.errors import InputError
from popcat.interface.configs import DONE, TRACK_FIELD
from popcat.interface.editor import BOX_TYPE, label_of

_GEOMETRY = ("sequence", "framesCount", "duration", "labels")  # The editor repeats these in each per-region answer.
_ONE_A_VIDEO = ("choices", "datetime", "number", "rating", "taxonomy", "textarea")


@dataclass(frozen=True)
class Form:
    result: list[Region]
    controls: Controls

    @classmethod
    def of(cls, annotation: Annotation, controls: Controls) -> "Form":
        return cls(annotation.get("result") or [], controls)

    @cached_property
    def tracks(self) -> dict[str, Region]:
        """The regions with boxes, by their ids. A result that came through the API may have none."""
        boxes = (r for r in self._values if r.get("type") == BOX_TYPE and r["value"].get("sequence"))
        named = ((r.get("id") or f"unnamed-{number}", r) for number, r in enumerate(boxes))
        return {str(id_): {**region, "id": str(id_)} for id_, region in named}

    @cached_property
    def ticked(self) -> bool | None:
        """True for Done, false for Re-run, and None for neither."""
        choices = [r["value"].get("choices") for r in self._values if r.get("from_name") == self.controls.review]
        return DONE in choices[0] if choices and choices[0] else None

    @cached_property
    def fields(self) -> dict[str, str]:
        """What each region's id field holds."""
        texts = (
            (str(r.get("id")), r["value"].get("text") or "") for r in self._values if r.get("from_name") == TRACK_FIELD
        )
        return {id_: text if isinstance(text, str) else str(text[-1]) for id_, text in texts}

    @cached_property
    def answers(self) -> dict[tuple[str | None, str], str]:
        """The answers to the config's other controls, as JSON, by their region (None for the video) and a name."""
        answers: dict[tuple[str | None, str], str] = {}
        for result in self._values:
            name, region = result.get("from_name"), result.get("id") if result.get("id") in self.tracks else None
            if result.get("type") == BOX_TYPE or name in (None, self.controls.review, TRACK_FIELD):
                continue
            value = {key: part for key, part in result["value"].items() if not (region and key in _GEOMETRY)}
            answer = {"from_name": name, "to_name": result.get("to_name"), "type": result.get("type"), "value": value}
            # Other kinds, such as stretches of the timeline, may come several to a control.
            several = region is None and result.get("type") not in _ONE_A_VIDEO
            answer |= {"id": result.get("id")} if several else {}
            answers[region, f"{name} {result.get('id')}" if several else str(name)] = json.dumps(answer, sort_keys=True)
        return answers

    @property
    def has_whole_tracks(self) -> bool:
        """False for a bare seed, with one keyframe to each box."""
        return any(len(region["value"]["sequence"]) > 1 for region in self.tracks.values())

    def check(self, *, finished: bool) -> None:
        """Raise an `InputError` for a faulty box. A finished video may keep a label that the config has lost since."""
        for name, region in self.tracks.items():
            if not all(map(_is_keyframe, region["value"]["sequence"])):
                raise InputError(f"A keyframe of region {name[:40]!r} lacks a number for frame, x, y, width or height.")
            if (label := label_of(region)) not in self.controls.labels and not finished:
                raise InputError(f"The label {label!r} is not in the label config. Add it, or relabel its boxes.")

    @property
    def _values(self) -> list[Region]:
        return [result for result in self.result if isinstance(result.get("value"), dict)]


def _is_keyframe(key: object) -> bool:
    """The editor's always are. Label Studio's API takes anything."""
    if not isinstance(key, dict):
        return False
    numbers = [*(key.get(name) for name in ("frame", "x", "y", "width", "height")), key.get("rotation") or 0]
    return all(isinstance(number, int | float) and abs(number) < 1e9 for number in numbers)
