import csv
import datetime
import json
import resource
import signal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet
import pytest
import xarray

from marsrh import InputError, read_table, validate_table, write_table
from marsrh.data.schema import (
    compute_digest,
    is_simulated,
)
from marsrh.io.reading import read_cells
from marsrh.sources.simulator import simulate

SEMICOLON_CSV = ';Sol;lmst;RH;id;note;a/b\n0;0;15:03:09;3,50;007;-;1,5\n1;1;00:00:00;UNK;012;"x;y";-999\n'


@pytest.fixture
def write_predictions(tmp_path):
    """Return a function that writes a user's cells with predictions beside them."""

    def write_file(name, **provenance):
        (tmp_path / "in.csv").write_text(SEMICOLON_CSV)
        added = {"prediction": [0.1, np.nan], "out_of_range": [True, False], "weight_t": [1.0, 0.25]}
        file = read_cells(tmp_path / "in.csv")
        dialect = {"delimiter": file.delimiter, "decimal_mark": file.decimal_mark}
        write_table(file.cells.assign(**added), tmp_path / name, provenance=provenance, **dialect)
        return tmp_path / name

    return write_file


def test_write_table_keeps_cells_and_dialect_in_csv(write_predictions):
    added = (";prediction;out_of_range;weight_t", ";0,1;True;1", ";;False;0,25")
    expected = [line + more for line, more in zip(SEMICOLON_CSV.splitlines(), added, strict=True)]
    assert write_predictions("out.csv").read_text().splitlines() == expected


def test_write_table_converts_numbers_for_parquet(write_predictions):
    table = pyarrow.parquet.read_table(write_predictions("out.parquet", data="in.csv"))
    assert table.to_pydict() == {
        **{"Unnamed: 0": [0, 1], "Sol": [0, 1], "lmst": ["15:03:09", "00:00:00"], "RH": [3.5, None]},
        **{"id": ["007", "012"], "note": ["-", "x;y"], "a/b": [1.5, None]},
        **{"prediction": [0.1, None], "out_of_range": [True, False], "weight_t": [1, 0.25]},
    }
    assert table["Sol"].type == "int64"
    assert json.loads(table.schema.metadata[b"provenance"]) == {"data": "in.csv"}


def test_write_table_converts_numbers_for_netcdf(write_predictions):
    with xarray.open_dataset(write_predictions("out.nc", data="in.csv")) as data:
        assert (data.attrs["data"], data.attrs["Conventions"]) == ("in.csv", "CF-1.10")
        assert abs(data.coords["time"].values[0] - np.datetime64("2012-08-06T05:17:57")) < np.timedelta64(
            1, "s"
        )
        assert data["RH"].attrs.items() >= {"long_name": "Relative humidity", "units": "%"}.items()
        assert [data[name].attrs["units"] for name in ("prediction", "weight_t")] == ["%", "1"]
        assert data["a_b"].attrs == {"long_name": "a/b", "origin": "given"}
        np.testing.assert_array_equal(data["RH"], [3.5, np.nan])
        assert (data["id"].values.tolist(), data["out_of_range"].dtype) == (["007", "012"], bool)


@pytest.mark.parametrize(("target", "unit"), [("t", "K"), ("mine", None)])
def test_write_table_gives_predictions_unit_of_target(write_predictions, target, unit):
    with xarray.open_dataset(write_predictions("out.nc", target=target)) as data:
        assert data["prediction"].attrs.get("units") == unit


