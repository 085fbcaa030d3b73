import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from marsrh import InputError, validate_table
from marsrh.data.cleaning import clean_table
from marsrh.data.columns import SEASONAL_FEATURES
from marsrh.data.schema import (
    add_solar_features,
    compute_digest,
    is_simulated,
)

EXPECTED = pd.DataFrame(
    {"sol": [10, 10, 11], "lmst": [1.5, 5.0, 0.0], "rh": [3.25, np.nan, 104], "t": [1.0, 2, 3]}
)


def validate_frame(frame, **options):
    return validate_table(pd.DataFrame(frame), source="my.csv", **options)


@pytest.mark.parametrize(
    "frame",
    [
        EXPECTED.astype(object),
        EXPECTED.astype(str),
        EXPECTED.convert_dtypes(),
        EXPECTED.convert_dtypes().astype(object),
        EXPECTED.convert_dtypes(dtype_backend="pyarrow"),
        EXPECTED.astype({"sol": float, "t": "int8", "lmst": "float32", "rh": "category"}),
        EXPECTED.set_axis([" Sol", "LMST ", "Rh", "T"], axis=1),
        EXPECTED.set_axis([7, 7, 2]),
        EXPECTED.set_index(["sol", "lmst"]),
        EXPECTED.fillna(-999),
        EXPECTED.assign(**{"Unnamed: 0": [0, 1, 2]}),
    ],
)
def test_validate_table_normalizes_without_modifying_input(frame):
    before = frame.copy()
    pd.testing.assert_frame_equal(validate_frame(frame), EXPECTED.set_axis(frame.index), check_exact=True)
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("names", [["sol", "lmst", "rh"], ["utc", "rh"], ["sol", "utc", "lmst", "rh"]])
def test_clean_table_accepts_empty_table(names):
    table = clean_table(validate_frame(pd.DataFrame(columns=names))).rows
    assert (len(table), table["sol"].dtype, table["rh"].dtype, table["sza"].dtype) == (0, int, float, float)


def test_validate_table_checks_only_requested_columns():
    frame = EXPECTED.assign(Wind=[1, 2, 3], other=[1, "oops", 3], ls="x")
    assert list(validate_frame(frame, columns=["wind", "ls", "sza"])) == ["sol", "lmst", "rh", "wind"]
    with pytest.raises(InputError, match=r"my\.csv has no column 'ps', 'u'"):
        validate_frame(frame, columns=["ps", "u", "t"])
    with pytest.raises(InputError, match="column 't', row 1: 'a' is not a number"):
        validate_frame(EXPECTED.assign(t="a"), columns=["t"])
    with pytest.raises(InputError, match="no time of day"):
        validate_frame(EXPECTED.drop(columns="lmst"), columns=["sza"])


def test_validate_table_matches_names_in_any_case():
    both = EXPECTED.assign(T=9.0)
    assert validate_frame(both, columns=["T", "t"])[["T", "t"]].iloc[0].tolist() == [9, 1]
    assert validate_frame(EXPECTED, columns=["T"])["T"].tolist() == [1, 2, 3]
    assert "RH" in validate_frame(EXPECTED, target="RH")
    with pytest.raises(InputError, match="no column 'T'"):
        validate_frame(EXPECTED, columns=["T", "t"])


@pytest.mark.parametrize(("extra", "name"), [("RH", "rh"), ("t", "t"), (" t", "t"), ("Sol", "sol")])
def test_validate_table_raises_on_duplicate_name(extra, name):
    with pytest.raises(InputError, match=f"2 columns named '{name}'"):
        validate_frame(pd.concat([EXPECTED, EXPECTED["t"].rename(extra)], axis=1))


def test_validate_table_raises_on_time_target():
    with pytest.raises(InputError, match="target='Ls' is invalid"):
        validate_frame(EXPECTED, target="Ls")


def test_add_solar_features_matches_landing():
    row = add_solar_features(validate_frame({"sol": [0], "lmst": ["15:03:09"]})).iloc[0]
    assert row[["ls", "ltst", "mars_year"]].tolist() == pytest.approx([150.703, 15.6033, 31], abs=1e-3)
    assert (row["ls_sin"], row["ltst_cos"], row["sza"]) == pytest.approx((0.4893, -0.5871, 56.2), rel=5e-3)


def test_add_solar_features_replaces_given_columns(caplog):
    table = add_solar_features(validate_frame(EXPECTED.assign(LS=156.0, Sza=2.0)))
    pd.testing.assert_frame_equal(table, add_solar_features(EXPECTED))
    assert "'ls' is not used" in caplog.text
    caplog.clear()
    pd.testing.assert_frame_equal(add_solar_features(table), table)
    assert not caplog.text
    assert list(add_solar_features(validate_frame({"sol": [1], "SZA": [3.0]}))) == ["sol", *SEASONAL_FEATURES]


@pytest.mark.parametrize(("cells", "simulated"), [(["TRUE", "", "false"], True), ("False", False), (1, True)])
def test_is_simulated_parses_flag(cells, simulated):
    assert is_simulated(validate_frame(EXPECTED.assign(simulated=cells), columns=[])) is simulated


def test_compute_digest_depends_only_on_names_and_cells():
    table = pd.DataFrame({"sol": np.arange(20_000), "rh": 1.0, "note": "a"})
    changed = [table.copy(), table.copy(), table.rename(columns={"rh": "t"}), table[::-1]]
    changed[0].loc[19_999, "rh"] = np.nextafter(1, 2)
    changed[1].loc[19_999, "note"] = "b"
    assert len({compute_digest(each) for each in (table, *changed)}) == 5
    assert compute_digest(table[["note", "rh", "sol"]].set_axis(table.index + 5)) == compute_digest(table)


def test_data_package_imports_no_optional_library():
    script = "import sys, marsrh.data.time_grid; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"scipy", "openpyxl", "mlflow", "marsrh.sources"} & set(loaded.stdout.split())


def test_compute_digest_equals_released_value():
    assert compute_digest(EXPECTED) == "37347c2418007470f2f151c2956ee4a11fc8f4554b90817ec9e085043fddafc0"


def test_validate_table_warns_first_about_assumed_mission(caplog):
    validate_frame(EXPECTED.assign(t=["1", "no data", "3"]))
    assert "Curiosity is assumed: sols 10 to 11 are MY 31 Ls 156° to MY 31 Ls 156°" in caplog.messages[0]
    assert "no data" in caplog.messages[1]


@pytest.mark.parametrize(
    ("columns", "mission"), [({}, "curiosity"), ({"mission": "MSL"}, None), ({"simulated": True}, None)]
)
def test_validate_table_assumes_nothing_about_named_mission(caplog, columns, mission):
    assert not clean_table(validate_frame(EXPECTED.assign(**columns), mission=mission)).is_mission_assumed
    assert not caplog.text


def test_validate_table_raises_on_other_type():
    with pytest.raises(InputError, match="must be a pandas DataFrame, not str"):
        validate_table("table.csv")
