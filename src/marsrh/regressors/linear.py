"""Multiple linear regression: least squares for the MSE, and linear quantile regression otherwise."""

import numpy as np

from .base import FitResult, FitTask, Parameters, RegressorOutput
from .losses import LOSS_QUANTILES, compute_mean_loss

MAX_IRLS_ITERATIONS = 200
IRLS_TOLERANCE = 1e-5  # relative change of the loss; also the smallest residual that sets a weight


class LinearRegressor:
    """One coefficient for each feature, followed by the intercept."""

    def __init__(self, parameters: Parameters) -> None:
        self.coefficients = parameters["coefficients"]

    @staticmethod
    def fit(task: FitTask) -> FitResult:
        (loss,) = task.losses
        coefficients = _fit_coefficients(_add_intercept(task.train.x), task.train.y, loss)
        history = {
            name: [compute_mean_loss(loss, dataset.y - _add_intercept(dataset.x) @ coefficients)]
            for name, dataset in {"train": task.train, "val": task.validation}.items()
            if dataset is not None
        }
        return FitResult({"coefficients": coefficients}, history)

    def predict(self, x: np.ndarray) -> RegressorOutput:
        return RegressorOutput(_add_intercept(x) @ self.coefficients[:, None], x[:, :0])


def _add_intercept(x: np.ndarray) -> np.ndarray:
    return np.column_stack([x, np.ones(len(x))])


def _solve_weighted_least_squares(design: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weighted = design.T * weights
    return np.linalg.lstsq(weighted @ design, weighted @ y, rcond=1e-13)[0]


def _fit_coefficients(design: np.ndarray, y: np.ndarray, loss: str) -> np.ndarray:
    """Quantiles use iteratively reweighted least squares (IRLS): a linear programme takes minutes."""
    coefficients = _solve_weighted_least_squares(design, y, np.ones(len(y)))
    if loss == "mse":
        return coefficients
    level = LOSS_QUANTILES[loss]
    previous_loss = np.inf
    for _ in range(MAX_IRLS_ITERATIONS):
        error = y - design @ coefficients
        current_loss = compute_mean_loss(loss, error)
        if abs(previous_loss - current_loss) <= IRLS_TOLERANCE * current_loss:
            break
        weights = np.where(error > 0, level, 1 - level) / np.maximum(np.abs(error), IRLS_TOLERANCE)
        coefficients = _solve_weighted_least_squares(design, y, weights)
        previous_loss = current_loss
    return coefficients
