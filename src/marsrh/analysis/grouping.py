"""Groups of a record's rows, and their statistics in each draw. A row counts for the time it represents."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..exceptions import InputError
from .conditioning import format_threshold
from .record import SEASON_WIDTH_DEGREES, Record

KEYS_BY_GROUP = {
    "year": ("mars_year",),
    "season": ("mars_year", "ls"),
    "sol": ("sol",),
    "hour": ("sol", "lmst"),
    "ls": ("ls",),
    "lmst": ("lmst",),
    "ltst": ("ltst",),
    "all": (),
}
HOUR_KEYS = ("lmst", "ltst")
EXTREME_STATISTICS = ("peak", "minimum")


@dataclass(frozen=True)
class Thresholds:
    """Levels in the target's unit, and the unit of the time beyond them: "hours" or "sols"."""

    above: tuple[float, ...]
    below: tuple[float, ...]
    duration_unit: str

    def list_statistics(self) -> list[str]:
        """Return the names of the statistics in their output order."""
        extremes = EXTREME_STATISTICS if self.below else ("peak",)
        above = [f"{self.duration_unit}_above_{format_threshold(level)}" for level in self.above]
        below = [f"{self.duration_unit}_below_{format_threshold(level)}" for level in self.below]
        return ["mean", *extremes, *above, *below]


@dataclass(frozen=True)
class Grouping:
    """A partition of some rows of a record."""

    keys: pd.DataFrame  # one row for each group
    row_indices: np.ndarray  # into the record, by group and then by time
    starts: np.ndarray  # of each group in `row_indices`
    row_durations: np.ndarray  # aligned with `row_indices`, in hours or sols

    @classmethod
    def from_codes(cls, record: Record, codes: np.ndarray, keys: pd.DataFrame) -> Grouping:
        """Group each row by its code, a row number of `keys`. Rows with -1 and unused keys are left out."""
        row_indices = np.flatnonzero(codes >= 0)
        row_indices = row_indices[np.argsort(codes[row_indices], kind="stable")]
        starts = np.flatnonzero(np.diff(codes[row_indices], prepend=-1))
        return cls(keys.iloc[codes[row_indices[starts]]], row_indices, starts, record.duration[row_indices])

    @classmethod
    def from_keys(cls, record: Record, key_names: Iterable[str], is_selected: np.ndarray) -> Grouping:
        """Group the selected rows by columns of the record. `ls` and the hours are the starts of bins."""
        first_row_of_cell = np.searchsorted(record.cell, record.cell)
        row_keys = pd.DataFrame(index=range(is_selected.sum()))
        for name in key_names:
            values = record.table.rows[name].to_numpy()
            if name not in HOUR_KEYS:
                values = values[first_row_of_cell]  # so that no hour or sol is split between two seasons
            bin_width = SEASON_WIDTH_DEGREES if name == "ls" else 1
            row_keys[name] = (values[is_selected] // bin_width * bin_width).astype(np.int64)
        codes = np.where(is_selected, 0, -1)
        if row_keys.columns.empty:
            return cls.from_codes(record, codes, pd.DataFrame(index=range(1)))
        groups = row_keys.groupby(list(row_keys))
        codes[is_selected] = groups.ngroup()
        return cls.from_codes(record, codes, groups.size().index.to_frame(index=False))

    @property
    def durations(self) -> np.ndarray:
        """The time that each group counts, in hours or sols."""
        return np.add.reduceat(self.row_durations, self.starts)

    @property
    def row_counts(self) -> np.ndarray:
        return np.diff(self.starts, append=len(self.row_indices))

    def compute_mean(self, values: np.ndarray) -> np.ndarray:
        """Return the time-weighted mean in each group of one value per row of the record, ignoring NaN."""
        return self._compute_means(values[None, self.row_indices].astype(float))[0]

    def compute_statistics(self, draws: np.ndarray, thresholds: Thresholds) -> dict[str, np.ndarray]:
        """Reduce draws of shape (draws, rows) to each statistic, of shape (draws, groups).

        A row that is NaN, in all draws alike, is in no mean and beyond no threshold.
        """
        values = draws.take(self.row_indices, axis=1)
        results = [self._compute_means(values), np.fmax.reduceat(values, self.starts, axis=1)]
        if thresholds.below:
            results.append(np.fmin.reduceat(values, self.starts, axis=1))
        results += [self._integrate_values(values > level) for level in thresholds.above]
        results += [self._integrate_values(values < level) for level in thresholds.below]
        return dict(zip(thresholds.list_statistics(), results, strict=True))

    def _integrate_values(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values * self.row_durations, self.starts, axis=1)

    def _compute_means(self, values: np.ndarray) -> np.ndarray:
        has_value = ~np.isnan(values[:1])
        durations = self._integrate_values(has_value)
        totals = self._integrate_values(values if has_value.all() else np.where(has_value, values, 0))
        return totals / np.where(durations > 0, durations, np.nan)


def resolve_group_keys(by: str | Iterable[str], record_is_hourly: bool, source: str) -> tuple[str, ...]:
    """Return the key columns of the groups named in `by`, or raise InputError."""
    names = list(by) if isinstance(by, list | tuple) else [by]
    if not names or any(not isinstance(name, str) or name not in KEYS_BY_GROUP for name in names):
        raise InputError(f"by must be one of {', '.join(KEYS_BY_GROUP)}, or a list of them, got {by!r}.")
    if "all" in names and len(set(names)) > 1:
        raise InputError(f"by: 'all' is a single group and cannot be combined, got {by!r}.")
    key_names = tuple(dict.fromkeys(key for name in names for key in KEYS_BY_GROUP[str(name)]))
    if not record_is_hourly and set(key_names) & set(HOUR_KEYS):
        raise InputError(f"by: {source} has one row a sol, and so no hours.")
    return key_names
