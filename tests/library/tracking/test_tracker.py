"""The tracker, stepped through scripted detections."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from popcat import Guidance, Tracks, open_video
from popcat.core import boxes
from popcat.core.matching import matching_rows
from popcat.corrections.occlusion import in_sight
from popcat.corrections.record import Corrections
from popcat.detect import appearance
from popcat.detect.observations import Observations
from popcat.detect.observe import observe
from popcat.progress import unwatched
from popcat.tracking.labels import label_video
from popcat.video.write import write_video
from tests.clips import moving

NOTHING = Tracks.of()


def build_tracks(seen, guidance, unnamed=(), **options):
    return label_video(seen, guidance.as_corrections(unnamed=frozenset(unnamed)), **options)


def sightings(*objects, frames=100, cut=None):
    """Each object's id decides its look. Flow is not available."""
    found = Tracks.concat(objects).in_order()
    random = np.random.default_rng(0)
    looks = random.uniform(0, 200, (found.ids.max() + 1, appearance.SIZE))[found.ids] + random.normal(
        0, 2, (len(found), appearance.SIZE)
    )
    found = found.changed(ids=-1)
    steps = np.arange(frames)
    per_box = found, np.full((len(found), 2), np.nan), looks, np.zeros(len(found), bool)
    return Observations(*per_box, steps, np.zeros((frames, 2)), steps >= (cut or frames), (640, 480))


def spans(tracks):
    return {id_: (rows.frames[0], rows.frames[-1], len(rows)) for id_, rows in tracks.by_id()}


def test_an_object_that_leaves_between_two_examined_frames_is_labelled_until_it_is_a_sliver():
    seen = sightings(moving(1, range(21), (150, 120), (-6, 0), size=(40, 40)), moving(2, range(21), (200, 215)))
    examined = np.arange(0, 100, 5)
    seen = seen.only(np.isin(seen.boxes.frames, examined))
    shifts = np.where(seen.boxes.xyxy[:, 1:2] == 100, [-30, 0], [10, 0])
    seen = replace(seen, shifts=shifts, frames=examined, camera=seen.camera[examined], scenes=0 * examined)
    ends = {int(track.xyxy[0, 1].round()): track[[-1]] for _, track in label_video(seen, Corrections()).by_id()}
    assert ends[100].frames == 24 and ends[100].xyxy[0, [0, 2]] == pytest.approx([0, 26], abs=1)
    assert ends[200].frames == 20


def test_two_detections_make_a_track_only_if_frames_were_skipped_and_the_video_ends():
    def tracks_from(frames, examined):
        seen = sightings(moving(1, frames, step=(1, 0)))
        seen = replace(seen, frames=examined, camera=seen.camera[examined], scenes=0 * examined)
        return len(set(label_video(seen, Corrections()).ids))

    skipping = np.arange(3, 100, 4)
    assert tracks_from([95, 99], skipping) == 1
    assert tracks_from([51, 55], skipping) == tracks_from([98, 99], np.arange(100)) == 0


def test_chance_sightings_along_one_path_make_no_track_and_two_clear_stretches_do():
    assert not len(label_video(sightings(moving(1, range(0, 100, 9))), Corrections()))
    assert len(label_video(sightings(moving(1, [*range(12), *range(80, 92)])), Corrections()).on_frame(5)) == 1


def test_nothing_seen_gives_no_tracks():
    assert not len(build_tracks(sightings(moving(1, [3], score=0.2)), Guidance(NOTHING)))


def test_births_deaths_and_clutter():
    seen = sightings(
        moving(1, range(60)),
        moving(2, range(30, 100), (50, 300)),
        moving(3, [5], (400, 200)),
        moving(4, range(100), (300, 400), score=0.15),
    )
    assert spans(build_tracks(seen, Guidance(NOTHING))) == {1: (0, 59, 60), 2: (30, 99, 70)}


def test_an_occlusion_is_bridged_and_a_long_absence_is_a_gap():
    tracks = build_tracks(
        sightings(moving(1, [*range(20), *range(30, 60), *range(190, 220)]), frames=220), Guidance(NOTHING)
    )
    assert spans(tracks) == {1: (0, 219, 90)}
    np.testing.assert_allclose(tracks.on_frame(25).xyxy, moving(1, [25]).xyxy, atol=1)
    assert tracks.on_frame(25).scores < tracks.on_frame(10).scores


