"""The exact posterior and likelihood of the Gaussian process, by a Kalman smoother over blocks of rows.

Each term of the kernel is an Ornstein-Uhlenbeck state of unit variance. A block of observations is one
measurement update, and the backward pass is that of Durbin and Koopman (2012, section 4.4). celerite2's own
predictive variance is quadratic in rows, and a registered model must predict where it is not installed.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from .gaussian_process import GaussianProcess

ROWS_PER_BLOCK = 48
MAX_QUERY_ROWS = 256  # at a time, so that they stay in the processor's cache
MAX_EXPONENT = 60  # exp(-60) is zero for every purpose, and avoids slow subnormal numbers


class Block(NamedTuple):
    """Consecutive observations, which lie after `start` and end at `end`."""

    rows: slice
    start: float
    end: float
    from_start: np.ndarray  # (rows, terms): the decay of each state from `start` to each row
    to_end: np.ndarray  # (rows, terms)
    transition: np.ndarray  # (terms,): the decay from `start` to `end`


class _Update(NamedTuple):
    """The filter's step for one block. The state is that at its start, given all earlier blocks."""

    block: Block
    state_mean: np.ndarray
    state_reduction: np.ndarray  # the identity minus the state's covariance
    design: np.ndarray  # maps the state to the observations
    whitening: np.ndarray  # the inverse Cholesky factor of their covariance, given earlier blocks
    innovations: np.ndarray  # whitened
    gain: np.ndarray  # the covariance of the innovations with the state at the block's end


