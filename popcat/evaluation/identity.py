"""How well objects are followed: HOTA, MOTA and IDF1, and TLD's figures for a single target."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array, eye_array, hstack
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.matching import best_pairs
from popcat.core.tracks import NO_ID, Tracks
from popcat.evaluation.detection import average_precision
from popcat.evaluation.truth import MATCH_IOU

_IDS = 2**31  # More than any video has.
# As in TrackEval: the overlaps that HOTA is the mean over, its allowance for rounding, and the weight by which a
# match that goes on from the frame before outranks any overlap.
_HOTA_OVERLAPS = np.arange(0.05, 0.99, 0.05)
_ROUNDING = np.finfo(float).eps
_GOING_ON = 1000


@dataclass(frozen=True)
class TrackingScores:
    hota: float
    mota: float
    idf1: float
    tracks: int
    true_tracks: int


@dataclass(frozen=True)
class TargetScores:
    """From 0 to 1. `ids` is how many different ids the target was found under."""

    average_overlap: float
    average_precision: float
    ids: int


@dataclass(frozen=True)
class _Frame:
    """The ids on one frame, renumbered from 0, and their boxes."""

    true_ids: Array
    true_xyxy: Array
    ids: Array
    xyxy: Array

    def overlaps(self) -> Array:
        return boxes.iou(self.true_xyxy, self.xyxy).astype(float)

    def pairs(self, rows: Array, columns: Array) -> Array:
        """One number for each pair of a true id and a found id."""
        return self.true_ids[rows] * _IDS + self.ids[columns]


def tracking_scores(found: Tracks, truth: Tracks) -> TrackingScores | None:
    """None if the truth has no ids.

    These are TrackEval's figures, and the tests hold them to it. It keeps tables of every id by every id, which take
    gigabytes past a few thousand tracks; here only the pairs that ever overlap are kept.
    """
    if (truth.ids == NO_ID).any():
        return None
    found, truth = found.in_order(), truth.in_order()
    _, true_ids, true_lengths = np.unique(truth.ids, return_inverse=True, return_counts=True)
    _, ids, lengths = np.unique(found.ids, return_inverse=True, return_counts=True)
    frames = []
    for frame in np.intersect1d(found.frames, truth.frames):
        theirs, ours = (slice(*tracks.frames.searchsorted([frame, frame + 1])) for tracks in (truth, found))
        frames.append(_Frame(true_ids[theirs], truth.xyxy[theirs], ids[ours], found.xyxy[ours]))
    matches, switches = _matches_and_switches(frames, len(true_lengths))
    return TrackingScores(
        hota=100 * _hota(frames, true_lengths, lengths) if frames else 0.0,
        mota=100 * (matches - (len(found) - matches) - switches) / max(len(truth), 1),
        idf1=100 * 2 * _matches_of_whole_tracks(frames) / (len(found) + len(truth)) if frames else 0.0,
        tracks=len(lengths),
        true_tracks=len(true_lengths),
    )


def _hota(frames: list[_Frame], true_lengths: Array, lengths: Array) -> float:
    def alignment(pairs: Array, shared: Array) -> Array:
        """The share of two tracks' frames that they have in common."""
        return shared / (true_lengths[pairs // _IDS] + lengths[pairs % _IDS] - shared)

    # First, how well each pair of tracks goes together over the whole video.
    touching, shares = [], []
    for frame in frames:
        overlaps = frame.overlaps()
        rows, columns = np.nonzero(overlaps)
        touching.append(frame.pairs(rows, columns))
        own = overlaps[rows, columns]
        shares.append(own / (overlaps.sum(axis=1)[rows] + overlaps.sum(axis=0)[columns] - own))
    pairs, places = np.unique(np.concatenate(touching), return_inverse=True)
    fits = alignment(pairs, np.bincount(places, np.concatenate(shares)))

    # Then each frame's boxes are matched, in favour of those pairs.
    matched, matched_overlaps = [], []
    for frame, frame_pairs in zip(frames, touching, strict=True):
        overlaps = frame.overlaps()
        gain = overlaps.copy()
        gain[np.nonzero(overlaps)] *= fits[pairs.searchsorted(frame_pairs)]
        rows, columns = linear_sum_assignment(-gain)
        matched.append(frame.pairs(rows, columns))
        matched_overlaps.append(overlaps[rows, columns])
    all_matched, all_overlaps = np.concatenate(matched), np.concatenate(matched_overlaps)

    scores = []
    for least in _HOTA_OVERLAPS:
        pairs, counts = np.unique(all_matched[all_overlaps >= least - _ROUNDING], return_counts=True)
        matches_and_errors = true_lengths.sum() + lengths.sum() - counts.sum()
        scores.append(np.sqrt((counts * alignment(pairs, counts)).sum() / matches_and_errors))
    return float(np.mean(scores))


def _matches_and_switches(frames: list[_Frame], true_tracks: int) -> tuple[int, int]:
    """CLEAR's counts. A switch is an object found under another id than the last time."""
    last_id, last_seen = np.full(true_tracks, NO_ID), np.full(true_tracks, -1)
    matches = switches = 0
    for index, frame in enumerate(frames):
        overlaps = frame.overlaps()
        goes_on = (last_id[frame.true_ids, None] == frame.ids) & (last_seen[frame.true_ids, None] == index - 1)
        rows, columns = best_pairs(overlaps + _GOING_ON * (goes_on & (overlaps >= MATCH_IOU)), MATCH_IOU)
        true_ids, ids = frame.true_ids[rows], frame.ids[columns]
        matches += len(rows)
        switches += int(np.count_nonzero((last_id[true_ids] != NO_ID) & (last_id[true_ids] != ids)))
        last_id[true_ids], last_seen[true_ids] = ids, index
    return matches, switches


def _matches_of_whole_tracks(frames: list[_Frame]) -> int:
    """The most boxes that match if each true track may have just one found track."""
    hits = [frame.pairs(*np.nonzero(frame.overlaps() >= MATCH_IOU)) for frame in frames]
    pairs, counts = np.unique(np.concatenate(hits), return_counts=True)
    if not len(pairs):
        return 0
    # The solver must match every row, so each has a column of its own that stands for no match and is worth 1.
    gain = csr_array((counts + 1, np.divmod(pairs, _IDS)))
    gain = hstack([gain, eye_array(gain.shape[0])], format="csr")
    rows, columns = min_weight_full_bipartite_matching(gain, maximize=True)
    return int(gain[rows, columns].sum()) - len(rows)


def target_scores(found: Tracks, truth: Tracks) -> TargetScores:
    """Each frame's answer is its most confident box. A frame with the target and no answer has an overlap of 0."""
    ranked = found[np.argsort(-found.scores, kind="stable")]
    answers = ranked[np.unique(ranked.frames, return_index=True)[1]]
    _, ours, theirs = np.intersect1d(answers.frames, truth.frames, return_indices=True)
    overlap = boxes.paired_iou(answers.xyxy[ours], truth.xyxy[theirs])
    ids = len(np.unique(answers.ids[ours[overlap >= MATCH_IOU]]))
    return TargetScores(float(overlap.sum() / len(truth)), average_precision(answers, truth)[0] / 100, ids)