def test_looks_decide_who_came_back():
    before, after = range(40), range(60, 100)
    a = [moving(1, before, (100, 200), (2, 0)), moving(1, after, (300, 200), (-2, 0))]
    b = [moving(2, before, (300, 200), (-2, 0)), moving(2, after, (100, 200), (2, 0))]
    tracks = build_tracks(sightings(*a, *b), Guidance(NOTHING))
    left = tracks[tracks.xyxy[:, 0] < 120]
    assert len(set(left.ids[left.frames < 10]) | set(left.ids[left.frames > 90])) == 1


@pytest.mark.parametrize(("wall_y", "pieces"), [(200, 1), (400, 2)])
def test_a_long_gap_is_joined_where_another_object_hides_the_way(wall_y, pieces):
    before, after = moving(1, range(20), (100, 200), (0, 0)), moving(1, range(120, 140), (250, 200), (0, 0))
    seen = sightings(before, after, moving(2, range(140), (175, wall_y), (0, 0), (120, 80)), frames=140)
    tracks = build_tracks(replace(seen, appearances=np.zeros_like(seen.appearances)), Guidance(NOTHING))
    assert len(spans(tracks)) == 1 + pieces


def test_a_dart_that_gets_two_boxes_on_one_frame_is_one_track():
    seen = sightings(moving(1, range(51), step=(0, 0)), moving(1, range(50, 100), (70, 50), (0, 0)))
    assert spans(build_tracks(seen, Guidance(NOTHING))) == {1: (0, 99, 100)}


@pytest.mark.parametrize("contrast", [-90, 90])
def test_the_build_of_an_object_changes_less_when_it_turns_than_between_objects(contrast):
    def build(degrees, half_width):
        outline = cv2.ellipse2Poly((50, 50), (35, half_width), degrees, 0, 360, 5)
        picture = cv2.fillPoly(np.full((100, 100, 3), 128, np.uint8), [outline], (128 + contrast,) * 3)
        return appearance.describe(picture, boxes.around(outline)[None] + [-3.0, -3, 3, 3])[0, appearance.BUILD]

    turned = np.array([build(degrees, 1) for degrees in range(0, 180, 15)])
    assert np.ptp(turned, axis=0).max() < np.abs(turned - build(0, 3)).max(axis=1).min()


def test_a_track_makes_no_detour_through_a_stray_box():
    stray = moving(2, [45], (50, 75), score=0.4)
    tracks = build_tracks(sightings(moving(1, [*range(40), *range(50, 100)]), stray), Guidance(NOTHING))
    np.testing.assert_allclose(tracks.xyxy, moving(1, range(100)).xyxy, atol=1)


def test_one_that_leaves_is_not_the_next_to_enter():
    leaving, entering = moving(1, range(43), (420, 200), (5, 0)), moving(1, range(60, 100), (930, 215), (-5, 0))
    assert len(spans(build_tracks(sightings(leaving, entering), Guidance(NOTHING)))) == 2


def test_a_video_whose_only_track_was_rejected_is_empty():
    track = moving(1, range(100))
    assert not len(build_tracks(sightings(track), Guidance(NOTHING, rejected=track)))


def test_a_sliver_at_the_edge_is_not_labelled():
    leaving = moving(1, range(78), (500, 200), (2, 0), size=(40, 40))
    tracks = build_tracks(sightings(leaving.changed(xyxy=leaving.xyxy.clip(0, 640))), Guidance(NOTHING))
    assert spans(tracks) == {1: (0, 71, 72)}


@pytest.mark.parametrize(("name", "kept"), [("object", 2), ("other", 3)])
def test_a_track_far_weaker_than_others_of_its_class_is_left_out(name, kept):
    strong = [moving(n, range(100), (50, 100 * n), score=0.95, name="object") for n in (1, 2)]
    seen = sightings(*strong, moving(3, range(100), (50, 300), score=0.55, name=name))
    assert len(spans(build_tracks(seen, Guidance(NOTHING)))) == kept


@pytest.mark.parametrize(("speed", "kept"), [(2, 1), (0, 2)])
def test_an_undrawn_thing_that_never_moves_is_scenery_unless_the_drawn_ones_are_as_still(speed, kept):
    drawn = moving(1, range(100), (50, 50), (speed, 0))
    seen = sightings(drawn, moving(2, range(100), (300, 300), (0, 0)))
    assert len(spans(build_tracks(seen, Guidance(drawn[:1])))) == kept


