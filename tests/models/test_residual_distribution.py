import numpy as np
import pytest
from scipy.stats import kstest

from marsrh.models.residual_distribution import ResidualDistribution, convert_scores


@pytest.fixture(scope="module")
def case():
    """Residuals that are wide at midnight, and skewed to the left at high levels."""
    rng = np.random.default_rng(0)
    time = np.sort(rng.uniform(0, 1000, 30_000))
    location = rng.normal(size=len(time))
    residuals = (1 - rng.exponential(size=len(time))) * np.sign(location) * (2 + np.cos(2 * np.pi * time))
    z = location + residuals
    return ResidualDistribution.fit(time, location, z), time, location, z


@pytest.mark.parametrize(("phase", "level_sign"), [(0, 1), (0, -1), (0.5, 1), (0.5, -1)])
def test_compute_scores_is_standard_normal_at_each_hour_and_level(case, phase, level_sign):
    distribution, time, location, z = case
    is_selected = (np.cos(2 * np.pi * (time - phase)) > 0.8) & (level_sign * location > 1)
    assert kstest(distribution.compute_scores(time, location, z)[is_selected], "norm").statistic < 0.05


def test_convert_scores_inverts_compute_scores(case):
    distribution, time, location, z = case
    scores = distribution.compute_scores(time, location, z)
    restored = convert_scores(distribution.predict_nodes(time, location), scores[:, None])[:, 0]
    is_unclipped = np.abs(scores) < 5
    assert restored[is_unclipped] == pytest.approx(z[is_unclipped])
