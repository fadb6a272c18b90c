"""actions.json: the people on each keyframe, and what each is doing."""

import hashlib
from pathlib import Path

from pydantic import BaseModel

from popcat.core.records import Versioned
from popcat.runs.folder import staged

FILE_NAME = "actions.json"
FPS = 30  # Fixed by the readers of this format.


class Person(BaseModel):
    """`box` is left, top, right and bottom, as shares of the picture. `region` is the editor's name for the box."""

    id: int
    box: list[float]
    score: float = 1.0
    actions: list[str] = []
    region: str = ""


class Keyframe(BaseModel):
    """`proposals` are the tracker's boxes, and `people` the same as a person has left them.

    `edits` has the people as each editor, such as "project 7" or "VIA", last gave them, with the latest last.
    """

    clip: str
    second: int
    size_wh: tuple[int, int]
    proposals: list[Person]
    people: list[Person]
    edits: dict[str, list[Person]] = {}

    @property
    def place(self) -> tuple[str, int]:
        return self.clip, self.second

    @property
    def picture(self) -> str:
        return frame_file(self.clip, self.second * FPS)


def frame_file(clip: str, frame: int) -> str:
    return f"rawframes/{clip}/img_{frame + 1:05d}.jpg"


class Sheet(Versioned):
    """`dataset` is a fingerprint that goes to each editor, so that another dataset's labels are never taken."""

    dataset: str = ""
    actions: list[str]
    clip_seconds: int
    videos: dict[str, str] = {}  # Each clip's video.
    keyframes: list[Keyframe] = []

    @classmethod
    def read(cls, folder: Path) -> "Sheet":
        sheet = cls.load(folder / FILE_NAME, "Run `popcat actions prepare` first.")
        sheet.dataset = sheet.dataset or sheet.fingerprint(folder)
        return sheet

    def write(self, folder: Path) -> None:
        with staged(folder) as draft:
            (draft / FILE_NAME).write_text(self.model_dump_json(), encoding="utf-8")

    def fingerprint(self, folder: Path) -> str:
        """Of the actions, the tracker's boxes and the first picture: the same if the dataset is made again."""
        places = [(k.clip, k.second, [person.box for person in k.proposals]) for k in self.keyframes]
        pictures = [(folder / k.picture).read_bytes() for k in self.keyframes[:1] if (folder / k.picture).exists()]
        return hashlib.sha256(b"".join([repr((self.actions, places)).encode(), *pictures])).hexdigest()[:16]
