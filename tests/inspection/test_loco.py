import numpy as np
import pytest
from sklearn.linear_model import Ridge

from marsrh.inspection.loco import (
    RIDGE_PENALTY_PER_ROW,
    build_design_matrix,
    compute_loco_importance,
    remove_interannual_trend,
)


def test_compute_loco_importance_equals_refitting_with_scikit_learn():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 3))
    y = x[:, 0] * x[:, 1] + x[:, 2] + rng.normal(size=400)
    folds = np.arange(400) // 80
    is_held_out = folds == 2
    scaled = 10 * (y - y.mean()) / y.std()

    def compute_squared_errors(columns):
        terms = build_design_matrix(x[:, columns]).values
        ridge = Ridge(RIDGE_PENALTY_PER_ROW * 400, fit_intercept=False)
        ridge.fit(terms[~is_held_out], scaled[~is_held_out])
        return (ridge.predict(terms[is_held_out]) - scaled[is_held_out]) ** 2

    increase = compute_loco_importance(build_design_matrix(x), y, folds, np.array([[True, False, True]]))
    expected = compute_squared_errors([1]) - compute_squared_errors([0, 1, 2])
    assert increase[is_held_out, 0] == pytest.approx(expected)


def test_compute_loco_importance_equals_variance_share_of_independent_feature():
    x = np.random.default_rng(0).uniform(-1, 1, (3000, 3))
    y = 3 * x[:, 0] + x[:, 1]
    increase = compute_loco_importance(build_design_matrix(x), y, np.arange(3000) % 5, np.eye(3, dtype=bool))
    expected = 100 * np.array([9, 1, 0]) * x.var(axis=0) / y.var()
    assert increase.mean(axis=0) == pytest.approx(expected, abs=1)


def test_remove_interannual_trend_keeps_seasonal_cycle():
    time = np.arange(2700.0)
    cycle = np.sin(2 * np.pi * time / 668.6)
    detrended = remove_interannual_trend(build_design_matrix(cycle[:, None]), cycle + time / 1000, time)
    assert np.std(detrended - cycle) < 0.03


def test_remove_interannual_trend_leaves_single_year_unchanged():
    time = np.arange(700.0)
    assert remove_interannual_trend(build_design_matrix(time[:, None]), time, time) is time
