"""Reduction of 1 Hz readings to samples, by the rule of Abdelmoneim et al. (2024).

The sensor heats itself, so only a burst counts: the first seconds after an idle period. `reduce_sol` depends
on one sol only, so its result can be cached. `average_bursts` resolves bursts that cross midnight.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...data.variables import get_valid_range
from ...exceptions import InputError
from .instrument import Instrument, ProductColumns, parse_lmst

BURST_SECONDS = 4
WINDOW_RADIUS_SECONDS = 330  # REMS's hourly block of 300 readings lasts 329 s with its pauses
MAX_SOL_SPAN_SECONDS = 2 * 88_775  # two sols

BURST_VARIABLES = ["rh", "rh_uncertainty", "hs_temp"]
WINDOW_VARIABLES = ["obs_air_temp", "obs_ground_temp", "obs_pressure"]
# The cache stores readings as lists, in the order of these fields.
READING_DTYPE = np.dtype(
    [("sol", int), ("is_flagged", bool), ("is_burst_start", bool)]
    + [(name, float) for name in ("timestamp", "lmst", *BURST_VARIABLES, *WINDOW_VARIABLES)]
)


@dataclass(frozen=True)
class ReducedSol:
    """The readings of one sol that can belong to a burst. The field names are keys in the cache."""

    readings: np.ndarray  # the file's first BURST_SECONDS, and those after each idle period
    last_timestamp: float  # of the file's last reading
    counts: dict[str, int]


def reduce_sol(products: Sequence[ProductColumns], instrument: Instrument) -> ReducedSol:
    """Reduce one sol's products. The first is the humidity product; the others are joined by timestamp.

    A flagged reading still shows that the sensor was on, so it is kept until `average_bursts`.
    """
    humidity = products[0]
    measured_indices = np.flatnonzero(~np.isnan(humidity["rh"]))
    timestamps, first_indices = np.unique(humidity["timestamp"][measured_indices], return_index=True)
    if len(timestamps) and timestamps[-1] - timestamps[0] > MAX_SOL_SPAN_SECONDS:
        span = f"{timestamps[0]:.0f} to {timestamps[-1]:.0f}"
        raise InputError(f"its clock runs from {span}, which is not one sol")
    is_burst_start = np.diff(timestamps, prepend=timestamps[:1]) >= instrument.min_idle_seconds
    is_in_burst = _is_in_burst(timestamps, is_burst_start)
    indices = measured_indices[first_indices[is_in_burst]]

    readings = np.zeros(len(indices), READING_DTYPE)
    readings[["sol", "lmst"]] = [parse_lmst(lmst) for lmst in humidity["lmst"][indices]]
    readings["is_burst_start"] = is_burst_start[is_in_burst]  # the first depends on the previous sol
    for name in ("timestamp", *BURST_VARIABLES):
        readings[name] = humidity[name][indices]
    is_valid_rh = _is_in_valid_range(abs(readings["rh"]), "rh")  # noise can be negative
    readings["is_flagged"] = humidity["is_flagged"][indices] | ~is_valid_rh
    readings["hs_temp"][~_is_in_valid_range(readings["hs_temp"], "hs_temp")] = np.nan
    for name in WINDOW_VARIABLES:
        product = next((product for product in products if name in product), None)
        min_count = instrument.min_reading_counts.get(name, 1)
        centres = readings["timestamp"]
        readings[name] = _compute_window_means(product, name, centres, min_count) if product else np.nan
    counts = {
        "rows_read": len(humidity["rh"]),
        "rows_without_humidity": len(humidity["rh"]) - len(measured_indices),
        "readings_repeated": len(measured_indices) - len(timestamps),
    }
    return ReducedSol(readings, float(timestamps.max(initial=0)), counts)


def average_bursts(
    reduced_sols: Mapping[int, ReducedSol], sols: range, min_idle_seconds: float
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Return one sample for each burst that starts in `sols`, and those sols' row counts by outcome.

    Entries of `reduced_sols` outside `sols` only complete the bursts at midnight.
    """
    readings, is_requested = _concatenate_readings(reduced_sols, sols, min_idle_seconds)
    is_in_burst = _is_in_burst(readings["timestamp"], readings["is_burst_start"])
    is_used = is_in_burst & ~readings["is_flagged"]
    by_burst = pd.DataFrame(readings, index=readings["is_burst_start"].cumsum())
    means = by_burst.loc[is_used, BURST_VARIABLES].groupby(level=0).mean()
    starts = by_burst[readings["is_burst_start"]]
    samples = pd.concat([starts[["sol", "lmst"]], means, starts[WINDOW_VARIABLES]], axis=1, join="inner")

    counts: Counter[str] = Counter()
    for sol in reduced_sols:
        if sol in sols:
            counts.update(reduced_sols[sol].counts)
    counts["readings_flagged_bad"] = int((is_in_burst & ~is_used & is_requested).sum())
    counts["readings_used"] = int((is_used & is_requested).sum())
    classified_count = counts.total() - counts["rows_read"]
    counts["readings_self_heated"] = counts["rows_read"] - classified_count
    return samples[samples["sol"].between(sols[0], sols[-1])].reset_index(drop=True), dict(counts)


def _concatenate_readings(
    reduced_sols: Mapping[int, ReducedSol], sols: range, min_idle_seconds: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return all readings in time order, and whether each one's file is in `sols`."""
    parts = [np.empty(0, READING_DTYPE)]
    is_requested = [np.empty(0, bool)]
    for sol, reduced in sorted(reduced_sols.items()):
        readings = reduced.readings.copy()
        previous_end = reduced_sols[sol - 1].last_timestamp if sol - 1 in reduced_sols else 0
        readings["is_burst_start"][:1] = readings["timestamp"][:1] - previous_end >= min_idle_seconds
        parts.append(readings[readings["timestamp"] > previous_end])  # files can overlap at midnight
        is_requested.append(np.full(len(parts[-1]), sol in sols))
    return np.concatenate(parts), np.concatenate(is_requested)


def _is_in_burst(timestamps: np.ndarray, is_burst_start: np.ndarray) -> np.ndarray:
    """Return which readings are within BURST_SECONDS of the latest burst start, or of the first reading."""
    start_indices = np.maximum.accumulate(np.where(is_burst_start, np.arange(len(timestamps)), 0))
    return timestamps - timestamps[start_indices] < BURST_SECONDS


def _compute_window_means(
    product: ProductColumns, name: str, centres: np.ndarray, min_count: int
) -> np.ndarray:
    """Average `name` around each of `centres`, to three decimals. NaN with under `min_count` readings."""
    is_valid = _is_in_valid_range(product[name], name)
    timestamps = product["timestamp"][is_valid]
    order = np.argsort(timestamps, kind="stable")
    edges = [centres - WINDOW_RADIUS_SECONDS, centres + WINDOW_RADIUS_SECONDS]
    start, stop = np.searchsorted(timestamps[order], edges)
    sums = np.append(0, product[name][is_valid][order].cumsum())
    counts = np.where(stop - start < min_count, np.nan, stop - start)
    return np.round((sums[stop] - sums[start]) / counts, 3)


def _is_in_valid_range(values: np.ndarray, name: str) -> np.ndarray:
    low, high = get_valid_range(name)
    return (low <= values) & (values <= high)
