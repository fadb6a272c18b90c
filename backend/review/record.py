"""Bring a video's record of corrections up to date with every screen's submits."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import count

import numpy as np
from popcat_backend.review import format_1
from popcat_backend.review.compare import Editor, Start, compare
from popcat_backend.review.compare_polygons import compare_polygons
from popcat_backend.review.form import Form
from popcat_backend.review.notes import plan_of
from popcat_backend.review.snapshot import Submit, TaskSnapshot, version_of
from popcat_backend.storage.records import Ledger, PostedPolygons, ReadSubmit
from popcat_backend.studio.polygon_project import PolygonTask, submitted_polygon_tasks
from popcat_backend.studio.stamps import is_ours, revision_of, track_of
from popcat_backend.studio.types import Annotation, Region

from popcat.errors import InputError
from popcat.interface.corrections import EVERY_FRAME, Corrections, Edits, Shown, check_boxes, with_edits, with_size
from popcat.interface.editor import Player
from popcat.interface.runs import Run
from popcat.interface.tracks import Tracks, matching_rows
from popcat.interface.videos import Video

POLYGON_SOURCE = "polygon annotation {}"


def updated_record(snapshot: TaskSnapshot, video: Video, newest: Run | None) -> tuple[Corrections, Ledger]:
    """Read what is new, in order of time, and withdraw what has been deleted. Call it under the folder's lock."""
    reader = _RecordReader(snapshot, video, newest)
    before = reader.ledger.model_copy(deep=True)
    reader.catch_up()
    if reader.ledger != before:
        snapshot.folder.write_record(reader.ledger, reader.corrections)
    return reader.corrections, reader.ledger