def test_a_bridge_passes_through_a_correction():
    track, fix = moving(1, [*range(30), *range(70, 100)]), moving(1, [50], (50, 80))
    tracks = build_tracks(sightings(track, fix), Guidance(fix, previous=track))
    assert spans(tracks) == {1: (0, 99, 100)} and abs(tracks.on_frame(48).xyxy[0, 1] - fix.xyxy[0, 1]) < 4


def test_an_object_that_turned_while_it_was_hidden_keeps_its_id_and_has_no_box_in_mid_gap():
    there, back = moving(1, range(30), step=(3, 0)), moving(1, range(70, 100), (347, 50), (-3, 0))
    tracks = build_tracks(sightings(there, back), Guidance(there[:1]))
    assert set(tracks.ids) == {1} and np.isin([32, 50, 67], tracks.frames).tolist() == [True, False, True]


def test_a_fix_to_the_last_box_of_a_track_does_not_lengthen_it():
    other, ending = moving(1, range(100), step=(0.2, 0)), moving(2, range(50), (300, 300), (0.2, 0))
    said = Guidance(ending[-1:], previous=Tracks.concat([other, ending[:-1]]))
    assert spans(build_tracks(sightings(other, ending), said))[2] == (0, 49, 50)


def test_a_guess_between_two_tracks_that_people_hold_apart_goes_to_neither():
    first, second = moving(1, range(30)), moving(1, range(50, 100))
    said = Guidance(second[[10]].changed(ids=2), previous=Tracks.concat([first, second[:5].changed(ids=3)]))
    tracks = build_tracks(sightings(first, second), said)
    assert tracks.frames[tracks.ids == 2].min() >= 55


def test_a_held_box_does_not_return_where_it_was_removed():
    other, drawn = moving(1, range(100)), moving(2, [50], (300, 300), (0, 0))
    said = Guidance(drawn, rejected=moving(2, range(51, 100), (300, 300), (0, 0)))
    first, last, _ = spans(build_tracks(sightings(other, drawn), said))[2]
    assert first < 50 == last


def test_a_cut_ends_every_track():
    assert spans(build_tracks(sightings(moving(1, range(100)), cut=50), Guidance(NOTHING))) == {
        1: (0, 49, 50),
        2: (50, 99, 50),
    }


def test_a_track_has_one_class_by_vote():
    flickering = Tracks.concat(moving(1, [frame], name="truck" if frame % 4 else "person") for frame in range(40))
    tracks = build_tracks(sightings(flickering), Guidance(NOTHING))
    assert {tracks.class_names[index] for index in tracks.classes} == {"truck"} and len(spans(tracks)) == 1


def test_jitter_is_smoothed_and_seeds_stay_exact():
    true = moving(1, range(100), step=(0, 0), size=(60, 60))
    noisy = true.changed(xyxy=true.xyxy + np.random.default_rng(0).normal(0, 1.5, (100, 4)))
    seeds = noisy[[0, 50]].changed(ids=[7, 8])
    tracks = build_tracks(sightings(noisy), Guidance(seeds), unnamed=[7, 8])
    assert spans(tracks) == {7: (0, 99, 100)}
    np.testing.assert_array_equal(tracks[tracks.drawn].xyxy, seeds.xyxy)
    sides = [np.abs(np.diff(rows.xyxy[:, 2:] - rows.xyxy[:, :2], axis=0)).mean() for rows in (tracks, noisy)]
    assert sides[0] < sides[1] / 3


def test_only_seeded_finds_its_object_again_among_others():
    target = [moving(1, range(30)), moving(1, range(260, 300), (500, 400), (0, 0))]
    others = [moving(2, range(300), (50, 200), (1, 0)), moving(3, range(100, 200), (50, 50), (0, 0))]
    seeds = moving(9, [0])
    tracks = build_tracks(sightings(*target, *others, frames=300), Guidance(seeds), only_seeded=True)
    assert spans(tracks) == {9: (0, 299, 70)}


def test_a_review_keeps_ids_removals_joins_and_splits():
    kept, false, whole = moving(1, range(100)), moving(2, range(100), (50, 150)), moving(3, range(100), (50, 250))
    early, late = moving(4, range(20), (50, 400)), moving(5, range(80, 100), (400, 400))
    previous = Tracks.concat(
        [
            kept.changed(ids=21),
            whole.changed(ids=np.where(whole.frames < 40, 23, 24)),
            early.changed(ids=25),
            late.changed(ids=25),
        ]
    )
    said = Guidance(NOTHING, previous, false.changed(ids=30))
    tracks = build_tracks(sightings(kept, false, whole, early, late, moving(6, range(100), (500, 100), (0, 0))), said)
    assert spans(tracks) == {21: (0, 99, 100), 23: (0, 39, 40), 24: (40, 99, 60), 25: (0, 99, 40), 31: (0, 99, 100)}


