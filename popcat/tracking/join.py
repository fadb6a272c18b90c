"""Join pieces of track across misses and occlusions, by the joins with the greatest total log odds."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from popcat.core import boxes
from popcat.core.boxes import Array
from popcat.core.tracks import NO_ID, Tracks
from popcat.detect.observations import Observations
from popcat.tracking.join_scorer import Joins, JoinScorer

GAPS = (10, 40, 150)  # Frames. Short gaps are closed first, so that long ones are judged on longer tracks.
SECOND_THOUGHTS = 2  # Rounds in which every join is judged again, by the whole track on either side of it.
TOUCHING = 0.1  # IoU. Two boxes on one darting object overlap only a little.
CONTEXT_PIECES = 20  # On each side of a join. They hold all the boxes that the scorer reads, as a rule.
CLUTTER = 8.0  # Log odds for leaving out a weak piece, so that tracks gain nothing by a detour through it.
WORTH_POWER = 4  # A box's worth falls steeply with its score: sixteen of half the usual score are worth one.

Chain = list[Array]  # The pieces of one track in order, each the rows of its boxes.


def join(seen: Observations, pieces: list[Array], said_ids: Array) -> list[Array]:
    """`said_ids` is, for each box, the id that it has as a seed or had in the reviewed prediction."""
    pieces = [part for rows in pieces for part in _split_by_id(rows, said_ids)]
    if len(pieces) < 2:
        return pieces
    scorer, chains = JoinScorer(seen, pieces, said_ids), [[rows] for rows in pieces]
    for longest in GAPS:
        chains = _extended(scorer, chains, longest)
    for _ in range(SECOND_THOUGHTS):
        chains = _reconsidered(scorer, _without_overlaps(seen, chains))
    return [np.concatenate(chain) for chain in chains]


def _extended(scorer: JoinScorer, chains: list[Chain], longest: int) -> list[Chain]:
    """Join whole chains end to start, across gaps of at most this many frames."""
    tracks = [np.concatenate(chain) for chain in chains]
    joins = scorer.joins(scorer.ends(tracks), scorer.starts(tracks), tracks, longest)
    joined = _best_chains(joins, _clutter_gains(scorer.seen.boxes, tracks))
    return [[piece for number in numbers for piece in chains[number]] for numbers in joined]


def _reconsidered(scorer: JoinScorer, chains: list[Chain]) -> list[Chain]:
    """Take the chains apart and join the pieces anew, each described by the track that led up to it or away from it."""
    pieces, leading_up, leading_away = [], [], []
    for chain in chains:
        for position, piece in enumerate(chain):
            pieces.append(piece)
            leading_up.append(np.concatenate(chain[max(position - CONTEXT_PIECES, 0) : position + 1]))
            leading_away.append(np.concatenate(chain[position : position + CONTEXT_PIECES]))
    tracks = [np.concatenate(chain) for chain in chains]
    joins = scorer.joins(scorer.ends(leading_up), scorer.starts(leading_away), tracks, GAPS[-1])
    joined = _best_chains(joins, _clutter_gains(scorer.seen.boxes, pieces))
    return [[pieces[number] for number in numbers] for numbers in joined]


def _without_overlaps(seen: Observations, chains: list[Chain]) -> list[Chain]:
    """An object that darts can get two boxes on one frame, which end one track and start the next. Drop the first."""
    found, spare = seen.boxes, np.zeros(len(seen.boxes), bool)
    firsts = np.array([chain[0][0] for chain in chains])
    first_frames = found.frames[firsts]
    for chain in chains:
        last = chain[-1][-1]
        rivals = firsts[first_frames == found.frames[last]]
        if len(rivals) and found.ids[last] == NO_ID and sum(map(len, chain)) > 2:
            spare[last] = (boxes.iou(found.xyxy[[last]], found.xyxy[rivals]) > TOUCHING).any()
    return [[rows[~spare[rows]] for rows in chain if not spare[rows].all()] for chain in chains]


def _split_by_id(rows: Array, said_ids: Array) -> list[Array]:
    """Cut a piece wherever the id that people gave its boxes changes."""
    named = np.flatnonzero(said_ids[rows] != NO_ID)
    return np.split(rows, named[1:][np.diff(said_ids[rows[named]]) != 0])


def _clutter_gains(found: Tracks, pieces: list[Array]) -> Array:
    """The log odds for leaving out each piece. They are 0 or less if it is worth one box of the usual score."""
    usual = np.median(found.scores[np.concatenate(pieces)])
    worth = np.where(found.ids == NO_ID, (found.scores / usual) ** WORTH_POWER, 1)
    return CLUTTER * np.array([1 - worth[rows].sum() for rows in pieces])


def _best_chains(joins: Joins, clutter_gains: Array) -> list[list[int]]:
    """The numbers of the pieces in each track, for the greatest total gain.

    This is one assignment. Each piece takes one successor, which nobody else can then take: another piece, or itself
    if it is left out as clutter, or else a column of its own that stands for the end of a track.
    """
    count = len(clutter_gains)
    every, weak = np.arange(count), np.flatnonzero(clutter_gains > 0)
    pieces = np.concatenate([joins.before, weak, every])
    successors = np.concatenate([joins.after, weak, every + count])
    gains = np.concatenate([joins.log_odds, clutter_gains[weak], np.zeros(count)])
    # The solver reads a gain of 0 as no edge, so every gain is raised by 1.
    graph = coo_array((gains + 1, (pieces, successors))).tocsr()
    _, successor_of = min_weight_full_bipartite_matching(graph, maximize=True)
    # Clutter stays a chain of its own, so that a later round can still join it.
    successor_of[successor_of == every] = count

    chains = []
    for first in np.setdiff1d(every, successor_of).tolist():
        chain = [first]
        while successor_of[chain[-1]] < count:
            chain.append(int(successor_of[chain[-1]]))
        chains.append(chain)
    return chains
