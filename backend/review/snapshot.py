"""One video as Label Studio has it now: its task, and what people have submitted on it and on its segments."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from popcat_backend.review.form import Form
from popcat_backend.storage.records import Segment, TaskState
from popcat_backend.storage.task_folder import TaskFolder
from popcat_backend.studio.project import Project
from popcat_backend.studio.stamps import digest, is_ours, revision_of
from popcat_backend.studio.types import Annotation, Prediction, Task

from popcat.interface.runs import Run, read_run

SETTINGS_FOR_REVIEW = {"polygon_frames", "segment_tracks"}  # These change no label, so they call for no new run.


@dataclass(frozen=True)
class Submit:
    """An annotation, on the video's own task or on one of its segments."""

    annotation: Annotation
    segment: Segment | None

    @property
    def source(self) -> str:
        return f"annotation {self.annotation['id']}"

    @cached_property
    def version(self) -> str:
        return version_of(self.annotation)


def version_of(annotation: Annotation) -> str:
    """A name for an annotation as it is now. Names sort by time."""
    return "".join(filter(str.isdigit, annotation["updated_at"])).ljust(20, "0") + "-" + digest(annotation["result"])


@dataclass
class TaskSnapshot:
    """`submits` are in order of time. `lost_segments` are those whose task has been deleted."""

    project: Project
    task: Task
    state: TaskState
    submits: list[Submit]
    lost_segments: list[Segment]

    @classmethod
    def read(cls, project: Project, task_id: int) -> "TaskSnapshot":
        task, state = project.api.task(project.id, task_id), TaskState.read(project.folder.task(task_id))
        rows = project.api.tasks(project.id, "id", ("data.segment_of", "equal", task_id)) if state.segments else ()
        alive = {row["id"] for row in rows}
        screens = [(task_id, None), *((segment.task, segment) for segment in state.segments if segment.task in alive)]
        submits = [Submit(annotation, segment) for id_, segment in screens for annotation in project.annotations(id_)]
        submits.sort(key=lambda submit: (submit.annotation["updated_at"], submit.annotation["id"]))
        lost = [segment for segment in state.segments if segment.task not in alive]
        return cls(project, task, state, submits, lost)

    @classmethod
    @contextmanager
    def locked(cls, project: Project, task_id: int) -> Iterator["TaskSnapshot"]:
        """Read under the folder's lock, so that neither the record nor the result is newer than the snapshot."""
        with TaskFolder(project.folder.task(task_id)).lock:
            yield cls.read(project, task_id)

    @property
    def id(self) -> int:
        return self.task["id"]

    @cached_property
    def folder(self) -> TaskFolder:
        return TaskFolder(self.project.folder.task(self.id))

    @property
    def rate(self) -> float:
        return self.project.controls.rate(self.task["data"])

    @cached_property
    def submits_key(self) -> str:
        return digest([(submit.source, submit.version) for submit in self.submits])

    @property
    def request(self) -> str:
        """All that the prediction depends on, besides the observations."""
        controls = self.project.controls
        return digest(self.submits_key, self.rate, controls.names, controls.labels)

    @property
    def needs_an_answer(self) -> bool:
        """Whether there is a result, and Label Studio's predictions do not show it with all that was said."""
        return bool(self.state.delivered and (self.state.answered != self.request or self.lost_segments))

    @property
    def setup(self) -> str:
        """All that the observations depend on, besides the models and what people said."""
        project = self.project
        address = self.task["data"].get(project.controls.video_key)
        return digest(address, project.settings.model_dump(exclude=SETTINGS_FOR_REVIEW, exclude_defaults=True))

    @cached_property
    def predictions(self) -> list[Prediction]:
        return self.project.predictions(self.id)

    def keep_submits(self) -> None:
        """So that an annotation is still understood if it changes again before a job has read it."""
        for submit in self.submits:
            self.folder.keep_submit(submit.source, submit.version, submit.annotation)

    def newest_run(self, *, with_polygons: bool = False) -> Run | None:
        """The snapshot must be `locked`."""
        delivered = self.state.delivered
        return read_run(self.folder.revision(delivered), with_polygons=with_polygons) if delivered else None

    def is_by_hand(self, annotation: Annotation) -> bool:
        """Whether an annotation is a video that was labelled in full, without POPCat."""
        form = Form.of(annotation, self.project.controls)
        if form.ticked is False or revision_of(form.result):
            return False
        if form.ticked and not annotation.get("parent_prediction"):
            # With no boxes, Done says that there is nothing in the video. A bare seed is never a finished video.
            return form.has_whole_tracks or not (form.tracks or self.state.delivered)
        is_older = annotation["created_at"] < self.project.connection["created_at"] or annotation.get("import_id")
        if self.state.delivered or not is_older or not (form.has_whole_tracks or annotation.get("parent_prediction")):
            return False
        return not any(map(is_ours, self.predictions))
