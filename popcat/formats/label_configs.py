"""Label Studio's label configs for the projects that POPCat makes."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle
from textwrap import indent
from xml.sax.saxutils import quoteattr

DEFAULT_RATE = 24.0  # What the editor plays at when a config gives no rate.
DONE, RERUN = "Done", "Re-run with my fixes"
TRACK_FIELD = "popcat_track"  # A per-region TextArea of this name shows a track's id, and takes commands.
GUIDE = "popcat_guide"  # The key in a task's data for what to look at, in Markdown.


@dataclass(frozen=True)
class ControlNames:
    """What a label config calls its boxes and its video, and its per-region field for a track's id if it has one."""

    box: str = "box"
    video: str = "video"
    track: str | None = None


DEFAULT_NAMES = ControlNames()


# Okabe and Ito's, which stay apart for colour-blind eyes. Label Studio's own choices are often near alike.
_COLOURS = ("#E69F00", "#56B4E9", "#CC79A7", "#009E73", "#D55E00", "#0072B2", "#F0E442")


def _value(name: str) -> str:
    """The editor fills `$word` in from the task's data, unless something invisible parts them. It saves the alias."""
    shown = quoteattr(name.replace("$", "$\N{WORD JOINER}"))
    return f"value={shown} alias={quoteattr(name)}" if "$" in name else f"value={shown}"


def _choices(values: Iterable[str]) -> str:
    return "\n".join(f"    <Choice {_value(value)}/>" for value in values)


def _labels(values: Iterable[str]) -> str:
    pairs = zip(values, cycle(_COLOURS))
    return "\n".join(f'    <Label {_value(value)} background="{colour}"/>' for value, colour in pairs)


def video_config(labels: Iterable[str]) -> str:
    return f"""<View>
  <Style>.popcat-guide * {{ font-size: 13px; line-height: 1.35; margin: 0 }}</Style>
  <Header value="$status" style="font-size: 14px; font-weight: normal; line-height: 1.4; margin: 0"/>
  <Markdown value="${GUIDE}" className="popcat-guide"/>
  <View style="display: flex; justify-content: space-between; align-items: center">
    <Labels name="label" toName="video" allowEmpty="false">
{indent(_labels(labels), "  ")}
    </Labels>
    <Choices name="review" toName="video" showInline="true">
{indent(_choices((DONE, RERUN)), "  ")}
    </Choices>
  </View>
  <Video name="video" value="$video" frameRate="$fps" height="400"/>
  <VideoRectangle name="box" toName="video"/>
  <TextArea name="{TRACK_FIELD}" toName="video" perRegion="true" displayMode="region-list"
            rows="1" maxSubmissions="1" editable="true" placeholder="new track"/>
</View>
"""


def polygon_config(labels: Iterable[str]) -> str:
    return f"""<View>
  <Header value="$source_video, frame $frame" style="font-size: 14px; font-weight: normal; margin: 0"/>
  <PolygonLabels name="polygon" toName="image" opacity="0.25">
{_labels(labels)}
  </PolygonLabels>
  <Image name="image" value="$image" zoomControl="true" width="100%" maxWidth="1280px"/>
</View>
"""


def action_config(actions: Iterable[str]) -> str:
    return f"""<View>
  <Image name="image" value="$image" zoomControl="true" width="100%" maxWidth="1280px"/>
  <RectangleLabels name="person" toName="image">
    <Label value="person"/>
  </RectangleLabels>
  <Choices name="actions" toName="image" perRegion="true" choice="multiple" showInline="true">
{_choices(actions)}
  </Choices>
</View>
"""
