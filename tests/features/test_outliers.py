import numpy as np
import pytest

from marsrh.features.outliers import clip_outliers, compute_inlier_range

NORMAL = np.random.default_rng(0).normal(size=500)


def test_compute_inlier_range_omits_outliers_and_nan():
    assert compute_inlier_range(np.r_[NORMAL, 1e6, -50, np.nan]) == (NORMAL.min(), NORMAL.max())


@pytest.mark.parametrize(
    "values",
    [NORMAL, np.r_[NORMAL, np.full(10, 40)], np.r_[np.zeros(500), 1], np.array([0, 1, 2, 1000.0])],
    ids=["normal", "storm", "rare event", "few values"],
)
def test_compute_inlier_range_keeps_full_range(values):
    assert compute_inlier_range(values) == (values.min(), values.max())


def test_clip_outliers_changes_only_outlying_cell():
    x = np.column_stack([np.r_[NORMAL, 1e6], np.r_[NORMAL, np.nan]])
    expected = np.column_stack([np.r_[NORMAL, NORMAL.max()], x[:, 1]])
    np.testing.assert_array_equal(clip_outliers(x), expected)
