"""Chronological splits. No sol is ever on two sides."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..exceptions import InputError
from ..mars.clock import SOLS_PER_YEAR
from .cleaning import CleanTable

MIN_OBSERVATION_COUNT = 50
MIN_SOL_COUNT = 5
SUFFICIENT_OBSERVATIONS = f"at least {MIN_OBSERVATION_COUNT} values on {MIN_SOL_COUNT} sols, not all equal"
MIN_PARTITION_ROWS = 5
MIN_PERIOD_COUNT = 4  # a record of fewer Mars years is cut into this many equal periods
MIN_TRAINING_PERIODS = 2


@dataclass(frozen=True)
class Holdout:
    """The first 60 %, the next 20 % and the last 20 % of the measured rows."""

    train: CleanTable
    validation: CleanTable
    test: CleanTable


@dataclass(frozen=True)
class RollingOriginSplit:
    """The measured rows of one period (a Mars year, or a quarter from 1 to 4), and all those before it."""

    period: int
    train: CleanTable
    test: CleanTable


def assign_blocks(sol: np.ndarray, shares: np.ndarray | list[float]) -> np.ndarray:
    """Number consecutive blocks of whole sols from 0. They end nearest to the cumulative `shares` of rows."""
    _, sol_indices, row_counts = np.unique(sol, return_inverse=True, return_counts=True)
    midpoints = (np.cumsum(row_counts) - row_counts / 2) / len(sol)
    return np.searchsorted(shares, midpoints)[sol_indices]


def assign_folds(sol: np.ndarray, fold_count: int) -> np.ndarray:
    """Return each row's fold, from 0: consecutive blocks of whole sols with about equal row counts."""
    folds = assign_blocks(sol, np.arange(1, fold_count) / fold_count)
    if len(np.unique(folds)) < fold_count:
        raise InputError(f"{len(np.unique(sol))} sols are too few to make {fold_count} blocks of whole sols.")
    return folds


def split_holdout(table: CleanTable) -> Holdout:
    """Split the measured rows of `table` 60:20:20 in time. Raise InputError if they are too few."""
    table.require_target()
    measured = table.measured
    sol_count = len(np.unique(measured.sol))
    if len(measured) < MIN_OBSERVATION_COUNT or sol_count < MIN_SOL_COUNT:
        raise InputError(
            f"{table.source} has too few rows: column '{table.target}' has {len(measured)} values on "
            f"{sol_count} sols. Training needs {SUFFICIENT_OBSERVATIONS}."
        )
    validation_start, test_start = np.searchsorted(assign_blocks(measured.sol, [0.6, 0.8]), [1, 2])
    holdout = Holdout(
        measured[:validation_start], measured[validation_start:test_start], measured[test_start:]
    )
    for name, partition in vars(holdout).items():
        if len(partition) < MIN_PARTITION_ROWS:
            raise InputError(
                f"{table.source} has too few rows: only {len(partition)} {name} rows have a value of "
                f"'{table.target}', and {MIN_PARTITION_ROWS} are needed."
            )
    if np.ptp(holdout.train.y) == 0:
        raise InputError(f"{table.source}: column '{table.target}' is constant in the training rows.")
    return holdout


def split_validation(table: CleanTable) -> tuple[CleanTable, CleanTable]:
    """Split the measured rows of `table` 75:25 in time, into training and validation rows."""
    table.require_target()
    measured = table.measured
    is_validation = (assign_blocks(measured.sol, [0.75]) > 0) | (measured.sol == measured.sol.max(initial=0))
    train_count = np.count_nonzero(~is_validation)
    return measured[:train_count], measured[train_count:]


def has_sufficient_observations(table: CleanTable) -> bool:
    """Return whether `table` has SUFFICIENT_OBSERVATIONS to fit a model."""
    is_measured = ~np.isnan(table.y)
    y = table.y[is_measured]
    sol_count = len(np.unique(table.sol[is_measured]))
    return bool(len(y) >= MIN_OBSERVATION_COUNT and sol_count >= MIN_SOL_COUNT and np.ptp(y) > 0)


def assign_periods(rows: pd.DataFrame) -> np.ndarray:
    """Return each row's Mars year, or its quarter from 1 to 4 in a record of under four years."""
    age = rows["sol"] - rows["sol"].min()
    if age.max() >= MIN_PERIOD_COUNT * SOLS_PER_YEAR:
        # A year can begin within a sol, which then belongs to the earlier year.
        return rows["mars_year"].groupby(rows["sol"].to_numpy()).transform("first").to_numpy()
    return (1 + age * MIN_PERIOD_COUNT // (age.max() + 1)).to_numpy()


def generate_rolling_origin_splits(table: CleanTable) -> list[RollingOriginSplit]:
    """Return an expanding-window split of the measured rows for each period from the third on."""
    table.require_target()
    measured = table.measured
    periods, starts, counts = np.unique(assign_periods(measured.rows), return_index=True, return_counts=True)
    splits = [
        RollingOriginSplit(int(period), measured[:start], measured[start : start + count])
        for period, start, count in zip(periods, starts, counts, strict=True)
    ]
    splits = [split for split in splits[MIN_TRAINING_PERIODS:] if has_sufficient_observations(split.train)]
    if not splits:
        raise InputError(
            f"{table.source} is too short for a backtest: column '{table.target}' needs "
            f"{SUFFICIENT_OBSERVATIONS}, in two years or quarters of the record, and more values after them."
        )
    return splits
