"""Calibration of the posterior standard deviation, by the distance to the nearest observation."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..data.sampling import sample_block_and_random_indices
from ..features.harmonics import build_linear_spline_basis
from .gaussian_process import GaussianProcess
from .hour_basis import build_hour_basis, choose_knot_count
from .kalman import compute_posterior
from .location import Location, Trial
from .residual_distribution import ResidualDistribution

DISTANCE_KNOTS_SOLS = np.array([0.05, 1, 7, 50, 350])
HOUR_KNOT_COUNT = 4
PRIOR_FRACTION = 0.02  # of all errors: a distance with fewer is shrunk towards a factor of 1
MAX_CONDITIONING_ROWS = 2_000


@dataclass(frozen=True)
class Calibration:
    """The RMS of the standardised errors as (hour knots, distance knots), in gaps and in forecasts."""

    gap_factors: np.ndarray
    forecast_factors: np.ndarray

    @classmethod
    def fit(
        cls,
        location: Location,
        distribution: ResidualDistribution,
        process: GaussianProcess,
        gaps: list[Trial],
        forecasts: list[Trial],
    ) -> Self:
        """Each gap trial has its own residual distribution, and each forecast its origin's trend."""
        gap_errors = [
            _compute_errors(location, _refit_distribution(location, trial), process, trial) for trial in gaps
        ]
        forecast_errors = [
            _compute_errors(location.fit_trend(forecasts, trial.scored.time[0]), distribution, process, trial)
            for trial in forecasts[1:] or forecasts  # at the first origin no trend is known yet
        ]
        gap_factors = _estimate_factors(*np.hstack(gap_errors))
        # A forecast is never more certain than a gap at the same distance.
        return cls(gap_factors, np.maximum(_estimate_factors(*np.hstack(forecast_errors)), gap_factors))

    def predict_factors(self, time: np.ndarray, distances: np.ndarray, horizons: np.ndarray) -> np.ndarray:
        """Return each row's factor, from its distance to an observation and that beyond the record."""
        forecast_factors = _interpolate_factors(self.forecast_factors, time, horizons)
        return np.where(
            horizons > 0, forecast_factors, _interpolate_factors(self.gap_factors, time, distances)
        )


def compute_distances(observed_time: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Return the sols from each time to the nearest of the ascending `observed_time`, or infinity."""
    padded = np.r_[-np.inf, observed_time, np.inf]
    after = np.searchsorted(padded, time)
    return np.minimum(time - padded[after - 1], padded[after] - time)


def _estimate_factors(errors: np.ndarray, time: np.ndarray, distances: np.ndarray) -> np.ndarray:
    by_hour = build_hour_basis(time, choose_knot_count(time, HOUR_KNOT_COUNT)).T
    by_distance = _build_distance_basis(distances)
    prior = PRIOR_FRACTION * len(errors) / len(by_hour)
    return np.sqrt((by_hour * errors**2 @ by_distance + prior) / (by_hour @ by_distance + prior))


def _interpolate_factors(factors: np.ndarray, time: np.ndarray, distances: np.ndarray) -> np.ndarray:
    return np.vecdot(build_hour_basis(time, len(factors)) @ factors, _build_distance_basis(distances))


def _refit_distribution(location: Location, trial: Trial) -> ResidualDistribution:
    return ResidualDistribution.fit(
        trial.known.time, location.predict(trial.climatology, trial.known), trial.known.z
    )


def _compute_errors(
    location: Location, distribution: ResidualDistribution, process: GaussianProcess, trial: Trial
) -> np.ndarray:
    """(3, rows): the standardised errors of the scored rows, their times and their distances."""
    known = trial.known[sample_block_and_random_indices(trial.known.time, MAX_CONDITIONING_ROWS)]
    known_scores, scores = (
        distribution.compute_scores(rows.time, location.predict(trial.climatology, rows), rows.z)
        for rows in (known, trial.scored)
    )
    time = trial.scored.time
    mean, std = compute_posterior(process, known.time, known_scores, time)
    return np.array([(scores - mean) / std, time, compute_distances(known.time, time)])


def _build_distance_basis(distances: np.ndarray) -> np.ndarray:
    log_distances = np.log(distances.clip(DISTANCE_KNOTS_SOLS[0], DISTANCE_KNOTS_SOLS[-1]))
    return build_linear_spline_basis(log_distances, np.log(DISTANCE_KNOTS_SOLS))
