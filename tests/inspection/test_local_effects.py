import numpy as np
import pytest

from marsrh.inspection.local_effects import compute_ale


@pytest.fixture
def x():
    """Two strongly correlated features and a constant."""
    first, noise = np.random.default_rng(0).normal(size=(2, 600))
    return np.column_stack([first, first + 0.2 * noise, np.ones(600)])


def predict_linear(x):
    return 2 * x[:, 0] - 5 * x[:, 1]


def test_compute_ale_recovers_own_slope_despite_correlated_feature(x):
    curve = compute_ale([predict_linear], x, 0)
    assert curve["effect"].to_numpy() == pytest.approx(2 * (curve["value"] - x[:, 0].mean()), abs=0.03)


def test_compute_ale_spans_1st_to_99th_percentile(x):
    ends = compute_ale([predict_linear], x, 0)["value"].iloc[[0, -1]]
    assert ends.tolist() == pytest.approx(np.quantile(x[:, 0], [0.01, 0.99]), abs=0.05)


def test_compute_ale_is_zero_for_constant_feature(x):
    assert compute_ale([predict_linear], x, 2)["effect"].tolist() == [0]


def test_compute_ale_has_no_spread_for_one_member(x):
    assert compute_ale([predict_linear], x, 0)["spread"].isna().all()


def test_compute_ale_spread_is_std_across_members(x):
    curve = compute_ale([lambda rows: rows[:, 0], lambda rows: 3 * rows[:, 0]], x, 0)
    assert curve["spread"].to_numpy() == pytest.approx(np.abs(curve["effect"]) / np.sqrt(2))
