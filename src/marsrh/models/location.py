"""The location of the kriging model: a climatology, plus the terms that improve on it in forecasts.

With C the moving climatology of the observations, z the transformed target and f the regressor's output:

    location = C[z] + regressor_weight * (f - C[f]) + slope(hour) * (time - C[time])
"""

from copy import replace
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from ..data.sampling import sample_block_and_random_indices, sample_row_indices
from ..features.harmonics import has_seasonal_cycle
from ..features.outliers import clip_outliers
from ..mars.clock import SOLS_PER_YEAR
from ..parallel import map_row_blocks
from .climatology import RECENCY_SOLS, MovingClimatology
from .hour_basis import build_hour_basis, choose_knot_count

TREND_KNOT_COUNT = 4
ORIGIN_COUNT = 8
MAX_GAP_SOLS = 60
MAX_KNOWN_ROWS = 8_000  # of one trial
MAX_SCORED_ROWS = 1_000


@dataclass(frozen=True)
class Series:
    """Rows as the kriging model sees them."""

    time: np.ndarray  # sols
    ls: np.ndarray  # degrees
    regressor_output: np.ndarray  # on the transformed scale
    z: np.ndarray  # the transformed target, or NaN

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: np.ndarray | slice) -> Series:
        return Series(*(values[rows] for values in vars(self).values()))


@dataclass(frozen=True)
class Trial:
    """Rows to condition on, rows to predict, and a climatology that has not seen the latter."""

    known: Series
    scored: Series
    climatology: MovingClimatology
    tests_regressor: bool  # whether the regressor saw no row from `scored` on

    @cached_property
    def anomalies(self) -> np.ndarray:
        """(4, rows): the time of each scored row, then its z, regressor output and time, each minus C."""
        scored = self.scored
        values = np.column_stack([scored.z, scored.regressor_output, scored.time])
        return np.vstack([scored.time, (values - self.climatology.predict(scored.time, scored.ls)).T])


