import re

import numpy as np
import pandas as pd
import pytest

from marsrh import InputError, prepare_table, read_table
from marsrh.data.cleaning import clean_table
from marsrh.data.columns import SOLAR_FEATURES, list_candidate_features
from marsrh.data.schema import get_time
from marsrh.features.leakage import find_leaking_features
from marsrh.sources.preparation import compute_climate


def test_prepare_without_climate_gives_only_solar_features(prepare, real_data):
    prepared = prepare(real_data / "rems" / "pds", sols=(9, 9))
    excluded = find_leaking_features(clean_table(prepared.table))
    assert set(list_candidate_features(prepared.table, "rh")) - set(excluded) == set(SOLAR_FEATURES) - {
        "mars_year"
    }


def test_prepare_returns_counts_and_provenance_that_can_be_logged(prepare, pds_directory):
    prepared = prepare(pds_directory, sols=9)
    assert prepared.counts["samples"] == len(prepared.table) == 12
    assert all(re.fullmatch(r"[a-z_]+", name) and type(n) is int for name, n in prepared.counts.items())
    assert all(type(text) is str for text in prepared.provenance.values())


def test_prepare_grid_keeps_measurements(prepare, real_data):
    measured = prepare(real_data / "rems" / "pds").table
    prepared = prepare(real_data / "rems" / "pds", every=1)
    assert prepared.counts["grid_rows"] == 10 * 24
    assert (np.diff(get_time(prepared.table)) > 0).all()
    pd.testing.assert_frame_equal(prepared.table.dropna(subset="rh").reset_index(drop=True), measured)


@pytest.mark.parametrize(("every", "rows"), [(1, 48), (0.1, 480), (1 / 3, 144), (5, 10), (100, 1)])
def test_prepare_builds_grid_for_future_sols(prepare, every, rows):
    table = prepare(sols=(9000, 9001), every=every).table
    np.testing.assert_allclose((get_time(table) - 9000) * 24, every * np.arange(rows), atol=1e-6)
    assert table.lmst.max() < 24
    assert table.rh.isna().all()
    assert table.dtypes[["sol", "lmst", "rh"]].tolist() == [np.int64, float, float]


def test_prepare_keeps_user_columns_and_times(prepare, write_csv):
    path = write_csv("Sol,lmst,RH,note,simulated\n11,8.0001,2,b,True\n10,23.9999,1,a,True\n12,0,3,c,True\n")
    prepared = prepare(path, sols=(10, 11), every=8)
    assert prepared.table.lmst.tolist() == [0, 8, 16, 23.9999, 8.0001, 16]
    assert prepared.table.note.fillna("").tolist() == ["", "", "", "a", "b", ""]
    assert prepared.table.simulated.tolist() == [True] * 6
    assert prepared.counts == {"rows_read": 3, "rows_outside_sols": 1, "samples": 2, "grid_rows": 4}


@pytest.mark.parametrize(
    ("text", "every"),
    [("utc,rh\n2012-11-16 09:00,1\n2012-11-19 09:00,2\n", 6), ("utc,rh\n2012-11-16,1\n2012-11-22,2\n", 24)],
)
def test_prepare_output_with_utc_round_trips(prepare, write_csv, tmp_path, text, every):
    table = prepare(write_csv(text), every=every).table
    table.to_csv(tmp_path / "again.csv", index=False)
    assert table.rh.isna().sum() > 3
    assert get_time(read_table(tmp_path / "again.csv")) == pytest.approx(get_time(table))


def test_prepare_completes_column_from_same_climate(prepare, real_data):
    hourly = real_data / "rems" / "hourly.csv"
    grid = real_data / "mcd" / "gale_climatology.csv"
    table = prepare(hourly, mcd=grid, sols=(9, 60), every=1).table
    assert len(table) == 52 * 24
    assert table[["tsurf", "t", "ps"]].notna().all(axis=None)
    assert table.tsurf.iloc[0] == 192.68


def test_prepare_raises_on_column_from_other_climate(prepare, write_csv, real_data):
    grid = real_data / "mcd" / "gale_climatology.csv"
    with pytest.raises(InputError, match="already has t, with other values"):
        prepare(write_csv("sol,lmst,t\n9,0,205\n9,12,260\n"), mcd=grid)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sols": (1, 2)}, "Give rems"),
        ({"every": 1}, "Give rems"),
        ({"sols": (1, 30_000), "every": "20min"}, "2,160,000 rows"),
        ({"sols": (2, 1), "every": 1}, "^sols must"),
        ({"sols": (-5, 1), "every": 1}, "^sols must"),
        ({"sols": (1, 10**20), "every": 1}, "^sols must"),
        ({"sols": (1.5, 2), "every": 1}, "^sols must"),
        ({"sols": 1, "every": "0h"}, "^every must"),
        ({"sols": 1, "every": float("nan")}, "^every must"),
        ({"sols": 1, "every": 1, "scenario": "cold"}, "^scenario must"),
        ({"sols": 1, "every": 1, "mission": "viking"}, "^mission must"),
        ({"sols": 1, "every": 1, "mcd": 7}, "^mcd must"),
        ({"sols": 1, "every": 1, "mcd": "absent.csv"}, "absent.csv does not exist"),
        ({"rems": "absent"}, "absent does not exist"),
        ({"rems": "pds", "meda": "pds"}, "give one of them"),
        ({"sols": (1, 2), "every": 1, "scenario": "yearly"}, "needs the MCD itself"),
    ],
)
def test_prepare_raises_on_invalid_options(prepare, options, message):
    with pytest.raises(InputError, match=message):
        prepare(**options)


