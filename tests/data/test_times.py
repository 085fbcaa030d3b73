from datetime import datetime, time, timedelta

import numpy as np
import pandas as pd
import pytest

from marsrh import InputError, read_table, validate_table
from marsrh.data.cleaning import clean_table
from marsrh.data.schema import (
    get_time,
)

LANDING = "2012-08-06 05:17:57"  # sol 0, 15:03:09


def validate_columns(**columns):
    return validate_table(pd.DataFrame(columns), source="my.csv")


@pytest.mark.parametrize(
    ("columns", "sol", "lmst"),
    [
        ({"sol": 10, "lmst": "5:30"}, 10, 5.5),
        ({"sol": 10, "lmst": "05:00:49,5"}, 10, 5 + 49.5 / 3600),
        ({"sol": 10, "lmst": "12:30:00 AM"}, 10, 0.5),
        ({"sol": 10, "lmst": "5:30 PM"}, 10, 17.5),
        ({"sol": "00010", "lmst": "00010M05:00:49"}, 10, 5 + 49 / 3600),
        ({"lmst": "00010M05:00:49"}, 10, 5 + 49 / 3600),
        ({"sol": 10, "lmst": "24:00"}, 11, 0),
        ({"sol": 10, "lmst": 24}, 11, 0),
        ({"sol": 10, "lmst": time(5, 30)}, 10, 5.5),
        ({"sol": 10, "lmst": timedelta(hours=5.5)}, 10, 5.5),
        ({"sol": 10, "lmst": "0 days 05:30:00"}, 10, 5.5),
        ({"sol": 10.25}, 10, 6),
        ({"sol": 60, "lmst": 60.25}, 60, 6),
        ({"sol": 5, "lmst": 5.5}, 5, 5.5),
        ({"sol": 10.25, "lmst": 6.01}, 10, 6.01),
        ({"sol": 11.001, "lmst": 23.99}, 10, 23.99),
        ({"utc": LANDING}, 0, 15.0525),
        ({"utc": LANDING, "sol": 0}, 0, 15.0525),
        ({"utc": LANDING, "lmst": 15}, 0, 15),
        ({"utc": LANDING, "sol": 0, "lmst": 15}, 0, 15),
        ({"utc": "06/08/2012", "sol": 0, "lmst": 15}, 0, 15),
    ],
)
def test_parse_times_accepts_time_formats(columns, sol, lmst):
    table = validate_columns(**{name: [cell] for name, cell in columns.items()})
    assert (table["sol"][0], table["lmst"][0]) == (sol, pytest.approx(lmst, abs=2e-4))
    pd.testing.assert_frame_equal(validate_table(table, source=""), table)


def test_parse_times_accepts_mixed_spreadsheet_cells():
    table = validate_columns(sol=[1] * 4, lmst=[time(23), datetime(1900, 1, 1), timedelta(hours=24), 2.5])
    assert get_time(table) * 24 == pytest.approx([47, 48, 48, 26.5])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"lmst": 5, "day": 1}, "has no time.*'lmst', 'day'"),
        ({"sol": None}, "column 'sol', row 1: an empty cell gives no time"),
        ({"sol": -0.25}, "before Curiosity.s landing"),
        ({"sol": 3, "lmst": 60.25}, "decimal sols"),
        ({"sol": 4e8}, "is not a sol"),
        ({"sol": 1, "lmst": -999}, "column 'lmst', row 1: '-999' gives no time"),
        ({"sol": 1, "lmst": 530}, "not a time of day"),
        ({"sol": 1, "lmst": "24:01"}, "not a time of day"),
        ({"sol": 1, "lmst": "5:75"}, "'5:75' is not a number"),
        ({"sol": 10.5, "lmst": 3}, "does not agree with 'lmst'"),
        ({"sol": 11, "lmst": "00010M05:00:49"}, "not the sol that 'lmst' names"),
        ({"utc": LANDING, "sol": 1}, "does not agree"),
        ({"utc": LANDING, "sol": 0, "lmst": 3}, "does not agree"),
        ({"utc": "2021-02-18", "sol": 0}, "does not agree"),
        ({"utc": "2012-08-06", "lmst": 3}, "spans two sols"),
        ({"utc": "06/08/2012 05:17"}, "day or the month first"),
        *(
            ({"utc": cell}, "not a date")
            for cell in (41127.22, 2012, "05:17", "6/8/12", "2013-02-29", "2013-366")
        ),
        ({"utc": f"{LANDING} EST"}, "not a date"),
    ],
)
def test_parse_times_raises_on_invalid_time(columns, message):
    with pytest.raises(InputError, match=message):
        validate_columns(**{name: [cell] for name, cell in columns.items()})


