from copy import replace

import numpy as np
import pytest
from celerite2 import GaussianProcess as CeleriteProcess
from celerite2.terms import RealTerm
from scipy.stats import multivariate_normal

from marsrh.models.gaussian_process import GaussianProcess
from marsrh.models.kalman import (
    compute_decays,
    compute_negative_log_likelihood,
    compute_posterior,
    split_blocks,
)
from marsrh.models.likelihood import fit_gaussian_process


def build_case(seed, row_count=130):
    """A random process, observations that fill several blocks, and queries around, between and at them."""
    rng = np.random.default_rng(seed)
    process = GaussianProcess(
        np.array([0.02, 1.5, 300.0]),
        np.array([0, 1, 1, 2]),
        rng.normal(0, 0.5, (6, 4)),
        rng.uniform(0.1, 1, 6),
    )
    time = np.sort(rng.uniform(0, 20, row_count) + 500 * (rng.random(row_count) < 0.3))
    query_time = np.sort(np.r_[rng.uniform(-5, 25, 30), 200, 521, 5000, time[46:49]])
    return process, time, rng.normal(size=row_count), query_time


def build_covariance(process, time):
    """The kernel by its definition, with noise."""
    knots = np.arange(len(process.loadings)) / len(process.loadings)
    covariance = np.diag(np.interp(time % 1, knots, process.noise_variances, period=1))
    for component, loadings in zip(process.components, process.loadings.T, strict=True):
        curve = np.interp(time % 1, knots, loadings, period=1)
        covariance += np.outer(curve, curve) * np.exp(
            -np.abs(time[:, None] - time) / process.length_scales[component]
        )
    return covariance


def compute_dense_posterior(process, time, scores, query_time):
    covariance = build_covariance(process, np.r_[time, query_time])
    count = len(time)
    weights = np.linalg.solve(covariance[:count, :count], covariance[:count, count:])
    return scores @ weights, covariance[count:, count:] - covariance[count:, :count] @ weights


def evaluate_likelihood(process, time, scores):
    blocks = split_blocks(process, time)
    decays = [compute_decays(process, time[block.rows], time[block.rows]) for block in blocks]
    return compute_negative_log_likelihood(process, time, scores, blocks, decays)


@pytest.mark.parametrize("row_count", [0, 1, 48, 96, 130])
@pytest.mark.parametrize("seed", range(3))
def test_compute_posterior_equals_dense_kriging(seed, row_count):
    case = build_case(seed, row_count)
    expected_mean, expected_covariance = compute_dense_posterior(*case)
    mean, std = compute_posterior(*case)
    assert mean == pytest.approx(expected_mean, abs=1e-9)
    assert std**2 == pytest.approx(expected_covariance.diagonal())


def test_compute_negative_log_likelihood_equals_scipy():
    process, time, scores, _ = build_case(0)
    expected = -multivariate_normal(cov=build_covariance(process, time)).logpdf(scores)
    assert evaluate_likelihood(process, time, scores)[0] + len(time) / 2 * np.log(2 * np.pi) == pytest.approx(
        expected
    )


def test_compute_negative_log_likelihood_equals_celerite():
    _, time, scores, _ = build_case(1)
    process = GaussianProcess(np.array([3.0]), np.array([0]), np.array([[2.0]]), np.array([0.5]))
    peer = CeleriteProcess(RealTerm(a=4, c=1 / 3), time, diag=np.full(len(time), 0.5))
    loss = evaluate_likelihood(process, time, scores)[0] + len(time) / 2 * np.log(2 * np.pi)
    assert loss == pytest.approx(-peer.log_likelihood(scores))


@pytest.mark.parametrize("seed", range(3))
def test_compute_negative_log_likelihood_gradients_equal_finite_differences(seed):
    process, time, scores, _ = build_case(seed)
    rng = np.random.default_rng(seed)
    step = replace(process, loadings=rng.normal(0, 1e-7, (6, 4)), noise_variances=rng.normal(0, 1e-7, 6))
    moved = replace(
        process,
        loadings=process.loadings + step.loadings,
        noise_variances=process.noise_variances + step.noise_variances,
    )
    loss, by_loading, by_noise = evaluate_likelihood(process, time, scores)
    loading_steps, noise_steps = step.evaluate(time)
    expected = np.sum(by_loading * loading_steps) + by_noise @ noise_steps
    assert evaluate_likelihood(moved, time, scores)[0] - loss == pytest.approx(expected, rel=1e-3)


def test_iterate_deviations_has_the_posterior_covariance():
    process, time, scores, query_time = build_case(0)
    (deviations,) = process.iterate_deviations(time, query_time, [20_000], np.random.default_rng(0))
    expected = compute_dense_posterior(process, time, scores, query_time)[1]
    assert np.cov(deviations) == pytest.approx(expected, abs=0.05 * expected.max())


def test_fit_gaussian_process_recovers_an_autocorrelation():
    rng = np.random.default_rng(0)
    time = np.arange(3000) + 0.5
    scores = CeleriteProcess(RealTerm(a=0.8, c=0.1), time, diag=np.full(3000, 0.2)).dot_tril(
        rng.normal(size=3000)
    )
    covariance = build_covariance(fit_gaussian_process(time, scores), time[:31])[0]
    assert covariance[[0, 1, 10, 30]] == pytest.approx([1, *0.8 * np.exp([-0.1, -1, -3])], abs=0.12)


def test_fit_gaussian_process_separates_night_from_day():
    rng = np.random.default_rng(0)
    time = np.arange(200 * 24) / 24
    is_night = np.cos(2 * np.pi * time) > 0
    scores = np.where(is_night, rng.normal(size=201)[np.round(time).astype(int)], rng.normal(size=len(time)))
    covariance = build_covariance(fit_gaussian_process(time, scores), np.array([1, 3, 11, 13]) / 24)
    contrasts = np.array([[1, -1, 0, 0], [0, 0, 1, -1]])
    assert np.vecdot(contrasts @ covariance, contrasts) == pytest.approx([0, 2], abs=0.3)
