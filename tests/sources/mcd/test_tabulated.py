import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import RegularGridInterpolator

from marsrh.data.columns import SEASONAL_FEATURES
from marsrh.exceptions import InputError


@pytest.fixture
def write_climate(write_csv):
    return lambda text, name="climate.csv": write_csv(text, name)


def test_prepare_reproduces_real_table_from_real_grid(prepare, real_data, tmp_path):
    hourly = pd.read_csv(real_data / "rems" / "hourly.csv")
    hourly[["sol", "lmst", "rh"]].to_csv(tmp_path / "times.csv", index=False)
    table = prepare(tmp_path / "times.csv", mcd=real_data / "mcd" / "gale_climatology.csv").table
    # They scatter by a few hundredths, without bias. Mean in place of true solar time would be 10 K off.
    np.testing.assert_allclose(table[hourly.columns], hourly, atol=0.07, rtol=0)
    assert (table[hourly.columns] - hourly).mean().abs().max() < 0.001


@pytest.mark.parametrize("seed", range(3))
def test_prepare_wraps_shuffled_grid_in_both_axes(prepare, tmp_path, seed):
    random = np.random.default_rng(seed)
    ls = np.arange(15, 360, 30)
    ltst = np.arange(1, 24, 2)
    values = random.normal(size=(12, 12))
    rows = pd.DataFrame({"Ls": ls.repeat(12), "LTST": np.tile(ltst, 12), "x": values.ravel()})
    rows.sample(frac=1, random_state=seed).to_csv(tmp_path / "grid.csv", sep=";", decimal=",")
    table = prepare(sols=(0, 700), every=7, mcd=tmp_path / "grid.csv").table
    reference = RegularGridInterpolator(
        (np.arange(-15, 390, 30), np.arange(-1, 26, 2)), np.pad(values, 1, "wrap")
    )
    np.testing.assert_allclose(table.x, reference(table[["ls", "ltst"]].to_numpy()), atol=0.01)


def test_prepare_does_not_extrapolate_grid_to_other_seasons(prepare, write_climate):
    rows = [f"{ls},{hour},1" for ls in (90, 105, 120) for hour in (0, 12)]
    table = prepare(sols=(0, 700), every=48, mcd=write_climate("\n".join(["ls,ltst,x", *rows]))).table
    assert table.x.notna().tolist() == table.ls.between(90, 120).tolist()


def test_prepare_neither_extrapolates_series_nor_bridges_gaps(prepare, write_climate):
    path = write_climate("sol,lmst,x\n10,12,1\n11,0,2\n11,12,-999\n12,0,4\n15,0,10\n15,12,11\n")
    prepared = prepare(sols=(10, 15), every=6, mcd=path)
    known = prepared.table.dropna(subset="x")[["sol", "lmst", "x"]].values.tolist()
    assert known == [
        [10, 12, 1],
        [10, 18, 1.5],
        [11, 0, 2],
        [12, 0, 4],
        [15, 0, 10],
        [15, 6, 10.5],
        [15, 12, 11],
    ]
    assert prepared.counts["rows_lacking_climate"] == 24 - 7


def test_prepare_raises_on_climate_outside_table_times(prepare, write_climate):
    path = write_climate("sol,x\n10,1\n11,2\n")
    with pytest.raises(InputError, match="covers none of the table's times"):
        prepare(sols=(20, 21), every=6, mcd=path)


def test_prepare_ignores_humidity_and_clocks_of_series(prepare, write_climate, caplog):
    path = write_climate(
        "utc,x,rh,ls,solzenang\n2012-11-16 07:48:43,0,50,1,1\n2012-11-17 08:28:18,24,50,1,1\n"
    )
    table = prepare(sols=(100, 100), every=6, mcd=path).table
    assert table.x.tolist() == pytest.approx([0, 6, 12, 18], abs=0.001)
    assert table.rh.isna().all()
    assert table.ls.between(207, 209).all()
    assert "solzenang" not in table
    assert "named like humidity: rh" in caplog.text


def test_prepare_gives_daily_table_daily_means(prepare, write_climate):
    sols = write_climate("sol,rh\n10,5\n11,6\n", "sols.csv")
    hourly = [f"{sol},{hour},{sol + (hour - 12) ** 2}" for sol in (10, 11) for hour in range(24)]
    table = prepare(sols, mcd=write_climate("\n".join(["sol,lmst,x", *hourly]))).table
    assert table.x.tolist() == pytest.approx([10 + 48, 11 + 48], abs=0.5)  # at noon it would be 10 and 11
    assert list(table) == ["sol", "rh", *SEASONAL_FEATURES, "x"]


def test_prepare_joins_daily_climate_by_sol(prepare, write_climate):
    sols = write_climate("sol,rh\n10,5\n11,6\n", "sols.csv")
    assert prepare(sols, mcd=write_climate("sol,x\n10,1\n11,7\n12,2\n")).table.x.tolist() == [1, 7]


