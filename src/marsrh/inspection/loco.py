"""Leave-one-covariate-out importance (Lei et al. 2018, doi 10.1080/01621459.2017.1307116).

The surrogate is a ridge regression, so the result depends on neither the explained model nor its seed.
"""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.polynomial.chebyshev import chebvander

from ..features.harmonics import build_linear_spline_basis
from ..mars.clock import SOLS_PER_YEAR

POLYNOMIAL_DEGREE = 6
MAX_INTERACTING_FEATURES = 20  # the first features, whose pairwise products are terms too
RIDGE_PENALTY_PER_ROW = 1e-3
MIN_TREND_SPAN_YEARS = 1.2  # in about one year, a trend is confounded with the season


class DesignMatrix(NamedTuple):
    """The terms of the surrogate regression."""

    values: np.ndarray  # (rows, terms)
    depends_on: np.ndarray  # (features, terms), Boolean


def build_design_matrix(x: np.ndarray) -> DesignMatrix:
    """Build an intercept, Chebyshev polynomials and pairwise products of the ranks of the columns of `x`.

    Ranks are bounded, so the polynomials cannot diverge on held-out rows.
    """
    row_count, feature_count = x.shape
    ranks = 2 * pd.DataFrame(x).rank(pct=True).to_numpy() - 1
    pairs = itertools.combinations(range(min(MAX_INTERACTING_FEATURES, feature_count)), 2)
    first, second = np.array(list(pairs), int).reshape(-1, 2).T
    polynomials = chebvander(ranks, POLYNOMIAL_DEGREE)[..., 1:].reshape(row_count, -1)
    values = [np.ones(row_count), polynomials, ranks[:, first] * ranks[:, second]]
    identity = np.eye(feature_count, dtype=bool)
    depends_on = [
        np.zeros(feature_count, bool),
        identity.repeat(POLYNOMIAL_DEGREE, axis=1),
        identity[:, first] | identity[:, second],
    ]
    return DesignMatrix(np.column_stack(values), np.column_stack(depends_on))


def remove_interannual_trend(design: DesignMatrix, y: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Subtract a linear spline in `time` (sols), with about yearly knots, fitted jointly with `design`."""
    span_years = np.ptp(time) / SOLS_PER_YEAR
    if span_years < MIN_TREND_SPAN_YEARS:
        return y
    spline = build_linear_spline_basis(time, np.linspace(time.min(), time.max(), round(span_years) + 1))
    terms = np.hstack([spline, design.values])
    coefficients = np.linalg.solve(_compute_penalized_gram(terms), (y - y.mean()) @ terms)
    return y - spline @ coefficients[: spline.shape[1]]


def compute_loco_importance(
    design: DesignMatrix, y: np.ndarray, folds: np.ndarray, masks: np.ndarray
) -> np.ndarray:
    """Compute the held-out error that refitting without a set of features adds.

    Parameters
    ----------
    design : DesignMatrix
    y : ndarray of shape (row_count,)
        The target.
    folds : ndarray of shape (row_count,)
        Each fold is predicted from the others.
    masks : ndarray of shape (set_count, feature_count)
        Whether each feature is in each set.

    Returns
    -------
    ndarray of shape (row_count, set_count)
        The increase of each row's squared error, in % of the variance of `y`.
    """
    y = (y - y.mean()) / (y.std() or 1)
    gram = _compute_penalized_gram(design.values)
    omitted_terms = masks @ design.depends_on
    increase = np.empty((len(y), len(masks)))
    for fold in np.unique(folds):
        is_held_out = folds == fold
        held_out = design.values[is_held_out]
        inverse = np.linalg.inv(gram - held_out.T @ held_out)
        coefficients = inverse @ (np.where(is_held_out, 0, y) @ design.values)
        # Constraining coefficients to zero is a closed-form update of the full fit.
        updates = [
            inverse[:, terms] @ np.linalg.solve(inverse[np.ix_(terms, terms)], coefficients[terms])
            for terms in omitted_terms
        ]
        error = (held_out @ coefficients - y[is_held_out])[:, None]
        increase[is_held_out] = (error - held_out @ np.column_stack(updates)) ** 2 - error**2
    return 100 * increase


def _compute_penalized_gram(terms: np.ndarray) -> np.ndarray:
    return terms.T @ terms + RIDGE_PENALTY_PER_ROW * len(terms) * np.eye(terms.shape[1])
