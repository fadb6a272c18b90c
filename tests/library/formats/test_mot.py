import pytest

from popcat import InputError, Tracks
from popcat.formats import mot

TRACKS = Tracks.of([[1, 2, 11.5, 22], [0, 0, 5, 5]], frames=[3, 0], ids=[7, 2], scores=[0.25, 1], classes=[0, 1])
TEXT = "1,2,0.00,0.00,5.00,5.00,1.000,2,-1\n4,7,1.00,2.00,10.50,20.00,0.250,1,-1\n"


def test_the_text_of_a_run(tmp_path):
    mot.write_tracks(tmp_path / "tracks.txt", TRACKS.changed(class_names=("cat", "dog")))
    assert (tmp_path / "tracks.txt").read_text() == TEXT


@pytest.mark.parametrize("text", [TEXT, "\ufeff" + TEXT.replace(",", ";").replace(".", ",")])
def test_a_runs_tracks_open_after_a_spreadsheet_saved_them(tmp_path, text):
    (tmp_path / "tracks.txt").write_text(text, encoding="utf-8")
    tracks = mot.read_tracks(tmp_path / "tracks.txt", ["cat", "dog"])
    for column in ("frames", "ids", "xyxy", "scores", "classes"):
        assert getattr(tracks, column).tolist() == getattr(TRACKS.in_order(), column).tolist()


def test_a_run_without_boxes(tmp_path):
    mot.write_tracks(tmp_path / "tracks.txt", Tracks.of())
    tracks = mot.read_tracks(tmp_path / "tracks.txt", ["cat"])
    assert (len(tracks), tracks.class_names) == (0, ("cat",))


@pytest.mark.parametrize(
    ("text", "message"), [(TEXT, "class 2, and the run has no such"), (TEXT[:-12], "line 2: score is missing")]
)
def test_damaged_tracks_are_refused(tmp_path, text, message):
    (tmp_path / "tracks.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        mot.read_tracks(tmp_path / "tracks.txt", ["cat"])
