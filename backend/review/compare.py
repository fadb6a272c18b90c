"""Compare a submit of the video editor with what that person started from, region by region."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from popcat_backend.review.form import Form
from popcat_backend.review.keyframes import Change, change_of_seed, change_of_track, is_same
from popcat_backend.review.notes import Plan, plan_of, remark_in
from popcat_backend.review.starts import Start
from popcat_backend.studio.stamps import track_of
from popcat_backend.studio.types import Region

from popcat.errors import InputError
from popcat.interface.corrections import END, STILL_ON_IT, Answered, Edits, Move, Renumbered, Shown, one_box_each
from popcat.interface.editor import NOTE, Keyframes, Player, label_of
from popcat.interface.tracks import Provenance, Tracks, boxes, nearest_in_time


@dataclass(frozen=True)
class Editor:
    """`frames` are those that the task is for. `tracks` are the ids that a command may name. `new_ids` are free."""

    player: Player
    frames: range
    tracks: frozenset[int]
    new_ids: Iterator[int]


def compare(source: str, start: Start, form: Form, editor: Editor) -> tuple[Edits, dict[str, int]]:
    """The edits, and the track of each region. Raises an `InputError` for anything that cannot be followed."""
    form.check(finished=True)
    comparison = _Comparison(start, Form(start.result, form.controls), form, editor)
    return comparison.edits(source), comparison.ids


def with_skipped_pictures(edits: Edits, result: Tracks, editor: Editor) -> Edits:
    """At a low rate, a track of `result` may begin or end between two of the player's frames.

    Nobody can see those boxes, so they are left or removed with the one beside them.
    """
    pictures, shown = editor.player.shown, edits.shown.tracks
    skipped = result[~np.isin(result.frames, pictures)].within(editor.frames)
    skipped = skipped[~skipped.among(shown) & np.isin(skipped.ids, shown.ids)].without_polygons()
    if not len(skipped):
        return edits
    beside = shown[nearest_in_time(skipped, shown)]
    is_near = np.abs(skipped.frames - beside.frames) < np.diff(pictures, append=len(editor.player.video)).max()
    return replace(
        edits,
        shown=replace(edits.shown, tracks=_joined([shown, skipped[is_near]])),
        removed=_joined([edits.removed, skipped[is_near & beside.among(edits.removed)]]),
    )


@dataclass
class _Comparison:
    """`before` is the regions of `start`. The fields with defaults are gathered while the regions are compared."""

    start: Start
    before: Form
    form: Form
    editor: Editor
    ids: dict[str, int] = field(default_factory=dict)
    new: set[int] = field(default_factory=set)
    moves: list[Move] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def edits(self, source: str) -> Edits:
        before, after, read = self.before.tracks, self.form.tracks, self.start.read
        for name, region in before.items():
            own = read.ids.get(name, track_of(region))
            self.ids[name] = next(self.editor.new_ids) if own is None else own
        shown = {name: self._shown(region) for name, region in before.items()}
        finishes = self._finishes()
        self.form.check(finished=bool(finishes))
        # Done on one's own earlier corrections finishes what they led to, and not the editor's picture of them.
        is_own_open_review = self.start.is_update and read.kind == "review" and not read.finished
        as_shown = bool(finishes) and not is_own_open_review

        # The regions that were there, changed or deleted; then the new ones, which may join what stays of those.
        changes = [self._changed(before[name], region, as_shown) for name, region in after.items() if name in before]
        changes += [Change(removed=rows) for name, rows in shown.items() if name not in after]
        tracks, removed = _joined(shown.values()), _joined(change.removed for change in changes)
        staying = tracks[~tracks.among(removed)]
        changes += [self._added(region, staying, as_shown) for name, region in after.items() if name not in before]
        relabelled = (name for name in after.keys() & before if _label(before[name]) != label_of(after[name]))
        return Edits(
            source,
            Shown(one_box_each(tracks), frozenset(read.known), read.generation),
            span=self.editor.frames,
            accepts=read.kind == "review" and not self.start.is_update,
            drawn=_joined(change.drawn for change in changes),
            shaped=_joined(change.shaped for change in changes).within(self.editor.frames),
            present=_joined(change.present for change in changes).within(self.editor.frames),
            removed=_joined(change.removed for change in changes).within(self.editor.frames),
            undrawn=_joined(change.undrawn for change in changes),
            deleted=frozenset(self.ids[name] for name in before.keys() - after),
            new=frozenset(self.new),
            moves=tuple(dict.fromkeys(self.moves)),
            classes={self.ids[name]: label_of(after[name]) for name in sorted(relabelled)},
            answers=tuple(self._answers()),
            finishes=finishes,
            from_scratch=read.kind != "review",
            remarks=tuple(self.remarks),
            number_of=self.editor.player.number_of,
        )

    def _finishes(self) -> bool | None:
        """True for Done, false for a re-run, and None to leave that as it is."""
        ticked, kind = self.form.ticked, self.start.read.kind
        if kind == "by hand":
            return ticked is not False
        if kind == "seed":
            if ticked and self.editor.tracks:
                self.remarks.append("Done on the seed finishes nothing. Tick it on a copy of the prediction.")
            return None if ticked or self.start.is_update else False
        if ticked is not None:
            return ticked
        if self._is_edited():
            return False
        return None if self.start.is_update else True

    def _is_edited(self) -> bool:
        before, after = self.before, self.form
        if before.tracks.keys() != after.tracks.keys() or before.answers != after.answers:
            return True
        return any(
            not is_same(self._keys(old), self._keys(new))
            or (_label(old), self._plan(before, old)) != (_label(new), self._plan(after, new))
            for old, new in ((before.tracks[name], region) for name, region in after.tracks.items())
        )

    def _keys(self, region: Region) -> Keyframes:
        return Keyframes.of(region["value"], self.editor.player)

    def _plan(self, form: Form, region: Region) -> Plan:
        """A copy of one of our regions has the original's number written on it, and is still a new object."""
        written = (region.get("meta") or {}).get("popcat_track", track_of(region))
        return plan_of(region, form.fields.get(region["id"], ""), written)

    def _named(self, rows: Tracks, region: Region) -> Tracks:
        return rows.changed(ids=self.ids[region["id"]], class_names=(_label(region) or "object",))

    def _shown(self, region: Region) -> Tracks:
        """The boxes that a region stood for before. `Edits.accepts` explains their provenance."""
        keys, read = self._keys(region), self.start.read
        is_seed = read.kind == "seed" or (read.kind == "by hand" and not read.finished)
        rows = keys.drawn() if is_seed else keys.played()
        if self.start.is_update:
            kind = Provenance.DRAWN if track_of(region) is None else Provenance.ACCEPTED
            rows = rows.changed(provenance=np.where(rows.among(keys.drawn()), kind, Provenance.BRIDGED))
        return self._named(rows, region).changed(scores=_score(region)).within(self.editor.frames)

    def _change(self, before: Keyframes | None, region: Region, as_shown: bool) -> Change:
        after, read = self._keys(region), self.start.read
        if read.kind == "review" or (as_shown and read.finished):
            return change_of_track(before, after, as_shown=as_shown)
        change = change_of_seed(before, after)
        if before is None and region.get("origin", "manual") != "manual" and as_shown:
            # Someone else's prediction that a person finished: its keyframes were not drawn.
            change = Change()
        return replace(change, shaped=after.played()) if as_shown else change

    def _changed(self, before: Region, region: Region, as_shown: bool) -> Change:
        own = self.ids[region["id"]]
        self._renumber(own, self._plan(self.before, before), self._plan(self.form, region))
        if is_same(self._keys(before), self._keys(region)) and (self.start.read.kind == "review" or not as_shown):
            return Change()
        change = self._change(self._keys(before), region, as_shown)
        return change.mapped(lambda rows: self._named(rows, region))

    def _renumber(self, own: int, before: Plan, plan: Plan) -> None:
        """Move the stretches for which the plan has changed."""
        if plan == before:
            return
        self._check(own, plan)
        old, new = before.targets(own), plan.targets(own)
        starts = sorted(old.keys() | new.keys())
        for number, frames in zip(starts, self._stretches(starts), strict=True):
            was, target = (targets[max(n for n in targets if n <= number)] for targets in (old, new))
            is_new_split = target is None and number in new and number not in old
            if target != was or is_new_split:
                self.moves.append(Move(own, frames, next(self.editor.new_ids) if target is None else target))
        for number, other in (swap for swap in plan.swaps if swap not in before.swaps):
            frames = self._stretches([1, number])[1]
            self.moves += [Move(own, frames, other), Move(other, frames, own)]

    def _stretches(self, numbers: list[int]) -> list[range]:
        """The frames from each of these editor's numbers, of which the first is 1, up to the next."""
        starts = self.editor.player.shown[np.array(numbers[1:], int) - 1].tolist()
        return [range(start, stop) for start, stop in pairwise([0, *starts, END])]

    def _check(self, own: int | None, plan: Plan) -> None:
        name, count = "A new box" if own is None else f"Track {own}", len(self.editor.player.shown)
        for number, _ in (*plan.splits, *plan.swaps):
            if not 1 < number <= count:
                raise InputError(f"{name} cannot be split at frame {number}: choose one from 2 to {count}.")
        for target in (plan.track, *(target for _, target in (*plan.splits, *plan.swaps))):
            known = target is None or target in self.editor.tracks or target in self.ids.values()
            if not known and self.start.read.kind == "review":
                raise InputError(f"{name} names track {target}, and there is no such track.")

    def _added(self, region: Region, staying: Tracks, as_shown: bool) -> Change:
        plan = self._plan(self.form, region)
        self._check(None, plan)
        if plan.swaps:
            raise InputError("A new box cannot swap with a track. Drag that track's own box instead.")
        change = self._change_of_new(region, as_shown)
        targets = [plan.track, *(target for _, target in plan.splits)]
        ids = [next(self.editor.new_ids) if target is None else target for target in targets]
        self.ids[region["id"]] = ids[0]
        self.new.update(id_ for id_, target in zip(ids, targets, strict=True) if target is None)
        stretches = self._stretches([1, *(number for number, _ in plan.splits)])
        numbering = Renumbered(tuple(Move(ids[0], *part) for part in zip(stretches, ids, strict=True)))
        change = change.mapped(lambda rows: numbering.of(self._named(rows, region)))
        if self.start.read.kind == "review":
            self._check_join(change.drawn, staying)
            self._remark_on_standing_still(region, change.shaped if as_shown else Tracks.of())
        # Where it joins a track, that track's own boxes stay, and switching the new box off does not end it.
        switched_off = change.removed[np.isin(change.removed.ids, list(self.new))]
        return replace(change, shaped=change.shaped[~change.shaped.among(staying)], removed=switched_off)

    def _check_join(self, drawn: Tracks, staying: Tracks) -> None:
        """A new box that joins a track may correct that track's box, but not throw it away."""
        rows = drawn.rows_in(staying)
        overlap = boxes.paired_iou(drawn.xyxy[rows >= 0], staying.xyxy[rows[rows >= 0]])
        if len(elsewhere := drawn[rows >= 0][overlap < STILL_ON_IT]):
            id_, number = elsewhere.ids[0], self.editor.player.number_of(int(elsewhere.frames[0]))
            raise InputError(f"A new box cannot join track {id_}, which has a box elsewhere on frame {number}.")

    def _remark_on_standing_still(self, region: Region, finished: Tracks) -> None:
        keys, finished = self._keys(region), finished.within(self.editor.frames)
        if len(tail := finished[finished.frames > keys.player.picture_at(keys.numbers)[-1]]):
            still = f"{tail.ids[-1]} stands still from frame {keys.numbers[-1]} to the end, as the editor showed it"
            self.remarks.append(f"New track {still}. Use Re-run to have it tracked.")

    def _change_of_new(self, region: Region, as_shown: bool) -> Change:
        """A copy of a track has that track's boxes, which nobody drew."""
        original = self.before.tracks.get(f"track-{(region.get('meta') or {}).get('popcat_track')}")
        if original is None:
            return self._change(None, region, as_shown)
        keys = self._keys(region)
        drawn, played = change_of_track(self._keys(original), keys, as_shown=False).drawn, keys.played()
        # Dragged away on some frame, it is a new object there. The rest of it still lies on the original.
        return Change(drawn) if len(drawn) and not as_shown else Change(drawn, played)

    def _answers(self) -> Iterator[Answered]:
        before, after = self.before, self.form
        # An answer that came with the result is in the record already, unless that has been lost.
        are_recorded = bool(self.start.read.known) or self.start.is_update
        for region, control in sorted(before.answers.keys() | after.answers.keys(), key=str):
            answer = after.answers.get((region, control))
            is_news = answer != before.answers.get((region, control)) or not are_recorded
            if is_news and (region is None or region in after.tracks):
                yield Answered(None if region is None else self.ids[region], control, answer)
        for name, track in after.tracks.items():
            remark = remark_in(track)
            if remark != (remark_in(before.tracks[name]) if name in before.tracks else ""):
                note = json.dumps({"from_name": NOTE, "type": NOTE, "value": {"text": [remark]}})
                self.remarks += [f"The note on {self.ids[name]} is kept as a remark."] * bool(remark)
                yield Answered(self.ids[name], NOTE, note if remark else None)


def _label(region: Region) -> str:
    return str((region["value"].get("labels") or [""])[0])


def _score(region: Region) -> float:
    return score if isinstance(score := region.get("score"), int | float) else 1


def _joined(parts: Iterable[Tracks]) -> Tracks:
    return Tracks.concat(part for part in parts if len(part))
