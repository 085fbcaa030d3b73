import numpy as np
import pandas as pd
import pytest

from marsrh.data.cleaning import clean_table
from marsrh.data.columns import SOLAR_FEATURES, list_candidate_features
from marsrh.features.leakage import find_leaking_features
from marsrh.sources.simulator import simulate

LEAKS = {
    "interpolated": lambda rows: rows.rh.interpolate(),
    "fraction": lambda rows: rows.rh / 100,
    "rounded": lambda rows: rows.rh.round(),
    "logarithm": lambda rows: 200 - np.log(rows.rh + 1),
    "noisy": lambda rows: 1.1 * rows.rh + np.random.default_rng(0).normal(0, 2, len(rows)),
    "partial": lambda rows: rows.rh.where(rows.index % 240 < 170, 3.0),
    "shifted": lambda rows: rows.rh.shift(),
    "shifted_by_ten": lambda rows: rows.rh.shift(-10),
    "centred_mean": lambda rows: rows.rh.rolling(3, center=True).mean(),
    "trailing_mean": lambda rows: rows.rh.rolling(20, min_periods=1).mean().round(3),
    "exponential_mean": lambda rows: rows.rh.ewm(span=5).mean(),
    "running_median": lambda rows: rows.rh.rolling(7, center=True, min_periods=1).median(),
    "dew_point": lambda rows: 1 / (1 / rows.temperature - np.log(rows.rh.clip(0.01) / 100) / 6140),
}


def find_leaks(rows, target="rh"):
    return find_leaking_features(clean_table(rows, target=target))


def anonymize(rows, target):
    """Rename the features, so that the registry exempts none of them."""
    names = rows.columns.drop(["sol", "lmst", "simulated", target], errors="ignore")
    return rows.rename(columns={name: f"x{index}" for index, name in enumerate(names)})


@pytest.fixture(scope="module")
def hourly(real_data):
    return pd.read_csv(real_data / "rems/hourly.csv", nrows=12_000).rename(columns={"t": "temperature"})


@pytest.fixture(scope="module")
def nightly(real_data):
    return pd.read_csv(real_data / "rems/nightly_peak.csv", nrows=1300).rename(
        columns={"temp_min": "temperature"}
    )


@pytest.mark.parametrize("record", ["hourly", "nightly"])
@pytest.mark.parametrize("leak", LEAKS)
def test_find_leaking_features_excludes_only_the_leak(request, record, leak):
    rows = request.getfixturevalue(record)
    assert find_leaks(rows.assign(x=LEAKS[leak])) == {"x": "leaks rh"}


def test_find_leaking_features_excludes_leaks_that_occur_together(nightly):
    assert set(find_leaks(nightly.assign(**LEAKS))) == set(LEAKS)


@pytest.mark.parametrize("statistic", ["mean", "max"])
@pytest.mark.parametrize("row_count", [1000, 12_000])
def test_find_leaking_features_excludes_statistic_of_sol(hourly, statistic, row_count):
    rows = hourly[-row_count:]
    assert find_leaks(rows.assign(x=rows.rh.groupby(rows.sol).transform(statistic))) == {"x": "leaks rh"}


@pytest.mark.parametrize(
    ("name", "expected"), [("leak_dew_point.csv", "dewpoint"), ("leak_running_median.csv", "smooth")]
)
def test_find_leaking_features_solves_cases(cases, name, expected):
    assert list(find_leaks(pd.read_csv(cases / name))) == [expected]


def test_find_leaking_features_excludes_copies_of_other_target(real_data):
    rows = pd.read_csv(real_data / "rems/daily_weather.csv")
    copies = {
        "celsius": rows.ta_min - 273.15,
        "smooth": rows.ta_min.rolling(5).mean(),
        "lag": rows.ta_min.shift(),
    }
    assert set(find_leaks(rows.assign(**copies), "ta_min")) == set(copies)


@pytest.mark.parametrize("fraction", [0.3, 0.6, 1])
@pytest.mark.parametrize("name", ["hourly.csv", "nightly_peak.csv", "daily_weather.csv"])
def test_find_leaking_features_keeps_real_columns_for_every_target(real_data, name, fraction):
    rows = pd.read_csv(real_data / "rems" / name)
    rows = rows[: int(fraction * len(rows))]
    targets = ["rh"] if name == "hourly.csv" else rows.columns.drop("sol")
    assert not any(find_leaks(anonymize(rows, target), target) for target in targets)


