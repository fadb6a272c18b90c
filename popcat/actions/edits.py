"""Bring what people did in an editor, Label Studio or VIA, into the sheet."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection
from itertools import count

import numpy as np

from popcat.actions.sheet import Keyframe, Person, Sheet

Place = tuple[str, int]  # A keyframe's clip and second.

EARLIER = "earlier"  # Stands for the editor of people that a sheet has without saying where they are from.
SAME_BOX = 1e-4  # As a share of the picture: what rounding in an editor's file can move a side by.


def take(sheet: Sheet, editor: str, edited: dict[Place, list[Person]], among: Collection[Place]) -> None:
    """`edited` is all that `editor` now says of the keyframes `among`. What it no longer says is withdrawn.

    A keyframe has the people of the editor that changed it last, or else the tracker's.
    """
    highest: dict[str, int] = defaultdict(int)
    for keyframe in sheet.keyframes:
        for rows in (keyframe.proposals, keyframe.people, *keyframe.edits.values(), edited.get(keyframe.place, [])):
            highest[keyframe.clip] = max([highest[keyframe.clip], *(person.id for person in rows)])
    fresh_ids = {clip: count(id_ + 1) for clip, id_ in highest.items()}
    spellings = {_plain(name): name for name in sheet.actions}

    for keyframe in (keyframe for keyframe in sheet.keyframes if keyframe.place in among):
        if not keyframe.edits and keyframe.people != keyframe.proposals:
            keyframe.edits[EARLIER] = keyframe.people
        if (people := edited.get(keyframe.place)) is None:
            keyframe.edits.pop(editor, None)
        else:
            for person in people:
                person.box = np.clip(person.box, 0, 1).tolist()
                person.actions = [spellings.setdefault(_plain(name), name) for name in person.actions]
            for person in _without_ids(people, keyframe.edits.get(editor, keyframe.people)):
                person.id = next(fresh_ids[keyframe.clip])
            _record(keyframe, editor, people)
        latest = next(reversed(keyframe.edits.values()), keyframe.proposals)
        keyframe.people = [person.model_copy(deep=True) for person in latest]

    used = {name for keyframe in sheet.keyframes for person in keyframe.people for name in person.actions}
    sheet.actions = [name for name in sheet.actions if name or name in used] + sorted(used - set(sheet.actions))


def are_alike(ours: list[Person], theirs: list[Person]) -> bool:
    """The same people in the same places, doing the same."""
    ours, theirs = (sorted(people, key=lambda person: person.id) for people in (ours, theirs))
    return len(ours) == len(theirs) and all(
        (a.id, set(a.actions)) == (b.id, set(b.actions)) and _in_one_place(a, b)
        for a, b in zip(ours, theirs, strict=True)
    )


def _record(keyframe: Keyframe, editor: str, people: list[Person]) -> None:
    """Fetching the same work again does not make it the latest."""
    if editor not in keyframe.edits or not are_alike(people, keyframe.edits[editor]):
        keyframe.edits.pop(editor, None)
    # The very same rows were this editor's all along, and go when it withdraws them.
    if EARLIER in keyframe.edits and are_alike(people, keyframe.edits[EARLIER]):
        del keyframe.edits[EARLIER]
    keyframe.edits[editor] = people


def _without_ids(people: list[Person], before: list[Person]) -> list[Person]:
    """Someone who was added, or whose id is taken, keeps the id of the last time. Returns those who have none yet."""
    taken, added, new = set(), [], []
    for person in people:
        if person.id < 0 or person.id in taken:
            added.append(person)
        taken.add(person.id)
    for person in added:
        same = (old for old in before if (old.region == person.region if old.region else _in_one_place(old, person)))
        if old := next((old for old in same if old.id not in taken), None):
            person.id = old.id
            taken.add(old.id)
        else:
            new.append(person)
    return new


def _in_one_place(a: Person, b: Person) -> bool:
    return np.allclose(a.box, b.box, atol=SAME_BOX)


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip()
