"""Basis functions for the diurnal and annual cycles, and a climatology built from them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from ..data.sampling import sample_row_indices
from ..mars.clock import SOLS_PER_YEAR

HOURS_PER_SOL = 24
ANNUAL_HARMONIC_COUNT = 4
MIN_SEASONAL_SPAN_SOLS = 0.9 * SOLS_PER_YEAR  # a shorter record does not determine the annual cycle
MAX_CLIMATOLOGY_ROWS = 24_000


class PeriodicKnots(NamedTuple):
    """For each phase, the indices of the knots on either side, and the linear weight of the later one."""

    before: np.ndarray
    after: np.ndarray
    weight: np.ndarray


def find_periodic_knots(phase_turns: np.ndarray, knot_count: int) -> PeriodicKnots:
    """Locate each phase, in turns, among `knot_count` evenly spaced knots that start at phase 0."""
    before, weight = np.divmod(phase_turns % 1 * knot_count, 1)
    indices = before.astype(int)
    return PeriodicKnots(indices % knot_count, (indices + 1) % knot_count, weight)


def has_seasonal_cycle(time: np.ndarray) -> bool:
    """Return whether `time`, in sols, spans enough of a year to determine the annual cycle."""
    return bool(np.ptp(time) > MIN_SEASONAL_SPAN_SOLS)


def build_harmonic_basis(phase_turns: np.ndarray, harmonic_count: int) -> np.ndarray:
    """Build a Fourier design matrix.

    Parameters
    ----------
    phase_turns : ndarray of shape (row_count,)
        The phase in periods, such as time divided by the length of the year.
    harmonic_count : int

    Returns
    -------
    ndarray of shape (row_count, 1 + 2 * harmonic_count)
        A constant, then the cosine and the sine of each harmonic.
    """
    fundamental = np.exp(2j * np.pi * phase_turns)
    powers = np.cumprod(np.broadcast_to(fundamental[:, None], (len(phase_turns), harmonic_count)), axis=1)
    return np.column_stack([np.ones(len(phase_turns)), np.ascontiguousarray(powers).view(float)])


def build_linear_spline_basis(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Build the design matrix of linear interpolation, which is constant beyond the outer knots.

    Parameters
    ----------
    values : ndarray of shape (row_count,)
    knots : ndarray of shape (knot_count,)
        In increasing order.

    Returns
    -------
    ndarray of shape (row_count, knot_count)
        Degree-1 B-splines. Each row sums to 1.
    """
    return np.column_stack([np.interp(values, knots, unit_vector) for unit_vector in np.eye(len(knots))])


@dataclass(frozen=True)
class HarmonicClimatology:
    """Variables as annual harmonics at each hour, interpolated linearly between the hours.

    A record of under a year gets the diurnal cycle alone, and a daily record the annual cycle alone.
    """

    coefficients: np.ndarray  # (variable_count, hour_count, 1 + 2 * harmonic_count)

    @classmethod
    def fit(cls, time: np.ndarray, values: np.ndarray) -> Self:
        """Fit by penalised least squares.

        Parameters
        ----------
        time : ndarray of shape (row_count,)
            In sols.
        values : ndarray of shape (row_count, variable_count)
            NaN is ignored.
        """
        rows = sample_row_indices(time, MAX_CLIMATOLOGY_ROWS)
        time = time[rows]
        hour_count = HOURS_PER_SOL if np.ptp(time % 1) > 1e-6 else 1
        harmonic_count = ANNUAL_HARMONIC_COUNT if has_seasonal_cycle(time) else 0
        design = _build_design_matrix(time, hour_count, harmonic_count)
        # Rows within one hour of one sol are not independent, so the penalty grows with their number.
        rows_per_hour = max(1, len(time) / hour_count / len(np.unique(time // 1)))
        gram = (design.T @ design).toarray() + rows_per_hour * _build_penalty(hour_count, harmonic_count)

        values = values[rows]
        is_missing = np.isnan(values)
        means = np.nansum(values, axis=0) / np.maximum(1, (~is_missing).sum(axis=0))
        moments = design.T @ np.where(is_missing, 0, values - means)
        solutions = np.linalg.solve(gram, moments)
        for index in np.flatnonzero(is_missing.any(axis=0)):
            missing_rows = design[is_missing[:, index]]
            observed_gram = gram - (missing_rows.T @ missing_rows).toarray()
            solutions[:, index] = np.linalg.solve(observed_gram, moments[:, index])
        coefficients = solutions.T.reshape(len(means), hour_count, -1)
        coefficients[:, :, 0] += means[:, None]
        return cls(coefficients)

    def predict(self, time: np.ndarray, variable_index: int = 0) -> np.ndarray:
        """Return one variable's climatological value at each `time`, in sols."""
        coefficients = self.coefficients[variable_index]
        hours = find_periodic_knots(time, len(coefficients))
        basis = build_harmonic_basis(time / SOLS_PER_YEAR, coefficients.shape[1] // 2)
        before = np.einsum("ij,ij->i", basis, coefficients[hours.before])
        after = np.einsum("ij,ij->i", basis, coefficients[hours.after])
        return before + hours.weight * (after - before)


def _build_design_matrix(time: np.ndarray, hour_count: int, harmonic_count: int) -> sparse.csr_array:
    """Return the row-wise Kronecker product of the periodic hour splines and the annual harmonics."""
    hours = find_periodic_knots(time, hour_count)
    basis = build_harmonic_basis(time / SOLS_PER_YEAR, harmonic_count)
    row_count, term_count = basis.shape
    values = np.column_stack([1 - hours.weight, hours.weight])[:, :, None] * basis[:, None]
    columns = np.column_stack([hours.before, hours.after])[:, :, None] * term_count + np.arange(term_count)
    row_starts = 2 * term_count * np.arange(row_count + 1)
    return sparse.csr_array(
        (values.ravel(), columns.ravel(), row_starts), (row_count, hour_count * term_count)
    )


def _build_penalty(hour_count: int, harmonic_count: int) -> np.ndarray:
    """Return a penalty on hour-to-hour differences and a ridge, which bridge unobserved hours and seasons."""
    differences = np.eye(hour_count) - np.roll(np.eye(hour_count), 1, axis=1)
    is_seasonal = np.arange(1 + 2 * harmonic_count) > 0
    smoothing = np.kron(differences.T @ differences, np.diag(np.where(is_seasonal, 20.1, 0.1)))
    ridge = np.kron(np.eye(hour_count), np.diag(np.where(is_seasonal, 1.001, 0.001)))
    return smoothing + ridge
