"""Rows at regular times without measurements, for gap filling and prediction."""

import math
import re

import numpy as np
import pandas as pd

from ..exceptions import InputError
from ..mars import clock
from .cleaning import CleanTable, TableLike
from .schema import get_mission, get_time, is_hourly, is_simulated
from .validation import validate_table

MAX_GRID_ROWS = 1_000_000  # 8 times the mission hour by hour; 0.7 GB with the MCD's variables
TIME_TOLERANCE_SOLS = 1 / 86_400  # times in files are rounded to a second
_HOURS_PER_UNIT = {"h": 1.0, "min": 1 / 60, "m": 1 / 60, "s": 1 / 3600, "sol": 24.0, "sols": 24.0}


def add_time_grid(table: TableLike, step: str | float = "1h", *, sols: range | None = None) -> pd.DataFrame:
    """Add a row at each regular time that the table lacks.

    Parameters
    ----------
    table : DataFrame
        A table with a time.
    step : str or float
        The interval in Mars time, such as "1h", "30min" or "1sol". A number is in Mars hours.
    sols : range, optional
        The sols to cover. By default from the table's first to its last.

    Returns
    -------
    DataFrame
        The validated rows and the new ones, in time order with a RangeIndex. New rows have only a time.
    """
    step_hours = parse_time_step(step)
    rows = table.input if isinstance(table, CleanTable) else validate_table(table)
    if sols is None and rows.empty:
        raise InputError("table has no rows, so it spans no sols. Give sols, such as range(10, 20).")
    if sols is None:
        sols = range(rows["sol"].min(), rows["sol"].max() + 1)
    return insert_grid_rows(rows, sols, step_hours)


def insert_grid_rows(rows: pd.DataFrame, sols: range, step_hours: float) -> pd.DataFrame:
    """Do what `add_time_grid` does, for `rows` that are already validated."""
    elapsed_hours = np.round(np.arange(count_grid_rows(sols, step_hours)) * float(step_hours), 7)
    elapsed_sols, lmst = np.divmod(elapsed_hours, 24)
    grid = pd.DataFrame({"sol": sols.start + elapsed_sols.astype(np.int64)})
    if is_hourly(rows):
        grid["lmst"] = lmst
    elif step_hours % 24:
        raise InputError(
            f"The table has one row a sol and no lmst, so the step must be whole sols, such as 24h, "
            f"not {step_hours:g}h."
        )
    existing_time = np.sort(get_time(rows))
    first = np.searchsorted(existing_time, get_time(grid) - TIME_TOLERANCE_SOLS)
    last = np.searchsorted(existing_time, get_time(grid) + TIME_TOLERANCE_SOLS)
    grid = grid[first == last]
    mission = get_mission(rows)
    if "utc" in rows and rows["utc"].dtype.kind == "M":
        utc = clock.convert_time_to_utc(get_time(grid), mission)
        grid["utc"] = utc if is_hourly(rows) else utc.astype("M8[D]")
    if "mission" in rows:
        grid["mission"] = pd.Series(mission.name, grid.index, rows["mission"].dtype)
    if "simulated" in rows:
        grid["simulated"] = is_simulated(rows)
    joined = pd.concat([rows, grid], ignore_index=True)
    return joined.take(np.argsort(get_time(joined), kind="stable")).reset_index(drop=True)


def parse_time_step(step: str | float) -> float:
    """Convert a step such as "1h", "30min" or "1sol" to Mars hours. A number is in Mars hours already."""
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?([a-z]*)", str(step).strip().lower())
    step_hours = float(match[1]) * _HOURS_PER_UNIT.get(match[2] or "h", 0) if match else 0
    if not 0 < step_hours < math.inf:
        raise InputError(f"step={step!r} is not a positive interval such as '1h', '30min' or '1sol'.")
    return step_hours


def count_grid_rows(sols: range, step_hours: float) -> int:
    """Return the row count of a grid over `sols`. Raise InputError if it exceeds MAX_GRID_ROWS."""
    row_count = math.ceil(round(len(sols) * 24 / step_hours, 6))
    if row_count > MAX_GRID_ROWS:
        raise InputError(
            f"A row every {step_hours:g} hours in sols {sols[0]}-{sols[-1]} makes {row_count:,} rows, "
            f"and the limit is {MAX_GRID_ROWS:,}. Take fewer sols or a longer step."
        )
    return row_count