def compute_posterior(
    process: GaussianProcess, observed_time: np.ndarray, scores: np.ndarray, time: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the standard deviation of a new measurement at each time.

    Parameters
    ----------
    process : GaussianProcess
    observed_time, scores : ndarray of shape (observation_count,)
        Ascending times in sols, and the values at them.
    time : ndarray of shape (row_count,)
        Ascending times in sols.
    """
    observed_loadings, observed_noise = process.evaluate(observed_time)
    blocks = split_blocks(process, observed_time)
    decays = (compute_decays(process, observed_time[b.rows], observed_time[b.rows]) for b in blocks)
    updates = _run_filter(process, blocks, decays, observed_loadings, observed_noise, scores)
    mean, variance = np.zeros((2, len(time)))
    for update, later_score, later_precision in _run_smoother(updates):
        block = update.block
        first, last = np.searchsorted(time, [block.start, block.end], side="right")
        for start in range(first, last, MAX_QUERY_ROWS):
            rows = slice(start, min(start + MAX_QUERY_ROWS, last))
            loadings, noise = process.evaluate(time[rows])
            decay = compute_decays(process, time[rows], observed_time[block.rows])
            prior = _compute_kernel(process, decay, loadings, observed_loadings[block.rows])
            design = loadings * _compute_decay(time[rows, None] - block.start, process.rates)
            reduced = design @ update.state_reduction
            # Covariances given earlier blocks: with this block's innovations, then with the state after it.
            with_block = (prior - reduced @ update.design.T) @ update.whitening.T
            with_state = loadings * _compute_decay(block.end - time[rows, None], process.rates)
            with_state -= reduced * block.transition + with_block @ update.gain
            mean[rows] = (
                design @ update.state_mean + with_block @ update.innovations + with_state @ later_score
            )
            explained = np.vecdot(reduced, design) + np.vecdot(with_block, with_block)
            explained += np.vecdot(with_state @ later_precision, with_state)
            variance[rows] = noise + np.vecdot(loadings, loadings) - explained
        if first == 0:
            break
    return mean, np.sqrt(variance.clip(0))


def compute_negative_log_likelihood(
    process: GaussianProcess,
    time: np.ndarray,
    scores: np.ndarray,
    blocks: list[Block],
    decays: list[np.ndarray],
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return it, less a constant, with its gradients by each row's loadings and by each row's noise variance.

    `blocks` and their `decays` depend only on the times and the length scales, so a fit computes them once.
    """
    loadings, noise = process.evaluate(time)
    updates = _run_filter(process, blocks, decays, loadings, noise, scores)
    loss = 0.0
    loading_gradient, noise_gradient = np.empty_like(loadings), np.empty_like(noise)
    for decay, (update, later_score, later_precision) in zip(
        decays[::-1], _run_smoother(updates), strict=True
    ):
        block, whitening = update.block, update.whitening
        loss += update.innovations @ update.innovations / 2 - np.log(whitening.diagonal()).sum()
        # With K the covariance and weights = inverse(K) @ scores, the gradient by K is half of
        # inverse(K) - outer(weights, weights). `within` is this block's part; `later` reaches the others.
        gain = whitening.T @ update.gain
        weights = update.innovations @ whitening - gain @ later_score
        later = gain @ later_precision
        within = whitening.T @ whitening + later @ gain.T - weights[:, None] * weights
        later += weights[:, None] * later_score
        earlier = (later * block.transition - within @ update.design) @ update.state_reduction
        earlier -= weights[:, None] * update.state_mean
        own = ((within * decay) @ loadings[block.rows] * process.component_mask).sum(axis=0)
        loading_gradient[block.rows] = own + earlier * block.from_start - later * block.to_end
        noise_gradient[block.rows] = within.diagonal() / 2
    return loss, loading_gradient, noise_gradient


def split_blocks(process: GaussianProcess, time: np.ndarray) -> list[Block]:
    """Return blocks that cover all time. The last one has no rows, and never ends."""
    blocks = []
    start = -np.inf
    for first in [*range(0, len(time), ROWS_PER_BLOCK), len(time)]:
        rows = slice(first, first + ROWS_PER_BLOCK)
        end = time[rows][-1] if first < len(time) else np.inf
        lags = (time[rows, None] - start, end - time[rows, None], end - start)
        blocks.append(Block(rows, start, end, *(_compute_decay(lag, process.rates) for lag in lags)))
        start = end
    return blocks


def compute_decays(process: GaussianProcess, time: np.ndarray, other_time: np.ndarray) -> np.ndarray:
    """(components, rows, other rows): the correlation in time of each component."""
    return _compute_decay(np.abs(time[:, None] - other_time), 1 / process.length_scales[:, None, None])


def _run_filter(
    process: GaussianProcess,
    blocks: list[Block],
    decays: Iterable[np.ndarray],
    all_loadings: np.ndarray,
    noise: np.ndarray,
    scores: np.ndarray,
) -> list[_Update]:
    state_mean = np.zeros(len(process.rates))
    state_reduction = np.zeros((len(state_mean), len(state_mean)))
    updates = []
    for block, decay in zip(blocks, decays, strict=True):
        loadings = all_loadings[block.rows]
        design = loadings * block.from_start
        reduced = design @ state_reduction
        covariance = _compute_kernel(process, decay, loadings, loadings) - reduced @ design.T
        covariance.flat[:: len(covariance) + 1] += noise[block.rows]
        whitening = lapack.dtrtri(np.linalg.cholesky(covariance), lower=1)[0] if len(design) else covariance
        innovations = whitening @ (scores[block.rows] - design @ state_mean)
        gain = whitening @ (loadings * block.to_end - reduced * block.transition)
        updates.append(_Update(block, state_mean, state_reduction, design, whitening, innovations, gain))
        state_mean = block.transition * state_mean + innovations @ gain
        state_reduction = block.transition[:, None] * state_reduction * block.transition + gain.T @ gain
    return updates


def _run_smoother(updates: list[_Update]) -> Iterator[tuple[_Update, np.ndarray, np.ndarray]]:
    """Each update, last first, with the score and information of later blocks for the state at its end."""
    score = np.zeros_like(updates[0].state_mean)
    precision = np.zeros_like(updates[0].state_reduction)
    for update in reversed(updates):
        yield update, score, precision
        design = update.whitening @ update.design
        propagation = np.diag(update.block.transition) - update.gain.T @ design
        score = update.innovations @ design + score @ propagation
        precision = design.T @ design + propagation.T @ precision @ propagation


def _compute_decay(lag: np.ndarray | float, rates: np.ndarray) -> np.ndarray:
    return np.exp(np.maximum(lag * -rates, -MAX_EXPONENT))


def _compute_kernel(
    process: GaussianProcess, decay: np.ndarray, loadings: np.ndarray, other_loadings: np.ndarray
) -> np.ndarray:
    """The covariance between two sets of rows, without noise."""
    return np.einsum("cij,cij->ij", decay, loadings @ (other_loadings * process.component_mask).mT)
