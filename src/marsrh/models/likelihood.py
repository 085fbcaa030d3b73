"""Estimation of the Gaussian process by penalised maximum likelihood."""

import numpy as np
from scipy.optimize import minimize

from ..data.sampling import sample_block_and_random_indices
from .gaussian_process import GaussianProcess
from .hour_basis import build_hour_basis, choose_knot_count
from .kalman import compute_decays, compute_negative_log_likelihood, split_blocks

# The length scale of each component in sols, and the rank of its hour-by-hour covariance.
COMPONENTS = {0.02: 1, 0.15: 1, 1.2: 6, 10.0: 4, 100.0: 6, 800.0: 1}
KNOT_COUNT = 24  # of the splines of local time
PRIOR_STD_LOADING = 0.2
PRIOR_CORRELATION_SOLS = 0.25  # of the loadings at different local times, so that they are smooth
PRIOR_STD_LOG_NOISE = 1.0
MAX_ITERATIONS = 15
MAX_ROWS = 8_000


def fit_gaussian_process(time: np.ndarray, scores: np.ndarray) -> GaussianProcess:
    """Maximise the likelihood by L-BFGS, with a Gaussian prior around the initial parameters.

    Initially the components and the noise share the unit variance equally, and the terms of a component
    are overlapping parts of the sol. `time` is in sols and ascending.
    """
    rows = sample_block_and_random_indices(time, MAX_ROWS)
    time, scores = time[rows], scores[rows]
    knot_count = choose_knot_count(time, KNOT_COUNT)
    knots = np.arange(knot_count) / knot_count
    ranks = np.minimum(list(COMPONENTS.values()), knot_count)
    share = 1 / (len(COMPONENTS) + 1)
    initial_loadings = np.sqrt(share * np.hstack([build_hour_basis(knots, rank) for rank in ranks]))
    chords = np.abs(np.sin(np.pi * (knots[:, None] - knots))) / np.pi
    prior_factor = PRIOR_STD_LOADING * np.linalg.cholesky(np.exp(-chords / PRIOR_CORRELATION_SOLS))

    def build_process(parameters: np.ndarray) -> GaussianProcess:
        """`parameters` are the departures from the initial values, in prior standard deviations."""
        return GaussianProcess(
            np.array(list(COMPONENTS)),
            np.repeat(np.arange(len(ranks)), ranks),
            initial_loadings + prior_factor @ parameters[knot_count:].reshape(knot_count, -1),
            share * np.exp(PRIOR_STD_LOG_NOISE * parameters[:knot_count]),
        )

    start = np.zeros(knot_count + initial_loadings.size)
    initial = build_process(start)
    blocks = split_blocks(initial, time)
    decays = [compute_decays(initial, time[block.rows], time[block.rows]) for block in blocks]
    basis = build_hour_basis(time, knot_count)

    def compute_objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        process = build_process(parameters)
        loss, by_loading, by_noise = compute_negative_log_likelihood(process, time, scores, blocks, decays)
        gradient = np.r_[
            PRIOR_STD_LOG_NOISE * process.noise_variances * (by_noise @ basis),
            (prior_factor.T @ (basis.T @ by_loading)).ravel(),
        ]
        # Per row, so that the optimiser's first step has a sensible length.
        return (loss + parameters @ parameters / 2) / len(time), (gradient + parameters) / len(time)

    bounds = [(-10, 10)] * len(start)  # keeps the covariance well conditioned during the line search
    result = minimize(compute_objective, start, jac=True, bounds=bounds, options={"maxiter": MAX_ITERATIONS})
    return build_process(result.x)