@pytest.mark.parametrize("samples", [2000, 10_000])
def test_find_leaking_features_keeps_simulated_columns(samples):
    assert not find_leaks(anonymize(simulate(samples=samples).drop(columns="rh_uncertainty"), "rh"))


def test_find_leaking_features_keeps_strong_climate_variable(cases):
    assert not find_leaks(pd.read_csv(cases / "short_record_strong_feature.csv"))


@pytest.mark.parametrize("row_count", [60, 200, 5000])
def test_find_leaking_features_keeps_strong_driver_of_other_target(row_count):
    for seed in range(5):
        x, noise = np.random.default_rng(seed).normal(size=(2, row_count))
        assert not find_leaks(pd.DataFrame({"sol": range(row_count), "x": x, "y": 30 + 4 * x + noise}), "y")


@pytest.mark.parametrize("row_count", [40, 300])
def test_find_leaking_features_finds_one_leak_among_500_columns(nightly, row_count):
    noise = np.random.default_rng(0).normal(size=(row_count, 500))
    noise[:, :250] = noise[:, :250].cumsum(axis=0)
    rows = pd.concat([nightly[["sol", "rh"]][:row_count], pd.DataFrame(noise).add_prefix("x")], axis=1)
    rows["x7"] = 2 * rows.rh
    assert list(find_leaks(rows)) == ["x7"]


@pytest.mark.parametrize("target", ["rh", "Dew"])
def test_find_leaking_features_excludes_by_name(target):
    like_target = [target.upper() + "_smooth", target + " (raw)", "RH_Uncertainty"]
    outputs = ["rh_filled", "Is_Filled", "P10", "p90", "Prediction", "out_of_range", "WEIGHT_t", "index"]
    sensor_fields = ["HS_TEMP", "Local_Relative_Humidity", "hs_confidence_level", "HUMIDITY_LOCAL_TEMP"]
    sensor_fields += ["VOLUME_MIXING_RATIO", "volume_mixing_ratio_uncertainty"]
    expected = ["t", "rho", "vmr_h2o", "dewpoint", "p", "mcd_humidity", "openmars_rh"]
    names = ["rh", target, *like_target, *outputs, *sensor_fields, *expected]
    rows = pd.DataFrame({"sol": [10], "lmst": 1.5, "notes": "calm"} | dict.fromkeys(names, 3.0))
    table = clean_table(rows, target=target)
    remaining = set(list_candidate_features(table.rows, target)) - set(find_leaking_features(table))
    assert remaining == {*expected, *SOLAR_FEATURES} - {"mars_year"}


def test_find_leaking_features_lists_names_that_features_can_override():
    names = ["hs_temp", "obs_pressure", "max_rh", "id"]
    rows = pd.DataFrame({"sol": [1], "rh": 5.0, "value": 1.0} | dict.fromkeys(names, 200.0))
    assert list(find_leaks(rows)) == names


def test_find_leaking_features_excludes_counters_and_clocks(hourly):
    counters = {
        "descending": np.arange(len(hourly))[::-1],
        "julian": 2456145.1 + 1.0275 * (hourly.sol + hourly.lmst / 24),
        "irregular": np.cumsum(hourly.lmst),
        "day": hourly.sol + 49269,
    }
    event = (hourly.sol == hourly.sol[500]).astype(float)
    assert find_leaks(hourly.assign(**counters, event=event)) == dict.fromkeys(
        counters, "a counter or a clock"
    )


@pytest.mark.parametrize(
    ("name", "count"), [("humidity_fields_with_prefix.csv", 3), ("record_id_column.csv", 1)]
)
def test_find_leaking_features_solves_cases_with_and_without_names(cases, name, count):
    rows = pd.read_csv(cases / name)
    excluded = find_leaks(rows)
    assert len(excluded) == count and "air_k" not in excluded
    new_names = {name: f"x{index}" for index, name in enumerate(excluded)}
    assert set(find_leaks(rows.rename(columns=new_names))) == set(new_names.values())
