"""What a person had in front of them when they began a submit. Label Studio does not say, so it is worked out."""

from dataclasses import dataclass
from datetime import datetime

import orjson
from popcat_backend.review.form import Form
from popcat_backend.review.snapshot import Submit, TaskSnapshot
from popcat_backend.storage.records import Ledger, Posted, PostedPolygons, ReadSubmit
from popcat_backend.studio.polygon_project import PolygonTask
from popcat_backend.studio.stamps import is_ours, revision_of, track_of
from popcat_backend.studio.types import Annotation, Prediction, Region


@dataclass(frozen=True)
class Start:
    """The regions that a person started from, and what is known of them.

    `source` is set where they are an annotation's: this one's last version, or the one that it was copied from.
    """

    result: list[Region]
    read: ReadSubmit
    source: str | None = None

    @property
    def is_update(self) -> bool:
        return self.source is not None


@dataclass(frozen=True)
class Starts:
    snapshot: TaskSnapshot
    ledger: Ledger

    def of_video(self, submit: Submit, in_record: frozenset[int]) -> Start:
        """`in_record` is the numbers of the submissions so far."""
        annotation, form = submit.annotation, Form.of(submit.annotation, self.snapshot.project.controls)
        if earlier := self._earlier_version(submit.source, annotation):
            return earlier
        if self.snapshot.is_by_hand(annotation):
            return Start([], ReadSubmit(kind="by hand"))
        posted = self.snapshot.folder.posted(revision_of(form.result))
        parent = None if posted else self._parent_prediction(annotation)
        if posted := posted or self._posted_without_stamps(annotation, form, parent):
            read = ReadSubmit(kind="review", known=posted.submissions, generation=posted.generation)
            return Start(posted.shown_in(submit.segment), read)

        # The data folder does not have that result. Boxes that came from a prediction are still not a person's.
        read = ReadSubmit(kind="review", known=sorted(in_record), result_is_lost=parent is None)
        if parent:
            return Start(parent["result"], read)
        predicted = [r for r in form.tracks.values() if revision_of([r]) or r.get("origin", "manual") != "manual"]
        if predicted:
            return Start([{**region, "meta": {}} for region in predicted], read)
        return Start([], ReadSubmit(kind="seed"))

    def of_polygons(self, source: str, annotation: Annotation, task: PolygonTask) -> Start:
        if earlier := self._earlier_version(source, annotation):
            return earlier
        ours = next(filter(is_ours, self.snapshot.project.predictions(task.id, task.project)), None)
        current = ours["result"] if ours else []
        # The task's prediction may have been updated while the editor was open.
        revision = revision_of(annotation["result"]) or revision_of(current)
        posted = PostedPolygons.read(self.snapshot.folder.revision(revision)) if revision else PostedPolygons()
        return Start(posted.regions.get(task.frame, current), ReadSubmit(kind="review", known=posted.submissions))

    def _earlier_version(self, source: str, annotation: Annotation) -> Start | None:
        """What an annotation held before this update, or what the one that it was copied from held then."""
        folder = self.snapshot.folder
        if (read := self.ledger.submits.get(source)) and read.version:
            return Start(folder.submit(source, read.version)["result"] or [], read, source)
        original = original_of(source, annotation)
        if (read := self.ledger.submits.get(original)) and read.followed:
            # The original may have been updated since it was copied, and the copy does not undo that.
            results = [folder.submit(original, version)["result"] or [] for version in reversed(read.followed)]
            copied = _details(annotation["result"] or [])
            return Start(min(results, key=lambda result: len(_details(result) ^ copied)), read, original)
        return None

    def _parent_prediction(self, annotation: Annotation) -> Prediction | None:
        """Ours is updated in place, so it counts only while it is the version that the regions are stamped with."""
        revision, parent = revision_of(annotation["result"]), annotation.get("parent_prediction")
        for prediction in self.snapshot.project.predictions(annotation["task"]) if revision or parent else ():
            if revision_of(prediction["result"]) == revision if revision else prediction["id"] == parent:
                return prediction
        return None

    def _posted_without_stamps(self, annotation: Annotation, form: Form, parent: Prediction | None) -> Posted | None:
        """Our result of the time, for a copy whose regions were all deleted, or lost their stamps in a script."""
        has_our_tracks = form.has_whole_tracks and any(track_of(r) is not None for r in form.tracks.values())
        if revision_of(form.result) or not (is_ours(parent) if parent else has_our_tracks):
            return None
        opened = datetime.fromisoformat(annotation["created_at"]).timestamp() - (annotation.get("lead_time") or 0)
        delivered_at = self.ledger.deliveries
        revisions = sorted(delivered_at, key=delivered_at.__getitem__) or [self.snapshot.state.delivered or ""]
        earlier = [revision for revision in revisions if delivered_at.get(revision, 0) <= opened]
        return self.snapshot.folder.posted(earlier[-1] if earlier else revisions[0])


def original_of(source: str, annotation: Annotation) -> str:
    """The source of the annotation that this one was duplicated from. If there is none, no source has this name."""
    return f"{source.rpartition(' ')[0]} {annotation.get('parent_annotation')}"


def _details(result: list[Region]) -> set[bytes]:
    """Each keyframe, label, outline, answer and note, to count what two results differ in."""
    details = set()
    for region in result:
        value = dict(region.get("value") or {})
        for part in [*(value.pop("sequence", None) or ()), value, region.get("meta")]:
            details.add(orjson.dumps([region.get("id"), part], option=orjson.OPT_SORT_KEYS))
    return details