class _RecordReader:
    def __init__(self, snapshot: TaskSnapshot, video: Video, newest: Run | None) -> None:
        self.snapshot, self.folder, self.video, self.newest = snapshot, snapshot.folder, video, newest
        self.ledger, self.corrections = self.folder.read_record()

    def catch_up(self) -> None:
        snapshot, ledger = self.snapshot, self.ledger
        snapshot.keep_submits()
        screens: dict[str, Submit | PolygonTask] = {submit.source: submit for submit in snapshot.submits}
        polygon_tasks, standing = submitted_polygon_tasks(snapshot.project, snapshot.id), set(screens)
        for task in polygon_tasks:
            if ledger.polygon_tasks.get(task.id) == task.updated_at:
                standing.update(source for source, read in ledger.submits.items() if read.polygon_task == task.id)
                continue
            for annotation in snapshot.project.annotations(task.id):
                screens[source := POLYGON_SOURCE.format(annotation["id"])] = task
                self.folder.keep_submit(source, version_of(annotation), annotation)
        ledger.polygon_tasks = {task.id: task.updated_at for task in polygon_tasks}
        if withdrawn := ledger.submits.keys() - standing - screens.keys():
            self.corrections = self.corrections.without(withdrawn)
        if self.newest and not ledger.record and not ledger.deliveries:
            self.corrections = format_1.first_record(snapshot, self.newest)
            self._read_all({source: screens[source] for source in format_1.sources_behind(snapshot)})
            self.corrections = format_1.with_result_adopted(self.corrections, self.newest)
            ledger.deliveries[self.newest.folder.name] = snapshot.state.delivered_at
        self._read_all(screens)
        ledger.submits = {source: read for source, read in ledger.submits.items() if source not in withdrawn}

    def _read_all(self, screens: dict[str, Submit | PolygonTask]) -> None:
        for version, source in sorted((v, name) for name in screens for v in self._unread(name)):
            self._read(source, version, screens[source])

    def _unread(self, source: str) -> list[str]:
        """A version that was refused is tried again, as the config may have been mended, until a newer one comes."""
        read = self.ledger.submits.get(source, ReadSubmit())
        return [
            v for v in self.folder.submit_versions(source) if v > (read.version or "") and v >= (read.refused or "")
        ]

    def _read(self, source: str, version: str, screen: Submit | PolygonTask) -> None:
        annotation, earlier = self.folder.submit(source, version), self.ledger.submits.get(source, ReadSubmit())
        try:
            if isinstance(screen, Submit):
                edits, read = self._video_edits(replace(screen, annotation=annotation))
            else:
                edits, read = self._polygon_edits(source, annotation, screen)
            if len(edits.drawn) or not (read.kind != "seed" or self.corrections.submissions or self.newest):
                check_boxes(edits.drawn, self.video)
            self.corrections = with_edits(self.corrections, edits, self.newest.shown if self.newest else Shown())
            finished = read.finished if edits.finishes is None else edits.finishes
            read = read.model_copy(update={"version": version, "finished": finished, "refused": None, "refusal": ""})
        except InputError as error:
            read = earlier.model_copy(update={"refused": version, "refusal": str(error)})
        read.polygon_task = screen.id if isinstance(screen, PolygonTask) else None
        self.ledger.submits[source] = read

    def _earlier_version(self, source: str, annotation: Annotation) -> tuple[str, list[Region], ReadSubmit] | None:
        """What an annotation held before this update, or what the one that it was copied from holds."""
        parent = f"{source.rpartition(' ')[0]} {annotation.get('parent_annotation')}"
        for name in (source, parent):
            if (read := self.ledger.submits.get(name)) and read.version:
                return name, self.folder.submit(name, read.version)["result"] or [], read
        return None

    def _new_ids(self, *at_least: int) -> Iterator[int]:
        return count(
            max([self.corrections.said.highest_id, self.newest.highest_id if self.newest else 0, *at_least]) + 1
        )

    def _video_edits(self, submit: Submit) -> tuple[Edits, ReadSubmit]:
        snapshot, controls, said = self.snapshot, self.snapshot.project.controls, self.corrections.said
        form, built_on = Form.of(submit.annotation, controls), frozenset[int]()
        if form.ticked is False and self.ledger.submits.get(submit.source, ReadSubmit()).kind == "by hand":
            # It was taken for a finished video, and is meant as a seed.
            self.corrections = self.corrections.without([submit.source])
            start = Start(Form([], controls), ReadSubmit(kind="seed"))
        elif earlier := self._earlier_version(submit.source, submit.annotation):
            source, result, read = earlier
            start = Start(Form(result, controls), read, is_update=True)
            built_on = frozenset(s.number for s in self.corrections.submissions if s.source == source)
            # Done on a seed that a result has come from is meant for that result, which the seed does not show.
            if read.kind == "seed" and not self.newest and snapshot.is_by_hand(submit.annotation):
                start = replace(start, read=read.model_copy(update={"kind": "by hand"}))
        else:
            start = self._start_of(submit, form)
        tracks = {*said.classes, *(np.unique(self.newest.tracks.ids).tolist() if self.newest else ())}
        named = (
            [plan_of(region, form.fields.get(name, ""), None).track for name, region in form.tracks.items()]
            if start.read.kind != "review"
            else []
        )
        posted = map(track_of, [*start.form.tracks.values(), *form.tracks.values()])
        new_ids = self._new_ids(*filter(None, [*named, *posted]))
        frames = submit.segment.frames if submit.segment else EVERY_FRAME
        editor = Editor(Player(self.video, snapshot.rate), frames, frozenset(tracks), new_ids)
        edits, ids = compare(submit.source, start, form, editor)
        drawn = with_size(
            edits.drawn,
            snapshot.project.settings.box_size,
            np.isin(edits.drawn.ids, list(edits.new)) | (start.read.kind == "seed"),
        )
        edits = replace(edits, drawn=drawn if not edits.finishes else edits.drawn, built_on=built_on)
        return self._against_lost_result(edits, start), start.read.model_copy(update={"ids": ids})

    def _start_of(self, submit: Submit, form: Form) -> Start:
        """What a new annotation was copied from: one of our results, someone else's prediction, or nothing."""
        annotation, controls = submit.annotation, form.controls
        if self.snapshot.is_by_hand(annotation):
            return Start(Form([], controls), ReadSubmit(kind="by hand"))
        revision, parent = revision_of(form.result), None
        posted = self.folder.posted(revision)
        if not posted and (revision or annotation.get("parent_prediction")):
            predictions = self.snapshot.project.predictions(annotation["task"])
            same = (p for p in predictions if revision and revision_of(p["result"]) == revision)
            parent = next(
                same,
                None
                if revision
                else next((p for p in predictions if p["id"] == annotation.get("parent_prediction")), None),
            )
            if parent and is_ours(parent) and not revision:
                posted = self.folder.posted(self._delivered_when_opened(annotation))
        if posted:
            read = ReadSubmit(kind="review", known=posted.submissions, generation=posted.generation)
            return Start(Form(posted.shown_in(submit.segment), controls), read)
        # The data folder does not have that result. Boxes that came from a prediction are still not a person's.
        predicted = [r for r in form.tracks.values() if revision_of([r]) or r.get("origin", "manual") != "manual"]
        if not parent and not predicted:
            return Start(Form([], controls), ReadSubmit(kind="seed"))
        unnoted: list[Region] = [{**region, "meta": {}} for region in predicted]
        read = ReadSubmit(kind="review", known=sorted(self.corrections.numbers), result_is_lost=parent is None)
        return Start(Form(parent["result"] if parent else unnoted, controls), read)

    def _delivered_when_opened(self, annotation: Annotation) -> str | None:
        """Which version of the prediction a copy came from, where none of its regions is left to say."""
        opened = datetime.fromisoformat(annotation["created_at"]).timestamp() - (annotation.get("lead_time") or 0)
        deliveries = sorted(self.ledger.deliveries, key=self.ledger.deliveries.__getitem__)
        earlier = [revision for revision in deliveries if self.ledger.deliveries[revision] <= opened]
        return earlier[-1] if earlier else deliveries[0] if deliveries else self.snapshot.state.delivered

    def _against_lost_result(self, edits: Edits, start: Start) -> Edits:
        """With nothing to compare a review with, a track that the record has and the review lacks was deleted."""
        if not start.read.result_is_lost or start.is_update:
            return edits
        held = self.corrections.said.labelled.within(edits.span or EVERY_FRAME)
        gone = held[(matching_rows(held, Tracks.concat([edits.shown.tracks, edits.drawn])) < 0)]
        return replace(edits, removed=gone, deleted=frozenset(np.setdiff1d(gone.ids, edits.shown.tracks.ids).tolist()))

    def _polygon_edits(self, source: str, annotation: Annotation, task: PolygonTask) -> tuple[Edits, ReadSubmit]:
        result = annotation["result"] or []
        if earlier := self._earlier_version(source, annotation):
            _, before, read = earlier
        else:
            ours = next(filter(is_ours, self.snapshot.project.predictions(task.id, task.project)), None)
            before = ours["result"] if ours else []
            revision = revision_of(result) or revision_of(before)
            posted = PostedPolygons.read(self.folder.revision(revision)) if revision else PostedPolygons()
            # The task's prediction may have been updated while the editor was open.
            before, read = posted.regions.get(task.frame, before), ReadSubmit(kind="review", known=posted.submissions)
        new_ids = self._new_ids(*filter(None, map(track_of, before)))
        edits, ids = compare_polygons(source, before, result, read, task.frame, self.video.size_wh, new_ids)
        return edits, read.model_copy(update={"ids": ids})