def merge_series(earlier: Series, later: Series) -> Series:
    """Return the rows of `later`, and those of `earlier` on other sols, in time order."""
    earlier = earlier[~np.isin(earlier.time // 1, later.time // 1)]
    merged = Series(*map(np.concatenate, zip(vars(earlier).values(), vars(later).values(), strict=True)))
    return merged[np.argsort(merged.time, kind="stable")]


def fit_climatology(observations: Series) -> MovingClimatology:
    """Return C of the target, the regressor's output and the time."""
    z = clip_outliers(observations.z[:, None])
    values = np.column_stack([z, observations.regressor_output, observations.time])
    return MovingClimatology.fit(observations.time, observations.ls, values)


def estimate_interannual_change(time: np.ndarray, ls: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Return the moving climatology of `z` at each row, minus its average over the record."""
    if not _has_repeated_seasons(time):
        return np.zeros(len(time))
    moving = MovingClimatology.fit(time, ls, z[:, None])
    departures = moving.coefficients - moving.coefficients.mean(axis=1, keepdims=True)
    return replace(moving, coefficients=departures).predict(time, ls)[:, 0]


def build_forecast_trials(series: Series, outputs_by_cutoff: dict[int, np.ndarray]) -> list[Trial]:
    """Return forecasts of up to a year, from evenly spaced origins after the first year or half record.

    `outputs_by_cutoff` has, by ascending row index, the outputs of a regressor that saw only earlier rows.
    A trial takes the latest one that precedes its origin for all its rows, so that f - C[f] holds no
    difference between two regressors.
    """
    sol = series.time // 1
    span = np.ptp(sol)
    first_sol = sol[0] + (SOLS_PER_YEAR if _has_repeated_seasons(series.time) else span / 2)
    origin_sols = np.linspace(first_sol, sol[-1], ORIGIN_COUNT, endpoint=False)
    trials = []
    for origin in np.unique(np.searchsorted(sol, origin_sols)):
        end = np.searchsorted(sol, sol[origin] + SOLS_PER_YEAR)
        available = [outputs for cutoff, outputs in outputs_by_cutoff.items() if cutoff <= origin]
        rows = replace(series, regressor_output=available[-1]) if available else series
        trials.append(_build_trial(rows[:origin], rows[origin:end], tests_regressor=bool(available)))
    return trials


def build_gap_trials(series: Series) -> list[Trial]:
    """Return three trials, each of which masks every third block of sols."""
    sol = series.time // 1
    block_sols = np.clip(np.ptp(sol) // 12, 1, MAX_GAP_SOLS)
    folds = np.unique(sol // block_sols, return_inverse=True)[1] % 3
    return [_build_trial(series[folds != fold], series[folds == fold]) for fold in np.unique(folds)]


def _build_trial(known: Series, scored: Series, *, tests_regressor: bool = False) -> Trial:
    known = known[sample_block_and_random_indices(known.time, MAX_KNOWN_ROWS)]
    return Trial(
        known,
        scored[sample_row_indices(scored.time, MAX_SCORED_ROWS)],
        fit_climatology(known),
        tests_regressor,
    )


@dataclass(frozen=True)
class Location:
    regressor_weight: float
    slopes: np.ndarray  # per sol, at evenly spaced local times

    @classmethod
    def fit(cls, forecasts: list[Trial]) -> Location:
        """Regress the climatology's forecast errors on the regressor's term, and the rest on the trend's."""
        time, errors, outputs, _ = _stack_anomalies([trial for trial in forecasts if trial.tests_regressor])
        intervals = np.digitize(time, [trial.scored.time[0] for trial in forecasts])
        return cls(_estimate_weight(outputs, errors, intervals), np.zeros(1)).fit_trend(forecasts)

    def fit_trend(self, forecasts: list[Trial], end: float = np.inf) -> Location:
        """Return a copy with the slopes of the forecast errors before sol `end`. Recent ones count most.

        The least-squares slopes are shrunk by the fraction of the errors that they explain. A record holds
        few independent years, so a trend that the weather outweighs is weak evidence for the next one.
        """
        anomalies = _stack_anomalies([trial for trial in forecasts if has_seasonal_cycle(trial.known.time)])
        time, errors, outputs, ages = anomalies[:, anomalies[0] < end]
        if not len(time):
            return replace(self, slopes=np.zeros(1))
        root_weights = np.exp((time - time.max()) / RECENCY_SOLS / 2)
        design = (
            build_hour_basis(time, choose_knot_count(time, TREND_KNOT_COUNT)) * (root_weights * ages)[:, None]
        )
        remainders = root_weights * clip_outliers((errors - self.regressor_weight * outputs)[:, None])[:, 0]
        slopes = np.linalg.lstsq(design, remainders)[0]
        explained_fraction = remainders @ design @ slopes / (remainders @ remainders or 1)
        return replace(self, slopes=explained_fraction * slopes)

    def predict_terms(self, climatology: MovingClimatology, series: Series) -> np.ndarray:
        """Return (rows, 3): the climatology, the regressor's term and the trend. They sum to the location."""

        def predict_block(rows: slice) -> list[np.ndarray]:
            block = series[rows]
            mean_z, mean_output, mean_time = climatology.predict(block.time, block.ls).T
            regressor = self.regressor_weight * (block.regressor_output - mean_output)
            trend = build_hour_basis(block.time, len(self.slopes)) @ self.slopes * (block.time - mean_time)
            return [np.column_stack([mean_z, regressor, trend])]

        return map_row_blocks(predict_block, len(series))[0]

    def predict(self, climatology: MovingClimatology, series: Series) -> np.ndarray:
        return self.predict_terms(climatology, series).sum(axis=1)


def _has_repeated_seasons(time: np.ndarray) -> bool:
    return bool(np.ptp(time) > 1.25 * SOLS_PER_YEAR)


def _stack_anomalies(trials: list[Trial]) -> np.ndarray:
    return np.hstack([np.empty((4, 0)), *(trial.anomalies for trial in trials)])


def _estimate_weight(outputs: np.ndarray, errors: np.ndarray, clusters: np.ndarray) -> float:
    """The least-squares slope times 1 - (critical value / t statistic)², held between 0 and 1.

    This is the non-negative garrote (Breiman 1995): a slope that is not significant at 5 % gives 0. The
    standard error is cluster-robust (Liang and Zeger 1986).
    """
    cluster_count = len(np.unique(clusters))
    if cluster_count < 2:
        return 0.0
    errors = clip_outliers(errors[:, None])[:, 0]
    if outputs @ errors <= 0:
        return 0.0
    slope = outputs @ errors / (outputs @ outputs)
    influences = np.bincount(clusters, outputs * (errors - slope * outputs)) / (outputs @ outputs)
    variance = influences @ influences * cluster_count / (cluster_count - 1)
    return float(np.clip(slope - stdtrit(cluster_count - 1, 0.975) ** 2 * variance / slope, 0, 1))
