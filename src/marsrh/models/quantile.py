"""The recipe `paper`: one regressor for the prediction, and one each for the 10 % and 90 % quantiles."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..data.cleaning import CleanTable, TableLike, clean_table
from ..data.quality import is_in_other_unit
from ..data.variables import get_bounds
from ..features.outliers import clip_outliers
from ..features.preprocessing import FeaturePreprocessor
from ..parallel import limit_blas_threads
from ..regressors.balancing import compute_bin_edges
from ..regressors.config import PAPER_HYPERPARAMETERS, RegressorConfig
from ..regressors.ensemble import Ensemble, fit_ensemble
from .base import build_prediction_table
from .baselines import ClimatologyBaseline
from .quantiles import DEFAULT_QUANTILES, interpolate_quantiles
from .regression import RegressionModel, RegressionProblem

_VALIDATION_CURVES = ("val_loss", "val_loss_p10", "val_loss_p90")  # one for each of the three fits


@dataclass(eq=False)
class QuantileModel(RegressionModel):
    """The method of the paper: three fits of one regressor on balanced rows, for the point, P10 and P90.

    The validation rows only stop training. Other quantiles are linear in normal scores through P10 and P90,
    and for `loss="mae"` through the prediction, which is then the median. Predictions stay within the
    target's physical bounds. The model does not use `observations`.

    Parameters
    ----------
    regressor : {"vsn", "linear", "mlp", "xgboost"}, default "vsn"
    target : str, default "rh"
        The column to predict.
    features : sequence of str, optional
        By default they are selected by mutual information.
    loss : {"mse", "mae"}, default "mse"
        The loss of the point prediction.
    random_state : int, default 0
    threshold : float, default 0.5
        The minimum normalised mutual information of a selected feature.
    balance : bool, default True
        Whether to draw 10,000 training rows from each of five bins of the target.
    hyperparameters : mapping, optional
        Overrides of the regressor's defaults, such as ``{"learning_rate": 0.003}``.
    """

    recipe = "paper"
    default_threshold = 0.5
    default_balance = True
    default_hyperparameters = PAPER_HYPERPARAMETERS
    prunes_features = False

    def __post_init__(self) -> None:
        self.bounds_: tuple[float, float]

    def refit(self, table: TableLike) -> Self:
        """Return a new model trained on all of `table`, for the iterations that were best on validation."""
        if not all(name in self.ensemble_.history for name in _VALIDATION_CURVES):
            return super().refit(table)
        measured = clean_table(table, target=self.target).measured
        self.check_table_compatibility(measured.rows, measured.source)
        counts = [1 + int(np.argmin(self.ensemble_.history[name])) for name in _VALIDATION_CURVES]
        model = copy(self)
        with limit_blas_threads():
            model.baseline_ = ClimatologyBaseline(self.target).fit(measured)
            model.preprocessor_, x = _fit_preprocessor(measured, self.features_, len(measured))
            model.ensemble_ = self._fit_ensemble(x, measured.y, self._get_losses(), iteration_counts=counts)
        model.bounds_ = _get_target_bounds(measured)
        model.is_simulated_ = measured.is_simulated
        model.training_sols_ = np.unique(measured.sol)
        return model

    def predict_regressor(self, table: TableLike) -> pd.Series:
        rows = self.parse_rows(table)
        values = self._apply_regressor(rows, keep_weights=False).values
        return pd.Series(values[:, 0].clip(*self.bounds_), rows.index, name="prediction")

    def build_output_function(self, table: TableLike) -> Callable[[np.ndarray], np.ndarray]:
        return lambda outputs: outputs.clip(*self.bounds_)

    def prepare_regression(self, table: TableLike) -> RegressionProblem:
        self.validate_parameters()
        table = clean_table(table, target=self.target)
        train, validation = self._split_training_rows(table)
        features = self.select_features(train, validation).names
        measured = table.measured
        _, x = _fit_preprocessor(measured, features, len(measured) - len(validation))
        return _build_problem(measured, features, x)

    def fit_regressor(
        self, problem: RegressionProblem, train_indices: np.ndarray, validation_indices: np.ndarray
    ) -> Ensemble:
        """Train the regressor of the point prediction, without those of the quantiles."""
        validation_set = problem.x[validation_indices], problem.y[validation_indices]
        return self._fit_ensemble(
            problem.x[train_indices], problem.y[train_indices], [(self.loss,)], validation_set
        )

    def _fit_recipe(self, measured: CleanTable, train_row_count: int) -> None:
        self.preprocessor_, x = _fit_preprocessor(measured, self.features_, train_row_count)
        train_x, validation_x = np.split(x, [train_row_count])
        train_y, validation_y = np.split(measured.y, [train_row_count])
        self.ensemble_ = self._fit_ensemble(
            train_x, train_y, self._get_losses(), (validation_x, validation_y)
        )
        self.bounds_ = _get_target_bounds(measured)
        self.regressor_weight_ = 1.0
        validation_rows = measured.rows.iloc[train_row_count:]
        self.validation_predictions_ = self._predict(validation_rows, None, DEFAULT_QUANTILES, True)

    def _get_losses(self) -> list[tuple[str]]:
        return [(self.loss,), ("p10",), ("p90",)]

    def _fit_ensemble(
        self,
        x: np.ndarray,
        y: np.ndarray,
        losses: Sequence[tuple[str]],
        validation_set: tuple[np.ndarray, np.ndarray] | None = None,
        iteration_counts: Sequence[int] | None = None,
    ) -> Ensemble:
        bin_edges = compute_bin_edges(y, self.target) if self.get_balance() else None
        config = RegressorConfig(
            self.regressor, self.get_hyperparameters(), self.random_state, balance_bin_edges=bin_edges
        )
        if validation_set is not None:
            validation_set = clip_outliers(validation_set[0]), validation_set[1]
        return fit_ensemble(
            config,
            clip_outliers(x),
            y,
            losses=losses,
            validation_set=validation_set,
            iteration_counts=iteration_counts,
        )

    def _predict(
        self,
        rows: pd.DataFrame,
        observations: CleanTable | None,
        levels: tuple[float, ...],
        impute_missing: bool,
    ) -> pd.DataFrame:
        result = self._apply_regressor(rows)
        point = result.values[:, 0]
        p10, p90 = np.sort(result.values[:, 1:]).T  # quantiles that are fitted separately can cross
        known = (
            {0.1: p10, 0.5: point.clip(p10, p90), 0.9: p90} if self.loss == "mae" else {0.1: p10, 0.9: p90}
        )
        quantiles = interpolate_quantiles(list(known), np.column_stack(list(known.values())), levels)
        predictions = build_prediction_table(
            point.clip(*self.bounds_), quantiles.clip(*self.bounds_), levels, rows.index
        )
        return self._add_regressor_columns(predictions, result, impute_missing)


def _fit_preprocessor(
    measured: CleanTable, features: list[str], train_row_count: int
) -> tuple[FeaturePreprocessor, np.ndarray]:
    """Return the preprocessor of the first `train_row_count` rows, and the imputed features of all rows."""
    x = measured.rows[features].to_numpy(float)
    preprocessor = FeaturePreprocessor.fit(x[:train_row_count], measured.time[:train_row_count], features)
    return preprocessor, preprocessor.transform(x, measured.time).values


def _build_problem(measured: CleanTable, features: list[str], x: np.ndarray) -> RegressionProblem:
    bounds = _get_target_bounds(measured)
    return RegressionProblem(
        features=features,
        x=x,
        y=measured.y,
        time=measured.time,
        observed=measured.y,
        inverse_transform=lambda outputs, _: outputs.clip(*bounds),
    )


def _get_target_bounds(measured: CleanTable) -> tuple[float, float]:
    """The registry's bounds, unless the target is in another unit than the registry's."""
    if is_in_other_unit(measured.y, measured.target):
        return -np.inf, np.inf
    low, high = get_bounds(measured.target)
    return low, high
