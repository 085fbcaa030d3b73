"""Local time as the models use it: hour bins, and periodic linear splines. Times are in sols."""

import numpy as np

from ..features.harmonics import HOURS_PER_SOL, find_periodic_knots

TIME_TOLERANCE_SOLS = 1e-7  # above the rounding error of sol + lmst / 24


def get_hours(time: np.ndarray) -> np.ndarray:
    """Return the whole hour of each time, from 0 to 23."""
    return ((time + TIME_TOLERANCE_SOLS) % 1 * HOURS_PER_SOL).astype(int)


def choose_knot_count(time: np.ndarray, max_count: int) -> int:
    """Return `max_count`, or 1 if all rows have the same local time."""
    return max_count if np.ptp(time % 1) > TIME_TOLERANCE_SOLS else 1


def build_hour_basis(time: np.ndarray, knot_count: int) -> np.ndarray:
    """(rows, knots): the periodic linear B-splines of local time, with a knot at midnight."""
    before, after, weight = find_periodic_knots(time, knot_count)
    basis = np.zeros((len(time), knot_count))
    rows = np.arange(len(time))
    basis[rows, before] = 1 - weight
    basis[rows, after] += weight
    return basis
