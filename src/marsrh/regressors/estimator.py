"""The VSN as a scikit-learn estimator on arrays."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ..data.sampling import sample_row_indices
from ..exceptions import InputError
from .base import RegressorOutput
from .config import DEFAULT_HYPERPARAMETERS, RegressorConfig, validate_hyperparameters
from .ensemble import fit_ensemble

VALIDATION_FRACTION = 0.2
MAX_CALIBRATION_ROWS = 8_000
_DEFAULTS: dict[str, Any] = DEFAULT_HYPERPARAMETERS["vsn"]


@dataclass(eq=False, repr=False)
class VSNRegressor(RegressorMixin, BaseEstimator):
    """A variable selection network (Lim et al. 2021) that gives a prediction, P10, P90 and feature weights.

    Features and target are standardised internally. The last fifth of the rows is held out for early stopping
    and for calibrating the interval, so pass rows in time order.

    Parameters
    ----------
    encoding_size : int, default 16
        The width of every layer.
    batch_size : int, default 256
    learning_rate : float, default 0.01
    dropout : float, default 0.0
    loss : {"mse", "mae"}, default "mse"
    max_epochs : int, default 60
    patience : int or None, default 5
        Epochs without improvement before training stops. With None, all rows are trained on for exactly
        `max_epochs`, and the interval is calibrated on them.
    members : int, default 1
        The number of networks to average.
    random_state : int, RandomState or None
    """

    encoding_size: int = _DEFAULTS["encoding_size"]
    batch_size: int = _DEFAULTS["batch_size"]
    learning_rate: float = _DEFAULTS["learning_rate"]
    dropout: float = _DEFAULTS["dropout"]
    loss: str = "mse"
    max_epochs: int = _DEFAULTS["max_epochs"]
    patience: int | None = _DEFAULTS["patience"]
    members: int = _DEFAULTS["members"]
    random_state: Any = None

    def fit(self, X: Any, y: Any) -> Self:
        """Train on `X` of shape (row_count, feature_count) and `y` of shape (row_count,)."""
        config = self._build_config()
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        y = y.astype(float)
        losses = [(self.loss, "p10", "p90")]
        if self.patience is None:
            start = 0
            self.ensemble_ = fit_ensemble(config, X, y, losses=losses)
        else:
            start = int((1 - VALIDATION_FRACTION) * len(y))
            self.ensemble_ = fit_ensemble(
                config, X[:start], y[:start], losses=losses, validation_set=(X[start:], y[start:])
            )
        self.losses_ = self.ensemble_.history

        # Conformalised quantile regression (Romano, Patterson and Candès 2019), for each side separately.
        rows = start + sample_row_indices(np.arange(start, len(y)), MAX_CALIBRATION_ROWS)
        _, p10, p90 = self.ensemble_.predict(X[rows]).values.T
        level = min(1, 0.9 * (1 + 1 / len(rows)))
        self.margins_ = np.quantile([p10 - y[rows], y[rows] - p90], level, axis=1, method="inverted_cdf")
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the predictions, of shape (row_count,)."""
        return self._predict_outputs(X).values[:, 0]

    def predict_interval(self, X: Any) -> np.ndarray:
        """Return P10 and P90, of shape (row_count, 2). The prediction lies between them."""
        point, p10, p90 = self._predict_outputs(X).values.T
        lower_margin, upper_margin = self.margins_
        return np.column_stack([np.minimum(p10 - lower_margin, point), np.maximum(p90 + upper_margin, point)])

    def selection_weights(self, X: Any) -> np.ndarray:
        """Return the selection weights, of shape (row_count, feature_count). Each row sums to 1."""
        return self._predict_outputs(X).selection_weights

    def _build_config(self) -> RegressorConfig:
        if self.loss not in ("mse", "mae"):
            raise InputError(f"loss must be one of mse, mae, got {self.loss!r}.")
        values = {name: getattr(self, name) for name in _DEFAULTS}
        if self.patience is None:
            del values["patience"]
        return RegressorConfig(
            "vsn",
            validate_hyperparameters("vsn", values),
            int(check_random_state(self.random_state).randint(2**31)),
            average_parameters=True,
            guide_selection_weights=True,
        )

    def _predict_outputs(self, X: Any) -> RegressorOutput:
        check_is_fitted(self)
        return self.ensemble_.predict(validate_data(self, X, dtype=(np.float64, np.float32), reset=False))
