"""Where one video stands: what people have submitted, and what result that calls for."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

from popcat_backend.review.compare import Review, compare
from popcat_backend.review.submits import Submit, read_submit
from popcat_backend.storage.records import Posted, Segment, TaskState
from popcat_backend.studio.api import Json
from popcat_backend.studio.project import Project
from popcat_backend.studio.stamps import digest

from popcat.core.tracks import Tracks
from popcat.corrections.guidance import Guidance
from popcat.errors import InputError
from popcat.formats import mot
from popcat.formats.label_studio import box_regions, track_number
from popcat.formats.video_regions import Player
from popcat.runs.folder import read_run
from popcat.video import Video

REJECTED = "rejected.txt"
SETTINGS_FOR_REVIEW = {"polygon_frames", "segment_tracks"}  # These change no label, so they call for no new run.


@dataclass
class TaskSnapshot:
    """`own` is the task's latest submit, and `parts` that of each of its segment tasks, if they came after it."""

    project: Project
    task: Json
    state: TaskState
    own: Submit | None
    parts: list[Submit | None]

    @classmethod
    def read(cls, project: Project, task_id: int) -> "TaskSnapshot":
        task, state = project.api.task(project.id, task_id), TaskState.read(project.folder.task(task_id))

        def latest(id_: int, segment: Segment | None) -> Submit | None:
            annotation = max(project.annotations(id_), key=lambda a: (a["updated_at"], a["id"]), default=None)
            revisions = project.folder.task(task_id) / "revisions"
            return read_submit(annotation, project.controls, revisions, segment) if annotation else None

        own = latest(task_id, None)
        segments = project.api.tasks(project.id, "id", ("data.segment_of", "equal", task_id)) if state.segments else ()
        alive = {row["id"] for row in segments}
        parts = [latest(segment.task, segment) if segment.task in alive else None for segment in state.segments]
        return cls(project, task, state, own, [p if p and not (own and own.at > p.at) else None for p in parts])

    @property
    def id(self) -> int:
        return self.task["id"]

    @property
    def folder(self) -> Path:
        return self.project.folder.task(self.id)

    @property
    def submits(self) -> list[Submit]:
        return [part for part in self.parts if part] or ([self.own] if self.own else [])

    @property
    def is_done(self) -> bool:
        counted = self.parts if any(self.parts) else [self.own]
        return all(submit and submit.kind == "done" for submit in counted)

    @property
    def rate(self) -> float:
        return self.project.controls.rate(self.task["data"])

    @cached_property
    def request(self) -> str:
        """The part of the key that a person decides. Finishing one segment of several asks for nothing new."""
        if self.submits and max(self.submits, key=lambda submit: submit.at).kind == "done" and self.state.requested:
            return self.state.requested
        controls = self.project.controls
        names = controls.video, controls.box, self.task["data"].get(controls.video_key), self.rate
        return digest(
            [submit.key for submit in self.submits],
            names,
            self.project.settings.model_dump(exclude=SETTINGS_FOR_REVIEW),
        )

    @property
    def key(self) -> str | None:
        """The revision that this task should hold, or None if it needs none."""
        can_predict = self.state.asked and (self.project.model or self.project.settings.pre_annotate)
        if self.is_done or not (self.submits or can_predict):
            return None
        return digest(self.project.folder.path.name, self.id, self.request, self.project.model_number)

    def review(self, video: Video) -> Review:
        """All that was said about the video. A segment that nobody has submitted stands as it was predicted."""
        player = Player(video, self.rate)
        pairs: list[tuple[Submit, Segment | None]] = [(self.own, None)] if self.own else []
        if any(self.parts):
            pairs = [(part or self._untouched(s), s) for part, s in zip(self.parts, self.state.segments, strict=True)]
        earlier = {revision: _said_before(revision) for revision in {submit.revision for submit, _ in pairs}}
        numbers = (track_number(region) or 0 for submit, _ in pairs for region in submit.regions)
        fresh_ids = count(max([0, *numbers, *(Posted.read(folder).highest_id for folder in earlier if folder)]) + 1)
        review = Review.join(
            [compare(s, player, _within(earlier[s.revision], segment), fresh_ids) for s, segment in pairs]
        )
        used = {review.played.class_names[index] for index in set(review.played.classes.tolist())}
        if not self.is_done and (unknown := used - set(self.project.controls.labels)):
            raise InputError(f"The label {min(unknown)!r} is not in the label config. Add it, or relabel its boxes.")
        return review

    def _untouched(self, segment: Segment) -> Submit:
        revision = self.project.folder.revision(self.id, self.state.delivered or "")
        regions = box_regions(Posted.read(revision).shown_in(segment))
        return Submit("rerun", segment.task, "", "", regions, [], revision, regions)


def _said_before(revision: Path | None) -> Guidance:
    if revision is None:
        return Guidance(Tracks.of())
    rejected = mot.read_tracks(revision / REJECTED, ["object"])
    previous = read_run(revision, with_polygons=False).tracks
    return Guidance(Tracks.of(), previous, rejected, frozenset(Posted.read(revision).confirmed_ids))


def _within(said: Guidance, segment: Segment | None) -> Guidance:
    return (
        said
        if segment is None
        else Guidance(said.seeds, segment.cut(said.previous), segment.cut(said.rejected), said.confirmed_ids)
    )
