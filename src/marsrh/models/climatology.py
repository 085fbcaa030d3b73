"""The recency-weighted climatology: for each hour, a ridge regression on harmonics of the season."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..features.harmonics import ANNUAL_HARMONIC_COUNT, build_harmonic_basis, has_seasonal_cycle
from .hour_basis import get_hours

RECENCY_SOLS = 600  # a sol's weight falls by a factor of e over this distance
MAX_EXCLUSION_SOLS = 100  # longer than the weather lasts, and far shorter than a year
RIDGE_PENALTY = 0.1  # in sols of data: it bridges a season without rows, and hardly biases the others


def fit_hourly_coefficients(
    time: np.ndarray, basis: np.ndarray, values: np.ndarray, weights: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Fit one weighted ridge regression for each hour that has rows, and for each set of weights.

    The rows of one hour of one sol share one weight.

    Parameters
    ----------
    time : ndarray of shape (row_count,)
        In sols.
    basis : ndarray of shape (row_count, term_count)
        A constant, which is not penalised, and the harmonics.
    values : ndarray of shape (row_count, column_count)
    weights : ndarray of shape (sol_count, anchor_count)
        For the distinct sols, in ascending order.
    penalty : float
        On the squared coefficients of the harmonics.

    Returns
    -------
    phases : ndarray of shape (hour_count,)
        The mean local time of each hour's rows, in sols.
    coefficients : ndarray of shape (hour_count, anchor_count, term_count, column_count)
    """
    term_count = basis.shape[1]
    ridge = penalty * np.diag(np.arange(term_count) > 0)
    hours = get_hours(time)
    sol_indices = np.unique(time // 1, return_inverse=True)[1]
    columns = np.hstack([basis, values])
    phases, sums = [], []
    for hour in np.unique(hours):
        rows = np.flatnonzero(hours == hour)
        sols = sol_indices[rows]
        scaled_basis = basis[rows] / np.bincount(sols)[sols, None]
        products = (scaled_basis[:, :, None] * columns[rows, None]).reshape(len(rows), -1)
        sums.append(weights[sols].T @ products)
        phases.append(np.mean(time[rows] % 1))
    equations = np.reshape(sums, (len(phases), -1, term_count, columns.shape[1]))
    return np.array(phases), np.linalg.solve(equations[..., :term_count] + ridge, equations[..., term_count:])


@dataclass(frozen=True)
class MovingClimatology:
    """The climatology as a function of time: it is fitted around anchors, and is linear between them.

    Sols near an anchor are weighted down. So the residuals of the training rows are out of sample, like
    those in a gap, and the recent anomaly is left to the Gaussian process. A record of under a year gets no
    harmonics, which would extrapolate its weather.
    """

    anchors: np.ndarray  # sols
    phases: np.ndarray
    coefficients: np.ndarray  # (phases, anchors, terms, columns)

    @classmethod
    def fit(cls, time: np.ndarray, ls: np.ndarray, values: np.ndarray) -> Self:
        """Fit to ascending `time`. `values` is (rows, columns)."""
        exclusion_sols = min(MAX_EXCLUSION_SOLS, (np.ptp(time) + 1) / 4)
        step = exclusion_sols / 2
        reach = 2 * exclusion_sols  # beyond it the weights no longer change
        anchors = np.arange(time[-1] + reach, time[0] - reach - step, -step)[::-1]
        # An anchor far from all rows would add only cost, as in a record with a gap of many years.
        anchors = anchors[
            np.searchsorted(time, anchors + reach + step) > np.searchsorted(time, anchors - reach - step)
        ]
        distances = np.abs(np.unique(time // 1)[:, None] + 0.5 - anchors)
        weights = np.exp(-distances / RECENCY_SOLS) * -np.expm1(-((distances / exclusion_sols) ** 2))
        weights += np.finfo(float).tiny  # a record of one sol may lie on an anchor
        weights = (weights / weights.max(axis=0)).clip(np.finfo(float).eps)
        harmonic_count = ANNUAL_HARMONIC_COUNT if has_seasonal_cycle(time) else 0
        basis = build_harmonic_basis(ls / 360, harmonic_count)
        return cls(anchors, *fit_hourly_coefficients(time, basis, values, weights, RIDGE_PENALTY))

    def predict(self, time: np.ndarray, ls: np.ndarray) -> np.ndarray:
        """Return (rows, columns), interpolated linearly between anchors and between hours."""
        phase_count, anchor_count, term_count, column_count = self.coefficients.shape
        basis = build_harmonic_basis(ls / 360, term_count // 2)[:, None]
        phases = np.r_[self.phases[-1] - 1, self.phases, self.phases[0] + 1]
        phase, phase_weight = np.divmod(np.interp(time % 1, phases, np.arange(-1, phase_count + 1)), 1)
        anchor, anchor_weight = np.divmod(np.interp(time, self.anchors, np.arange(anchor_count)), 1)
        values = np.zeros((len(time), column_count))
        for phase_step, anchor_step in np.ndindex(2, 2):
            phase_index = (phase.astype(int) + phase_step) % phase_count
            anchor_index = (anchor.astype(int) + anchor_step) % anchor_count
            weight = np.abs((1 - phase_step - phase_weight) * (1 - anchor_step - anchor_weight))
            values += weight[:, None] * (basis @ self.coefficients[phase_index, anchor_index])[:, 0]
        return values