def test_write_table_makes_netcdf_names_unique(tmp_path):
    names = ["time", "row", "a b", "a_b", "a/b", "2m"]
    frame = pd.DataFrame({"sol": [1]} | {name: [float(n)] for n, name in enumerate(names)})
    write_table(frame.assign(when=pd.to_datetime(["2020-01-01 01:00+01:00"])), tmp_path / "o.nc")
    with xarray.open_dataset(tmp_path / "o.nc") as data:
        values = {variable.attrs["long_name"]: variable.values[0] for variable in data.data_vars.values()}
    assert [values[name] for name in names] == list(range(6))
    assert values["when"] == np.datetime64("2020-01-01")


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.nc"])
def test_write_table_round_trips_exactly(tmp_path, name):
    table = simulate(samples=2000).iloc[:, :20].assign(simulated=True)
    rng = np.random.default_rng(0)
    table["any"] = rng.standard_normal(2000) * 10.0 ** rng.integers(-30, 0, 2000)
    table["note"] = ["".join(letters) + "x" for letters in rng.choice(list('ab ,;"\né'), (2000, 4))]
    table.loc[::7, "rh"] = np.nan
    write_table(table, tmp_path / name)
    for actual in (read_table(tmp_path / name), validate_table(read_cells(tmp_path / name).cells)):
        assert compute_digest(actual) == compute_digest(table)
        assert is_simulated(actual)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.nc"])
def test_write_table_accepts_mixed_workbook_cells(tmp_path, name):
    book = openpyxl.Workbook()
    book.active.append(["sol", "lmst", "rh", "t", "note", "day"])
    book.active.append([1, datetime.time(5, 30), None, 200.5, "calm", datetime.datetime(2020, 1, 2)])
    book.active.append([2, 6, None, "UNK", None, None])
    book.save(tmp_path / "in.xlsx")
    write_table(read_cells(tmp_path / "in.xlsx").cells, tmp_path / name)
    read = {
        "csv": pd.read_csv,
        "parquet": pd.read_parquet,
        "nc": lambda p: xarray.load_dataset(p).to_pandas(),
    }
    actual = read[name[4:]](tmp_path / name)
    assert (
        actual["rh"].dtype == float
        and str(actual["day"][0]).startswith("2020-01-02")
        and pd.isna(actual["day"][1])
    )
    numbers = validate_table(actual)[["sol", "lmst", "rh", "t"]]
    np.testing.assert_array_equal(numbers, [[1, 5.5, np.nan, 200.5], [2, 6, np.nan, np.nan]])


def test_write_table_escapes_formulas(tmp_path):
    formulas, harmless = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1", "\t=A1"], ["-1.5e-3", "-", "a=b", "-5 %"]
    write_table(pd.DataFrame({"sol": range(10), "=x": formulas + harmless}), tmp_path / "o.csv")
    with (tmp_path / "o.csv").open(newline="") as file:
        assert [row[1] for row in csv.reader(file)] == [f"'{text}" for text in ("=x", *formulas)] + harmless
    assert list(read_cells(tmp_path / "o.csv").cells) == ["sol", "=x"]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.nc"])
def test_write_table_keeps_old_file_on_failure(tmp_path, name):
    table = simulate(samples=2000)
    write_table(table[:0], tmp_path / name)
    old = (tmp_path / name).read_bytes()
    limit, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limit[1]))
    try:
        with pytest.raises(InputError, match="could not be written"):
            write_table(table, tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
        signal.signal(signal.SIGXFSZ, handler)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {name: old}


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.nc"])
def test_write_table_writes_named_index(tmp_path, name):
    write_table(pd.DataFrame({"sol": [3, 4], "rh": [1.5, 2]}).set_index("sol"), tmp_path / name)
    assert read_table(tmp_path / name).to_dict("list") == {"sol": [3, 4], "rh": [1.5, 2]}


@pytest.mark.parametrize("name", ["out.parquet", "out.nc"])
def test_read_cells_inherits_only_data_provenance(write_predictions, name):
    assert read_cells(write_predictions(name, credit="REMS", model_uri="old")).provenance == {
        "credit": "REMS"
    }


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("out.xlsx", {}, "must end in one of"),
        ("absent/out.csv", {}, "could not be written"),
        ("out.csv", {"delimiter": "x"}, "delimiter='x'"),
        ("out.csv", {"decimal_mark": ";"}, "decimal_mark=';'"),
    ],
)
def test_write_table_raises_on_invalid_argument(tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        write_table(pd.DataFrame({"sol": [1]}), tmp_path / name, **options)
    assert not list(tmp_path.iterdir())
