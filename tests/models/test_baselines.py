import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from marsrh import ClimatologyBaseline
from marsrh.data.cleaning import clean_table
from marsrh.data.schema import add_solar_features
from marsrh.models.baselines import MCDHumidityBaseline


@pytest.fixture(scope="module")
def hourly(real_data):
    return clean_table(pd.read_csv(real_data / "rems" / "hourly.csv")).measured


def test_climatology_coefficients_equal_scikit_learn_ridge(hourly):
    dawn = hourly.rows[hourly.rows["lmst"] == 5]
    angles = np.radians(dawn[["ls"]].to_numpy()) * np.arange(1, 5)
    harmonics = np.stack([np.cos(angles), np.sin(angles)], axis=2).reshape(-1, 8)
    peer = Ridge().fit(harmonics, np.log(dawn["rh"] + 0.3), np.exp((dawn["sol"] - hourly.sol.max()) / 600))
    assert ClimatologyBaseline().fit(hourly).coefficients_[5] == pytest.approx([peer.intercept_, *peer.coef_])


@pytest.mark.parametrize(("origin", "expected_mse"), [(2839, 8.3), (2938, 7.9)])
def test_climatology_matches_an_independent_implementation(hourly, origin, expected_mse):
    year = hourly[(hourly.sol >= origin) & (hourly.sol <= origin + 668)]
    predicted = ClimatologyBaseline().fit(hourly[hourly.sol < origin]).predict(year)
    assert np.mean((predicted["prediction"] - year.y) ** 2) == pytest.approx(expected_mse, rel=0.06)
    assert 0.7 < year.rows["rh"].between(predicted["p10"], predicted["p90"]).mean() < 0.9


def test_climatology_interpolates_a_signed_target_between_hours():
    table = pd.DataFrame({"sol": np.arange(2000).repeat(2), "lmst": np.tile([0.0, 12], 2000)})
    table["anomaly"] = np.sin(np.radians(add_solar_features(table)["ls"])) - table["lmst"]
    query = table[::2].assign(lmst=6.0)
    predicted = ClimatologyBaseline("anomaly").fit(table).predict(query)
    assert predicted["prediction"].to_numpy() == pytest.approx(query["anomaly"] - 6, abs=0.02)


def test_climatology_follows_observations(hourly):
    model = ClimatologyBaseline().fit(hourly[hourly.sol < 1500])
    query = hourly[-500:]
    predicted = model.predict(query, observations=hourly, quantiles=[])["prediction"]
    expected = ClimatologyBaseline().fit(hourly).predict(query)["prediction"]
    assert predicted.mean() == pytest.approx(expected.mean(), rel=0.05)


def test_mcd_humidity_equals_the_hand_computed_value():
    table = pd.DataFrame({"sol": [10], "vmr_h2o": 57.356e-6, "t": 200.0, "p": 850.0})
    assert MCDHumidityBaseline().predict(table)["prediction"].item() == pytest.approx(30, abs=1e-3)


def test_mcd_humidity_is_missing_without_its_inputs():
    assert MCDHumidityBaseline().predict(pd.DataFrame({"sol": [10], "t": 200.0})).isna().all(axis=None)
