import numpy as np
import pytest

from marsrh import mars
from marsrh.mars import relative_humidity, saturation_pressure


def test_saturation_pressure_matches_murphy_and_koop():
    t = np.linspace(180, 273, 50)
    published = np.exp(9.550426 - 5723.265 / t + 3.53068 * np.log(t) - 0.00728332 * t)
    assert saturation_pressure(t) == pytest.approx(published, rel=0.009)


def test_liquid_saturation_pressure_matches_published_values():
    expected = [0.0112392, 0.302763, 611.657, 3536.8]  # the last is IAPWS-95's
    assert mars.liquid_saturation_pressure([180, 200, 273.16, 300]) == pytest.approx(expected, rel=2e-5)


def test_mixing_ratio_inverts_relative_humidity():
    assert relative_humidity(57.356e-6, 200, 850) == pytest.approx(30, abs=1e-3)
    assert mars.mixing_ratio(30, 200, 850) == pytest.approx(57.356e-6, rel=1e-5)


def test_frost_point_inverts_saturation_pressure():
    t = np.random.default_rng(0).uniform(150, 273, 100)
    assert mars.frost_point(saturation_pressure(t)) == pytest.approx(t, abs=1e-9)


def test_frost_point_is_nan_without_vapour():
    assert np.isnan(mars.frost_point([0, -1, np.nan])).all()