def test_a_correction_behind_another_object_is_kept_but_not_learnt_or_followed(tmp_path):
    write_video(tmp_path / "plain.mp4", [np.full((480, 640, 3), 90, np.uint8)] * 100, 25)
    front, first = moving(1, range(100), size=(40, 60)), moving(3, [0], (300, 300))
    behind = moving(2, [50], size=(30, 45))
    said = Guidance(Tracks.concat([first, behind]), previous=front)
    visible, hidden = in_sight(said, open_video(tmp_path / "plain.mp4"))
    assert (visible.seeds.ids.tolist(), hidden.ids.tolist()) == ([3], [2])
    assert spans(build_tracks(sightings(front), said)) == {1: (0, 99, 100), 2: (45, 55, 11), 3: (0, 5, 6)}


def test_a_correction_behind_a_sign_is_not_learnt_but_a_still_object_is(tmp_path):
    walker, pictures = moving(1, range(60), (20, 50), (4, 0)), np.full((60, 100, 300, 3), 90, np.uint8)
    for picture, (left, top, right, bottom) in zip(pictures, walker.xyxy.astype(int), strict=True):
        picture[top + 5 : bottom - 5, left + 5 : right - 5] = 0
        picture[30:70, 128:152], picture[75:90, 10:25] = 255, 0
    write_video(tmp_path / "sign.mp4", pictures, 25)
    seeds = Tracks.concat([walker[[0, 30]], Tracks.of([5, 70, 30, 95], frames=30, ids=2)])
    visible, hidden = in_sight(
        Guidance(seeds, previous=Tracks.concat([walker[walker.frames % 30 > 0], moving(3, [30], (200, 20))])),
        open_video(tmp_path / "sign.mp4"),
    )
    assert (visible.seeds.ids.tolist(), hidden.ids.tolist(), hidden.frames.tolist()) == ([1, 2], [1], [30])


class Replay:
    """Reports the true boxes, except on the frames where it is blind."""

    speed = 1.0

    def __init__(self, truth, frames, blind=()):
        self.class_names = truth.class_names
        self.answers = iter(
            truth.on_frame(-1 if frame in blind else frame).changed(ids=-1, scores=0.9) for frame in frames
        )

    def scale_for(self, _size):
        return 1

    def detect(self, pictures):
        return [next(self.answers) for _ in pictures]


@pytest.mark.parametrize("stride", [1, 4])
def test_flow_carries_a_seed_through_the_detectors_misses(clip, stride):
    frames = range(0, 45, stride)
    seen = observe(clip.video, Replay(clip.truth, frames, blind=range(1, 9)), frames, unwatched)
    tracks = build_tracks(seen, Guidance(clip.seeds))
    match = matching_rows(clip.truth, tracks, 0.7)
    seeded = np.isin(clip.truth.ids, clip.seeds.ids)
    assert seen.carried.any() and (np.r_[tracks.ids, -1][match] == clip.truth.ids)[seeded].mean() > 0.95


def test_objects_that_fill_the_picture_are_not_taken_for_the_cameras_motion(tmp_path):
    still, shoal = (
        cv2.resize(np.random.default_rng(n).integers(0, 256, (30, 40, 3), np.uint8), (320, 240)) for n in (0, 1)
    )
    pictures = [np.vstack([np.roll(shoal, 2 * frame, axis=1)[:160], still[160:]]) for frame in range(10)]
    write_video(tmp_path / "shoal.mp4", pictures, 30)
    found = Tracks.of([[0, 0, 320, 160]] * 10, frames=np.arange(10))
    seen = observe(open_video(tmp_path / "shoal.mp4"), Replay(found, range(10)), range(10), unwatched)
    assert np.abs(seen.camera).max() < 2


def test_a_cut_is_seen_in_the_pictures(clip, tmp_path):
    pictures = [picture if frame < 10 else 255 - picture[::-1, ::-1] for frame, picture in clip.video.frames(range(20))]
    write_video(tmp_path / "cut.mp4", pictures, 30)
    seen = observe(open_video(tmp_path / "cut.mp4"), Replay(clip.truth, range(20)), range(20), unwatched)
    assert np.flatnonzero(np.diff(seen.scenes)).tolist() == [9]
