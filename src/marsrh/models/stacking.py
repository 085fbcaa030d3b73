"""Conditioning for a model that has no Gaussian process: it becomes the regressor of a kriging model."""

from copy import replace
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data.cleaning import CleanTable, TableLike
from ..exceptions import InputError
from .base import Model
from .kriging import KrigingModel, build_series, sample_training_rows
from .regression import RegressionModel, RegressorResult
from .transform import BoundedTransform


@dataclass(eq=False)
class _StoredRegressorModel(KrigingModel):
    """A kriging model whose regressor is another fitted model. It only conditions: it is never stored."""

    stored: RegressionModel | None = None

    def _fit(self, table: CleanTable, validation: CleanTable | None, measured: CleanTable) -> None:
        assert self.stored
        stored, measured = self.stored, measured[sample_training_rows(measured)]
        self.features_ = stored.features_
        self._transform = transform = BoundedTransform.fit(measured.time, measured.y, self.target)
        outputs = self._apply_regressor(measured.rows, keep_weights=False).values[:, 0]
        series = replace(
            build_series(measured.rows, measured.time, outputs), z=transform.transform(measured.y)
        )
        self._fit_residual_model(transform, series, {0: outputs})
        self.observations_ = series
        convert_output = stored.build_output_function(measured[[np.argmax(outputs)]])

        def predict_term(x: np.ndarray) -> np.ndarray:
            points = convert_output(stored.ensemble_.predict_point(x)[:, None])[:, 0]
            return self.regressor_weight_ * transform.transform(points)

        x = stored.get_feature_matrix(measured)
        self.preprocessor_ = stored.preprocessor_.fit_sensitivities(predict_term, x, series.z, series.time)

    def _apply_regressor(self, rows: pd.DataFrame, *, keep_weights: bool = True) -> RegressorResult:
        assert self.stored
        result = self.stored._apply_regressor(rows, keep_weights=keep_weights)
        points = self.stored._predict(rows, None, (), True)["prediction"].to_numpy()
        return result._replace(values=self._transform.transform(points)[:, None])


def build_kriging_model(model: Model, table: TableLike) -> KrigingModel:
    """Return `model` if it is a KrigingModel. Otherwise fit one to `table`, with `model` as its regressor."""
    if isinstance(model, KrigingModel):
        return model
    if not isinstance(model, RegressionModel):
        raise InputError(f"model must be a KrigingModel or a QuantileModel, got {type(model).__name__}.")
    return _StoredRegressorModel(model.regressor, target=model.target, loss=model.loss, stored=model).fit(
        table
    )
