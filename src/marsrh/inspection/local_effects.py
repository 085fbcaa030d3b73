"""Accumulated local effects (Apley and Zhu 2020, doi 10.1111/rssb.12377)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..features.perturbation import PredictFunction

BIN_COUNT = 12
TAIL_FRACTION = 0.01  # of the rows at each end, which would stretch the outer bins


def compute_ale(members: Sequence[PredictFunction], x: np.ndarray, feature_index: int) -> pd.DataFrame:
    """Compute the accumulated local effect of one feature.

    Each row moves only across its own quantile bin, so the model is evaluated near combinations that occur.

    Parameters
    ----------
    members : sequence of callable
        Each maps stacked copies of the rows of `x` to one prediction per row.
    x : ndarray of shape (row_count, feature_count)
    feature_index : int
        The column of `x`.

    Returns
    -------
    DataFrame
        One row for each bin edge: the feature's `value`, the `effect` in the target's unit, centred on
        zero, and its standard deviation across members, `spread`.
    """
    values = x[:, feature_index]
    levels = np.linspace(TAIL_FRACTION, 1 - TAIL_FRACTION, BIN_COUNT + 1)
    edges = np.unique(np.quantile(values, levels, method="nearest"))
    if len(edges) < 2:
        return pd.DataFrame({"value": edges, "effect": 0.0, "spread": np.nan})
    upper_indices = np.searchsorted(edges, values).clip(1, len(edges) - 1)
    copies = np.vstack([x, x])
    copies[:, feature_index] = edges[np.concatenate([upper_indices - 1, upper_indices])]

    is_inside = (edges[0] <= values) & (values <= edges[-1])
    upper_indices = upper_indices[is_inside]
    row_counts = np.bincount(upper_indices).clip(1)
    curves = []
    for predict in members:
        lower, upper = predict(copies).reshape(2, -1)[:, is_inside]
        is_rounding_error = np.isclose(upper, lower, rtol=1e-12, atol=0)
        differences = np.where(is_rounding_error, 0, upper - lower)
        curve = np.cumsum(np.bincount(upper_indices, differences) / row_counts)
        curves.append(curve - np.interp(values[is_inside], edges, curve).mean())
    by_member = pd.DataFrame(curves)
    return pd.DataFrame({"value": edges, "effect": by_member.mean(), "spread": by_member.std()})
