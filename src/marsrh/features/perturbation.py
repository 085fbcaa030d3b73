"""The change in a regressor's output when features are replaced."""

import math
from collections.abc import Callable

import numpy as np

type PredictFunction = Callable[[np.ndarray], np.ndarray]

CELLS_PER_CALL = 500_000  # a call costs about the same for a few rows as for thousands


def compute_perturbation_effects(
    predict: PredictFunction, x: np.ndarray, replacement: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """Compute how each row's output changes when a group of features takes its values from `replacement`.

    Parameters
    ----------
    predict : callable
        Maps features to one output per row. It receives several stacked copies of the rows.
    x, replacement : ndarray of shape (row_count, feature_count)
    groups : ndarray of bool, of shape (group_count, feature_count)
        True for the features of each group.

    Returns
    -------
    ndarray of shape (group_count, row_count)
    """
    masks = np.vstack([np.zeros_like(groups[0]), groups])[:, None]
    step = math.ceil(CELLS_PER_CALL / x.size)
    batches = (np.where(masks[start : start + step], replacement, x) for start in range(0, len(masks), step))
    outputs = np.concatenate([predict(batch.reshape(-1, x.shape[1])) for batch in batches])
    outputs = outputs.reshape(len(masks), len(x))
    return outputs[1:] - outputs[0]


def compute_rms_effects(predict: PredictFunction, x: np.ndarray, replacement: np.ndarray) -> np.ndarray:
    """Return the RMS over rows of `compute_perturbation_effects`, for one feature at a time."""
    effects = compute_perturbation_effects(predict, x, replacement, np.eye(x.shape[1], dtype=bool))
    return np.sqrt(np.mean(effects**2, axis=1))
