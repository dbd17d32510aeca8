"""Straightening and polarity, against the normalised image of the undistorted line."""

import numpy as np
import pytest
from PIL import Image

from support.images import render_text, save_image
from support.product import make_stage, read_values, write_pipeline

LINE = np.array(render_text("The ferry leaves the harbour every morning at eight"))


def normalize(tmp_path, pixels, **settings):
    source = write_pipeline(tmp_path / "p.json", make_stage("normalize_line", trim_frame=True, **settings))
    return np.array(read_values(source, save_image(tmp_path / "line.png", pixels))[0], np.uint8)


def compute_correlation(expected, actual):
    expected, actual = (np.ravel(Image.fromarray(image).resize((200, 12), Image.BOX)) for image in (expected, actual))
    return np.corrcoef(expected, actual)[0, 1]


def shift_columns(offsets):
    padded = np.pad(LINE, ((0, 80), (0, 0)), constant_values=255)
    return np.column_stack([np.roll(column, round(offset)) for column, offset in zip(padded.T, offsets, strict=True)])


@pytest.mark.parametrize("distortion", ["slope", "curve", "speck"])
def test_straightening_restores_the_size_and_shape_of_a_line(tmp_path, distortion):
    x = np.linspace(-1, 1, LINE.shape[1])
    distorted = shift_columns({"slope": 30 + 30 * x, "curve": 40 * x**2, "speck": 0 * x}[distortion])
    if distortion == "speck":
        distorted[-20:-15, 300:305] = 0
    expected, actual = normalize(tmp_path, LINE), normalize(tmp_path, distorted, straighten=True)
    assert normalize(tmp_path, distorted).shape[1] < 0.6 * expected.shape[1]
    assert actual.shape[1] == pytest.approx(expected.shape[1], rel=0.12)
    assert compute_correlation(expected, actual) > 0.8


@pytest.mark.parametrize("pixels", [LINE, np.array(render_text("jig.")), np.array(render_text("Tip"))])
def test_level_text_on_plain_paper_is_unchanged(tmp_path, pixels):
    actual = normalize(tmp_path, pixels, straighten=True, paper_from_border=True)
    assert np.array_equal(actual, normalize(tmp_path, pixels))


@pytest.mark.parametrize(("paper", "ink"), [(220, 40), (40, 220)])
def test_ink_that_covers_most_of_the_image_becomes_black(tmp_path, paper, ink):
    is_ink = np.pad(np.tile(np.arange(160) % 20 < 16, (40, 1)), 4)
    assert is_ink.mean() > 0.6
    actual = normalize(tmp_path, np.where(is_ink, ink, paper), trim=False, paper_from_border=True)
    assert np.array_equal(actual < 128, is_ink)
