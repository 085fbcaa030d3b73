"""A regular record: a row in every hour or sol, limited to the hours and seasons that were measured."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..data.cleaning import CleanTable
from ..data.schema import add_solar_features
from ..exceptions import InputError
from ..features.harmonics import HOURS_PER_SOL
from .detection_limit import find_observed_rows

SEASON_WIDTH_DEGREES = 15
SEASON_COUNT = 360 // SEASON_WIDTH_DEGREES
# Measured seasons are then at most 45 degrees apart: the Nyquist spacing of four annual harmonics.
MAX_INTERPOLATED_SEASON_COUNT = 2
MAX_CELL_COUNT = 3_000_000  # hours or sols; 35 times Curiosity's first ten Earth years
MAX_SUBHOURLY_ROWS = 250_000  # added to a table with several rows an hour; bounds the cost of the draws

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Record:
    """Rows in time order that tile the measured hours and seasons. A cell is an hour, or a sol if daily."""

    table: CleanTable
    cell: np.ndarray  # of each row: the number of hours or sols since sol 0
    start: np.ndarray  # of the interval that each row represents, in cells
    duration: np.ndarray  # of that interval, in cells
    is_observed: np.ndarray
    lmst_covered: str  # such as "22 to 7"; empty if the table is daily
    ls_covered: str

    @classmethod
    def from_table(cls, table: CleanTable) -> Record:
        """Add a row to each cell without one, and drop the hours and seasons that were never measured."""
        table = _complete_cells(table)
        cell = get_cells(table)
        start, duration = _partition_cells(cell, _get_cell_offsets(table))
        is_observed = find_observed_rows(table)

        season = table.rows["ls"].to_numpy(int) // SEASON_WIDTH_DEGREES
        is_season_covered = _close_short_runs(np.bincount(season[is_observed], minlength=SEASON_COUNT) > 0)
        is_covered = is_season_covered[season]
        ls_covered = format_cyclic_ranges(is_season_covered, SEASON_WIDTH_DEGREES)
        if not is_covered.all():
            logger.warning("Only Ls %s was measured, so the other seasons are not counted.", ls_covered)
        lmst_covered = ""
        if table.is_hourly:
            is_hour_covered = find_measured_hours(cell[is_observed] % HOURS_PER_SOL)
            is_covered &= is_hour_covered[cell % HOURS_PER_SOL]
            lmst_covered = format_cyclic_ranges(is_hour_covered, 1)
        return cls(
            table=table if is_covered.all() else table[is_covered],
            cell=cell[is_covered],
            start=start[is_covered],
            duration=duration[is_covered],
            is_observed=is_observed[is_covered],
            lmst_covered=lmst_covered,
            ls_covered=ls_covered,
        )

    @property
    def cells_per_sol(self) -> int:
        return HOURS_PER_SOL if self.table.is_hourly else 1

    @property
    def duration_unit(self) -> str:
        return "hours" if self.table.is_hourly else "sols"

    def label_result(self, result: pd.DataFrame) -> pd.DataFrame:
        """Add the column `simulated` to a result of a simulated record."""
        return result.assign(simulated=True) if self.table.is_simulated else result

    def find_shifted_rows(self, sol_count: int) -> np.ndarray:
        """For each row, the index of the row that represents the time `sol_count` sols earlier, or -1."""
        cell = self.cell - sol_count * self.cells_per_sol
        indices = np.searchsorted(self.start, cell + _get_cell_offsets(self.table), "right") - 1
        return np.where(self.cell[indices] == cell, indices, -1)


def get_cells(table: CleanTable) -> np.ndarray:
    """Return the number of whole hours since sol 0 for each row, or its sol if the table is daily."""
    sol = table.sol.astype(np.int64)
    return HOURS_PER_SOL * sol + table.rows["lmst"].to_numpy(int) if table.is_hourly else sol


def find_measured_hours(hours: np.ndarray) -> np.ndarray:
    """Return the mask of the 24 hours of the sol that occur in `hours`, and warn if some do not."""
    is_measured = np.bincount(hours, minlength=HOURS_PER_SOL) > 0
    if not is_measured.all():
        ranges = format_cyclic_ranges(is_measured, 1)
        logger.warning("Only LMST %s h was measured, so the other hours of the sol are not counted.", ranges)
    return is_measured


def build_empty_rows(table: CleanTable, cells: np.ndarray) -> pd.DataFrame:
    """Return rows in `cells`, with the time, the solar features and a negative index.

    An hour gets as many rows as the table's hours have on average, because the peak of many samples is higher
    than that of one. They are evenly spaced; a single row lies at the table's median time within the hour.
    """
    columns = {"sol": cells}
    if table.is_hourly:
        mean_row_count = round(len(table) / (1 + np.count_nonzero(np.diff(get_cells(table)))))
        rows_per_hour = max(1, min(mean_row_count, MAX_SUBHOURLY_ROWS // max(1, len(cells))))
        offsets = (np.arange(rows_per_hour) + 0.5) / rows_per_hour
        if rows_per_hour == 1:
            offsets = np.median(_get_cell_offsets(table), keepdims=True)
        sol, hour = np.divmod(cells, HOURS_PER_SOL)
        columns = {"sol": sol.repeat(rows_per_hour), "lmst": np.add.outer(hour, offsets).ravel()}
    rows = pd.DataFrame(columns, index=-1 - np.arange(len(columns["sol"])))
    for name in table.rows.columns.intersection(["mission", "simulated"]):
        rows[name] = pd.Series(table.rows[name].iloc[0], rows.index, table.rows[name].dtype)
    return add_solar_features(rows)


def format_cyclic_ranges(is_included: np.ndarray, bin_width: int) -> str:
    """Format the runs of a mask over the bins of a cycle, such as "0 to 24" or "12 to 14, 22 to 7"."""
    if is_included.all():
        return f"0 to {len(is_included) * bin_width}"
    starts = np.flatnonzero(is_included & ~np.roll(is_included, 1))
    stops = np.flatnonzero(is_included & ~np.roll(is_included, -1)) + 1
    if stops[0] <= starts[0]:
        stops = np.roll(stops, -1)
    return ", ".join(map("{} to {}".format, starts * bin_width, stops * bin_width, strict=True))


def _complete_cells(table: CleanTable) -> CleanTable:
    """Give every cell from the first sol to the last at least one row."""
    cells_per_sol = HOURS_PER_SOL if table.is_hourly else 1
    first_cell = cells_per_sol * int(table.sol[0])
    cell_count = cells_per_sol * (int(table.sol[-1]) + 1) - first_cell
    if cell_count > MAX_CELL_COUNT:
        unit = "hours" if table.is_hourly else "sols"
        raise InputError(f"{table.source} spans {cell_count:,} {unit}, and the limit is {MAX_CELL_COUNT:,}.")
    cells = get_cells(table)
    empty_cells = first_cell + np.flatnonzero(np.bincount(cells - first_cell, minlength=cell_count) == 0)
    if not len(empty_cells):
        return table
    completed = replace(table, rows=pd.concat([table.rows, build_empty_rows(table, empty_cells)]))
    return completed[np.argsort(get_cells(completed), kind="stable")]


def _get_cell_offsets(table: CleanTable) -> np.ndarray:
    """The time of each row within its cell, from 0 to 1."""
    return table.rows["lmst"].to_numpy(float) % 1 if table.is_hourly else np.full(len(table), 0.5)


def _partition_cells(cell: np.ndarray, offset: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and duration of the part of its cell that is nearer to each row than to the cell's others."""
    midpoint = (offset[1:] + offset[:-1]) / 2
    is_same_cell = np.diff(cell) == 0
    lower = np.concatenate([[0], np.where(is_same_cell, midpoint, 0)])
    upper = np.concatenate([np.where(is_same_cell, midpoint, 1), [1]])
    return cell + lower, upper - lower


def _close_short_runs(is_measured: np.ndarray) -> np.ndarray:
    """Include the cyclic runs of at most `MAX_INTERPOLATED_SEASON_COUNT` bins between measured bins."""
    measured = np.flatnonzero(is_measured)
    run_lengths = np.diff(measured, append=measured[0] + len(is_measured)) - 1
    previous = np.cumsum(is_measured) - 1
    return is_measured | (run_lengths[previous] <= MAX_INTERPOLATED_SEASON_COUNT)
