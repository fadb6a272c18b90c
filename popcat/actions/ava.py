"""AVA's annotation files, as MMAction2 reads them."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from popcat.actions.sheet import FPS, Keyframe, Sheet
from popcat.errors import InputError
from popcat.runs.folder import staged


class _PortableArray:
    """Pickles as a call of `numpy.array`, which NumPy 1 and 2 both have; an array's own pickle names NumPy 2's core."""

    def __init__(self, rows: list[list[float]]) -> None:
        self.rows = rows

    def __reduce__(self) -> tuple[Any, ...]:
        return np.array, (self.rows, "float32")


def write(folder: Path, sheet: Sheet, validation: float = 0.2) -> dict[str, int]:
    """Write `annotations/`. Returns the number of rows for training and for validation."""
    if not any(person.actions for keyframe in sheet.keyframes for person in keyframe.people):
        raise InputError("Nobody has an action yet. Label the keyframes in Label Studio or VIA, and fetch them first.")
    if "" in sheet.actions:
        raise InputError("An action has lost its name. Fetch the labels from Label Studio again.")
    held_out, counts = _validation_clips(sheet, validation), {}
    with staged(folder) as draft:
        out = draft / "annotations"
        out.mkdir()
        for split in ("train", "val"):
            keyframes = [k for k in sheet.keyframes if (k.clip in held_out) == (split == "val")]
            rows = [row for keyframe in keyframes for row in _rows(keyframe, sheet.actions)]
            _lines(out / f"{split}.csv", rows)
            _lines(
                out / f"{split}_excluded_timestamps.csv",
                [f"{k.clip},{k.second:04d}" for k in keyframes if not _rows(k, sheet.actions)],
            )
            proposals = {
                f"{k.clip},{k.second:04d}": _PortableArray(found) for k in keyframes if (found := _proposals(k))
            }
            for name in ("val", "test") if split == "val" else (split,):
                (out / f"dense_proposals_{name}.pkl").write_bytes(pickle.dumps(proposals, protocol=4))
            counts[split] = len(rows)
        _lines(
            out / "included_timestamps.csv", [f"{second:04d}" for second in sorted({k.second for k in sheet.keyframes})]
        )
        # MMAction2 takes a name to be whatever lies between the first two quotes.
        names = [name.replace('"', "'").replace("\\", "/") for name in sheet.actions]
        _lines(
            out / "action_list.pbtxt",
            [f'item {{\n  name: "{name}"\n  id: {id_}\n}}' for id_, name in enumerate(names, 1)],
        )
        _lines(out / "mmaction2_overrides.py", _overrides(sheet))
    return counts


def _validation_clips(sheet: Sheet, share: float) -> set[str]:
    """The last whole videos if there are enough, else the last clips."""
    videos, clips = list(dict.fromkeys(sheet.videos.values())), list(sheet.videos)
    if count := int(len(videos) * share + 1e-9):
        return {clip for clip, video in sheet.videos.items() if video in videos[-count:]}
    return set(clips[-max(round(len(clips) * share), 1) :]) if len(clips) > 1 else set()


def _rows(keyframe: Keyframe, actions: list[str]) -> list[str]:
    rows = []
    for person in keyframe.people:
        place = f"{keyframe.clip},{keyframe.second:04d}," + ",".join(f"{side:.3f}" for side in person.box)
        rows += [f"{place},{actions.index(action) + 1},{person.id}" for action in person.actions]
    return rows


def _proposals(keyframe: Keyframe) -> list[list[float]]:
    return [[*person.box, person.score] for person in keyframe.proposals or keyframe.people]


def _overrides(sheet: Sheet) -> list[str]:
    classes = len(sheet.actions) + 1
    # MMAction2's default of 0.9 suits a detector's raw scores; these boxes have passed the tracker already.
    dataset = {
        "timestamp_start": 0,
        "timestamp_end": sheet.clip_seconds,
        "start_index": 1,
        "fps": FPS,
        "num_classes": classes,
        "person_det_score_thr": 0.0,
    }
    head = {"num_classes": classes, "topk": tuple(k for k in (1, 3, 5) if k < classes)}
    return [
        "# In an MMAction2 config, merge `dataset` into each AVADataset, `bbox_head` into model.roi_head.bbox_head,",
        "# and `evaluator` into val_evaluator and test_evaluator.",
        f"dataset = {dataset}",
        f"bbox_head = {head}",
        f"evaluator = { {'num_classes': classes} }",
    ]


def _lines(path: Path, lines: list[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="\n")
