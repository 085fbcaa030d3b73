import numpy as np
import pandas as pd
import pytest
from scipy import stats

from marsrh.models.persistence import InterpolationBaseline, PersistenceBaseline

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def hourly_table():
    sol = np.arange(100).repeat(24)
    lmst = np.tile(np.arange(24.0), 100)
    rh = 1 + lmst + np.random.default_rng(0).random(len(sol))
    return pd.DataFrame({"sol": sol, "lmst": lmst, "rh": rh, "simulated": True})


@pytest.fixture(scope="module")
def random_walk():
    """Steps of unit variance around zero, so that the scale is not logarithmic."""
    walk = np.random.default_rng(0).normal(size=5000).cumsum()
    return pd.DataFrame({"sol": np.arange(5000), "anomaly": walk - walk.mean(), "simulated": True})


def test_persistence_predicts_the_latest_observation_of_each_hour(hourly_table):
    model = PersistenceBaseline().fit(hourly_table.query("sol < 50"))
    predicted = model.predict(hourly_table.query("sol == 75"), observations=hourly_table.query("sol <= 70"))
    assert list(predicted["prediction"]) == pytest.approx(list(hourly_table.query("sol == 70")["rh"]))


def test_persistence_ignores_observations_at_or_after_the_row(hourly_table):
    predicted = PersistenceBaseline().fit(hourly_table).predict(hourly_table.query("sol < 2"))
    assert predicted[:24].isna().all(axis=None)
    assert list(predicted["prediction"][24:]) == pytest.approx(list(hourly_table["rh"][:24]))


def test_persistence_takes_the_same_minute_of_an_hour():
    lmst = np.tile(np.arange(60) / 60 + 4, 6)
    table = pd.DataFrame({"sol": np.arange(6).repeat(60), "lmst": lmst, "rh": np.arange(360) / 10})
    predicted = PersistenceBaseline().fit(table).predict(table[-60:].assign(sol=8))
    assert list(predicted["prediction"]) == pytest.approx(list(table["rh"][-60:]))


@pytest.mark.parametrize("lead", [1, 4, 16])
def test_persistence_interval_has_the_width_of_a_random_walk(random_walk, lead):
    model = PersistenceBaseline("anomaly").fit(random_walk)
    predicted = model.predict(pd.DataFrame({"sol": [2500 + lead]}), observations=random_walk[:2501])
    expected = 2 * stats.norm.ppf(0.9) * np.sqrt(lead)
    assert predicted.eval("p90 - p10").item() == pytest.approx(expected, rel=0.25)


def test_interpolation_is_between_the_same_hours(hourly_table):
    observations = pd.DataFrame({"sol": [0, 0, 3, 3], "lmst": [2.0, 14, 2, 14], "rh": [10, 1, 40, 7]})
    rows = pd.DataFrame({"sol": [1, 1, 1, 9], "lmst": [2.0, 8, 14, 2]})
    predicted = InterpolationBaseline().fit(hourly_table).predict(rows, observations=observations)
    assert list(predicted["prediction"]) == pytest.approx([20, 1 + 39 * 18 / 60, 3, 40])


def test_interpolation_without_by_hour_agrees_with_numpy(hourly_table):
    is_masked = hourly_table.index % 7 == 0
    known = hourly_table[~is_masked]
    predicted = InterpolationBaseline(by_hour=False).fit(known).predict(hourly_table[is_masked])
    expected = np.interp(predicted.index, known.index, known["rh"])
    assert list(predicted["prediction"]) == pytest.approx(list(expected))


def test_interpolation_interval_covers_gaps_in_a_random_walk(random_walk):
    is_masked = random_walk["sol"] // 10 % 3 == 1
    predicted = InterpolationBaseline("anomaly").fit(random_walk[~is_masked]).predict(random_walk[is_masked])
    is_covered = random_walk["anomaly"][is_masked].between(predicted["p10"], predicted["p90"])
    assert is_covered.mean() == pytest.approx(0.8, abs=0.06)