@pytest.mark.parametrize(
    "cell",
    [
        "2012-08-06T05:17:57.000Z",
        "2012-08-06T07:17:57+02:00",
        "2012-08-05 22:17:57 -0700",
        "2012/8/6 5:17:57 UTC",
        "2012-219T05:17:57",
        "20120806T051757Z",
        "06.08.2012 05:17:57",
        "6-Aug-2012 5:17:57 AM",
        "August 6, 2012, 05:17:57",
        "Mon, 06 Aug 2012 05:17:57 GMT",
        pd.Timestamp(LANDING),
        pd.Timestamp(LANDING, tz="UTC").tz_convert("Asia/Dubai"),
    ],
)
def test_parse_dates_accepts_utc_formats(cell):
    assert validate_columns(utc=[cell])["utc"].tolist() == [pd.Timestamp(LANDING)]
    assert validate_columns(utc=[cell, LANDING])["utc"].tolist() == [pd.Timestamp(LANDING)] * 2


def test_parse_dates_infers_day_and_month_order():
    assert validate_columns(utc=["06/08/2013", "13/08/2013"])["utc"].dt.month.tolist() == [8, 8]
    assert validate_columns(utc=["06/08/2013", "08/13/2013"])["utc"].dt.month.tolist() == [6, 8]
    with pytest.raises(InputError, match="row 2: '08/13/2012' is not a date"):
        validate_columns(utc=["13/08/2012", "08/13/2012"])


def test_parse_times_assigns_date_to_sol_of_its_noon():
    table = validate_columns(utc=["2012-08-06"])
    np.testing.assert_array_equal(get_time(table), [0.5])
    pd.testing.assert_frame_equal(validate_table(table, source=""), table)


def test_clean_table_sorts_daily_dates_that_share_a_sol():
    dates = pd.DataFrame({"utc": pd.date_range("2014-01-01", periods=100).strftime("%Y-%m-%d")[::-1]})
    table = clean_table(dates)
    assert not table.is_hourly
    assert table.rows["sol"].duplicated().any()
    assert table.rows.index.tolist() == list(range(99, -1, -1))


def test_clean_table_raises_on_repeated_date():
    with pytest.raises(InputError, match="repeats the time"):
        clean_table(pd.DataFrame({"utc": ["2014-01-01", "2014-01-02", "2014-01-01"], "rh": [1, 2, 3]}))


@pytest.mark.parametrize("first_sol", [0, 3, 22, 600])
@pytest.mark.parametrize("name", ["lmst", "LMST (sols)"])
def test_parse_times_reads_lmst_in_decimal_sols(first_sol, name):
    time = first_sol + np.arange(8) / 4
    table = validate_columns(**{"sol": np.floor(time), name: time})
    assert table["lmst"].tolist() == [0, 6, 12, 18] * 2
    assert table["sol"].tolist() == np.floor(time).tolist()


def test_read_table_reads_decimal_sols_case(cases):
    table = read_table(cases / "lmst_in_decimal_sols.csv", mission="phoenix")
    assert table.loc[0, ["sol", "lmst"]].tolist() == [60, 6]
