import numpy as np
import pytest

from popcat import Guidance, InputError, Tracks
from popcat.core.matching import nearest_in_time
from popcat.core.tracks import Provenance
from popcat.corrections import facts
from popcat.corrections.edits import Edits, Shown
from popcat.corrections.fragments import fragments_of
from popcat.corrections.reading import with_edits
from popcat.corrections.record import Corrections, Submission
from popcat.formats import provenance
from tests.clips import moving, random_tracks


@pytest.mark.parametrize("seed", range(5))
def test_a_record_is_read_back_as_it_was_saved(tmp_path, seed):
    random = np.random.default_rng(seed)
    tracks = random_tracks(random, 40, (320, 240), ("é", 'b"'))
    parts = [tracks[random.integers(4, size=len(tracks)) == 0] for _ in range(5)]
    stated = (
        facts.Accepted(parts[0], 2, range(5, 30)),
        facts.Drawn(parts[1], True, frozenset({1})),
        facts.Shaped(parts[2]),
        facts.Present(parts[3]),
        facts.Absent(parts[4], frozenset({2})),
        facts.Redrawn(frozenset({3})),
        facts.Renumbered((facts.Move(1, range(10, 20), 9),)),
        facts.Classified(9, "c"),
        facts.Answered(None, "weather", '{"a": 1}'),
        facts.Finished(range(10)),
    )
    record = Corrections().plus(Submission(1, "a", stated, facts.EVERY_FRAME, frozenset({7}), ("Read.",)))
    record.save(tmp_path / "record.npz")
    loaded = Corrections.load(tmp_path / "record.npz")
    refolded = Corrections().plus(loaded.submissions[0])
    with np.printoptions(threshold=10**6):
        assert repr(loaded.said.boxes) == repr(refolded.said.boxes) == repr(record.said.boxes)
        assert repr(loaded.submissions) == repr(record.submissions)
    assert (loaded.said.answers, loaded.said.seen) == ({(None, "weather"): '{"a": 1}'}, {range(5, 30): 2})


def test_a_damaged_record_is_named(tmp_path):
    Guidance(moving(1, [0])).as_corrections().save(tmp_path / "record.npz")
    (tmp_path / "record.npz").write_bytes((tmp_path / "record.npz").read_bytes()[:300])
    with pytest.raises(InputError, match=r"record\.npz is damaged"):
        Corrections.load(tmp_path / "record.npz")


@pytest.mark.parametrize("seed", range(5))
def test_provenance_is_read_back_whatever_the_scores(tmp_path, seed):
    random = np.random.default_rng(seed)
    tracks = random_tracks(random, 60, (320, 240)).changed(scores=1)
    tracks = tracks.changed(provenance=random.integers(len(Provenance), size=len(tracks)) * (tracks.frames % 20 < 5))
    provenance.write(tmp_path / "p.csv", tracks)
    assert provenance.read(tmp_path / "p.csv", tracks[::-1]).provenance.tolist() == tracks.provenance[::-1].tolist()


@pytest.mark.parametrize("seed", range(5))
def test_the_nearest_row_in_time_is_found_within_each_track(seed):
    random = np.random.default_rng(seed)
    rows = random_tracks(random, 30, (320, 240))
    marks = rows[random.random(len(rows)) < 0.1]
    for row, found in enumerate(nearest_in_time(rows, marks)):
        gaps = np.where(marks.ids == rows.ids[row], np.abs(marks.frames - rows.frames[row]), 999)
        assert gaps[found] == gaps.min() if found >= 0 else gaps.min(initial=999) == 999


def post(id_, frames, x=300, score=0.6, name="object"):
    return moving(id_, frames, (x, 300), (0, 0), score=score, name=name)


@pytest.mark.parametrize(
    ("other", "is_fragment"),
    [
        (post(2, range(50, 60)), True),
        (post(2, range(50, 60), x=330), False),
        (post(2, range(50, 60), score=0.9), False),
        (post(2, range(50, 60), name="dog"), False),
        (post(2, range(15, 60)), False),
        (moving(2, range(50, 90), (160, 300), score=0.6), False),
    ],
)
def test_a_fragment_sits_where_the_deleted_track_sat_at_another_time(other, is_fragment):
    assert fragments_of(post(1, range(20)), other) == [2] * is_fragment


@pytest.mark.parametrize("done", [False, True])
def test_a_re_run_removes_fragments_and_says_so_and_done_does_not(done):
    shown = Shown(Tracks.concat([post(1, range(20)), post(2, range(50, 60)), moving(3, range(60))]))
    edits = Edits("a", shown, removed=post(1, range(20)), deleted=frozenset({1}), finishes=done)
    record = with_edits(Corrections(), edits, shown)
    assert set(record.said.boxes.ids) == ({2, 3} if done else {3})
    assert record.submissions[0].reading == ("Deleted 1." if done else "Deleted 1, and 2 in the same place.",)
