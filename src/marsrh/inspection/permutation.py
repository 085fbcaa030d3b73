"""Permutation importance (Breiman 2001, doi 10.1023/A:1010933404324)."""

import numpy as np

from ..features.perturbation import PredictFunction, compute_perturbation_effects


def compute_permutation_importance(
    predict: PredictFunction, x: np.ndarray, y: np.ndarray, masks: np.ndarray
) -> np.ndarray:
    """Compute the MSE that is added when a set of features takes its values from other rows.

    Parameters
    ----------
    predict : callable
        Maps stacked copies of the rows of `x` to one prediction per row.
    x : ndarray of shape (row_count, feature_count)
    y : ndarray of shape (row_count,)
        The observed target.
    masks : ndarray of shape (set_count, feature_count)
        Whether each feature is in each set. The features of a set are permuted together.

    Returns
    -------
    ndarray of shape (set_count,)
        In the square of the target's unit.
    """

    def compute_squared_errors(copies: np.ndarray) -> np.ndarray:
        return (predict(copies) - np.resize(y, len(copies))) ** 2

    permuted = np.random.default_rng(0).permutation(x)
    unique_masks, mask_indices = np.unique(masks, axis=0, return_inverse=True)  # a group may be one feature
    increases = compute_perturbation_effects(compute_squared_errors, x, permuted, unique_masks)
    return increases.mean(axis=1)[mask_indices]
