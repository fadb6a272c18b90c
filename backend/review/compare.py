"""Compare a submit with the prediction that it came from, region by region."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from popcat_backend.review.submits import Submit, moved_keyframes, without_geometry
from popcat_backend.studio.api import Json

from popcat.core.matching import matching_rows
from popcat.core.tracks import Tracks
from popcat.corrections.fixes import around_fixes
from popcat.corrections.guidance import Guidance
from popcat.errors import InputError
from popcat.formats.label_studio import label_of, note_of, track_number
from popcat.formats.video_regions import Keyframes, Player

_SPLIT = re.compile(r"split\s*(?:at\s*)?(?:frame\s*)?(\d{1,9})(?:\s*to\s*(?:track\s*)?(\d{1,9}))?", re.IGNORECASE)


@dataclass(frozen=True)
class Review:
    """
    played: every box that the editor shows, which is what "Done" makes final.
    vouched: those of `played` up to each track's last keyframe, without the editor's run to the end of the video.
    extras: the answers to other controls, with the id of their track, or None for the whole video.
    """

    guidance: Guidance
    played: Tracks
    vouched: Tracks
    extras: list[tuple[int | None, Json]]

    @classmethod
    def join(cls, parts: list["Review"]) -> "Review":
        said = [part.guidance for part in parts]
        guidance = Guidance(
            _joined(g.seeds for g in said),
            _joined(g.previous for g in said),
            _joined(g.rejected for g in said),
            frozenset().union(*(g.confirmed_ids for g in said)),
        )
        extras = {(id_, extra["from_name"]): (id_, extra) for part in parts for id_, extra in part.extras}
        return cls(guidance, _joined(p.played for p in parts), _joined(p.vouched for p in parts), list(extras.values()))


def compare(submit: Submit, player: Player, before: Guidance, fresh_ids: Iterator[int]) -> Review:
    """`before` holds the posted tracks as `previous`, and what had been rejected and confirmed by then."""
    posted, predicted = {region["id"]: region for region in submit.posted}, dict(before.previous.by_id())
    edits, confirmed, labels, id_of = list[_Edit](), set(before.confirmed_ids), dict[int, str](), dict[str, int]()
    # A track that keeps its number comes first: it wins where a join overlaps it, and gives the join its label.
    for region in sorted(submit.regions, key=lambda region: region["id"] != f"track-{_identity(region)[0]}"):
        source, keys = posted.pop(region["id"], None), Keyframes.of(region["value"], player)
        own = source["meta"]["popcat_track"] if source else None
        starts, ids = _numbering(region, own, keys.player, fresh_ids)
        id_of[region["id"]] = ids[0]
        labels = dict.fromkeys(ids, label_of(region)) | labels
        if (ids != [own] or label_of(region) != label_of(source)) if source else ids[0] in predicted:
            confirmed.update(ids)
        edits.append(
            _Edit.of(region, source, keys, predicted.get(-1 if own is None else own, Tracks.of())).numbered(starts, ids)
        )

    def labelled(parts: Iterable[Tracks]) -> Tracks:
        rows = _joined(parts)
        names = tuple(dict.fromkeys(labels[id_] for id_ in sorted(labels))) or rows.class_names
        return rows.changed(classes=[names.index(labels[id_]) for id_ in rows.ids.tolist()], class_names=names)

    seeds = labelled(edit.anchors for edit in edits).changed(scores=1)
    deleted = (predicted.get(region["meta"]["popcat_track"], Tracks.of()) for region in posted.values())
    removed = _joined([before.rejected, *deleted, *(edit.removed for edit in edits)])
    # A track that was deleted and drawn again was badly placed, not false.
    rejected = removed[~np.isin(removed.ids, removed.ids[matching_rows(removed, seeds) >= 0])]
    previous = _joined([seeds, labelled(edit.kept for edit in edits)])[len(seeds) :]
    return Review(
        Guidance(seeds, previous, rejected, frozenset(confirmed)),
        played=labelled(edit.played for edit in edits),
        vouched=labelled(edit.vouched for edit in edits),
        extras=[
            (id_of.get(extra["id"]), extra | {"value": without_geometry(extra["value"])}) for extra in submit.extras
        ],
    )


@dataclass(frozen=True)
class _Edit:
    """What became of one region's boxes."""

    anchors: Tracks
    kept: Tracks
    played: Tracks
    vouched: Tracks
    removed: Tracks

    @classmethod
    def of(cls, region: Json, source: Json | None, keys: Keyframes, old: Tracks) -> "_Edit":
        played, pictures = keys.played(), keys.player.picture_at(keys.numbers)
        vouched = played[played.frames <= pictures[-1]]
        if source is None:
            return cls(keys.drawn(), old, played, vouched, old)
        moved = np.isin(keys.numbers, list(moved_keyframes(region, source)))
        fixed, drawn_before = keys.drawn(moved), (old.scores == 1) & np.isin(old.frames, pictures[~moved])
        stays = np.isin(old.frames, vouched.frames)
        was_shown = np.isin(old.frames, Keyframes.of(source["value"], keys.player).played().frames)
        anchors = Tracks.concat([fixed, old[drawn_before]])
        kept = around_fixes(old[stays & ~drawn_before].changed(ids=0), fixed.changed(ids=0))
        return cls(anchors, kept, played, vouched, old[was_shown & ~stays])

    def numbered(self, starts: list[int], ids: list[int]) -> "_Edit":
        def renamed(rows: Tracks) -> Tracks:
            return rows.changed(ids=np.take(ids, np.searchsorted(starts, rows.frames, "right") - 1))

        return _Edit(
            renamed(self.anchors), renamed(self.kept), renamed(self.played), renamed(self.vouched), self.removed
        )


def _identity(region: Json) -> tuple[int | None, list[tuple[str, str]]]:
    """The track number and the splits that a region's note asks for."""
    note = note_of(region)
    return track_number({"meta": {"text": _SPLIT.sub("", note)}}), _SPLIT.findall(note)


def _numbering(region: Json, own: int | None, player: Player, fresh_ids: Iterator[int]) -> tuple[list[int], list[int]]:
    """The pictures from which the region takes each of its ids."""
    number, splits = _identity(region)
    # A copy of one of our regions carries its note, and is still a new object.
    if own is None and number == (region.get("meta") or {}).get("popcat_track") and region["id"] != f"track-{number}":
        number = None
    first = number if number is not None else own if own is not None else next(fresh_ids)
    starts, ids = [-1], [first]
    for frame, target in sorted(splits, key=lambda split: int(split[0])):
        if not 1 < int(frame) <= len(player.shown):
            raise InputError(
                f"Track {first} cannot be split at frame {frame}: the video has {len(player.shown)} frames."
            )
        starts.append(int(player.shown[int(frame) - 1]))
        ids.append(int(target) if target else next(fresh_ids))
    return starts, ids


def _joined(parts: Iterable[Tracks]) -> Tracks:
    """The first box that each id has on each frame, in the order given."""
    rows = Tracks.concat(part for part in parts if len(part))
    return rows[np.sort(np.unique(np.column_stack([rows.ids, rows.frames]), axis=0, return_index=True)[1])]
