"""Quantile levels: their validation, their column names, and interpolation between them."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from ..exceptions import InputError

DEFAULT_QUANTILES = (0.1, 0.9)
MAX_QUANTILE_COUNT = 200


def validate_quantiles(quantiles: Iterable[float] | float) -> tuple[float, ...]:
    """Return the distinct levels in ascending order, or raise InputError if one is not in (0, 1)."""
    try:
        levels = np.unique(np.array(quantiles, float))
    except TypeError, ValueError:
        raise InputError(f"quantiles must be numbers such as (0.1, 0.9), got {quantiles!r}.") from None
    if len(invalid := levels[~((levels > 0) & (levels < 1))]):
        raise InputError(f"quantiles must lie strictly between 0 and 1, as 0.1 does, got {invalid[0]:g}.")
    if len(levels) > MAX_QUANTILE_COUNT:
        raise InputError(f"quantiles has {len(levels):,} levels, and the limit is {MAX_QUANTILE_COUNT}.")
    return tuple(levels.tolist())


def format_quantile_name(level: float) -> str:
    """Return the column name of a quantile: "p10" for 0.1, and "p2.5" for 0.025."""
    return "p" + np.format_float_positional(100 * level, precision=12, trim="-")


def interpolate_quantiles(known_levels: ArrayLike, known_values: np.ndarray, levels: ArrayLike) -> np.ndarray:
    """Interpolate quantiles linearly in normal scores, and extrapolate the outer segments.

    Parameters
    ----------
    known_levels : array of shape (known_count,)
        Ascending probabilities.
    known_values : ndarray of shape (row_count, known_count)
    levels : array of shape (level_count,)

    Returns
    -------
    ndarray of shape (row_count, level_count)
    """
    known_scores = ndtri(known_levels)
    scores = ndtri(levels)
    lower = np.searchsorted(known_scores[1:-1], scores)
    weight = (scores - known_scores[lower]) / np.diff(known_scores)[lower]
    return (1 - weight) * known_values[:, lower] + weight * known_values[:, lower + 1]
