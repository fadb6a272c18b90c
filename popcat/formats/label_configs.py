"""Label Studio's label configs for the projects that POPCat makes."""

from collections.abc import Iterable
from itertools import cycle
from textwrap import indent
from xml.sax.saxutils import quoteattr

DEFAULT_RATE = 24.0  # What the editor plays at when a config gives no rate.
DONE, RERUN = "Done", "Re-run with my fixes"


# Okabe and Ito's, which stay apart for colour-blind eyes. Label Studio's own choices are often near alike.
_COLOURS = ("#E69F00", "#56B4E9", "#CC79A7", "#009E73", "#D55E00", "#0072B2", "#F0E442")


def _choices(values: Iterable[str]) -> str:
    return "\n".join(f"    <Choice value={quoteattr(value)}/>" for value in values)


def _labels(values: Iterable[str]) -> str:
    return "\n".join(
        f'    <Label value={quoteattr(v)} background="{colour}"/>' for v, colour in zip(values, cycle(_COLOURS))
    )


def video_config(labels: Iterable[str]) -> str:
    return f"""<View>
  <Header value="$status" style="font-size: 14px; font-weight: normal; line-height: 1.4; margin: 0"/>
  <View style="display: flex; justify-content: space-between; align-items: center">
    <Labels name="label" toName="video" allowEmpty="false">
{indent(_labels(labels), "  ")}
    </Labels>
    <Choices name="review" toName="video" showInline="true">
{indent(_choices((DONE, RERUN)), "  ")}
    </Choices>
  </View>
  <Video name="video" value="$video" frameRate="$fps" height="500"/>
  <VideoRectangle name="box" toName="video"/>
</View>
"""


def polygon_config(labels: Iterable[str]) -> str:
    return f"""<View>
  <PolygonLabels name="polygon" toName="image" opacity="0.25">
{_labels(labels)}
  </PolygonLabels>
  <Image name="image" value="$image" zoomControl="true" width="100%" maxWidth="1280px"/>
</View>
"""


def action_config(actions: Iterable[str]) -> str:
    def choice(name: str) -> str:
        # The editor fills `$word` in from the task's data, unless something invisible parts them. It saves the alias.
        shown = quoteattr(name.replace("$", "$\N{WORD JOINER}"))
        return f"    <Choice value={shown} alias={quoteattr(name)}/>" if "$" in name else _choices([name])

    choices = "\n".join(map(choice, actions))
    return f"""<View>
  <Image name="image" value="$image" zoomControl="true" width="100%" maxWidth="1280px"/>
  <RectangleLabels name="person" toName="image">
    <Label value="person"/>
  </RectangleLabels>
  <Choices name="actions" toName="image" perRegion="true" choice="multiple" showInline="true">
{choices}
  </Choices>
</View>
"""
