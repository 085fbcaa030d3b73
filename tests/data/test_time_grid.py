import pandas as pd
import pytest

from marsrh import InputError, add_time_grid, validate_table

TABLE = pd.DataFrame({"sol": [11, 10], "lmst": [12.0001, 5.5], "rh": [1.0, 2]})


@pytest.mark.parametrize("step", ["12h", "720 min", "0.5sol", 12])
def test_add_time_grid_adds_only_absent_times(step):
    table = add_time_grid(TABLE, step)
    assert table["lmst"].tolist() == [0, 5.5, 12, 0, 12.0001]
    assert table["rh"].dropna().to_dict() == {1: 2, 4: 1}


def test_add_time_grid_extends_mission_utc_and_simulated():
    given = pd.DataFrame({"utc": ["2022-01-01 03:00"], "mission": "perseverance", "simulated": True})
    table = add_time_grid(given, "6h")
    assert table.notna().all(axis=None)
    assert table["simulated"].all()
    pd.testing.assert_frame_equal(validate_table(table), table)


def test_add_time_grid_adds_absent_sols_to_daily_table():
    assert add_time_grid(pd.DataFrame({"sol": [3, 6]}), "1sol")["sol"].tolist() == [3, 4, 5, 6]


@pytest.mark.parametrize(
    ("table", "step", "message"),
    [
        (TABLE, "0h", "not a positive interval"),
        (TABLE, "1 week", "not a positive interval"),
        (TABLE, "0.1s", "the limit is 1,000,000"),
        (TABLE[:0], "1h", "has no rows"),
        (TABLE.drop(columns="lmst"), "1h", "whole sols"),
    ],
)
def test_add_time_grid_raises_on_invalid_argument(table, step, message):
    with pytest.raises(InputError, match=message):
        add_time_grid(table, step)
