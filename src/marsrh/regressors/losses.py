"""The training losses. A regressor's output is named by its loss: "mse", "mae", "p10" or "p90"."""

import numpy as np

# Every loss but "mse" is the quantile loss at one of these levels. At 0.5 that is half the MAE.
LOSS_QUANTILES = {"mae": 0.5, "p10": 0.1, "p90": 0.9}


def compute_quantile_loss(error: np.ndarray, level: float | np.ndarray) -> np.ndarray:
    """Return the quantile loss (Koenker and Bassett 1978) of each `error`, observed minus predicted."""
    return np.maximum(level * error, (level - 1) * error)


def compute_mean_loss(loss: str, error: np.ndarray) -> float:
    """Return the mean of the named `loss` over `error`, observed minus predicted."""
    if loss == "mse":
        return float(np.mean(error**2))
    return float(np.mean(compute_quantile_loss(error, LOSS_QUANTILES[loss])))
