import numpy as np
import pytest

from marsrh.features.perturbation import compute_perturbation_effects


@pytest.mark.parametrize("row_count", [5, 200_000])
def test_compute_perturbation_effects_matches_linear_formula(row_count):
    x, replacement = np.random.default_rng(0).normal(size=(2, row_count, 3))
    coefficients = np.array([1, -2, 0.5])
    groups = np.array([[True, False, False], [False, True, True]])
    effects = compute_perturbation_effects(lambda rows: rows @ coefficients, x, replacement, groups)
    np.testing.assert_allclose(effects, (groups * coefficients) @ (replacement - x).T, atol=1e-12)
