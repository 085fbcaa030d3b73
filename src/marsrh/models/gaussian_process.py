"""The residual Gaussian process: its kernel, and joint draws from its posterior.

The kernel is a linear model of coregionalisation over the hours of the sol, plus white noise:

    k(t, t') = sum over components c of  exp(-|t - t'| / length_scale[c]) * dot(h_c(t), h_c(t'))

Each column of h_c, a term, is a periodic linear spline of local time. The covariance matrix is semiseparable,
so every operation is linear in rows (Foreman-Mackey et al. 2017, doi 10.3847/1538-3881/aa9332). Times are in
sols and ascending.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .hour_basis import build_hour_basis

MAX_NEIGHBOR_ROWS = 1_000  # observations on either side of a row that constrain its draws


@dataclass(frozen=True)
class GaussianProcess:
    """A zero-mean process for normal scores."""

    length_scales: np.ndarray  # (components,), in sols
    components: np.ndarray  # (terms,): the component of each term
    loadings: np.ndarray  # (knots, terms)
    noise_variances: np.ndarray  # (knots,)

    @cached_property
    def rates(self) -> np.ndarray:
        """(terms,): the decay rate per sol."""
        return 1 / self.length_scales[self.components]

    @cached_property
    def component_mask(self) -> np.ndarray:
        """(components, 1, terms): 1 where the term belongs to the component."""
        return np.eye(len(self.length_scales))[:, None, self.components]

    def evaluate(self, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the loadings, (rows, terms), and the noise variance at each time."""
        basis = build_hour_basis(time, len(self.loadings))
        return basis @ self.loadings, basis @ self.noise_variances

    def iterate_deviations(
        self, observed_time: np.ndarray, time: np.ndarray, counts: Iterable[int], rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        """Yield joint draws of the posterior minus its mean at `time`: (rows, count) for each of `counts`.

        Each is a draw of the prior minus its kriging estimate from the observed times (Matheron's rule).
        """
        from celerite2 import driver

        observed_time = observed_time[find_neighbors(observed_time, time)]
        order = np.argsort(np.r_[observed_time, time], kind="stable")
        all_time = np.r_[observed_time, time][order]
        is_observed = order < len(observed_time)
        rates = self.rates
        all_loadings, all_noise = self.evaluate(all_time)
        observed_loadings, loadings = all_loadings[is_observed], all_loadings[~is_observed]

        def factorize(time: np.ndarray, loadings: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, ...]:
            diagonal = noise + np.vecdot(loadings, loadings)
            pivots, weights = driver.factor(
                time, rates, diagonal, loadings, loadings, diagonal, loadings.copy()
            )
            return pivots[:, None], time, rates, loadings, weights

        prior_pivots, *prior_factor = factorize(all_time, all_loadings, all_noise)
        if len(observed_time):
            pivots, *factor = factorize(observed_time, observed_loadings, all_noise[is_observed])
        for count in counts:
            white = np.multiply(
                rng.standard_normal((count, len(all_time))).T, np.sqrt(prior_pivots), order="C"
            )
            paths = driver.matmul_lower(*prior_factor, white, white.copy())
            deviations = paths[~is_observed]
            if len(observed_time):
                solution = paths[is_observed]
                solution = driver.solve_lower(*factor, solution, solution) / -pivots
                solution = driver.solve_upper(*factor, solution, solution)
                for multiply in (driver.general_matmul_lower, driver.general_matmul_upper):
                    multiply(time, observed_time, rates, loadings, observed_loadings, solution, deviations)
            yield deviations


def find_neighbors(observed_time: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Whether each observation is within MAX_NEIGHBOR_ROWS observations of one of the sorted `time`."""
    positions = np.searchsorted(observed_time, time)
    indices = np.arange(len(observed_time))
    first = np.searchsorted(positions, indices - MAX_NEIGHBOR_ROWS)
    return np.searchsorted(positions, indices + MAX_NEIGHBOR_ROWS) > first
