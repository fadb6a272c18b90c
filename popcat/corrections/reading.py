"""Turn the edits of any screen into facts, add them to the record, and say how they were read."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from popcat.core import boxes
from popcat.core.matching import IDENTICAL, matching_rows, taken
from popcat.core.tracks import Provenance, Tracks
from popcat.corrections import facts
from popcat.corrections.edits import Edits, Shown
from popcat.corrections.facts import END, EVERY_FRAME, Fact, Move, Renumbered
from popcat.corrections.fixes import way_to
from popcat.corrections.fragments import fragments_of
from popcat.corrections.meetings import doubles
from popcat.corrections.parting import left_behind
from popcat.corrections.pointing import mend, pointed_at
from popcat.corrections.rebase import SAME_BOX, Rebase, ids_by_place, one_box_each
from popcat.corrections.record import Corrections, Submission
from popcat.corrections.said import FIXED
from popcat.errors import InputError
from popcat.formats.text import listed

MOST_NAMED = 6  # Ids in one sentence, which has to fit above the video.


def with_edits(corrections: Corrections, edits: Edits, newest: Shown) -> Corrections:
    """`newest` is the latest result. Raises an `InputError`, and adds nothing, if an edit cannot be followed."""
    reader = _Reader(_with_names_from(newest, corrections), edits, newest)
    reader.accept()
    reader.remove()
    reader.add()
    reader.renumber()
    reader.draw()
    reader.describe()
    reader.finish()
    # A single picture shows too little of the earlier work to keep it standing once it is withdrawn.
    built_on = frozenset() if edits.span is None else edits.shown.known | edits.built_on
    number, reading = reader.corrections.next_number, (*reader.sentences, *edits.remarks)
    submission = Submission(number, edits.source, tuple(reader.facts), edits.span, built_on, reading)
    return reader.corrections.plus(submission, reader.said)


def _with_names_from(newest: Shown, corrections: Corrections) -> Corrections:
    """Tracking may have found a newly drawn object to be one that had an id. From here on it goes by that id."""
    said = corrections.said
    unnamed = said.boxes[np.isin(said.boxes.ids, list(said.unnamed))]
    shown = corrections.renumbered(newest.tracks[newest.tracks.drawn], newest.known)
    moves = [Move(old, EVERY_FRAME, new) for old, new in ids_by_place(unnamed, shown, IDENTICAL).items() if old != new]
    if not moves:
        return corrections
    return corrections.plus(Submission(corrections.next_number, "tracking", (Renumbered(tuple(moves)),)))


class _Reader:
    """The steps of `with_edits`. Each states its facts at once, so that the next one sees their effect."""

    def __init__(self, corrections: Corrections, edits: Edits, newest: Shown) -> None:
        self.corrections, self.edits, self.newest, self.said = corrections, edits, newest, corrections.said
        self.facts, self.sentences = list[Fact](), list[str]()
        self.rebase = Rebase.of(edits.shown, corrections)
        missed = corrections.unknown_to(edits.shown.known)
        # Other work on the same stretch of video, which this screen did not show.
        self.overtaking = [s for s in missed if s.span is not None and _overlap(s.span, edits.span or EVERY_FRAME)]
        self.outdated = bool(self.overtaking) and not edits.from_scratch
        self.renamings, self.new, self.classes = list[Renumbered](), edits.new, dict(edits.classes)

    def state(self, fact: Fact) -> None:
        self.facts.append(fact)
        self.said = fact.applied_to(self.said)

    def say(self, verb: str, ids: Iterable[int], rest: str = "") -> None:
        if numbers := sorted(set(map(int, ids))):
            self.sentences.append(f"{verb} {_listed(numbers)}{rest}.")

    def today(self, rows: Tracks) -> Tracks:
        """Rows of the screen, under the ids that they have after the facts so far."""
        rows = self.rebase.renamed(rows)
        for renaming in self.renamings:
            rows = renaming.of(rows)
        return one_box_each(rows)

    def accept(self) -> None:
        edits, newest = self.edits, self.newest
        if edits.finishes and edits.span and self.outdated and any(s.number in newest.known for s in self.overtaking):
            # Finishing the older copy as it stands would undo what that work has led to.
            result = replace(newest, tracks=newest.tracks.within(edits.span).changed(provenance=Provenance.ACCEPTED))
            standing = Rebase.of(result, self.corrections).standing.without_polygons()
            behind = bool(self.corrections.unknown_to(newest.known))
            self.state(facts.Accepted(standing, newest.generation, edits.span, outdated=behind))
            self.sentences.append(
                "Done was ticked on an older copy, so it finishes the newest result, with your edits."
            )
        elif edits.accepts and not edits.from_scratch:
            standing = self.rebase.standing
            # The editor has one score for a whole track.
            rows = standing.rows_in(newest.tracks)
            standing = standing.changed(
                scores=np.where(rows >= 0, taken(newest.tracks.scores, rows, 0), standing.scores)
            )
            self.state(
                facts.Accepted(standing, edits.shown.generation, edits.span, self.outdated or edits.span is None)
            )

    def newest_today(self) -> Tracks:
        return self.corrections.still_standing(self.newest.tracks, self.newest.known)

    def remove(self) -> None:
        edits = self.edits
        if not len(edits.removed):
            return
        deleted = self.today(edits.removed[np.isin(edits.removed.ids, list(edits.deleted))])
        removed = self.today(edits.removed) if edits.accepts else self.removed_from_own_work()
        fragments = self.fragments(deleted, removed) if edits.finishes is False and edits.accepts else removed[:0]
        removed, fragment_ids = Tracks.concat([removed, fragments]), np.unique(fragments.ids).tolist()
        self.state(facts.Absent(removed, frozenset([*deleted.ids.tolist(), *fragment_ids])))
        if edits.from_scratch and not len(self.newest.tracks):
            # A seed that is taken back before any result says nothing about what lies there.
            self.state(facts.Redrawn(frozenset(removed.ids.tolist())))
            return
        also = f", and {_listed(fragment_ids)} in the same place" if fragment_ids else ""
        self.say("Deleted", np.unique(deleted.ids), also)
        self.say("Shortened", np.setdiff1d(removed.ids, [*np.unique(deleted.ids), *fragment_ids, *self.new]))

    def removed_from_own_work(self) -> Tracks:
        """The person's own earlier work shows a box that they drew, and not the track that has grown from it since."""
        edits, shown = self.edits, self.edits.shown.tracks
        removed = self.today(edits.removed)
        own_and_deleted = np.intersect1d(list(edits.deleted), shown.ids[shown.drawn])
        grown = self.today(edits.removed[np.isin(edits.removed.ids, own_and_deleted)]).ids
        real = Tracks.concat([self.said.boxes, self.newest_today()]).within(edits.span or EVERY_FRAME)
        real = real[real.among(removed) | np.isin(real.ids, grown)]
        return one_box_each(Tracks.concat([real, removed[removed.provenance != Provenance.BRIDGED]]))

    def fragments(self, deleted: Tracks, removed: Tracks) -> Tracks:
        """The boxes of tracks that nobody has touched, and that are pieces of a deleted one."""
        edits, held, standing = self.edits, self.said.boxes, self.rebase.standing
        touched = [held.ids[held.drawn], removed.ids, self.today(edits.drawn).ids, self.today(edits.shaped).ids]
        named = [self.rebase.main_id(id_) for move in edits.moves for id_ in (move.old, move.new)]
        named += [self.rebase.main_id(id_) for id_ in edits.classes]
        others = standing[~np.isin(standing.ids, np.concatenate([*touched, named]))]
        return others[np.isin(others.ids, fragments_of(deleted, others))]

    def add(self) -> None:
        """A new object may be one that the person could not see was tracked, or a deleted track drawn again."""
        edits, said = self.edits, self.said
        added = edits.drawn[np.isin(edits.drawn.ids, list(edits.new))]
        if not len(added):
            return
        tracked = Tracks.concat(rows[np.isin(rows.frames, added.frames)] for rows in (said.boxes, self.newest_today()))
        tracked = one_box_each(tracked[~tracked.among(said.rejected)])
        same = {new: old for new, old in ids_by_place(added, tracked).items() if old not in self.rebase.ids}
        self.renamings.append(Renumbered(tuple(Move(new, EVERY_FRAME, old) for new, old in same.items())))
        self.new -= set(same)
        # It still takes the label that this person gave it.
        for new, old in same.items():
            name = added.class_names[added.classes[added.ids == new][0]]
            if said.classes.get(old, name) != name:
                self.classes[new] = name
        gone = said.rejected[np.isin(said.rejected.ids, list(said.deleted))]
        match = matching_rows(added, Tracks.concat([gone, tracked]), SAME_BOX)
        if redrawn := frozenset(gone.ids[match[(match >= 0) & (match < len(gone))]].tolist()):
            self.state(facts.Redrawn(redrawn))

    def renumber(self) -> None:
        """The joins and splits that were asked for in words. New objects among them have no boxes in the record yet."""
        if not (moves := self.rebase.moves(self.edits.moves) if self.edits.moves else ()):
            return
        for move in moves:
            if move.frames == EVERY_FRAME and move.new not in (other.old for other in moves):
                self.remove_doubles(move.old, move.new)
        fact, drawn = Renumbered(moves), self.today(self.edits.drawn)
        rows = one_box_each(Tracks.concat([self.said.boxes, drawn]))
        if len(clashing := rows[fact.clashes(rows)].in_order()):
            first = clashing[clashing.ids == clashing.ids[0]]
            old, new = first.ids[0], fact.of(first).ids[0]
            frames = " to ".join(dict.fromkeys(str(self.edits.number_of(int(f))) for f in first.frames[[0, -1]]))
            raise InputError(
                f"Track {old} cannot become track {new}: both have a box on frame {frames}. "
                f"Remove one of them there, or swap the two by dragging {new}'s box onto {old}."
            )
        self.move(fact)

    def move(self, fact: Renumbered) -> None:
        self.state(fact)
        self.renamings.append(fact)
        for move in fact.moves:
            start, stop = move.frames.start, move.frames.stop
            when = f" from frame {self.edits.number_of(start)}" if start > 0 else ""
            when += f" up to frame {self.edits.number_of(stop - 1)}" if stop < END else ""
            if Move(move.new, move.frames, move.old) in fact.moves:
                if move.old < move.new:
                    self.sentences.append(f"Swapped {move.old} and {move.new}{when}.")
            elif move.frames == EVERY_FRAME:
                self.sentences.append(f"Joined {move.old} to {move.new}.")
            else:
                self.sentences.append(f"Split {move.old}{when}, as {move.new}.")

    def draw(self) -> None:
        """The boxes that were drawn or dragged, and what the editor showed between them."""
        edits = self.edits
        is_re_run = edits.finishes is False and not self.stays_finished()
        shown, targets = edits.shown.tracks[~edits.shown.tracks.among(edits.removed)], np.full(len(edits.drawn), -1)
        if is_re_run and not edits.from_scratch:
            targets = pointed_at(edits.drawn, shown)
        pointing = self.point(edits.drawn[targets >= 0], shown[targets[targets >= 0]])
        drawn = one_box_each(Tracks.concat([self.today(edits.drawn[targets < 0]), pointing]).with_used_classes())
        drawn = self.around_drawn_boxes(drawn) if edits.span is None else drawn
        shaped = self.shaped() if len(edits.shaped) else edits.shaped
        if is_re_run and edits.accepts and not edits.from_scratch:
            # Whoever reshapes a track's path has said where all of it goes.
            self.part_from_other_objects(drawn[~drawn.among(pointing) & ~np.isin(drawn.ids, shaped.ids)])
        if len(shaped):
            self.state(facts.Shaped(shaped))
        if len(drawn):
            self.state(facts.Drawn(drawn, spreads=is_re_run, unnamed=self.new))
        # Between a track and the box that points elsewhere, the editor shows a slide that nobody meant.
        present = edits.present[~np.isin(edits.present.ids, edits.drawn.ids[targets >= 0])]
        if len(present):
            self.state(facts.Present(self.today(present)))
        if not edits.from_scratch or len(self.newest.tracks):
            self.say("Corrected", np.setdiff1d([*drawn.ids[~drawn.among(pointing)], *shaped.ids], list(self.new)))
            if self.new:
                self.sentences.append(f"Added {len(self.new)} object{'s' if len(self.new) > 1 else ''}.")

    def shaped(self) -> Tracks:
        """The editor's interpolation gives way to what others did since, and to drawn boxes that are not taken back."""
        edits, drawn = self.edits, self.said.boxes[self.said.boxes.drawn]
        since = list(self.corrections.facts_since(edits.shown.known | edits.built_on))
        overruled = self.rebase.shown[self.rebase.overruled]
        if edits.built_on:
            # The person's own earlier work, and what tracking made of it, overrules nothing.
            edited = Tracks.concat(f.boxes for f in since if isinstance(f, facts.Drawn | facts.Shaped | facts.Absent))
            overruled = overruled[
                self.rebase.renamed(overruled).among(edited) | (matching_rows(overruled, edited) >= 0)
            ]
        drawn_since = Tracks.concat(fact.boxes for fact in since if isinstance(fact, facts.Drawn))
        taken_back = drawn.among(self.today(edits.undrawn)) & (matching_rows(drawn, drawn_since, IDENTICAL) < 0)
        shaped = self.today(edits.shaped[~edits.shaped.among(overruled)])
        return shaped[~shaped.among(drawn[~taken_back])]

    def describe(self) -> None:
        """Labels, and the answers to other controls."""
        for id_, name in self.classes.items():
            self.state(facts.Classified(self.id_of(id_), name))
        self.say("Relabelled", map(self.id_of, self.classes))
        for answer in self.edits.answers:
            self.state(replace(answer, id=None if answer.id is None else self.id_of(answer.id)))

    def around_drawn_boxes(self, outlined: Tracks) -> Tracks:
        """A box that a person drew or finished does not shrink with its outline. It only grows, to hold it."""
        held = self.said.boxes
        theirs = held[np.where(held.drawn, ~held.has_polygon, self.said.is_finished(held.frames))]
        rows, xyxy = outlined.rows_in(theirs), outlined.xyxy.copy()
        for row in np.flatnonzero(rows >= 0):
            xyxy[row] = boxes.around(np.vstack([theirs.xyxy[rows[row]].reshape(2, 2), outlined.polygons[row]]))
        return replace(outlined, xyxy=xyxy)

    def id_of(self, id_: int) -> int:
        """Today's id for a whole region of the screen: after a split, that of its first part."""
        rows = Tracks.concat(rows[rows.ids == id_] for rows in (self.edits.shown.tracks, self.edits.drawn))
        return int(self.today(rows[[int(rows.frames.argmin())]]).ids[0]) if len(rows) else id_

    def point(self, drags: Tracks, targets: Tracks) -> Tracks:
        """Mend the ids, and return the dragged boxes under theirs."""
        order = np.argsort(drags.frames, kind="stable")
        ids = np.array([self.id_of(id_) for id_ in drags.ids.tolist()], int)
        for row in order.tolist():
            target = self.today(targets[[row]])
            if target.ids[0] != ids[row] and target.among(self.said.boxes)[0]:
                id_, other, frame = int(ids[row]), int(target.ids[0]), int(drags.frames[row])
                if not len(self.track(id_).on_frame(frame)):
                    self.remove_doubles(id_, other)
                self.move(Renumbered(moves := mend(self.said.boxes, id_, other, frame)))
                if len(moves) == 1:
                    ids[ids == other] = id_
        return replace(drags, ids=ids)

    def track(self, id_: int) -> Tracks:
        return self.said.boxes[self.said.boxes.ids == id_]

    def remove_doubles(self, id_: int, other: int) -> None:
        """Two tracks of one object may overlap in time. Before they are joined, one box of each pair has to go."""
        said = self.said
        # What someone has shaped, outlined or finished counts as drawn, and stays.
        is_settled = (said.generations == FIXED) | said.is_finished(said.boxes.frames)
        held = said.boxes.changed(provenance=np.where(is_settled, Provenance.DRAWN, said.boxes.provenance))
        if not self.edits.finishes and len(spare := doubles(held[held.ids == id_], held[held.ids == other])):
            self.state(facts.Absent(spare))
            frames = f"{len(spare)} frame{'s' if len(spare) > 1 else ''}"
            self.sentences.append(f"Kept one box where {_listed(sorted((id_, other)))} had two, on {frames}.")

    def part_from_other_objects(self, drags: Tracks) -> None:
        """A track that is dragged back from another object leaves that object its boxes, under a new id."""
        for id_, own in drags.by_id():
            if frames := left_behind(self.track(id_), own[:1]):
                highest = max(self.said.highest_id, self.newest.highest_id, int(drags.ids.max()))
                self.move(Renumbered((Move(id_, frames, highest + 1),)))
                self.state(facts.Present(way_to(own[:1], self.track(id_))))

    def stays_finished(self) -> bool:
        """Whether someone else ticked Done after this screen was made."""
        finishing = (s for s in self.overtaking if any(isinstance(f, facts.Finished) and f.done for f in s.facts))
        others = any(s.source != self.edits.source and s.number not in self.edits.built_on for s in finishing)
        return others and any(_overlap(span, self.edits.span or EVERY_FRAME) for span in self.said.finished)

    def finish(self) -> None:
        edits = self.edits
        if edits.span is None or edits.finishes is None:
            return
        if not edits.finishes and self.stays_finished():
            self.sentences.insert(0, "An older copy was submitted after Done. Done stands, with that copy's edits.")
            return
        by_others = any(s.source != edits.source and s.number not in edits.built_on for s in self.overtaking)
        if self.outdated and by_others and not edits.finishes:
            self.sentences.insert(0, "An older copy was submitted: its edits are on top of the newer ones.")
        if not edits.finishes and any(_overlap(span, edits.span) for span in self.said.finished):
            self.sentences.insert(0, "It was Done, and is open again.")
        self.state(facts.Finished(edits.span, edits.finishes))


def _overlap(first: range, second: range) -> bool:
    return max(first.start, second.start) < min(first.stop, second.stop)


def _listed(ids: list[int]) -> str:
    return listed([str(id_) for id_ in ids], MOST_NAMED)
