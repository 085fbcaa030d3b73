import json

import numpy as np
import pandas as pd
import pytest
import xarray

from marsrh import InputError, read_table, write_table
from marsrh.io.reading import read_cells

FILLED = {
    "sol": [100, 350, 351],
    "lmst": 12.0,
    "rh": [8, np.nan, 3],
    "rh_uncertainty": [10, np.nan, 2],
    "t": 200.0,
    "vmr_ppm": 40.0,
    "note": ["a", None, "é"],
    "rh_filled": [8.0, 1, 3],
    "rh_p2.5": [8, 0.5, 3],
    "is_filled": [False, True, False],
    **{f"rh_draw_{n}": [8.0, n, 3] for n in range(1, 12)},
}
FORECAST = {"sol": [9, 10], "peak": 30.0, "peak_p10": 20.0, "peak_lmst": 5.0, "probability_below_-0.5": 0.1}
BACKTEST = {
    "model": ["vsn", "linear"],
    "sol": 9,
    "lmst": 4.0,
    "mars_year": 31,
    "observed": 3.5,
    "prediction": 4.0,
}
BACKTEST |= {"p10": 2.0, "crps": 0.5, "mission": "curiosity"}
STATISTICS = {"mean": 1.0, "peak": 45.0, "hours_above_40": 2.0, "sols_below_0.5": 3.0, "mean_anomaly": -0.5}
GROUPS = {
    "hour": {"sol": [349, 352], "lmst": [4, 6]},
    "sol": {"mars_year": [31, 32], "sol": [349, 352]},
    "season": {"mars_year": [36, 37], "ls": [0.0, 15.0]},
    "all": {},
}


def make_summary(groups):
    keys = pd.DataFrame(groups or {"constant": [0]})
    statistics = pd.DataFrame({"statistic": list(STATISTICS), "value": list(STATISTICS.values())})
    table = keys.merge(statistics, how="cross").drop(columns="constant", errors="ignore")
    table = table.assign(**{"p2.5": table["value"] - 1, "p90": table["value"] + 1})
    includes = np.where(table["statistic"] == "mean", "gaps, gain", "gaps")
    return table.assign(measured_share=0.5, duration=24.0, lmst_covered="0-6", interval_includes=includes)


TABLES = {
    "fill": pd.DataFrame(FILLED).assign(simulated=True),
    "forecast": pd.DataFrame(FORECAST),
    "backtest": pd.DataFrame(BACKTEST),
    "select": pd.DataFrame({"feature": ["t", "ps"], "score": [0.5, np.nan], "selected": [True, False]}),
    **{f"summary by {name}": make_summary(groups) for name, groups in GROUPS.items()},
    "summary with mission": make_summary({"mars_year": [36]}).assign(mission="insight", simulated=True),
}


@pytest.fixture
def write_dataset(tmp_path):
    def write_and_load(columns, dimensions=None, **provenance):
        write_table(pd.DataFrame(columns), tmp_path / "o.nc", provenance=provenance, dimensions=dimensions)
        return xarray.load_dataset(tmp_path / "o.nc")

    return write_and_load


@pytest.mark.parametrize("name", TABLES)
def test_read_cells_round_trips_netcdf(tmp_path, name):
    write_table(TABLES[name], tmp_path / "o.nc")
    actual = read_cells(tmp_path / "o.nc").cells.reset_index(drop=True)
    pd.testing.assert_frame_equal(actual, TABLES[name], check_dtype=False)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "nc"])
def test_read_table_accepts_summary_without_time(tmp_path, suffix):
    write_table(make_summary({"mars_year": [36]}), tmp_path / f"o.{suffix}")
    assert read_table(tmp_path / f"o.{suffix}").set_index("statistic")["value"].to_dict() == STATISTICS


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", TABLES)
def test_write_table_passes_cf_checker(tmp_path, name):
    from compliance_checker.runner import CheckSuite, ComplianceChecker

    write_table(TABLES[name], tmp_path / "o.nc")
    CheckSuite.load_all_available_checkers()
    report_path = tmp_path / "report.json"
    _, has_crashed = ComplianceChecker.run_checker(
        str(tmp_path / "o.nc"),
        ["cf:1.10"],
        0,
        "normal",
        output_filename=str(report_path),
        output_format="json",
    )
    report = json.loads(report_path.read_text())["cf:1.10"]
    assert not has_crashed
    assert [
        text for check in report["high_priorities"] + report["medium_priorities"] for text in check["msgs"]
    ] == []


def test_write_table_adds_time_coordinates(write_dataset):
    data = write_dataset(FILLED)
    assert data["rh_filled"].groupby("mars_year").mean().to_series().to_dict() == {31: 8, 32: 2}
    assert set(data.coords) == {"sol", "mars_year", "ls", "time", "draw"}


