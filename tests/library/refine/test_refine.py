import numpy as np
import pytest
import torch

from popcat import InputError, Settings, Tracks
from popcat.core import boxes, outlines
from popcat.core.sampling import fully_visible
from popcat.corrections.seeds import with_size
from popcat.progress import unwatched
from popcat.refine import sam
from popcat.refine.choose import choose_segmenter
from popcat.refine.protocol import SIDE
from popcat.refine.stage import Refiner, Style, fit_boxes, outline, refine_seeds, tight_boxes

CPU = torch.device("cpu")


def mask_iou(a, b):
    first, second = (outlines.fill(np.zeros((192, 320), np.uint8), polygon, 1) for polygon in (a, b))
    return (first & second).sum() / (first | second).sum()


@pytest.fixture
def parts(clip):
    rows = clip.truth[np.isin(clip.truth.frames, (0, 40))]
    return rows[fully_visible(rows, clip.video.size_wh)][:8]


@pytest.mark.model
@pytest.mark.parametrize("name", ["sam2", "sam"])
def test_a_real_sam_outlines_parts_and_keeps_drawn_boxes(clip, parts, name):
    segmenter = choose_segmenter(Settings(segmenter=name), CPU)
    seeds, _ = refine_seeds(clip.video, parts.without_polygons(), segmenter, unwatched)
    np.testing.assert_array_equal(seeds.xyxy, parts.xyxy)
    assert np.mean([mask_iou(a, b) for a, b in zip(seeds.polygons, parts.polygons, strict=True)]) > 0.85


@pytest.mark.model
def test_sam_finds_the_real_size_of_points(clip, parts):
    points = with_size(parts.without_polygons(), (56, 56))
    seeds, _ = refine_seeds(clip.video, points, choose_segmenter(Settings(), CPU), unwatched, (56, 56))
    assert (
        boxes.paired_iou(seeds.xyxy, parts.xyxy).mean() > 0.85 > 0.7 > boxes.paired_iou(points.xyxy, parts.xyxy).mean()
    )


@pytest.mark.model
def test_a_whole_square_is_encoded_as_transformers_does_it(clip):
    segmenter, (_, picture) = choose_segmenter(Settings(), CPU), next(clip.video.frames([0], (SIDE, SIDE)))
    pixels = (torch.from_numpy(picture) / 64 - 2).permute(2, 0, 1)[None].to(segmenter.dtype)
    with torch.inference_mode():
        for ours, theirs in zip(segmenter.encoder(pixels), segmenter.network.get_image_embeddings(pixels), strict=True):
            assert (ours.float() - theirs).norm() < 0.05 * theirs.float().norm()


@pytest.mark.model
def test_sam_polishes_a_few_sure_detections_in_their_places(clip, parts):
    rough = parts.changed(xyxy=parts.xyxy + 2, scores=[0.2, *[0.9] * 7]).without_polygons().boxed_in()
    refiner = Refiner(clip.video, choose_segmenter(Settings(), CPU), Style(np.zeros((3, 4))))
    polished = refiner.polished(rough, 7, unwatched)
    assert np.mean([mask_iou(a, b) for a, b in zip(polished.polygons[1:], parts.polygons[1:], strict=True)]) > 0.85
    assert polished.polygons[0] is rough.polygons[0] and refiner.polished(rough, 6, unwatched) is rough


def test_a_file_that_is_no_checkpoint(tmp_path):
    (tmp_path / "sam.pth").write_text("no")
    with pytest.raises(InputError, match="not a SAM ViT-B"):
        sam.Sam(CPU, tmp_path / "sam.pth")


def test_a_mask_that_missed_is_dropped(clip, parts):
    class Everything:
        def segment(self, tiles, _xyxy):
            return [([np.ones(tile[::4, ::4].shape[:2], np.float32)], [1.0]) for tile in tiles]

    thin = parts.changed(xyxy=boxes.from_centres(boxes.centres(parts.xyxy), np.array([40, 15])))
    assert not outline(clip.video, thin, Everything(), unwatched).has_polygon.any()


def test_the_mask_that_fills_the_box_beats_a_part_that_sam_is_surer_of(clip, parts):
    class PartAndWhole:
        def segment(self, tiles, xyxy):
            for tile, (left, top, right, bottom) in zip(tiles, (xyxy / 4).round().astype(int), strict=True):
                logits = np.full((2, *tile[::4, ::4].shape[:2]), -1, np.float32)
                logits[0, (top + bottom) // 2 : bottom, left:right] = logits[1, top:bottom, left:right] = 1
                yield logits, [0.98, 0.85]

    outlined = outline(clip.video, parts, PartAndWhole(), unwatched)
    assert boxes.paired_iou(tight_boxes(outlined), parts.xyxy).min() > 0.9


@pytest.mark.parametrize("margin", [4, -2])
def test_boxes_are_fitted_as_the_person_draws(margin):
    tight = np.array([100, 100, 140, 140], np.float32)
    drawn = Tracks.of(tight + np.array([-1, -1, 1, 1]) * margin, polygons=[boxes.corners(tight)])
    for stray in (-3, 3):
        guess = drawn.changed(xyxy=drawn.xyxy + np.array([-1, -1, 1, 1]) * stray)
        np.testing.assert_allclose(fit_boxes(guess, Style.learn(drawn)).xyxy, drawn.xyxy, atol=1e-3)
    np.testing.assert_array_equal(tight_boxes(drawn), [tight])


def test_sam_moves_a_box_only_as_far_as_it_reproduces_the_drawn_ones():
    square = np.array([100, 100, 140, 140], np.float32)

    def moved_by(mask_widths):
        masks = [boxes.corners(square + np.array([20 - width / 2, 0, width / 2 - 20, 0])) for width in mask_widths]
        style = Style.learn(Tracks.of([square] * len(masks), polygons=masks))
        return fit_boxes(Tracks.of(square + 3, polygons=[boxes.corners(square)]), style).xyxy[0, 1] - 103

    assert -3 == moved_by([40, 40, 40]) < moved_by([26, 40, 60]) < moved_by([10, 40, 160]) == 0


@pytest.mark.parametrize("seed", range(5))
def test_a_mask_survives_tracing(seed):
    corners = np.random.default_rng(seed).uniform(0.6, 1, (8, 1)) * 40
    angles = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    polygon = 60 + corners * np.column_stack([np.cos(angles), np.sin(angles)])
    assert mask_iou(polygon, outlines.trace(outlines.fill(np.zeros((192, 320), np.uint8), polygon, 1) > 0)) > 0.96
