"""Target leakage: columns that are computed from the target, found by their held-out error."""

import numpy as np
import pandas as pd
from scipy.linalg import pinvh

from ..data.cleaning import CleanTable
from ..data.columns import list_candidate_features
from ..data.name_rules import COUNTER_REASON, get_name_exclusion_reason, is_humidity_name
from ..data.variables import VARIABLES
from ..mars.clock import SOLS_PER_YEAR
from .harmonics import build_harmonic_basis

MAX_LEAKAGE_ROWS = 20_000  # the latest ones, because the test needs consecutive rows
MAX_LEAKAGE_CELLS = 4_000_000
MIN_BLOCK_COUNT = 25
BLOCK_LAGS = [(half // 2, (half + 1) // 2) for half in range(-5, 6)]  # -2.5 to 2.5, as pairs to average
MIN_ERROR_RATIO = 0.5  # for humidity, every independent column of the real tables has 0.9 or more
MIN_COUPLED_ERROR_RATIO = 0.01  # other targets, such as a temperature, can have close independent drivers


def find_leaking_features(table: CleanTable) -> dict[str, str]:
    """Return the reason for each candidate feature that must not be selected, by its name or its values."""
    names = list_candidate_features(table.rows, table.target)
    reasons = {name: reason for name in names if (reason := get_name_exclusion_reason(name, table.target))}
    table = table.measured[-min(MAX_LEAKAGE_ROWS, MAX_LEAKAGE_CELLS // table.rows.shape[1]) :]
    x = table.rows[[name for name in names if name not in reasons]]
    x = x.loc[:, (x.min() < x.max()) & (x.count() >= MIN_BLOCK_COUNT)]
    tested = x.columns[~x.columns.isin(VARIABLES)]
    if tested.empty or not np.ptp(table.y):
        return reasons
    has_target_level = (x.mean() - table.y.mean()).abs() < 0.1 * table.y.std()
    is_strict = has_target_level | is_humidity_name(table.target)
    ratios = compute_error_ratios(table.time, x.to_numpy(float), table.y, x.columns.isin(tested))
    is_leaking = ratios < np.where(is_strict, MIN_ERROR_RATIO, MIN_COUPLED_ERROR_RATIO)
    reasons |= {name: COUNTER_REASON for name in tested if _is_counter(x[name].to_numpy(), table.time)}
    return reasons | dict.fromkeys(tested.intersection(x.columns[is_leaking]), f"leaks {table.target}")


def compute_error_ratios(time: np.ndarray, x: np.ndarray, y: np.ndarray, is_tested: np.ndarray) -> np.ndarray:
    """Compute the held-out MSE of the anomalies of `y` with each column of `x`, relative to that without it.

    It is the least over blocks of 1, 2, 4, ... rows, lags, and log `y`, `y`, its sol means and maxima.
    """
    by_sol = pd.Series(y).groupby(time // 1)
    targets = [np.arcsinh(1000 * y / np.abs(y).max()), y, by_sol.transform("mean"), by_sol.transform("max")]
    y, x = np.hsplit(_compute_anomalies(time, np.column_stack([*targets, x])), [len(targets)])
    sums = np.column_stack([np.ones(len(time)), y, x, _subtract_closest_correlate(x, y[:, 0], is_tested)])
    blocks = np.floor(time * 2 ** np.ceil(-np.log2(np.median(np.diff(time)) or 1)))
    ratios = [np.ones(x.shape[1])]
    while len(starts := np.unique(blocks, return_index=True)[1]) >= MIN_BLOCK_COUNT:
        sums = np.add.reduceat(sums, starts)
        blocks = blocks[starts] // 2
        y_changes, x_changes = np.hsplit(np.diff(sums[:, 1:] / sums[:, :1], axis=0), [len(targets)])
        lagged = np.hstack([np.roll(y_changes, i, 0) + np.roll(y_changes, j, 0) for i, j in BLOCK_LAGS])
        ratios.extend(_cross_validate_slopes(x_changes, lagged).reshape(-1, x.shape[1]))
    return np.min(ratios, axis=0)


def _cross_validate_slopes(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Bound from above the two-fold error ratio of a regression of each column of `y` on each one of `x`."""
    halves = list(zip(np.array_split(x, 2), np.array_split(y, 2), strict=True))
    cross = np.array([y_half.T @ x_half for x_half, y_half in halves])
    squares = np.array([np.vecdot(x_half.T, x_half.T)[None] for x_half, _ in halves])
    slopes = (cross / (squares + 1e-9))[::-1]
    total = (y**2).sum(axis=0)[:, None] + 1e-9
    ratio = 1 - (2 * slopes * cross - slopes**2 * squares).sum(axis=0) / total
    effective_count = 3 * total**2 / ((y**4).sum(axis=0)[:, None] + 1e-18)  # a few large changes count as few
    return ratio * np.exp(20 / effective_count)  # by chance, a ratio is below r with probability r^(count/2)


def _compute_anomalies(time: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Standardise the columns and subtract their seasonal and diurnal cycles. Missing values become 0."""
    seasonal = build_harmonic_basis(time / SOLS_PER_YEAR, np.clip(len(np.unique(time // 1)) // 60, 1, 4))
    diurnal = build_harmonic_basis(time, min(12, len(time) // (5 * seasonal.shape[1])))
    basis = (seasonal[:, :, None] * diurnal[:, None, :]).reshape(len(time), -1)
    inverse_gram = pinvh(basis.T @ basis, rtol=1e-12)
    values = (values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0)
    is_missing = np.isnan(values)
    cycles = np.zeros(1)
    for _ in range(3 if is_missing.any() else 1):  # expectation-maximisation
        cycles = basis @ (inverse_gram @ (basis.T @ np.where(is_missing, cycles, values)))
    return np.where(is_missing, 0, values - cycles)


def _subtract_closest_correlate(x: np.ndarray, y: np.ndarray, is_tested: np.ndarray) -> np.ndarray:
    """Regress a dew point on its temperature. A tested column that predicts `y` better is not subtracted."""
    changes = np.diff(x, axis=0)
    gram = changes.T @ changes
    norms = np.sqrt(gram.diagonal() + 1e-9)
    strength = np.abs(np.diff(y) @ changes) / norms
    slopes = gram / norms**2 * ((strength < strength[:, None]) | ~is_tested)
    closest = np.abs(slopes * norms).argmax(axis=1)
    return x - slopes[np.arange(len(slopes)), closest] * x[:, closest]


def _is_counter(values: np.ndarray, time: np.ndarray) -> bool:
    """Return whether `values` are the time in another unit, or integers that step one way in most rows."""
    is_known = ~np.isnan(values)
    steps = np.diff(values[is_known])
    is_count = abs(np.sign(steps).mean()) > 0.9 and (steps % 1 == 0).all()
    return bool(is_count or abs(np.corrcoef(values[is_known], time[is_known])[0, 1]) > 0.99999)
