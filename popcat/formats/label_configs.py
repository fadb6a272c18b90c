"""Label Studio's label configs for the projects that POPCat makes."""

from collections.abc import Iterable
from xml.sax.saxutils import quoteattr

DEFAULT_RATE = 24.0  # What the editor plays at when a config gives no rate.
DONE, RERUN = "Done", "Re-run with my fixes"


def _tags(tag: str, values: Iterable[str]) -> str:
    return "\n".join(f"    <{tag} value={quoteattr(value)}/>" for value in values)


def video_config(labels: Iterable[str]) -> str:
    return f"""<View>
  <Header value="$status" size="5"/>
  <Labels name="label" toName="video" allowEmpty="false">
{_tags("Label", labels)}
  </Labels>
  <Video name="video" value="$video" frameRate="$fps" height="450"/>
  <VideoRectangle name="box" toName="video"/>
  <Choices name="review" toName="video" showInline="true">
{_tags("Choice", (DONE, RERUN))}
  </Choices>
</View>
"""


def polygon_config(labels: Iterable[str]) -> str:
    return f"""<View>
  <PolygonLabels name="polygon" toName="image" opacity="0.25">
{_tags("Label", labels)}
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
{_tags("Choice", actions)}
  </Choices>
</View>
"""
