import numpy as np
import pytest

from marsrh import mars


def test_ground_variables_match_worked_examples():
    vapour, ground = mars.vapour_pressure([33.45, 30, 70], [196.99, 200, 205]), np.array([190.6, 190, 203])
    assert vapour == pytest.approx([0.0339926, 0.0487527, 0.240685], rel=1e-5)
    assert mars.frost_margin(vapour, ground) == pytest.approx(ground - [190.308, 192.458, 202.590], abs=1e-3)
    assert mars.ground_humidity(vapour, ground) == pytest.approx([95.18, 151.14, 94.05], abs=0.01)
    assert mars.water_activity(vapour, ground) == pytest.approx([0.4840, 0.7658, 0.5135], abs=1e-4)


@pytest.mark.parametrize(
    ("over_ice", "ground", "expected"),
    [(100, 200, 1), (94, 203, 0), (140, 197.9, 0), (144, 200, 1), (146, 200, 0), (np.nan, 200, np.nan)],
    ids=["on the ice line", "enough only if ice were liquid", "too cold", "metastable", "frozen", "unknown"],
)
def test_brine_possible_requires_temperature_and_water_activity(over_ice, ground, expected):
    np.testing.assert_equal(mars.brine_possible(mars.vapour_pressure(over_ice, ground), ground), expected)
