"""Reading and writing videos."""

from popcat.synthetic.conveyor import KINDS, Conveyor
from popcat.video import Header, Video, open_video, read_header
from popcat.video.write import write_video

__all__ = ["KINDS", "Conveyor", "Header", "Video", "open_video", "read_header", "write_video"]
