"""The conditioning step, from which every prediction, filled value and draw of the kriging model comes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from ..mars.clock import SOLS_PER_YEAR
from ..parallel import limit_blas_threads, map_row_blocks
from .calibration import Calibration, compute_distances
from .climatology import MovingClimatology
from .gaussian_process import GaussianProcess
from .kalman import compute_posterior
from .location import Location, Series
from .residual_distribution import ResidualDistribution, convert_scores
from .transform import BoundedTransform

QUADRATURE_SCORES = np.linspace(-3.5, 3.5, 15)
QUADRATURE_WEIGHTS = np.exp(-(QUADRATURE_SCORES**2) / 2) / np.exp(-(QUADRATURE_SCORES**2) / 2).sum()
MAX_DRAW_CHUNK_CELLS = 4_000_000


@dataclass(frozen=True)
class ResidualModel:
    """Everything between the regressor's output and the distribution of the target."""

    transform: BoundedTransform
    location: Location
    distribution: ResidualDistribution
    process: GaussianProcess
    calibration: Calibration


@dataclass(frozen=True, eq=False)
class Posterior:
    """The distribution of the target at some rows, given observations. Each part is computed on first use."""

    model: ResidualModel
    loss: str
    climatology: MovingClimatology
    record_range: tuple[float, float]  # sols: rows outside it are forecasts
    observations: Series
    rows: Series  # in any order
    extrapolation_std: np.ndarray  # on the transformed scale
    out_of_range: np.ndarray
    is_imputed: np.ndarray

    @cached_property
    def point(self) -> np.ndarray:
        """The mean, or the median for loss="mae"."""
        return self._compute_point(*self._score_moments)

    @cached_property
    def prior_point(self) -> np.ndarray:
        """`point` without the Gaussian process, which is without the nearby measurements."""
        return self._compute_point(*self._prior_moments)

    def compute_quantiles(self, levels: Sequence[float]) -> np.ndarray:
        """Return (rows, levels). P10 to P90 always contains `point`, also where the target is very skewed."""
        return self._compute_quantiles(*self._score_moments, levels, self.point)

    def compute_prior_quantiles(self, levels: Sequence[float]) -> np.ndarray:
        """Return the quantiles that go with `prior_point`."""
        return self._compute_quantiles(*self._prior_moments, levels, self.prior_point)

    def compute_terms(self) -> np.ndarray:
        """Return (rows, 4): climatology, regressor, trend and process. They sum to the transformed median."""
        terms = self.model.location.predict_terms(self.climatology, self.rows)
        median = convert_scores(self._nodes, self._score_moments[0][:, None])[:, 0]
        return np.column_stack([terms, median - terms.sum(axis=1)])

    def build_output_function(self) -> Callable[[np.ndarray], np.ndarray]:
        """Return the map from regressor outputs, (..., rows), to `point`. They shift the distribution."""
        scores, weights = self._quadrature
        z = self._compute_transformed_quantiles(*self._score_moments, scores)

        def compute_point(outputs: np.ndarray) -> np.ndarray:
            shift = self.model.location.regressor_weight * (outputs - self.rows.regressor_output)
            return self.model.transform.inverse_transform(z + shift[..., None]) @ weights

        return compute_point

    def iterate_draws(self, draw_count: int, random_state: int) -> Iterator[np.ndarray]:
        """Yield joint draws in the target's unit, as (rows, chunk). The chunk size does not change them."""
        cell_count = len(self.rows) + len(self.observations)
        chunk_size = max(8, MAX_DRAW_CHUNK_CELLS // max(cell_count, 1))
        counts = [min(chunk_size, draw_count - first) for first in range(0, draw_count, chunk_size)]
        if not len(self.rows):
            yield from (np.empty((0, count)) for count in counts)
            return
        process_rng, extrapolation_rng = np.random.default_rng(random_state).spawn(2)
        time = self.rows.time[self._order]
        for deviations in self.model.process.iterate_deviations(
            self.observations.time, time, counts, process_rng
        ):
            # Extrapolation error is fully correlated across rows: one normal variate per draw. Independent
            # variates would understate the variance of aggregates such as yearly means.
            yield self._convert_deviations(
                deviations, extrapolation_rng.standard_normal(deviations.shape[1:])
            )

    def _convert_deviations(self, sorted_deviations: np.ndarray, extrapolation: np.ndarray) -> np.ndarray:
        mean, nodes, ranks = self._score_moments[0], self._nodes, self._ranks
        factors = self._factors * self._growth

        def convert_block(rows: slice) -> list[np.ndarray]:
            z = convert_scores(
                nodes[rows], mean[rows, None] + factors[rows, None] * sorted_deviations[ranks[rows]]
            )
            z += self.extrapolation_std[rows, None] * extrapolation
            return [self.model.transform.inverse_transform(z)]

        return map_row_blocks(convert_block, len(self.rows))[0]

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self.rows.time, kind="stable")

    @cached_property
    def _ranks(self) -> np.ndarray:
        return np.argsort(self._order, kind="stable")

    @cached_property
    def _nodes(self) -> np.ndarray:
        location = self.model.location.predict(self.climatology, self.rows)
        return self.model.distribution.predict_nodes(self.rows.time, location)

    @cached_property
    def _horizons(self) -> np.ndarray:
        """Sols beyond either end of the record, or 0."""
        return np.abs(self.rows.time - self.rows.time.clip(*self.record_range))

    @cached_property
    def _factors(self) -> np.ndarray:
        distances = compute_distances(self.observations.time, self.rows.time)
        return self.model.calibration.predict_factors(self.rows.time, distances, self._horizons)

    @cached_property
    def _growth(self) -> np.ndarray:
        """Beyond a year, which is not calibrated, quantiles and draws spread as a random walk does.

        `point` does not: on a logarithmic scale, that assumption alone would multiply the mean.
        """
        return np.sqrt(np.maximum(self._horizons / SOLS_PER_YEAR, 1))

    @cached_property
    def _prior_moments(self) -> tuple[np.ndarray, np.ndarray]:
        factors = np.where(self._horizons > 0, self._factors, 1)
        return np.zeros(len(self.rows)), factors

    @cached_property
    @limit_blas_threads()
    def _score_moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the calibrated standard deviation of each row's normal score."""
        model, observations = self.model, self.observations
        location = model.location.predict(self.climatology, observations)
        scores = model.distribution.compute_scores(observations.time, location, observations.z)
        mean, std = compute_posterior(model.process, observations.time, scores, self.rows.time[self._order])
        return mean[self._ranks], std[self._ranks] * self._factors

    @property
    def _quadrature(self) -> tuple[np.ndarray, np.ndarray]:
        """The normal scores and the weights whose sum gives `point`."""
        return (QUADRATURE_SCORES, QUADRATURE_WEIGHTS) if self.loss == "mse" else (np.zeros(1), np.ones(1))

    def _compute_transformed_quantiles(
        self, mean: np.ndarray, std: np.ndarray, scores: np.ndarray
    ) -> np.ndarray:
        """(rows, scores). The extrapolation error is added in quadrature to the distance from the median."""
        nodes = self._nodes

        def compute_block(rows: slice) -> list[np.ndarray]:
            z = convert_scores(nodes[rows], mean[rows, None] + std[rows, None] * np.r_[0, scores])
            squares = (z[:, 1:] - z[:, :1]) ** 2 + (self.extrapolation_std[rows, None] * scores) ** 2
            return [z[:, :1] + np.sign(scores) * np.sqrt(squares)]

        return map_row_blocks(compute_block, len(self.rows))[0]

    def _compute_point(self, mean: np.ndarray, std: np.ndarray) -> np.ndarray:
        scores, weights = self._quadrature
        values = self.model.transform.inverse_transform(
            self._compute_transformed_quantiles(mean, std, scores)
        )
        return np.vecdot(values, weights).clip(values[:, 0], values[:, -1])

    def _compute_quantiles(
        self, mean: np.ndarray, std: np.ndarray, levels: Sequence[float], point: np.ndarray
    ) -> np.ndarray:
        probabilities = np.array(levels, float)
        z = self._compute_transformed_quantiles(mean, std * self._growth, ndtri(probabilities))
        values = self.model.transform.inverse_transform(z)
        np.minimum(values, point[:, None], out=values, where=probabilities <= 0.1)
        return np.maximum(values, point[:, None], out=values, where=probabilities >= 0.9)
