"""The distribution of the residuals given hour and level, which maps them to normal scores and back."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from ..features.harmonics import HOURS_PER_SOL, build_linear_spline_basis
from ..parallel import map_row_blocks
from .hour_basis import build_hour_basis, choose_knot_count

SCORE_NODES = np.linspace(-2.5, 2.5, 11)  # the quantile function is linear between and beyond them
MAX_SCORE = 5  # bounds the influence of one bad cell
HOUR_KNOT_COUNT = 12
LEVEL_QUANTILES = (0.05, 0.3, 0.6, 0.8, 0.95)  # the knots of the location, standardised at its hour
PRIOR_ROW_COUNT = 30  # a group with fewer rows is shrunk towards its hour, and that towards all rows
_NODE_SPACING = SCORE_NODES[1] - SCORE_NODES[0]


@dataclass(frozen=True)
class ResidualDistribution:
    """Kernel-weighted empirical quantiles on a grid of hours and levels, interpolated bilinearly."""

    location_means: np.ndarray  # at evenly spaced local times
    location_stds: np.ndarray
    level_knots: np.ndarray
    quantiles: np.ndarray  # (hour knots, level knots, score nodes)

    @classmethod
    def fit(cls, time: np.ndarray, location: np.ndarray, z: np.ndarray) -> Self:
        """Fit to the residuals `z - location`."""
        # Keeps standard deviations and the spacing of quantiles above the rounding error.
        resolution = 1e-12 * (np.abs(z).max() or 1)
        hours = build_hour_basis(time, choose_knot_count(time, HOURS_PER_SOL))
        averaging = _normalize_columns(hours + 1 / len(time) ** 2)
        means = location @ averaging
        stds = np.sqrt((location - hours @ means) ** 2 @ averaging) + resolution

        order = np.argsort(z - location)
        residuals = (z - location)[order]
        standardized = _standardize_by_hour(time, location, means, stds)
        knots = np.unique(np.quantile(standardized, LEVEL_QUANTILES))
        levels = build_linear_spline_basis(standardized[order], knots)
        quantiles = []
        for hour_weights in build_hour_basis(time[order], choose_knot_count(time, HOUR_KNOT_COUNT)).T:
            prior = _normalize_columns(hour_weights[:, None] + PRIOR_ROW_COUNT / len(time))
            weights = _normalize_columns(hour_weights[:, None] * levels + PRIOR_ROW_COUNT * prior)
            probabilities = np.cumsum(weights, axis=0) - weights / 2
            quantiles.append([np.interp(ndtr(SCORE_NODES), column, residuals) for column in probabilities.T])
        return cls(means, stds, knots, np.array(quantiles) + resolution * SCORE_NODES)

    def predict_nodes(self, time: np.ndarray, location: np.ndarray) -> np.ndarray:
        """Return (rows, score nodes): each row's quantiles of the transformed target."""

        def predict_block(rows: slice) -> list[np.ndarray]:
            by_level = np.tensordot(build_hour_basis(time[rows], len(self.quantiles)), self.quantiles, 1)
            standardized = _standardize_by_hour(
                time[rows], location[rows], self.location_means, self.location_stds
            )
            levels = build_linear_spline_basis(standardized, self.level_knots)
            return [location[rows, None] + np.einsum("il,iln->in", levels, by_level)]

        return map_row_blocks(predict_block, len(time))[0]

    def compute_scores(self, time: np.ndarray, location: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Return the normal score of each row's `z`."""
        nodes = self.predict_nodes(time, location)
        lower = (z[:, None] > nodes[:, 1:-1]).sum(axis=1)
        below, above = np.take_along_axis(nodes, np.column_stack([lower, lower + 1]), axis=1).T
        scores = SCORE_NODES[lower] + _NODE_SPACING * (z - below) / (above - below)
        return scores.clip(-MAX_SCORE, MAX_SCORE)


def convert_scores(nodes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the transformed target at `scores`, (rows, columns), given each row's `nodes`."""
    position = (scores - SCORE_NODES[0]) / _NODE_SPACING
    lower = position.astype(np.intp).clip(0, len(SCORE_NODES) - 2)
    position -= lower
    lower += len(SCORE_NODES) * np.arange(len(nodes))[:, None]
    position *= np.diff(nodes.ravel()).take(lower)
    position += nodes.take(lower)
    return position


def _standardize_by_hour(
    time: np.ndarray, location: np.ndarray, means: np.ndarray, stds: np.ndarray
) -> np.ndarray:
    hours = build_hour_basis(time, len(means))
    return (location - hours @ means) / (hours @ stds)


def _normalize_columns(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=0)
