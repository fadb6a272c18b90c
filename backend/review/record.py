"""Bring a video's record of corrections up to date with every screen's submits."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count

import numpy as np
from popcat_backend.review import format_1
from popcat_backend.review.compare import Editor, compare, with_skipped_pictures
from popcat_backend.review.compare_polygons import compare_polygons
from popcat_backend.review.form import Form
from popcat_backend.review.notes import plan_of
from popcat_backend.review.snapshot import Submit, TaskSnapshot, version_of
from popcat_backend.review.starts import Start, Starts, original_of
from popcat_backend.storage.records import Ledger, ReadSubmit
from popcat_backend.studio.polygon_project import PolygonTask, submitted_polygon_tasks
from popcat_backend.studio.stamps import digest, revision_of, track_of
from popcat_backend.studio.types import Annotation

from popcat.errors import InputError
from popcat.interface.corrections import (
    EVERY_FRAME,
    Corrections,
    Edits,
    Shown,
    check_boxes,
    in_the_picture,
    with_edits,
    with_size,
)
from popcat.interface.editor import Player
from popcat.interface.runs import Run
from popcat.interface.tracks import Tracks, matching_rows
from popcat.interface.videos import Video

POLYGON_SOURCE = "polygon annotation {}"
# Where each annotation was submitted, by its source.
Screens = dict[str, Submit | PolygonTask]


def updated_record(snapshot: TaskSnapshot, video: Video, newest: Run | None) -> tuple[Corrections, Ledger]:
    """Read what is new, in order of time, and withdraw what has been deleted.

    The snapshot must be `locked`: a submit that an older one lacks would pass for deleted.
    """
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
        self.starts = Starts(snapshot, self.ledger)

    def catch_up(self) -> None:
        self.snapshot.keep_submits()
        screens: Screens = {submit.source: submit for submit in self.snapshot.submits}
        changed_polygons, unchanged_polygons = self._polygon_submits()
        screens |= changed_polygons
        deleted = self.ledger.submits.keys() - screens.keys() - unchanged_polygons
        self._forget_refusals_of_another_config()
        if deleted:
            self._withdraw(deleted, screens)
        if self.newest and not self.ledger.record and not self.ledger.deliveries:
            self._start_from_format_1(self.newest, screens)
        self._read_all(screens)
        for source in deleted:
            del self.ledger.submits[source]

    def _polygon_submits(self) -> tuple[Screens, set[str]]:
        """The annotations of polygon tasks that have changed, which are fetched, and the sources of the others."""
        project, ledger = self.snapshot.project, self.ledger
        tasks, changed, unchanged = submitted_polygon_tasks(project, self.snapshot.id), Screens(), set[str]()
        for task in tasks:
            if ledger.polygon_tasks.get(task.id) == task.updated_at:
                unchanged.update(source for source, read in ledger.submits.items() if read.polygon_task == task.id)
                continue
            for annotation in project.annotations(task.id):
                source = POLYGON_SOURCE.format(annotation["id"])
                changed[source] = task
                self.folder.keep_submit(source, version_of(annotation), annotation)
        ledger.polygon_tasks = {task.id: task.updated_at for task in tasks}
        return changed, unchanged

    def _forget_refusals_of_another_config(self) -> None:
        """Only a mended config or setting gives a refused submit another try: its ids may have gone to others."""
        config = digest(self.snapshot.project.controls.labels, self.snapshot.rate, self.snapshot.setup)
        for read in self.ledger.submits.values() if config != self.ledger.config else ():
            read.is_to_retry = read.refused is not None
        self.ledger.config = config

    def _withdraw(self, deleted: set[str], screens: Screens) -> None:
        """Drop what deleted annotations said, unless a submit that stands, read or not, was made from it."""
        needed = set[int]()
        for source in screens.keys() - self.ledger.submits.keys():
            if isinstance(submit := screens[source], Submit):
                posted = self.folder.posted(revision_of(submit.annotation["result"]))
                needed.update(posted.submissions if posted else ())
                needed.update(self.corrections.numbers_of(original_of(source, submit.annotation)))
        # An annotation that was deleted earlier may have been kept for one that has now gone too.
        self.ledger.deleted = sorted({*self.ledger.deleted, *deleted} - screens.keys())
        self.corrections = self.corrections.without(self.ledger.deleted, needed)

    def _start_from_format_1(self, newest: Run, screens: Screens) -> None:
        self.corrections = format_1.first_record(self.snapshot, newest)
        self._read_all({source: screens[source] for source in format_1.sources_behind(self.snapshot)})
        self.corrections = format_1.with_result_adopted(self.corrections, newest)
        self.ledger.deliveries[newest.folder.name] = self.snapshot.state.delivered_at

    def _read_all(self, screens: Screens) -> None:
        unread = [
            (version, source)
            for source in screens
            for version in self.folder.submit_versions(source)
            if self.ledger.submits.get(source, ReadSubmit()).has_yet_to_read(version)
        ]
        for version, source in sorted(unread):
            self._read(source, version, screens[source])

    def _read(self, source: str, version: str, screen: Submit | PolygonTask) -> None:
        """Add one version of an annotation to the record, or note why it is refused."""
        annotation, earlier = self.folder.submit(source, version), self.ledger.submits.get(source, ReadSubmit())
        corrections = self.corrections
        try:
            if isinstance(screen, Submit):
                edits, read = self._video_edits(replace(screen, annotation=annotation))
            else:
                edits, read = self._polygon_edits(source, annotation, screen)
            is_first_seed = read.kind == "seed" and not self.corrections.submissions and not self.newest
            if len(edits.drawn) or is_first_seed:
                check_boxes(edits.drawn, self.video)
            self.corrections = with_edits(self.corrections, edits, self.newest.shown if self.newest else Shown())
            read.followed, read.refused, read.refusal = [*earlier.followed, version], None, ""
            read.finished = read.finished if edits.finishes is None else edits.finishes
        except InputError as error:
            self.corrections, read = corrections, earlier
            read.refused, read.refusal = version, str(error)
        read.is_to_retry, read.polygon_task = False, screen.id if isinstance(screen, PolygonTask) else None
        self.ledger.submits[source] = read

    def _video_edits(self, submit: Submit) -> tuple[Edits, ReadSubmit]:
        form = Form.of(submit.annotation, self.snapshot.project.controls)
        start = self._meant_start(submit, form)
        editor = self._editor(submit, start, form)
        edits, ids = compare(submit.source, start, form, editor)
        if self.newest and edits.accepts and self.newest.shown.known == edits.shown.known:
            edits = with_skipped_pictures(edits, self.newest.tracks, editor)
        if start.source:
            edits = replace(edits, built_on=self.corrections.numbers_of(start.source))
        if not edits.finishes:
            are_points = np.isin(edits.drawn.ids, list(edits.new)) | (start.read.kind == "seed")
            edits = replace(edits, drawn=with_size(edits.drawn, self.snapshot.project.settings.box_size, are_points))
        elif start.read.kind == "by hand":
            edits = self._within_the_picture(edits)
        if start.read.result_is_lost and not start.is_update:
            edits = self._with_missing_tracks_deleted(edits)
        return edits, start.read.model_copy(update={"ids": start.read.ids | ids})

    def _meant_start(self, submit: Submit, form: Form) -> Start:
        """Ticking Done or Re-run turns a seed into a finished video, and back."""
        start = self.starts.of_video(submit, self.corrections.numbers)
        # Done on a seed that a result has come from is meant for that result, which the seed does not show.
        if start.read.kind == "seed" and not self.newest and self.snapshot.is_by_hand(submit.annotation):
            return replace(start, read=start.read.model_copy(update={"kind": "by hand"}))
        if start.read.kind == "by hand" and start.source == submit.source and form.ticked is False:
            # What the editor interpolated would otherwise stay, and leave nothing to track.
            self.corrections = self.corrections.without([submit.source])
            return Start([], ReadSubmit(kind="seed"))
        return start

    def _editor(self, submit: Submit, start: Start, form: Form) -> Editor:
        tracks = {*self.corrections.said.classes, *(np.unique(self.newest.tracks.ids).tolist() if self.newest else ())}
        regions = [*Form(start.result, form.controls).tracks.values(), *form.tracks.values()]
        taken = [track_of(region) for region in regions]
        if start.read.kind != "review":
            # On a seed, a person may give an object any id.
            taken += [plan_of(region, form.fields.get(name, ""), None).track for name, region in form.tracks.items()]
        frames = submit.segment.frames if submit.segment else EVERY_FRAME
        return Editor(Player(self.video, self.snapshot.rate), frames, frozenset(tracks), self._new_ids(taken))

    def _new_ids(self, taken: Iterable[int | None]) -> Iterator[int]:
        highest = [self.corrections.said.highest_id, self.newest.highest_id if self.newest else 0]
        return count(max([*highest, *filter(None, taken)]) + 1)

    def _within_the_picture(self, edits: Edits) -> Edits:
        """People often end a track by dragging its box out of the picture, which is no reason to refuse their work."""
        drawn, shaped = (rows[in_the_picture(rows, self.video)] for rows in (edits.drawn, edits.shaped))
        shown = edits.shown.tracks
        moved_out = shown[shown.among(edits.shaped) & ~shown.among(shaped)]
        return replace(edits, drawn=drawn, shaped=shaped, removed=Tracks.concat([edits.removed, moved_out]))

    def _with_missing_tracks_deleted(self, edits: Edits) -> Edits:
        """With nothing to compare a review with, a track that the record has and the review lacks was deleted."""
        held = self.corrections.said.labelled.within(edits.span or EVERY_FRAME)
        gone = held[matching_rows(held, Tracks.concat([edits.shown.tracks, edits.drawn])) < 0]
        return replace(edits, removed=gone, deleted=frozenset(np.setdiff1d(gone.ids, edits.shown.tracks.ids).tolist()))

    def _polygon_edits(self, source: str, annotation: Annotation, task: PolygonTask) -> tuple[Edits, ReadSubmit]:
        start, result = self.starts.of_polygons(source, annotation, task), annotation["result"] or []
        new_ids = self._new_ids(map(track_of, start.result))
        edits, ids = compare_polygons(source, start.result, result, start.read, task.frame, self.video.size_wh, new_ids)
        return edits, start.read.model_copy(update={"ids": start.read.ids | ids})
