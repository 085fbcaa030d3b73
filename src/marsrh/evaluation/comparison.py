"""Models side by side (the paper's table 3), with paired block-bootstrap intervals of their differences."""

from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from ..exceptions import InputError
from .metrics import compute_metrics
from .predictions import validate_predictions

BASELINE_NAMES = ("log climatology", "mcd_humidity", "persistence", "interpolation")
ROW_KEY_COLUMNS = ("sol", "lmst", "origin_sol", "gap_sols")  # rows with equal values are paired
RESAMPLE_COUNT = 10_000
MIN_BLOCK_COUNT = 6
MIN_BLOCK_SOLS = 5
MAX_BLOCK_SOLS = 56  # a twelfth of a Mars year: a longer correlation is seasonal, and not noise
MIN_AUTOCORRELATION = 0.1  # a smaller one does not lengthen the blocks


def compare_models(predictions: pd.DataFrame, *, reference: str | None = None) -> pd.DataFrame:
    """Compute each model's metrics, and its difference in MSE from a reference model.

    Parameters
    ----------
    predictions : DataFrame
        As for `compute_metrics`, with the column `sol`.
    reference : str, optional
        A value of the column `model`. By default "vsn" if it occurs, and otherwise the first.

    Returns
    -------
    DataFrame
        The result of `compute_metrics`, and:

        - `difference`, the model's MSE minus the reference's, on the rows that both have.
        - `mse_low`, `mse_high`, `difference_low` and `difference_high`, the 95 % intervals from a bootstrap
          over `blocks` blocks of `block_sols` sols. They are NaN with fewer than six blocks.
        - `reference`, which is true in the reference's row.
    """
    predictions = validate_predictions(predictions, ["sol"])
    comparison = compute_metrics(predictions)
    names = comparison.index
    if reference is None:
        reference = "vsn" if "vsn" in names else names[0]
    if reference not in names:
        raise InputError(f"reference must be one of {list(names)}, got {reference!r}.")

    sol, squared_errors, is_scored = _pair_squared_errors(predictions, names)
    reference_index = names.get_loc(reference)
    differences = squared_errors - squared_errors[reference_index]
    block_sols = _estimate_block_length(sol, np.vstack([squared_errors, differences]))
    blocks = _assign_bootstrap_blocks(sol, block_sols)
    is_paired = is_scored & is_scored[reference_index]
    for column, losses, masks in (("mse", squared_errors, is_scored), ("difference", differences, is_paired)):
        comparison[[column, f"{column}_low", f"{column}_high"]] = [
            _bootstrap_mean(loss[mask], blocks[mask]) for loss, mask in zip(losses, masks, strict=True)
        ]
    return comparison.assign(blocks=blocks.max() + 1, block_sols=block_sols, reference=names == reference)


def get_reference_model(comparison: pd.DataFrame) -> str:
    """Return the name of the model that the others in `comparison` are compared with."""
    return str(comparison["reference"].idxmax())


def classify_difference(
    row: pd.Series, min_difference: float = 0
) -> Literal["lower", "higher", "unclear"] | None:
    """Say how the reference's MSE compares with that of one row of a comparison.

    Parameters
    ----------
    row : Series
        A row of `compare_models`.
    min_difference : float, default 0
        A difference of this size or less is unclear, whatever its interval.

    Returns
    -------
    {"lower", "higher", "unclear"} or None
        None if there is no interval, and therefore no verdict.
    """
    if pd.isna(row["difference_low"]):
        return None
    if row["difference_low"] <= 0 <= row["difference_high"] or abs(row["difference"]) <= min_difference:
        return "unclear"
    return "lower" if row["difference_low"] > 0 else "higher"


def _pair_squared_errors(
    predictions: pd.DataFrame, names: pd.Index
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sol of each distinct row and, as (models, rows), the squared errors and whether each exists."""
    keys = [predictions[column] for column in ROW_KEY_COLUMNS if column in predictions]
    model_indices = names.get_indexer(predictions["model"])
    repeat_indices = predictions.groupby([model_indices, *keys], dropna=False).cumcount()
    row_indices = predictions.groupby([*keys, repeat_indices], dropna=False).ngroup().to_numpy()

    sol = np.empty(row_indices.max() + 1, int)
    sol[row_indices] = predictions["sol"].to_numpy(int)
    squared_errors = np.full((len(names), len(sol)), np.nan)
    errors = predictions["prediction"].to_numpy(float) - predictions["observed"].to_numpy(float)
    squared_errors[model_indices, row_indices] = errors**2
    is_scored = np.zeros(squared_errors.shape, bool)
    is_scored[model_indices, row_indices] = True
    return sol, squared_errors, is_scored


def _estimate_block_length(sol: np.ndarray, losses: np.ndarray) -> int:
    """Twice the lag, in sols, at which every loss has become uncorrelated (after Politis 2003)."""
    sol_means = pd.DataFrame(losses.T).groupby(sol).mean()
    anomalies = sol_means - sol_means.mean()
    variance = (anomalies**2).mean()
    is_correlated = variance > 0
    for lag in range(1, MAX_BLOCK_SOLS // 2):
        # Aligning on the index averages over the pairs of sols that exist.
        covariance = (anomalies * anomalies.set_axis(anomalies.index + lag)).mean()
        is_correlated &= ~(covariance < MIN_AUTOCORRELATION * variance)
        if not is_correlated.any():
            return max(2 * lag, MIN_BLOCK_SOLS)
    return MAX_BLOCK_SOLS


def _assign_bootstrap_blocks(sol: np.ndarray, block_sols: int) -> np.ndarray:
    """The block of each row. A block starts at a sol that has rows, so that gaps leave few short blocks."""
    starts: list[int] = []
    for candidate in np.unique(sol):
        if not starts or candidate >= starts[-1] + block_sols:
            starts.append(candidate)
    return np.searchsorted(starts, sol, side="right") - 1


def _bootstrap_mean(losses: np.ndarray, blocks: np.ndarray) -> list[float]:
    """The mean of `losses` and its 95 % interval. The seed is fixed, so all models share the resamples."""
    _, block_indices, block_sizes = np.unique(blocks, return_inverse=True, return_counts=True)
    block_count = len(block_sizes)
    if block_count < MIN_BLOCK_COUNT:
        return [losses.mean() if block_count else np.nan, np.nan, np.nan]
    resamples = np.random.default_rng(0).integers(block_count, size=(RESAMPLE_COUNT, block_count))
    means = np.bincount(block_indices, losses)[resamples].sum(axis=1) / block_sizes[resamples].sum(axis=1)
    # Plain percentiles are too narrow for a dozen blocks. These are the expanded percentiles of Hesterberg
    # (2015), doi 10.1080/00031305.2015.1089789.
    tail = special.ndtr(np.sqrt(block_count / (block_count - 1)) * special.stdtrit(block_count - 1, 0.025))
    return [losses.mean(), *np.quantile(means, [tail, 1 - tail])]
