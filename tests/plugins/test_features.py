from fractions import Fraction
from math import factorial

import cv2
import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from support.images import draw_random_strokes, save_masks
from support.product import make_stage, read_values, run_midad, write_pipeline

BINARIZE = make_stage("binarize", ink="dark")


def compute_features(tmp_path, masks, *stages):
    return np.array(
        read_values(write_pipeline(tmp_path / "p.json", BINARIZE, *stages), save_masks(tmp_path / "masks", masks))
    )


def compute_reference_zernike(mask, order):
    """The sum over factorials, in exact fractions."""
    y, x = np.nonzero(mask)
    z = x - x.mean() + 1j * (y - y.mean())
    z /= np.abs(z).max()
    powers = [[Fraction(float(r)).limit_denominator(10**9) ** k for k in range(order + 1)] for r in np.abs(z)]
    moments = {}
    for n in range(order + 1):
        for m in range(n % 2, n + 1, 2):
            terms = [
                (
                    n - 2 * s,
                    (-1) ** s
                    * factorial(n - s)
                    // (factorial(s) * factorial((n + m) // 2 - s) * factorial((n - m) // 2 - s)),
                )
                for s in range((n - m) // 2 + 1)
            ]
            radial = np.array([float(sum(factor * power[k] for k, factor in terms)) for power in powers])
            moments[n, m] = np.mean(radial * np.exp(-1j * m * np.angle(z)))
    return moments


def test_zernike_equals_the_definition_up_to_order_40(tmp_path):
    mask = np.random.default_rng(1).random((30, 40)) < 0.04
    moments = compute_reference_zernike(mask, 40).items()
    for output, expected in [
        ("magnitude", [(n + 1) / np.pi * abs(moment) for (n, _), moment in moments]),
        ("complex", [part for (_, m), moment in moments for part in [moment.imag, moment.real][m == 0 :]]),
    ]:
        actual = compute_features(tmp_path, [mask], make_stage("zernike", order=40, radius=0, output=output))[0]
        assert actual == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["zernike", "hu_moments"])
def test_moments_are_invariant_to_translation_scale_and_rotation(tmp_path, name):
    random = np.random.default_rng(2)
    mask, other = (np.kron(draw_random_strokes(random), np.ones((2, 2), bool)) for _ in range(2))
    padded = np.pad(mask, 120).astype(np.uint8)
    rotated = cv2.warpAffine(padded, cv2.getRotationMatrix2D((270, 190), 33, 1), padded.shape[::-1])
    masks = [
        mask,
        np.pad(mask, ((9, 0), (70, 3))),
        np.rot90(mask),
        np.kron(mask, np.ones((3, 3), bool)),
        rotated,
        other,
    ]
    original, *transformed, different = compute_features(tmp_path, masks, name)
    errors = [np.linalg.norm(vector - original) / np.linalg.norm(different - original) for vector in transformed]
    assert max(errors[:2]) < 1e-4
    assert max(errors) < 0.05


def test_hu_moments_equal_opencv(tmp_path):
    mask = draw_random_strokes(np.random.default_rng(3))
    expected = cv2.HuMoments(cv2.moments(mask.astype(np.uint8), True)).ravel()
    assert compute_features(tmp_path, [mask], make_stage("hu_moments", roots=False))[0] == pytest.approx(
        expected, rel=1e-5
    )


def test_concatenated_zoning_equals_cell_fractions(tmp_path):
    mask = draw_random_strokes(np.random.default_rng(4), 150, 70)
    fine, coarse = (
        make_stage("zoning", columns=4, rows=3),
        {"id": "coarse", "in": "binarize", **make_stage("zoning", columns=2, rows=1)},
    )
    concatenated = compute_features(tmp_path, [mask], fine, coarse, {"use": "concat", "in": ["coarse", "zoning"]})[0]
    cells = np.kron(mask, np.ones((3, 4))).reshape(3, 70, 4, 150).sum(axis=(1, 3))
    assert concatenated == pytest.approx(
        np.r_[cells.reshape(3, 2, 2).sum(axis=(0, 2)), cells.ravel()] / cells.sum(), abs=1e-5
    )


def test_hog_and_frames_encode_edge_position_and_direction(tmp_path):
    mask = np.zeros((60, 120), bool)
    mask[5:55, 10:16] = mask[42:48, 70:115] = True
    cells = compute_features(tmp_path, [mask], make_stage("hog", columns=2, rows=2))[0].reshape(2, 2, 8)
    assert np.linalg.norm(cells) == pytest.approx(1)
    assert set(np.argsort(cells[0].sum(axis=0))[-2:]) == {0, 4}
    assert set(np.argsort(cells[1, 1])[-2:]) == {2, 6}
    frames = compute_features(tmp_path, [mask], make_stage("frames", density=6))[0]
    assert frames.shape == (12, 32)
    assert np.array_equal(frames.any(axis=1)[[1, 4, 9]], [True, False, True])


def fit_transform(tmp_path, towns, last_stage):
    first_stages = ["binarize", "crop", make_stage("zoning", columns=4, rows=3)]
    raw = np.array(read_values(write_pipeline(tmp_path / "raw.json", *first_stages), towns / "train"))
    run_midad(
        "train", write_pipeline(tmp_path / "p.json", *first_stages, last_stage), towns / "train", "-o", tmp_path / "m"
    )
    return raw, np.array(read_values(tmp_path / "m", towns / "train"))


def test_scale_equals_standard_and_min_max_scaling(tmp_path, towns):
    raw, scaled = fit_transform(tmp_path, towns, make_stage("scale", method="standard"))
    assert scaled == pytest.approx((raw - raw.mean(axis=0)) / raw.std(axis=0), abs=1e-4)
    raw, scaled = fit_transform(tmp_path, towns, make_stage("scale", outliers=0))
    assert scaled == pytest.approx((raw - raw.min(axis=0)) / np.ptp(raw, axis=0), abs=1e-4)


def test_lda_axes_correlate_with_scikit_learn(tmp_path, towns):
    raw, actual = fit_transform(tmp_path, towns, make_stage("lda", shrinkage=0.2))
    labels = np.repeat(range(5), 24)
    expected = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.2).fit(raw, labels).transform(raw)
    assert actual.shape == expected.shape
    # scikit-learn also shrinks the between-class covariance, which rotates the axes slightly.
    for axis in range(4):
        assert abs(np.corrcoef(actual[:, axis], expected[:, axis])[0, 1]) > 0.98
