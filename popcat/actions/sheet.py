"""actions.json: the people on each keyframe, and what each is doing."""

from pathlib import Path

from pydantic import BaseModel

from popcat.core.records import Versioned
from popcat.errors import InputError
from popcat.runs.folder import staged

FILE_NAME = "actions.json"
FPS = 30  # Fixed by the readers of this format.


class Person(BaseModel):
    """`box` is left, top, right and bottom, as shares of the picture."""

    id: int
    box: list[float]
    score: float = 1.0
    actions: list[str] = []


class Keyframe(BaseModel):
    """`proposals` are the tracker's boxes, and `people` the same as a person has left them."""

    clip: str
    second: int
    size_wh: tuple[int, int]
    proposals: list[Person]
    people: list[Person]

    @property
    def picture(self) -> str:
        return frame_file(self.clip, self.second * FPS)


def frame_file(clip: str, frame: int) -> str:
    return f"rawframes/{clip}/img_{frame + 1:05d}.jpg"


class Sheet(Versioned):
    actions: list[str]
    clip_seconds: int
    videos: dict[str, str] = {}  # Each clip's video.
    keyframes: list[Keyframe] = []

    @classmethod
    def read(cls, folder: Path) -> "Sheet":
        return cls.load(folder / FILE_NAME, "Run `popcat actions prepare` first.")

    def write(self, folder: Path) -> None:
        with staged(folder) as draft:
            (draft / FILE_NAME).write_text(self.model_dump_json(), encoding="utf-8")

    def keyframe(self, clip: str, second: int) -> Keyframe:
        for keyframe in self.keyframes:
            if (keyframe.clip, keyframe.second) == (clip, second):
                return keyframe
        raise InputError(f"This dataset has no keyframe at second {second} of clip {clip}.")

    def replace_people(self, keyframe: Keyframe, people: list[Person]) -> None:
        """Someone without an id, or with one that is taken on this keyframe, gets a new one."""
        if unknown := {action for person in people for action in person.actions} - set(self.actions):
            self.actions += sorted(unknown)
        keyframe.people = people
        ids = [p.id for k in self.keyframes if k.clip == keyframe.clip for p in (*k.proposals, *k.people)]
        taken, highest = set(), max(ids, default=0)
        for person in people:
            if person.id < 0 or person.id in taken:
                person.id = highest = highest + 1
            person.box = [min(max(side, 0.0), 1.0) for side in person.box]
            taken.add(person.id)