def test_write_table_stacks_draws(write_dataset):
    data = write_dataset(FILLED)
    assert data["rh_draws"].isel(row=1).values.tolist() == list(range(1, 12))
    assert "rh_draw_1" not in data


def test_write_table_flags_rh_below_uncertainty(write_dataset):
    assert write_dataset(FILLED)["rh_below_uncertainty"].values.tolist() == [True, True, False]


def test_write_table_describes_variables(write_dataset):
    data = write_dataset(FILLED)
    origins = [data[name].origin for name in ("rh", "vmr_ppm", "t", "rh_draws", "ls")]
    assert origins == ["measured", "derived", "modelled", "modelled", "computed"]
    assert "over water ice" in data["rh_filled"].comment
    assert data["rh_draws"].units == data["rh_p2_5"].units == "%"


def test_write_table_claims_no_unit_for_own_column_named_like_output(write_dataset):
    data = write_dataset(FILLED | {"value": 1.0, "p1": 1.0})
    assert data["p1"].attrs == {"long_name": "p1", "origin": "given"}
    assert "units" not in data["value"].attrs


def test_write_table_names_site_of_given_mission(write_dataset):
    data = write_dataset(FILLED, data="my.csv", mission="curiosity")
    assert (data.mission, data.latitude, data.source) == ("curiosity", -4.5895, "my.csv")
    assert "Gale" in data.title
    assert "REMS" not in data.credit


@pytest.mark.parametrize("name", ["forecast", "summary by sol"])
def test_write_table_claims_no_site_for_assumed_mission(write_dataset, name):
    attributes = write_dataset(TABLES[name]).attrs
    assert not {"mission", "site", "latitude", "longitude"} & set(attributes)
    assert "Gale" not in str(attributes)


def test_write_table_keeps_given_ls_beside_computed(write_dataset):
    data = write_dataset({"sol": [300], "lmst": 0.0, "ls": 146.0, "mission": "perseverance"}, credit="MEDA")
    assert (data.site, data.credit, data["ls_"].item()) == ("Jezero crater", "MEDA", 146)
    assert data["ls"].item() == pytest.approx(146.284, abs=0.004)  # as in the label of that sol
    assert abs(data["time"][0] - np.datetime64("2021-12-23T10:20:29")) < np.timedelta64(5, "s")


def test_write_table_never_calls_simulated_values_measured(write_dataset):
    data = write_dataset(FILLED | {"simulated": True})
    assert "SIMULATED" in data.title
    assert {data[name].origin for name in ("rh", "rh_uncertainty", "t", "vmr_ppm")} == {"simulated"}


def test_write_table_lays_hourly_summary_on_regular_grid(write_dataset):
    data = write_dataset(TABLES["summary by hour"], ["sol", "lmst"])
    assert dict(data["peak"].sizes) == {"sol": 4, "lmst": 24}
    assert (data["peak"].sel(sol=349, lmst=4), data["peak"].count()) == (45, 2)
    assert data["mars_year"].values.tolist() == [31, 32, 32, 32]
    assert data["time"].dims == ("sol", "lmst")


def test_write_table_gives_each_statistic_its_unit(write_dataset):
    data = write_dataset(TABLES["summary by season"], target="obs_pressure")
    names = ["mean", "peak_p90", "mean_anomaly", "hours_above_40", "sols_below_0_5_p2_5"]
    assert [data[name].units for name in names] == ["Pa", "Pa", "Pa", "1", "1"]
    assert data["hours_above_40"].long_name == "Measured pressure: Mars hours above 40 Pa"


def test_write_table_flags_only_mean_of_summary(write_dataset):
    summary = TABLES["summary by sol"]
    summary = summary.assign(value=summary["value"].mask(summary["statistic"] == "mean", 20))
    assert not write_dataset(summary)["rh_below_uncertainty"].any()


def test_write_table_raises_on_wrong_dimensions(write_dataset):
    with pytest.raises(InputError, match="must be the columns that the summary is grouped by"):
        write_dataset(TABLES["summary by season"], [])


def test_read_table_accepts_foreign_time_series(tmp_path):
    time = pd.to_datetime(["2016-03-01 05:00", "2016-03-01 06:00"])
    xarray.Dataset({"RH": ("time", [3.5, np.nan])}, {"time": time}).to_netcdf(tmp_path / "o.nc")
    table = read_table(tmp_path / "o.nc")
    assert table["utc"].tolist() == time.tolist()
    np.testing.assert_array_equal(table["rh"], [3.5, np.nan])


def test_read_table_accepts_subset_saved_by_xarray(write_dataset, tmp_path):
    write_dataset(FILLED)[["rh", "lmst"]].isel(row=[0, 2]).to_netcdf(tmp_path / "subset.nc")
    assert read_table(tmp_path / "subset.nc").to_dict("list") == {
        "sol": [100, 351],
        "lmst": [12, 12],
        "rh": [8, 3],
    }
