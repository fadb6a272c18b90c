"""Join pieces of track across misses and occlusions, by the joins with the greatest total odds."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.tracks import NO_ID
from popcat.detect.observations import Observations
from popcat.tracking.join_scorer import Ends, JoinScorer
from popcat.tracking.likeness import Likeness

GAPS = (10, 40, 150)  # Frames. Short gaps are closed first, so that long ones are judged on longer tracks.
SECOND_THOUGHTS = 2  # Rounds in which every join is judged again, by the whole track on either side of it.
TOUCHING = 0.1  # IoU.
CONTEXT_PIECES = 20
CLUTTER = 8.0  # Log odds for leaving out a weak piece, so that tracks gain nothing by a detour through it.


def join(seen: Observations, pieces: list[Array], said_ids: Array) -> list[Array]:
    """`said_ids` is, for each box, the id that it has as a seed or had in the reviewed prediction."""
    pieces = [part for rows in pieces for part in _split_by_id(rows, said_ids)]
    if len(pieces) < 2:
        return pieces
    scorer, chains = JoinScorer(seen, pieces, said_ids), [[rows] for rows in pieces]
    for longest in GAPS:
        tracks = [np.concatenate(chain) for chain in chains]
        joined = _best_chains(scorer, tracks, scorer.ends(tracks), scorer.starts(tracks), tracks, longest)
        chains = [[rows for number in numbers for rows in chains[number]] for numbers in joined]
    for _ in range(SECOND_THOUGHTS):
        chains = _without_overlaps(seen, chains)
        places = [(chain, n) for chain in chains for n in range(len(chain))]
        pieces, tracks = [chain[n] for chain, n in places], [np.concatenate(chain) for chain in chains]
        ends = scorer.ends([np.concatenate(chain[max(n - CONTEXT_PIECES, 0) : n + 1]) for chain, n in places])
        starts = scorer.starts([np.concatenate(chain[n : n + CONTEXT_PIECES]) for chain, n in places])
        joined = _best_chains(scorer, pieces, ends, starts, tracks, GAPS[-1])
        chains = [[pieces[number] for number in numbers] for numbers in joined]
    return [np.concatenate(chain) for chain in chains]


def _without_overlaps(seen: Observations, chains: list[list[Array]]) -> list[list[Array]]:
    """An object that darts can get two boxes on one frame, which end one track and start the next. Drop the first."""
    found, spare = seen.boxes, np.zeros(len(seen.boxes), bool)
    firsts = np.array([chain[0][0] for chain in chains])
    for last in (chain[-1][-1] for chain in chains if sum(map(len, chain)) > 2):
        rivals = firsts[found.frames[firsts] == found.frames[last]]
        spare[last] = found.ids[last] == NO_ID and (boxes.iou(found.xyxy[[last]], found.xyxy[rivals]) > TOUCHING).any()
    return [[rows[~spare[rows]] for rows in chain if not spare[rows].all()] for chain in chains]


def _split_by_id(rows: Array, said_ids: Array) -> list[Array]:
    named = np.flatnonzero(said_ids[rows] != NO_ID)
    return np.split(rows, named[1:][np.diff(said_ids[rows[named]]) != 0])


def _best_chains(
    scorer: JoinScorer, pieces: list[Array], ends: Ends, starts: Ends, tracks: list[Array], longest: int
) -> list[list[int]]:
    """The numbers of the pieces in each track. A piece goes on to another, to itself if it is clutter, or ends."""
    found, count, own = scorer.seen.boxes, len(pieces), np.arange(len(pieces))
    before, after, odds = scorer.joins(ends, starts, Likeness(scorer.seen.appearances, found.frames, tracks), longest)
    # A piece that is worth as much as one box of the usual score is never clutter.
    worth = np.where(found.ids == NO_ID, (found.scores / np.median(found.scores[np.concatenate(pieces)])) ** 4, 1)
    clutter = CLUTTER * np.array([1 - worth[rows].sum() for rows in pieces])
    weak = np.flatnonzero(clutter > 0)
    # The solver reads a gain of 0 as no edge, so every gain is raised by 1.
    gains = np.r_[odds, clutter[weak], np.zeros(count)] + 1
    graph = coo_array((gains, (np.r_[before, weak, own], np.r_[after, weak, own + count])))
    _, following = min_weight_full_bipartite_matching(graph.tocsr(), maximize=True)
    following[following == own] = count
    chains = []
    for piece in np.setdiff1d(own, following).tolist():
        chains.append([piece])
        while (piece := int(following[piece])) < count:
            chains[-1].append(piece)
    return chains
