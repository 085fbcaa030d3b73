import numpy as np
import pandas as pd
import pytest

from marsrh.analysis.grouping import Grouping, Thresholds
from marsrh.analysis.record import Record, format_cyclic_ranges
from marsrh.data.cleaning import clean_table


def build_record(**columns):
    return Record.from_table(clean_table(pd.DataFrame(columns).assign(simulated=True)))


def group_rows(record, *keys):
    return Grouping.from_keys(record, keys, np.ones(len(record.table), bool))


def test_compute_statistics_counts_a_burst_as_one_hour():
    lmst = np.sort(np.r_[4 + np.arange(60) / 3600, np.delete(np.arange(24.0), 4)])
    record = build_record(sol=10, lmst=lmst, rh=np.linspace(1, 2, len(lmst)))
    draws = np.where(lmst // 1 == 4, 49.0, 1)[None]
    statistics = group_rows(record, "sol").compute_statistics(draws, Thresholds((40,), (2,), "hours"))
    assert {name: values.item() for name, values in statistics.items()} == pytest.approx(
        {"mean": 3, "peak": 49, "minimum": 1, "hours_above_40": 1, "hours_below_2": 23}
    )


def test_record_divides_an_hour_among_its_rows_by_proximity():
    record = build_record(sol=1, lmst=[0.1, 0.3, 0.9, 1.5], rh=[1.0, 2, 3, 4])
    assert record.duration == pytest.approx([0.2, 0.4, 0.4, 1])


def test_compute_statistics_ignores_a_censored_row():
    record = build_record(sol=1, lmst=[0.1, 0.3, 0.9, 1.5], rh=[1.0, 2, 3, 4])
    draws = np.array([[10, 20, 30, np.nan]])
    statistics = group_rows(record).compute_statistics(draws, Thresholds((15,), (15,), "hours"))
    assert [values.item() for values in statistics.values()] == pytest.approx([22, 30, 10, 0.8, 0.2])


def test_record_adds_the_measured_hours_of_absent_sols():
    record = build_record(sol=[3, 5], lmst=[2.25, 7.25], rh=[1.0, 2], mission="phoenix")
    rows = record.table.rows
    assert rows[["sol", "lmst"]].to_numpy().tolist() == [
        [sol, hour] for sol in (3, 4, 5) for hour in (2.25, 7.25)
    ]
    assert rows["rh"].count() == 2
    assert set(rows["mission"]) == {"phoenix"}
    assert record.lmst_covered == "2 to 3, 7 to 8"


def test_record_adds_the_absent_sols_of_a_daily_table():
    assert build_record(sol=[3, 5], rh=[1.0, 2]).table.sol.tolist() == [3, 4, 5]


@pytest.mark.parametrize(("gap_sols", "is_complete"), [(50, True), (150, False)])
def test_record_interpolates_only_short_runs_of_unmeasured_seasons(gap_sols, is_complete):
    sol = np.r_[0:100, 100 + gap_sols : 300]
    record = build_record(sol=sol, rh=10 + np.sin(sol))
    assert (len(record.table) == 300) == is_complete


@pytest.mark.parametrize("keys", [("mars_year", "ls"), ("ls",), ("ls", "mars_year")])
def test_compute_statistics_agrees_with_pandas(keys):
    values = np.random.default_rng(0).normal(10, 1, 2000)
    record = build_record(sol=np.arange(2000), rh=values)
    rows = record.table.rows
    expected = rows.assign(ls=rows["ls"] // 15 * 15).groupby(list(keys))["rh"]
    grouping = group_rows(record, *keys)
    statistics = grouping.compute_statistics(values[None], Thresholds((11,), (), "sols"))
    assert grouping.keys.to_numpy().tolist() == expected.size().index.to_frame().to_numpy().tolist()
    assert statistics["mean"][0] == pytest.approx(expected.mean().to_numpy())
    assert statistics["peak"][0].tolist() == expected.max().tolist()
    assert statistics["sols_above_11"][0].tolist() == expected.agg(lambda rh: (rh > 11).sum()).tolist()


@pytest.mark.parametrize(
    ("hours", "expected"),
    [
        (range(24), "0 to 24"),
        ([22, 23, 0, 1, 12], "12 to 13, 22 to 2"),
        ([0, 23], "23 to 1"),
        ([23], "23 to 24"),
    ],
)
def test_format_cyclic_ranges_joins_runs_across_midnight(hours, expected):
    assert format_cyclic_ranges(np.isin(range(24), hours), 1) == expected


def test_record_samples_an_absent_sol_at_the_tables_rate():
    record = build_record(sol=[3] * 4 + [5] * 4, lmst=[2, 2.1, 2.2, 2.3] * 2, rh=np.arange(8.0))
    assert record.table.rows.query("sol == 4")["lmst"].tolist() == [2.125, 2.375, 2.625, 2.875]
