"""The names that a project's label config gives to its video, boxes and labels."""

import math
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from popcat.errors import InputError
from popcat.interface.configs import DEFAULT_RATE, DONE, GUIDE, RERUN, TRACK_FIELD, ControlNames


@dataclass(frozen=True)
class Controls:
    """`review` is the name of the Done or Re-run choice, and `track` that of the field for a track's id, if any."""

    video: str
    video_key: str
    frame_rate: str
    box: str
    labels: tuple[str, ...]
    review: str | None
    track: str | None = None
    shows_guide: bool = False

    @property
    def names(self) -> ControlNames:
        return ControlNames(self.box, self.video, self.track)

    @property
    def rate_key(self) -> str | None:
        return self.frame_rate[1:] if self.frame_rate.startswith("$") else None

    def rate(self, data: dict[str, Any]) -> float:
        """The frame rate at which the editor plays this task."""
        try:
            rate = float(data.get(self.rate_key) or "" if self.rate_key else self.frame_rate)
        except (TypeError, ValueError):
            return DEFAULT_RATE
        if not math.isfinite(rate) or rate <= 0:
            return DEFAULT_RATE
        # The editor reads a value below 1 as the length of a frame.
        return min(1 / rate if rate < 1 else rate, 1000)


def read_controls(label_config: str) -> Controls:
    try:
        root = ElementTree.fromstring(label_config.strip())
    except (ParseError, DefusedXmlException) as error:
        raise InputError(f"The label config is not valid XML: {error}.") from error

    def tags(name: str, within: Element = root) -> list[dict[str, str]]:
        found = (tag for tag in within.iter() if tag.tag.lower() == name)
        return [{key.lower(): value for key, value in tag.attrib.items()} for tag in found]

    def values(control: str, child: str, target: str) -> dict[str, list[str]]:
        """What each control aimed at `target` puts in a result: a label's alias, if it has one."""
        controls = (
            tag for tag in root.iter() if tag.tag.lower() == control and tags(control, tag)[0].get("toname") == target
        )
        return {
            tag.get("name", ""): [c.get("alias") or c.get("value", "") for c in tags(child, tag)] for tag in controls
        }

    videos = {video.get("name", ""): video for video in tags("video") if video.get("value", "").startswith("$")}
    if not videos:
        raise InputError('The label config has no video. Add <Video name="video" value="$video" frameRate="$fps"/>.')
    box = next((tag for tag in tags("videorectangle") if tag.get("toname") in videos), None)
    name = box["toname"] if box else next(iter(videos))
    if box is None:
        raise InputError(f'The label config has no boxes. Add <VideoRectangle name="box" toName="{name}"/>.')
    labels = tuple(label for group in values("labels", "label", name).values() for label in group)
    if not labels:
        raise InputError(
            "The label config has no labels. "
            f'Add <Labels name="label" toName="{name}"><Label value="object"/></Labels>.'
        )
    review = next(
        (key for key, group in values("choices", "choice", name).items() if {DONE, RERUN} <= set(group)), None
    )
    has_field = any(t.get("name") == TRACK_FIELD and t.get("perregion") == "true" for t in tags("textarea"))
    return Controls(
        video=name,
        video_key=videos[name]["value"][1:],
        frame_rate=videos[name].get("framerate", ""),
        box=box.get("name", ""),
        labels=labels,
        review=review,
        track=TRACK_FIELD if has_field else None,
        shows_guide=any(tag.get("value") == f"${GUIDE}" for tag in tags("markdown")),
    )
