"""Binarisation, cleaning, thinning and deskewing."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw
from skimage import filters, measure

from support.images import draw_random_strokes, render_text, save_image, save_masks
from support.product import make_stage, read_values, write_pipeline

BINARIZE = make_stage("binarize", ink="dark")
METHODS = ["guo_hall", "zhang_suen", "zhang_wang", "deutsch", "rutovitz"]


def apply_stages(tmp_path, masks, *stages):
    results = read_values(write_pipeline(tmp_path / "p.json", BINARIZE, *stages), save_masks(tmp_path / "masks", masks))
    return [None if result is None else np.array(result, bool) for result in results]


def make_stroke_masks(count, **size):
    random = np.random.default_rng(1)
    return [draw_random_strokes(random, **size) for _ in range(count)]


def test_otsu_and_sauvola_equal_scikit_image(tmp_path):
    noise = np.random.default_rng(1).normal(0, 6, (48, 1))
    grey = (np.array(render_text("Midad reads")) * 0.6 + 60 + noise).astype(np.uint8)
    inputs = save_image(tmp_path / "dark.png", grey), save_image(tmp_path / "light.png", 255 - grey)
    for method, threshold in [
        ("otsu", filters.threshold_otsu(grey)),
        ("sauvola", filters.threshold_sauvola(grey, 31, 0.2, 128)),
    ]:
        for result in read_values(write_pipeline(tmp_path / "p.json", make_stage("binarize", method=method)), *inputs):
            assert np.array_equal(result, grey <= threshold), method


def test_normalize_line_keeps_faint_text_dark_beside_a_white_margin(tmp_path):
    ink = np.array(render_text("Midad")) < 128
    faint = np.where(ink, 150, 190)
    faint[:2] = 255
    source = write_pipeline(tmp_path / "p.json", make_stage("normalize_line", trim=False))
    assert np.array_equal(np.array(read_values(source, save_image(tmp_path / "a.png", faint))[0]) < 128, ink)


@pytest.mark.parametrize(("method", "thinning_type"), [("zhang_suen", 0), ("guo_hall", 1)])
def test_thinning_equals_ximgproc(tmp_path, method, thinning_type):
    random = np.random.default_rng(2)
    masks = make_stroke_masks(40) + [
        random.random((int(random.integers(2, 40)), width)) < 0.7 for width in [5, 63, 64, 65, 128, 200]
    ]
    for mask, actual in zip(
        masks, apply_stages(tmp_path, masks, make_stage("skeletonize", method=method, keep_dots=False)), strict=True
    ):
        expected = cv2.ximgproc.thinning(np.pad(mask, 1).astype(np.uint8) * 255, thinningType=thinning_type)[1:-1, 1:-1]
        assert np.array_equal(actual, expected > 0)


def is_deleted(method, image, y, x, second):
    """The rules as docs/words.md states them."""

    def get_neighbours(y, x):
        return [
            image[y + dy, x + dx] for dy, dx in [(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)]
        ]

    def count_transitions(p):
        return sum(p[i - 1] < p[i] for i in range(8))

    p = get_neighbours(y, x)
    a, b = count_transitions(p), sum(p)
    n, ne, e, se, s, sw, w, nw = p[4:] + p[:4] if second else p
    if method == "rutovitz":
        north, east = count_transitions(get_neighbours(y - 1, x)), count_transitions(get_neighbours(y, x + 1))
        return b >= 2 and a == 1 and (n * e * w == 0 or north != 1) and (n * e * s == 0 or east != 1)
    if method == "zhang_wang":
        return 2 <= b <= 6 and a == 1 and (n * e * w == 0 or image[y - 2, x]) and (n * e * s == 0 or image[y, x + 2])
    is_corner = (e * s and ne + sw and not n + nw + w + se) or (e * n and nw + se and not ne + w + sw + s)
    return a <= 2 and b != 1 and e * n * w == 0 and e * n * s == 0 and (a < 2 or is_corner)


@pytest.mark.parametrize("method", ["rutovitz", "zhang_wang", "deutsch"])
def test_thinning_follows_the_stated_rule(tmp_path, method):
    masks = make_stroke_masks(5, width=80, height=30)
    for mask, actual in zip(
        masks, apply_stages(tmp_path, masks, make_stage("skeletonize", method=method, keep_dots=False)), strict=True
    ):
        image, before = np.pad(mask, 2).astype(int), None
        while not np.array_equal(image, before):
            before = image.copy()
            for second in [False, True] if method == "deutsch" else [False]:
                for y, x in [(y, x) for y, x in np.argwhere(image) if is_deleted(method, image, y, x, second)]:
                    image[y, x] = 0
        assert np.array_equal(actual, image[2:-2, 2:-2])


@pytest.mark.parametrize("method", METHODS)
def test_thinning_preserves_every_component(tmp_path, method):
    dots = [np.pad(np.ones((side, side), bool), ((6, 9), (62, 20))) for side in range(2, 8)]
    masks = dots + make_stroke_masks(40)
    for mask, skeleton in zip(
        masks, apply_stages(tmp_path, masks, make_stage("skeletonize", method=method)), strict=True
    ):
        labels = measure.label(mask)
        assert set(labels[skeleton]) == set(range(1, labels.max() + 1))
        assert skeleton.sum() <= max(0.75 * mask.sum(), 1)


@pytest.mark.parametrize("method", METHODS)
def test_thinning_part_equals_skeletonize_with_its_method(tmp_path, method):
    masks = make_stroke_masks(2)
    expected = apply_stages(tmp_path, masks, make_stage("skeletonize", method=method))
    assert np.array_equal(apply_stages(tmp_path, masks, method), expected)


def draw_ruled_lines(angle):
    image = Image.new("1", (400, 160))
    for y in [60, 80, 100]:
        ImageDraw.Draw(image).line((30, y, 370, y), 1, 4)
    return np.array(image.rotate(angle))


def measure_skew(mask):
    y, x = np.nonzero(mask)
    return np.degrees(np.arctan(np.polyfit(x, y, 1)[0]))


@pytest.mark.parametrize(
    "deskew", [make_stage("deskew"), make_stage("deskew", count="contour"), make_stage("deskew_moments")]
)
def test_deskew_removes_skew_and_preserves_pixel_count(tmp_path, deskew):
    masks = [draw_ruled_lines(angle) for angle in range(-5, 6)]
    for mask, deskewed in zip(masks, apply_stages(tmp_path, masks, deskew), strict=True):
        assert abs(measure_skew(deskewed)) < 0.3
        assert deskewed.sum() == mask.sum()


def test_deskew_respects_max_angle_and_step(tmp_path):
    assert abs(measure_skew(apply_stages(tmp_path, [draw_ruled_lines(12.5)], "deskew")[0])) > 7
    assert (
        abs(
            measure_skew(
                apply_stages(tmp_path, [draw_ruled_lines(12.5)], make_stage("deskew", max_angle=15, step=0.5))[0]
            )
        )
        < 0.2
    )


def test_deslant_makes_strokes_vertical(tmp_path):
    image = Image.new("1", (200, 70))
    for x in range(20, 150, 30):
        ImageDraw.Draw(image).line((x, 60, x + 29, 10), 1, 3)
    assert apply_stages(tmp_path, [np.array(image)], "deslant")[0].any(axis=0).sum() <= 5 * 6


def test_cleaning_removes_specks_and_rules_and_preserves_dots_and_crossings(tmp_path):
    word = np.zeros((100, 200), bool)
    word[20:90, 50:54] = word[30:34, 60:120] = word[20:23, 80:83] = True
    noisy = word.copy()
    noisy[70:72] = noisy[98, 20:90] = noisy[:, 199] = noisy[10, 150] = noisy[50, 10] = True
    only_noise = noisy & ~word
    only_noise[70:72] = True
    clean, empty_result = apply_stages(tmp_path, [noisy, only_noise], "remove_rules", "remove_specks")
    assert np.array_equal(clean, word)
    assert empty_result is None


def test_crop_pads_a_flat_image_within_a_limit(tmp_path):
    masks = [np.pad(np.ones((1, length), bool), 1) for length in [100, 3000]]
    assert [frame.shape for frame in apply_stages(tmp_path, masks, make_stage("crop", flattest=0.5))] == [
        (51, 100),
        (1025, 3000),
    ]


def test_cropping_and_scaling_keep_hairlines(tmp_path):
    mask = np.zeros((300, 500), bool)
    mask[40:240, 100] = mask[40, 100:401] = True
    assert np.array_equal(apply_stages(tmp_path, [mask], "crop")[0], mask[40:240, 100:401])
    small = apply_stages(tmp_path, [mask], "crop", make_stage("normalize_size", height=20))[0]
    assert small.shape == (20, 30)
    assert small[0].all() and small[:, 0].all() and small.sum() == 49
