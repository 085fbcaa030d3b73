import hashlib
import json

import numpy as np
import pandas as pd
import pytest

from marsrh import InputError, prepare_table, select_features


@pytest.fixture(scope="module")
def paths(real_data):
    return [real_data / "rems" / name for name in ("rover_elevation.csv", "mastcam_tau.csv")]


@pytest.fixture(scope="module")
def joined(real_data, paths):
    return prepare_table(rems=real_data / "rems" / "hourly.csv", covariates=paths)


def test_prepare_table_holds_elevation_until_next_row(joined, paths):
    expected = pd.merge_asof(joined[["sol"]], pd.read_csv(paths[0]), on="sol")
    np.testing.assert_array_equal(joined.elevation_m, expected.elevation_m)


def test_prepare_table_interpolates_opacity_linearly(joined, paths):
    opacity = pd.read_csv(paths[1]).groupby("sol").tau_880.mean().dropna()
    expected = np.interp(joined.sol + joined.lmst / 24, opacity.index, opacity, left=np.nan, right=np.nan)
    np.testing.assert_allclose(joined.tau_880, expected, atol=1e-4)


@pytest.mark.parametrize("name", ["elevation_m", "climb"])
def test_select_features_scores_monotonic_covariate(joined, name):
    table = joined.assign(elevation_m=joined.elevation_m.cummax().round()).rename(
        columns={"elevation_m": name}
    )
    assert select_features(table[::3], threshold=0).loc[[name, "tau_880"], "kept"].all()


def test_prepare_table_keeps_long_stops_of_daily_elevation(paths):
    daily = pd.read_csv(paths[0]).set_index("sol").reindex(range(3, 1500), method="ffill")
    table = prepare_table(sols=(3, 1499), every="24h", covariates=daily)
    np.testing.assert_array_equal(table.elevation_m, daily.elevation_m)


@pytest.mark.parametrize(("name", "expected"), [("x", [1, 2, 3]), ("Elevation (m)", [1, 1, 3])])
def test_prepare_does_not_extrapolate_covariates(prepare, caplog, name, expected):
    prepared = prepare(sols=(9, 13), every="12h", covariates=pd.DataFrame({"sol": [10, 12], name: [1, 3]}))
    np.testing.assert_array_equal(prepared.table[name], np.repeat([np.nan, *expected, np.nan], 2))
    assert prepared.counts["rows_lacking_covariates_1"] == 4
    assert "no value for 4 of 10 rows" in caplog.text


def test_prepare_table_skips_each_columns_missing_values():
    covariates = pd.DataFrame({"sol": [1, 2, 3], "x": [1, np.nan, 5], "y": [np.nan, 7, 8]})
    table = prepare_table(sols=(1, 3), every="24h", covariates=covariates)
    np.testing.assert_array_equal(table[["x", "y"]].T, [[1, 3, 5], [np.nan, 7, 8]])


def test_prepare_table_averages_covariate_at_repeated_time():
    covariates = pd.DataFrame({"sol": [2, 1, 1], "x": [7, 1, 3]})
    assert prepare_table(sols=(1, 2), every="24h", covariates=covariates).x.tolist() == [2, 7]


def test_prepare_table_joins_covariate_by_utc():
    covariates = pd.DataFrame({"utc": ["2012-11-16 07:48:40", "2012-11-17 08:28:18"], "x": [0, 24]})
    table = prepare_table(sols=100, every="6h", covariates=covariates)
    assert table.x.tolist() == pytest.approx([0, 6, 12, 18], abs=0.002)


def test_prepare_table_interpolates_covariate_direction_on_circle():
    covariates = pd.DataFrame({"sol": [1, 3], "heading": [350, 20]})
    table = prepare_table(sols=(1, 3), every="24h", covariates=covariates)
    assert table.heading.tolist() == pytest.approx([350, 5, 20])


def test_prepare_table_never_fills_humidity_from_covariates(caplog):
    record = pd.DataFrame({"sol": [1, 3], "rh": [5.0, 7.0]})
    table = prepare_table(rems=record, every="24h", covariates=record.assign(x=[1, 2]))
    assert table.rh.isna().tolist() == [False, True, False]
    assert "named like humidity: rh" in caplog.text


def test_prepare_records_covariates_in_provenance(prepare, paths):
    first, second = json.loads(prepare(sols=100, every="6h", covariates=paths).provenance["covariates"])
    checksum = hashlib.sha256(paths[0].read_bytes()).hexdigest()
    assert first == {"source": str(paths[0]), "sha256": checksum, "columns": "elevation_m"}
    assert second["columns"].startswith("tau_880")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ([{"x": [1, 2]}], "sol"),
        ([{"sol": [5, 6], "x": [1, 2]}], "covers none"),
        ([{"sol": [1, 2], "note": ["a", "b"]}], "no numeric column"),
        ([{"sol": [1, 2], "x": [1, 2], "mission": "insight"}], "insight"),
        ([{"sol": [1, 2], "x": [1, 2]}, {"sol": [1, 2], "x": [3, 4]}], "already has x"),
    ],
)
def test_prepare_table_raises_on_invalid_covariates(columns, message):
    with pytest.raises(InputError, match=message):
        prepare_table(sols=(1, 2), every="24h", covariates=[pd.DataFrame(each) for each in columns])
