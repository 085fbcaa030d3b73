"""Baselines that use nearby observations: persistence for forecasts, and interpolation for gaps."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.cleaning import CleanTable
from ..data.sampling import sample_row_indices
from ..data.variables import get_bounds
from ..features.harmonics import HOURS_PER_SOL
from .base import Model, build_prediction_table
from .baselines import ERROR_LEVELS, compute_log_offset
from .quantiles import interpolate_quantiles

MAX_CALIBRATION_ROWS = 10_000
DISTANCE_BIN_RATIO = 2**0.5  # between the centres of consecutive bins
MIN_ERROR_COUNT = 50  # behind each set of quantiles: five lie beyond P10, and five beyond P90
MIN_DISTANCE_SOLS = 1e-5  # about a second


class _Series(NamedTuple):
    time: np.ndarray  # sols, ascending
    y: np.ndarray


@dataclass(eq=False)
class _NeighborBaseline(Model):
    """An estimate from neighbouring observations, with empirical error quantiles by hour and by distance.

    The errors are those of the training rows when all neighbours within a radius are masked, for one radius
    in each bin of distance. They are on the log climatology's scale.
    """

    target: str = "rh"

    def __post_init__(self) -> None:
        # Annotations only: in the class body they would become parameters.
        self.observations_: _Series
        self.log_offset_: float  # NaN without the logarithm
        self.bounds_: tuple[float, float]
        self.first_bin_: int  # bin k is centred on DISTANCE_BIN_RATIO ** k sols
        self.error_quantiles_: np.ndarray  # (24, bins, levels)

    @abstractmethod
    def _estimate_series(
        self, known: _Series, time: np.ndarray, radius: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The estimate at each time from observations at least `radius` sols away, and their distance."""

    def _get_groups(self, time: np.ndarray) -> np.ndarray:
        """Rows are estimated from the observations of their own group."""
        return _get_hours(time)

    def _estimate(self, known: _Series, time: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
        """Apply `_estimate_series` to each group. A group without observations uses all of them."""
        values = np.empty(len(time))
        distances = np.empty(len(time))
        groups, known_groups = self._get_groups(time), self._get_groups(known.time)
        for group in np.unique(groups):
            rows, is_known = groups == group, known_groups == group
            series = _Series(known.time[is_known], known.y[is_known]) if is_known.any() else known
            values[rows], distances[rows] = self._estimate_series(series, time[rows], radius)
        return values, distances

    def _fit(self, table: CleanTable, validation: CleanTable | None, measured: CleanTable) -> None:
        time, y = measured.time, measured.y
        low, high = get_bounds(self.target)
        self.observations_ = _Series(time, y)
        self.log_offset_ = compute_log_offset(y, self.target)
        self.bounds_ = (min(low, y.min()), max(high, y.max()))

        sample = sample_row_indices(time, MAX_CALIBRATION_ROWS)
        shortest, longest = _assign_distance_bins(np.array([np.median(np.diff(time)), np.ptp(time)]))
        # Just below each bin's centre, so that jitter in the sampling times does not exclude that distance.
        radii = DISTANCE_BIN_RATIO ** (np.arange(shortest, longest) - 0.25)
        estimates = np.array([self._estimate(self.observations_, time[sample], radius) for radius in radii])
        values, distances = estimates.transpose(1, 0, 2)
        is_estimated = np.isfinite(distances)
        errors = (self._transform(y[sample]) - self._transform(values))[is_estimated]
        hours = np.broadcast_to(_get_hours(time[sample]), values.shape)[is_estimated]
        bins = _assign_distance_bins(distances[is_estimated])

        self.first_bin_ = bins.min()
        all_bins = np.arange(bins.min(), bins.max() + 1)
        pooled = _compute_error_quantiles(errors, bins, all_bins)
        self.error_quantiles_ = np.tile(pooled, (HOURS_PER_SOL, 1, 1))
        for hour in np.flatnonzero(np.bincount(hours) >= MIN_ERROR_COUNT):
            rows = hours == hour
            self.error_quantiles_[hour] = _compute_error_quantiles(errors[rows], bins[rows], all_bins)

    def _predict(
        self,
        rows: pd.DataFrame,
        observations: CleanTable | None,
        levels: tuple[float, ...],
        impute_missing: bool,
    ) -> pd.DataFrame:
        known = self.observations_
        if observations is not None:
            known = _Series(self.get_model_time(observations.rows), observations.y)
        time = self.get_model_time(rows)
        point, distances = self._estimate(known, time, MIN_DISTANCE_SOLS)
        bins = _assign_distance_bins(np.nan_to_num(distances)) - self.first_bin_
        bins = bins.clip(0, self.error_quantiles_.shape[1] - 1)
        errors = interpolate_quantiles(ERROR_LEVELS, self.error_quantiles_[_get_hours(time), bins], levels)
        if np.isnan(self.log_offset_):
            quantile_values = point[:, None] + errors
        else:
            quantile_values = (point[:, None] + self.log_offset_).clip(0) * np.exp(errors) - self.log_offset_
        return build_prediction_table(point, quantile_values.clip(*self.bounds_), levels, rows.index)

    def _transform(self, y: np.ndarray) -> np.ndarray:
        return y if np.isnan(self.log_offset_) else np.log(y + self.log_offset_)


@dataclass(eq=False)
class PersistenceBaseline(_NeighborBaseline):
    """The latest earlier observation at the same hour of the sol, with quantiles calibrated by lead time.

    Parameters
    ----------
    target : str, default "rh"
        The column to predict.
    """

    @property
    def name(self) -> str:
        return "persistence"

    def _estimate_series(
        self, known: _Series, time: np.ndarray, radius: float
    ) -> tuple[np.ndarray, np.ndarray]:
        latest_time = np.r_[-np.inf, known.time][np.searchsorted(known.time, time - radius, side="right")]
        has_history = np.isfinite(latest_time)
        values = np.full(len(time), np.nan)
        if has_history.any():
            # Where an hour has several samples, take the one at the same local time.
            same_local_time = np.minimum(np.floor(latest_time) + time % 1, latest_time)[has_history]
            values[has_history] = np.interp(same_local_time, known.time, known.y)
        return values, time - latest_time


@dataclass(eq=False)
class InterpolationBaseline(_NeighborBaseline):
    """Linear interpolation between other observations, with quantiles calibrated by their distance.

    Parameters
    ----------
    target : str, default "rh"
        The column to predict.
    by_hour : bool, default True
        Whether to interpolate between the same hours of other sols, which suits gaps of a sol or more.
        Otherwise it is between the nearest observations in time, which suits single samples.
    """

    by_hour: bool = True

    @property
    def name(self) -> str:
        return "interpolation"

    def _get_groups(self, time: np.ndarray) -> np.ndarray:
        return _get_hours(time) if self.by_hour else np.zeros(len(time), int)

    def _estimate_series(
        self, known: _Series, time: np.ndarray, radius: float
    ) -> tuple[np.ndarray, np.ndarray]:
        padded_time = np.r_[-np.inf, known.time, np.inf]
        padded_y = np.r_[0, known.y, 0]
        before = np.searchsorted(known.time, time - radius, side="right")
        after = np.searchsorted(known.time, time + radius) + 1
        neighbors = np.array([before, after])
        weights = 1 / np.abs(padded_time[neighbors] - time)
        # The variance of a Brownian bridge is proportional to this distance.
        with np.errstate(divide="ignore", invalid="ignore"):
            distances = 1 / weights.sum(axis=0)
            return np.sum(weights * padded_y[neighbors], axis=0) * distances, distances


def _get_hours(time: np.ndarray) -> np.ndarray:
    """The hour of the sol. Rounding keeps a whole hour from falling into the one before."""
    return (time * HOURS_PER_SOL).round(6).astype(int) % HOURS_PER_SOL


def _assign_distance_bins(distances: np.ndarray) -> np.ndarray:
    return np.emath.logn(DISTANCE_BIN_RATIO, np.maximum(distances, MIN_DISTANCE_SOLS)).round().astype(int)


def _compute_error_quantiles(errors: np.ndarray, bins: np.ndarray, all_bins: np.ndarray) -> np.ndarray:
    """(bins, levels). A bin with too few errors takes those of the nearest bins too."""
    quantiles = []
    for index in all_bins:
        separation = np.abs(bins - index)
        max_separation = np.searchsorted(np.bincount(separation).cumsum(), MIN_ERROR_COUNT)
        quantiles.append(np.quantile(errors[separation <= max_separation], ERROR_LEVELS))
    return np.array(quantiles)
