"""Linear interpolation of climate variables that neither extrapolates nor bridges a gap."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

MAX_GAP_STEPS = 2.5  # of an axis's median step: one missing node is bridged, two are not
NODE_TOLERANCE_STEPS = 1e-3  # times in files are rounded


class _Interval(NamedTuple):
    """The indices of the nodes around each point, and the upper node's weight."""

    lower: np.ndarray
    upper: np.ndarray
    weight: np.ndarray


def interpolate_grid(
    ls_axis: np.ndarray, ltst_axis: np.ndarray, grids: Mapping[str, np.ndarray], rows: pd.DataFrame
) -> dict[str, np.ndarray]:
    """Interpolate `grids`, of shape (ls, ltst), at the `ls` and `ltst` of `rows`. The axes are periodic."""
    season = _find_intervals(ls_axis, rows["ls"].to_numpy(), period=360)
    hour = _find_intervals(ltst_axis, rows["ltst"].to_numpy(), period=24)
    return {
        name: _interpolate_pair(
            _interpolate_pair(grid[season.lower, hour.lower], grid[season.lower, hour.upper], hour.weight),
            _interpolate_pair(grid[season.upper, hour.lower], grid[season.upper, hour.upper], hour.weight),
            season.weight,
        )
        for name, grid in grids.items()
    }


def interpolate_series(
    time_axis: np.ndarray, series: Mapping[str, np.ndarray], time: np.ndarray
) -> dict[str, np.ndarray]:
    """Interpolate `series`, which are given on the ascending `time_axis`, at `time` (sols)."""
    lower, upper, weight = _find_intervals(time_axis, time)
    return {name: _interpolate_pair(values[lower], values[upper], weight) for name, values in series.items()}


def _find_intervals(axis: np.ndarray, points: np.ndarray, period: float | None = None) -> _Interval:
    """Locate `points` on an ascending axis. The weight is NaN outside the axis and in a gap.

    A point on a node gets that node twice, so that a missing neighbour does not affect it.
    """
    step = np.quantile(np.diff(axis), 0.5, method="lower")
    node_indices = np.arange(len(axis))
    # An axis with both ends is not wrapped: Ls 360 of one year's scenario differs from its Ls 0.
    if period and axis[-1] - axis[0] < period:
        axis = np.r_[axis[-1] - period, axis, axis[0] + period]
        node_indices = np.r_[node_indices[-1], node_indices, 0]
    tolerance = NODE_TOLERANCE_STEPS * step
    lower = np.searchsorted(axis, points + tolerance, side="right") - 1
    upper = np.searchsorted(axis, points - tolerance, side="left")
    is_inside = (lower >= 0) & (upper < len(axis))
    lower = lower.clip(min=0)
    upper = upper.clip(max=len(axis) - 1)
    width = axis[upper] - axis[lower]
    weight = np.divide(points - axis[lower], width, out=np.zeros(len(points)), where=width > 0)
    weight[~is_inside | (width > MAX_GAP_STEPS * step)] = np.nan
    return _Interval(node_indices[lower], node_indices[upper], weight)


def _interpolate_pair(lower: np.ndarray, upper: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return lower + weight * (upper - lower)