def test_prepare_propagates_simulated_climate(prepare, write_climate):
    path = write_climate("sol,lmst,x,simulated\n10,0,1,True\n11,0,2,True\n")
    assert prepare(sols=(10, 10), every=12, mcd=path).table.simulated.tolist() == [True, True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ls,x\n0,1\n", "needs the columns ls and ltst"),
        ("ls,ltst,x\n", "not a grid"),
        ("ls,ltst,x\n0,0,1\n0,25,1\n", "'ltst', row 3: '25.0' is not a number from 0 to 24"),
        ("ls,ltst,x\n0,0,1\n0,0,2\n", "row 3: .* a second time"),
        ("ls,ltst,x\n0,0,1\n1,1,1\n2,2,1\n", "not a grid"),
        ("ls,ltst,x\n0,0,1\n0,12,oops\n90,0,1\n90,12,1\n", "'x', row 3: 'oops'"),
        ("sol,x\n1,1\n", "two rows"),
        ("sol,x\n1,1\n1,2\n", "repeats the time"),
        ("sol,rh\n1,1\n2,2\n", "no numeric column"),
    ],
)
def test_prepare_raises_on_invalid_climate_table(prepare, write_climate, text, message):
    with pytest.raises(InputError, match=f"climate.csv.*{message}"):
        prepare(sols=(1, 2), every=12, mcd=write_climate(text))


def test_prepare_computes_and_completes_mcd_humidity(prepare, write_climate, tmp_path):
    rows = [f"{ls},{hour},57.356e-6,200,850" for ls in range(0, 360, 90) for hour in (0, 12)]
    path = write_climate("\n".join(["ls,ltst,vmr_h2o,t,ps", *rows]))
    prepare(sols=(10, 11), every=12, mcd=path).table.to_csv(tmp_path / "first.csv", index=False)
    assert prepare(tmp_path / "first.csv", every=6, mcd=path).table.mcd_humidity.tolist() == pytest.approx(
        [30] * 8, abs=1e-3
    )


def test_prepare_ignores_climate_columns_named_as_measured(prepare, write_climate):
    path = write_climate("sol,x,obs_ground_temp,frost_point\n10,1,190,190\n11,2,190,190\n")
    table = prepare(write_climate("sol,rh,hs_temp\n10,30,200\n", "own.csv"), mcd=path).table
    assert "obs_ground_temp" not in table and table.frost_point[0] == pytest.approx(192.458, abs=1e-3)


def test_prepare_keeps_names_that_differ_in_case(prepare, write_climate):
    path = write_climate("sol,x,X\n10,1,5\n11,2,6\n")
    table = prepare(write_climate("sol,rh,x\n10,5,1\n11,6,\n", "own.csv"), mcd=path).table
    assert table[["x", "X"]].values.tolist() == [[1, 5], [2, 6]]


@pytest.mark.parametrize(
    ("name", "column", "cell", "message"),
    [
        ("Gale_v2.csv", "y", "1", "another site"),
        ("climate.csv", "lat", "-4.59", "another site"),
        ("jezero.csv", "Longitude", "137.44", "another site"),
        ("climate.csv", "mission", "curiosity", "perseverance"),
        ("jezero.csv", "y", "1", None),
        ("not_gale.csv", "lon", "-282.5", None),
        ("not_gale.csv", "mission", "perseverance", None),
    ],
)
def test_prepare_validates_climate_site(prepare, write_climate, caplog, name, column, cell, message):
    rows = [f"{ls},{hour},1,{cell}" for ls in range(0, 360, 90) for hour in (0, 12)]
    options = {
        "sols": (1, 1),
        "every": 24,
        "mcd": write_climate("\n".join([f"ls,ltst,x,{column}", *rows]), name),
    }
    if message:
        with pytest.raises(InputError, match=message):
            prepare(mission="perseverance", **options)
    else:
        assert prepare(mission="perseverance", **options).table.x.tolist() == [1]
        assert not caplog.text


def test_prepare_accepts_climate_with_matching_pressure(prepare, write_climate, real_data, caplog):
    path = write_climate((real_data / "mcd" / "gale_climatology.csv").read_text())
    prepare(real_data / "rems" / "pds", mcd=path)
    assert not caplog.text


def test_prepare_warns_on_climate_with_other_pressure(prepare, write_climate, real_data, caplog):
    path = write_climate((real_data / "mcd" / "gale_climatology.csv").read_text())
    prepare(meda=real_data / "meda" / "minutes.csv", mcd=path)
    assert "assumed to be for Jezero" in caplog.text and "times the measured pressure" in caplog.text


def test_prepare_interpolates_series_direction_on_circle(prepare, cases):
    table = prepare(sols=(50, 51), every="2h", mcd=cases / "climate_with_direction.csv").table
    assert table.wind_dir[:3].tolist() == [14, 0, 346]


def test_prepare_interpolates_grid_direction_on_circle(prepare):
    grid = pd.DataFrame({"ls": np.repeat([0, 120, 240], 2), "ltst": [0, 12] * 3, "azimuth": [350, 10] * 3})
    azimuth = prepare(sols=(1, 2), every="1h", mcd=grid).table.azimuth
    assert (azimuth.between(0, 10) | azimuth.between(350, 360)).all()


def test_prepare_averages_direction_on_circle(prepare, cases):
    daily = pd.DataFrame({"sol": [50, 51], "rh": [5.0, 6.0]})
    directions = prepare(daily, mcd=cases / "climate_with_direction.csv").table.wind_dir
    assert np.cos(np.radians(directions)).tolist() == pytest.approx([1, 1], abs=0.01)


def test_prepare_raises_on_direction_in_radians(prepare):
    with pytest.raises(InputError, match="'wind_dir' is a direction in radians"):
        prepare(sols=(1, 1), every=12, mcd=pd.DataFrame({"sol": [1, 2], "wind_dir": [0.1, 6.1]}))
