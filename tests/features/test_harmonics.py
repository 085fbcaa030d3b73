import numpy as np
import pytest
from scipy.interpolate import BSpline

from marsrh.features.harmonics import HarmonicClimatology, build_harmonic_basis, build_linear_spline_basis
from marsrh.mars.clock import SOLS_PER_YEAR

TIME = np.sort(np.random.default_rng(0).uniform(0, 4 * SOLS_PER_YEAR, 20_000))
ANNUAL = np.sin(2 * np.pi * TIME / SOLS_PER_YEAR)
CYCLES = (2 + np.cos(2 * np.pi * TIME)) * ANNUAL + 5 * np.sin(2 * np.pi * TIME)


def test_build_harmonic_basis_alternates_cosine_and_sine():
    angle = 2 * np.pi * 0.1
    expected = [1, np.cos(angle), np.sin(angle), np.cos(2 * angle), np.sin(2 * angle)]
    assert build_harmonic_basis(np.array([0.1]), 2)[0] == pytest.approx(expected)


def test_build_linear_spline_basis_matches_scipy_and_is_constant_outside():
    values = np.array([-5, 0, 0.5, 2, 4, 9.0])
    expected = BSpline.design_matrix(values.clip(0, 4), [0, 0, 1, 4, 4], 1).toarray()
    assert build_linear_spline_basis(values, np.array([0, 1, 4.0])) == pytest.approx(expected)


def test_climatology_follows_season_and_hour_across_missing_cells():
    values = np.column_stack([np.where(TIME // 1 % 3 == 0, np.nan, CYCLES), 700 - CYCLES])
    climatology = HarmonicClimatology.fit(TIME, values)
    assert climatology.predict(TIME, 0) == pytest.approx(CYCLES, abs=0.1)
    assert climatology.predict(TIME, 1) == pytest.approx(700 - CYCLES, abs=0.1)


def test_climatology_fits_annual_cycle_of_daily_record():
    time = np.arange(2000) + 0.5
    values = np.cos(2 * np.pi * time / SOLS_PER_YEAR)
    assert HarmonicClimatology.fit(time, values[:, None]).predict(time) == pytest.approx(values, abs=0.01)


def test_climatology_of_short_record_has_no_season():
    climatology = HarmonicClimatology.fit(TIME[:2000], CYCLES[:2000, None])
    assert np.ptp(climatology.predict(np.array([10.25, 200.25, 500.25]))) == pytest.approx(0)
