"""A model's training ranges, climatological imputation, and the uncertainty that extrapolation adds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..data.sampling import sample_row_indices
from ..data.variables import get_valid_range
from ..exceptions import InputError
from ..mars.clock import SOLS_PER_YEAR
from .harmonics import HarmonicClimatology
from .outliers import clip_outliers, compute_inlier_range
from .perturbation import PredictFunction, compute_rms_effects
from .units import check_feature_unit

RANGE_MARGIN_FRACTION = 0.01  # new rows from the same climate often exceed the training extremes slightly
PHASE_BIN_COUNT = 24  # of the sol, and of the year
MAX_SENSITIVITY_ROWS = 256
# A permutation moves a feature by 1.4 standard deviations, and half of an extrapolated response is uncertain.
EXTRAPOLATION_ERROR_PER_STD = 0.35
MAX_EXCESS_STD = 3


class PreprocessedFeatures(NamedTuple):
    """Features ready for a regressor, and two flags of shape (row_count,)."""

    values: np.ndarray  # (row_count, feature_count), without NaN
    is_imputed: np.ndarray  # a cell was missing or impossible
    out_of_range: np.ndarray  # a cell is beyond the training range, or the hour or season was not measured


@dataclass(frozen=True)
class FeaturePreprocessor:
    """What a model has seen of its features, hours and seasons.

    Attributes
    ----------
    low, high, std : ndarray of shape (feature_count,)
        The training range and standard deviation, without outliers.
    valid_low, valid_high : ndarray of shape (feature_count,)
        A value beyond these is not a measurement, and is imputed.
    climatology : HarmonicClimatology
        The imputed values.
    hour_novelty, season_novelty : ndarray of shape (PHASE_BIN_COUNT,)
        0 for a measured hour or season, rising to 1 far from any.
    permutation_sensitivity, imputation_sensitivity : ndarray of shape (feature_count,)
        The RMS change of the regressor's output when a feature is permuted, or imputed.
    novel_hour_std, novel_season_std : float
        The error at a novelty of 1, on the regressor's scale.
    """

    low: np.ndarray
    high: np.ndarray
    std: np.ndarray
    valid_low: np.ndarray
    valid_high: np.ndarray
    climatology: HarmonicClimatology
    hour_novelty: np.ndarray
    season_novelty: np.ndarray
    permutation_sensitivity: np.ndarray
    imputation_sensitivity: np.ndarray
    novel_hour_std: float = 0.0
    novel_season_std: float = 0.0

    @classmethod
    def fit(cls, x: np.ndarray, time: np.ndarray, feature_names: Sequence[str]) -> Self:
        """Fit to training rows. The sensitivities are 0 until `fit_sensitivities`.

        Parameters
        ----------
        x : ndarray of shape (row_count, feature_count)
            NaN is missing. Each column needs at least one number.
        time : ndarray of shape (row_count,)
            In sols.
        feature_names : sequence of str
        """
        if len(empty := np.flatnonzero(np.isnan(x).all(axis=0))):
            raise InputError(
                f"Feature '{feature_names[empty[0]]}' has no values in the {len(x):,} training rows."
            )
        x = clip_outliers(x)
        low = np.nanmin(x, axis=0)
        high = np.nanmax(x, axis=0)
        valid_low, valid_high = np.transpose([get_valid_range(name) for name in feature_names])
        # A column whose training values exceed its variable's range is in another unit, so it has no limits.
        has_limits = (valid_low <= low) & (high <= valid_high)
        # Hour novelty has the form of the linear-interpolation error bound, and reaches 1 at the centre of 6
        # consecutive unobserved hours. Season novelty is 0 within 1 bin of an observation, and 1 at 7 bins.
        hour_novelty = _count_bins_to_observations(time).prod(axis=0) / 12
        season_novelty = (_count_bins_to_observations(time / SOLS_PER_YEAR).min(axis=0) - 1) / 6
        return cls(
            low=low,
            high=high,
            std=np.where(high > low, np.nanstd(x, axis=0), 1),
            valid_low=np.where(has_limits, valid_low, -np.inf),
            valid_high=np.where(has_limits, valid_high, np.inf),
            climatology=HarmonicClimatology.fit(time, x),
            hour_novelty=hour_novelty.clip(0, 1),
            season_novelty=season_novelty.clip(0, 1),
            permutation_sensitivity=np.zeros(len(low)),
            imputation_sensitivity=np.zeros(len(low)),
        )

    def fit_sensitivities(
        self, predict: PredictFunction, x: np.ndarray, y: np.ndarray, time: np.ndarray
    ) -> Self:
        """Return a copy that can compute the extrapolation error of a regressor.

        Parameters
        ----------
        predict : callable
            Maps imputed features to the regressor's output.
        x, y, time : ndarray
            Training rows: imputed features, the target on the regressor's scale, and time in sols.
        """
        rows = sample_row_indices(time, MAX_SENSITIVITY_ROWS, seed=0)
        other_rows = sample_row_indices(time, MAX_SENSITIVITY_ROWS, seed=1)
        permuted = np.random.default_rng(0).permutation(x[other_rows])
        imputed = self._impute_missing(np.full_like(x[rows], np.nan), time[rows])
        _, sol_indices = np.unique(np.floor(time), return_inverse=True)
        sol_means = (np.bincount(sol_indices, y) / np.bincount(sol_indices))[sol_indices]
        # The measured hours do not show the diurnal cycle of the others. The more of the sol is unobserved,
        # the more of the target's whole range is added to the variation within a sol.
        unobserved_variation = self.hour_novelty.mean() * np.ptp(compute_inlier_range(y))
        return replace(
            self,
            permutation_sensitivity=compute_rms_effects(predict, x[rows], permuted),
            imputation_sensitivity=compute_rms_effects(predict, x[rows], imputed),
            novel_hour_std=float(np.std(y - sol_means) + unobserved_variation),
            novel_season_std=float(np.std(sol_means)),
        )

    def transform(self, x: np.ndarray, time: np.ndarray) -> PreprocessedFeatures:
        """Impute missing and impossible cells of `x`, and flag its rows. `time` is in sols."""
        is_invalid = self._find_invalid_cells(x)
        valid = np.where(is_invalid, np.nan, x) if is_invalid.any() else x
        lower, upper = self._get_accepted_range()
        is_extrapolated = (is_invalid | (x < lower) | (x > upper)).any(axis=1)
        hour_novelty, season_novelty = self._get_novelty(time)
        return PreprocessedFeatures(
            values=self._impute_missing(valid, time),
            is_imputed=np.isnan(valid).any(axis=1),
            out_of_range=is_extrapolated | (hour_novelty > 0) | (season_novelty > 0),
        )

    def compute_excess(self, x: np.ndarray) -> np.ndarray:
        """Return how far each cell is beyond the training range, in standard deviations; 0 for NaN."""
        lower, upper = self._get_accepted_range()
        return np.fmax(np.maximum(lower - x, x - upper) / self.std, 0)

    def compute_extrapolation_std(self, x: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Compute the error that extrapolation and imputation add to each row.

        Parameters
        ----------
        x : ndarray of shape (row_count, feature_count)
            Features before `transform`, with NaN where they are missing.
        time : ndarray of shape (row_count,)
            In sols.

        Returns
        -------
        ndarray of shape (row_count,)
            A standard deviation on the regressor's scale. It is 0 for a complete row within range.
        """
        x = np.where(self._find_invalid_cells(x), np.nan, x)
        excess = self.compute_excess(x).clip(max=MAX_EXCESS_STD)
        hour_novelty, season_novelty = self._get_novelty(time)
        variance = excess**2 @ (EXTRAPOLATION_ERROR_PER_STD * self.permutation_sensitivity) ** 2
        variance += np.isnan(x) @ self.imputation_sensitivity**2
        variance += (self.novel_hour_std * hour_novelty) ** 2 + (self.novel_season_std * season_novelty) ** 2
        return np.sqrt(variance)

    def check_units(self, rows: pd.DataFrame, feature_names: Sequence[str], source: str) -> None:
        """Raise InputError if a feature in `rows` appears to be in another unit than in training."""
        for name, low, high in zip(feature_names, self.low, self.high, strict=True):
            if name in rows:
                check_feature_unit(rows[name], low, high, source)

    def _find_invalid_cells(self, x: np.ndarray) -> np.ndarray:
        return (x < self.valid_low) | (x > self.valid_high)

    def _get_accepted_range(self) -> tuple[np.ndarray, np.ndarray]:
        margin = RANGE_MARGIN_FRACTION * (self.high - self.low)
        return self.low - margin, self.high + margin

    def _get_novelty(self, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hour_bins = _compute_phase_bins(time)
        season_bins = _compute_phase_bins(time / SOLS_PER_YEAR)
        return self.hour_novelty[hour_bins], self.season_novelty[season_bins]

    def _impute_missing(self, x: np.ndarray, time: np.ndarray) -> np.ndarray:
        is_missing = np.isnan(x)
        if not is_missing.any():
            return x
        imputed = x.copy(order="K")
        for index in np.flatnonzero(is_missing.any(axis=0)):
            rows = is_missing[:, index]
            values = self.climatology.predict(time[rows], int(index))
            imputed[rows, index] = values.clip(self.low[index], self.high[index])
        return imputed


def _compute_phase_bins(phase_turns: np.ndarray) -> np.ndarray:
    return (phase_turns % 1 * PHASE_BIN_COUNT + 1e-6).astype(int) % PHASE_BIN_COUNT


def _count_bins_to_observations(phase_turns: np.ndarray) -> np.ndarray:
    """Return each bin's distance back and forward to an observed bin, of shape (2, PHASE_BIN_COUNT)."""
    offsets = np.arange(PHASE_BIN_COUNT)[:, None] - np.unique(_compute_phase_bins(phase_turns))
    return np.array([(offsets % PHASE_BIN_COUNT).min(axis=1), (-offsets % PHASE_BIN_COUNT).min(axis=1)])
