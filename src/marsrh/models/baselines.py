"""Reference models: a climatology of the measurements, and the climate model's own humidity."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data.cleaning import CleanTable
from ..data.schema import is_hourly
from ..data.variables import get_bounds
from ..data.water import compute_mcd_humidity
from ..features.harmonics import ANNUAL_HARMONIC_COUNT, HOURS_PER_SOL, build_harmonic_basis
from ..mars.clock import SOLS_PER_YEAR
from .base import Model, build_prediction_table
from .climatology import RECENCY_SOLS, fit_hourly_coefficients
from .hour_basis import get_hours
from .quantiles import interpolate_quantiles

RH_LOG_OFFSET = 0.3  # %: keeps the logarithm of a dry afternoon finite
LOG_OFFSET_STD = 0.03  # for another target, in standard deviations
RIDGE_PENALTY = 1  # in sols of data
MIN_ERRORS_PER_HOUR = 20  # an hour with fewer uses the errors of all hours
ERROR_LEVELS = np.array([0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.995])


@dataclass(eq=False)
class ClimatologyBaseline(Model):
    """The log climatology: for each hour, a ridge regression of log(target) on four harmonics of Ls.

    A sol's weight falls by a factor of e in 600 sols. The mean and the quantiles come from the errors on
    held-out years. A target with negative values is not transformed. Given `observations`, the regression is
    fitted to them instead.

    Parameters
    ----------
    target : str, default "rh"
        The column to predict.
    """

    target: str = "rh"

    def __post_init__(self) -> None:
        # Annotations only: in the class body they would become parameters.
        self.log_offset_: float  # NaN without the logarithm
        self.coefficients_: np.ndarray  # (24, terms)
        self.mean_offsets_: np.ndarray  # (24,): from the regression to the mean, on its scale
        self.error_levels_: np.ndarray
        self.error_quantiles_: np.ndarray  # (24, levels)
        self.upper_bound_: float

    @property
    def name(self) -> str:
        return "log climatology"

    def _fit(self, table: CleanTable, validation: CleanTable | None, measured: CleanTable) -> None:
        self.log_offset_ = compute_log_offset(measured.y, self.target)
        is_logarithmic = not np.isnan(self.log_offset_)
        hour, basis = _build_design(measured.rows)
        errors = self._transform(measured.y)
        fold = _assign_holdout_folds(measured.sol)
        for is_held_out in (fold == index for index in np.unique(fold)):
            coefficients = self._fit_coefficients(measured, ~is_held_out, measured.sol[is_held_out].mean())
            errors[is_held_out] -= np.vecdot(basis[is_held_out], coefficients[hour[is_held_out]])
        hourly_errors = [errors[hour == index] for index in range(HOURS_PER_SOL)]
        hourly_errors = [group if len(group) >= MIN_ERRORS_PER_HOUR else errors for group in hourly_errors]

        self.coefficients_ = self._fit_coefficients(measured, slice(None), measured.sol.max())
        self.mean_offsets_ = np.array(
            [np.log(np.exp(group).mean()) if is_logarithmic else group.mean() for group in hourly_errors]
        )
        self.error_levels_ = ERROR_LEVELS
        self.error_quantiles_ = np.array([np.quantile(group, ERROR_LEVELS) for group in hourly_errors])
        self.upper_bound_ = max(get_bounds(self.target)[1], measured.y.max())

    def _transform(self, y: np.ndarray) -> np.ndarray:
        if np.isnan(self.log_offset_):
            return y.copy()
        return np.log(np.where(y + self.log_offset_ > 0, y, 0) + self.log_offset_)

    def _fit_coefficients(
        self, measured: CleanTable, rows: np.ndarray | slice, anchor_sol: float
    ) -> np.ndarray:
        """(24, terms). An hour without rows is interpolated periodically."""
        basis = build_harmonic_basis(measured.rows["ls"].to_numpy()[rows] / 360, ANNUAL_HARMONIC_COUNT)
        weights = np.exp(-np.abs(np.unique(measured.sol[rows]) - anchor_sol) / RECENCY_SOLS)
        z = self._transform(measured.y[rows])
        phases, coefficients = fit_hourly_coefficients(
            measured.time[rows], basis, z[:, None], weights[:, None], RIDGE_PENALTY
        )
        hours = np.arange(HOURS_PER_SOL)
        terms = coefficients[:, 0, :, 0].T
        return np.transpose(
            [np.interp(hours, get_hours(phases), term, period=HOURS_PER_SOL) for term in terms]
        )

    def _predict(
        self,
        rows: pd.DataFrame,
        observations: CleanTable | None,
        levels: tuple[float, ...],
        impute_missing: bool,
    ) -> pd.DataFrame:
        hour, basis = _build_design(rows)
        error_quantiles = interpolate_quantiles(self.error_levels_, self.error_quantiles_, levels)
        offsets = np.column_stack([self.mean_offsets_, error_quantiles])
        coefficients = self.coefficients_
        if observations:
            coefficients = self._fit_coefficients(observations, slice(None), observations.sol.max())
        values = np.vecdot(basis, coefficients[hour])[:, None] + offsets[hour]
        if not np.isnan(self.log_offset_):
            values = (np.exp(values) - self.log_offset_).clip(0, self.upper_bound_)
        return build_prediction_table(values[:, 0], values[:, 1:], levels, rows.index)


@dataclass(eq=False)
class MCDHumidityBaseline(Model):
    """The climate model's own relative humidity. It has no quantiles, and is NaN without its inputs."""

    target: str = "rh"

    @property
    def name(self) -> str:
        return "mcd_humidity"

    @property
    def is_fitted(self) -> bool:
        return True

    def check_table_compatibility(self, rows: pd.DataFrame, source: str) -> None:
        """The climate model's columns apply to any table that has them."""

    def _get_input_columns(self) -> None:
        return None

    def _fit(self, table: CleanTable, validation: CleanTable | None, measured: CleanTable) -> None:
        """The climate model has no parameters to estimate."""

    def _predict(
        self,
        rows: pd.DataFrame,
        observations: CleanTable | None,
        levels: tuple[float, ...],
        impute_missing: bool,
    ) -> pd.DataFrame:
        missing = np.full((len(rows), 1 + len(levels)), np.nan)
        humidity = compute_mcd_humidity(rows) if self.target == "rh" else None
        point = missing[:, 0] if humidity is None else humidity
        return build_prediction_table(point, missing[:, 1:], levels, rows.index)


def compute_log_offset(y: np.ndarray, target: str) -> float:
    """Return what the baselines add to `y` before its logarithm, or NaN if `y` would stay negative."""
    offset = RH_LOG_OFFSET if target == "rh" else LOG_OFFSET_STD * y.std()
    return offset if y.min() + offset > 0 else np.nan


def _build_design(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The hour of each row, and the harmonics of its Ls."""
    hour = rows["lmst"].to_numpy().astype(int) if is_hourly(rows) else np.zeros(len(rows), int)
    return hour, build_harmonic_basis(rows["ls"].to_numpy() / 360, ANNUAL_HARMONIC_COUNT)


def _assign_holdout_folds(sol: np.ndarray) -> np.ndarray:
    """Years. Under two years that would leave seasons without rows, so twelve runs form three folds."""
    age = sol.max() - sol
    if np.ptp(sol) < 2 * SOLS_PER_YEAR:
        return np.unique(age * 12 // (np.ptp(sol) + 1), return_inverse=True)[1] % 3
    return age // SOLS_PER_YEAR