def test_prepare_warns_on_features_missing_from_grid(prepare, real_data, caplog):
    hourly = real_data / "rems" / "hourly.csv"
    grid = real_data / "mcd" / "gale_climatology.csv"
    prepare(hourly, mcd=grid, sols=(9, 60), every=1)
    assert "added rows lack" not in caplog.text
    prepare(hourly, sols=(9, 60), every=1)
    assert "added rows lack tsurf, t, ps" in caplog.text


def test_prepare_raises_on_directory_without_products(prepare, tmp_path):
    with pytest.raises(InputError, match="has no REMS files"):
        prepare(tmp_path)


def test_prepare_raises_on_hourly_grid_for_daily_table(prepare, write_csv):
    with pytest.raises(InputError, match="must be whole sols"):
        prepare(write_csv("sol,rh\n1,2\n"), every=1)


def test_prepare_raises_on_empty_table(prepare, write_csv):
    with pytest.raises(InputError, match="has no rows"):
        prepare(write_csv("sol,rh\n"))


def test_prepare_uses_missions_seasons_in_grid_rows(prepare, write_csv):
    path = write_csv("sol,lmst,rh,hs_temp\n300,0,3,200\n")
    for table in (prepare(meda=path, every=12).table, prepare(path, mission="perseverance", every=12).table):
        assert table.mission.tolist() == ["perseverance"] * 2
        assert table.ls[0] == pytest.approx(146.284, abs=0.003)
        assert table.frost_point.notna().tolist() == [True, False]


def test_prepare_is_idempotent(prepare, write_csv, tmp_path):
    table = prepare(meda=write_csv("sol,lmst,rh,hs_temp\n300,0,3,200\n"), every=12).table
    table.to_csv(tmp_path / "again.csv", index=False)
    pd.testing.assert_frame_equal(prepare(tmp_path / "again.csv", every=12).table, table, check_like=True)


def test_prepare_uses_missions_year_for_grid_alone(prepare):
    assert prepare(sols=(156, 156), every=24, mission="phoenix").table.mars_year.tolist() == [29]


def test_prepare_uses_missions_clock_in_grid_rows(prepare, write_csv):
    table = prepare(
        write_csv("utc,rh\n2018-11-30 15:01:27,1\n"), mission="insight", sols=(1, 4), every=24
    ).table
    assert abs(table.utc[0] - pd.Timestamp("2018-11-27 05:50:25.6")) < pd.Timedelta("2s")


def test_prepare_adds_absent_sols(prepare, cases):
    path = cases / "daily_with_absent_sols.csv"
    table = prepare(path, every=24).table
    given = pd.read_csv(path)
    assert table.sol.tolist() == list(range(given.sol.min(), given.sol.max() + 1))
    assert table.rh.isna().sum() == 20 and "lmst" not in table


def test_prepare_accepts_table_with_ls_and_without_humidity(prepare, write_csv, caplog):
    table = prepare(write_csv("sol,ls,pressure\n10,155.95,739\n12,157.03,741\n"), every=24).table
    assert table.pressure.isna().tolist() == [False, True, False] and "rh" not in table
    assert "is not used" not in caplog.text


@pytest.mark.parametrize("sols", [(9, 10), [9, 10], range(9, 11), (np.int64(9), np.int64(10))])
def test_prepare_table_accepts_sols_as_python_values(sols):
    assert prepare_table(sols=sols, every="12h").sol.tolist() == [9, 9, 10, 10]


def test_prepare_table_reads_dataframes_like_files_and_writes_nothing(real_data, tmp_path):
    paths = {
        "rems": real_data / "rems" / "nightly_peak.csv",
        "mcd": real_data / "mcd" / "gale_climatology.csv",
    }
    frames = {name: pd.read_csv(path) for name, path in paths.items()}
    table = prepare_table(**frames, sols=(200, 300), cache=tmp_path / "cache")
    pd.testing.assert_frame_equal(table, prepare_table(**paths, sols=(200, 300)))
    assert not list(tmp_path.iterdir())


def test_prepare_does_not_claim_assumed_mission(prepare, write_csv, caplog):
    prepared = prepare(write_csv("sol,rh\n10,5\n11,6\n"), every=24)
    assert "mission" not in prepared.table and "mission" not in prepared.provenance
    assert caplog.text.count("Curiosity is assumed") == 1


def test_prepare_counts_exact_duplicate_once(prepare, write_csv):
    assert prepare(write_csv("sol,rh\n11,6\n10,5\n11,6\n")).table.rh.tolist() == [5, 6]


def test_prepare_reads_user_table_with_tab_extension(prepare, write_csv):
    assert prepare(write_csv("sol\trh\n10\t5\n11\t6\n", "own.tab")).table.rh.tolist() == [5, 6]


def test_prepare_reads_lmst_in_decimal_sols(prepare, cases):
    table = prepare(cases / "lmst_in_decimal_sols.csv", mission="phoenix").table
    assert (table.sol[0], table.lmst[0]) == (60, 6)


def test_prepare_raises_on_sols_of_another_epoch(prepare, cases):
    with pytest.raises(InputError, match=r"321\.6 .* 115\.3 .*'utc'"):
        prepare(cases / "sol_from_another_epoch.csv")


def test_compute_climate_keeps_index(real_data):
    rows = clean_table(pd.read_csv(real_data / "rems" / "hourly.csv", nrows=100)).rows[50:]
    climate = compute_climate(rows, real_data / "mcd" / "gale_climatology.csv").table
    pd.testing.assert_frame_equal(climate, rows[["tsurf", "t", "ps"]], atol=0.07, rtol=0)
