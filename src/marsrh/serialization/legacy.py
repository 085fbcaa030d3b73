"""What formats 1 and 2 share. Their string keys are frozen: they are those of the stored files."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from ..data.cleaning import CleanTable, TableLike
from ..exceptions import InputError
from ..models.base import build_prediction_table
from ..models.quantile import QuantileModel
from ..models.regression import RegressionModel
from ..parallel import map_row_blocks
from ..regressors.config import DEFAULT_HYPERPARAMETERS
from ..regressors.ensemble import Ensemble, Member
from ..regressors.scaling import Scaler
from .container import Document


class LegacyModel(RegressionModel):
    """A `best` model of an older format. It predicts as its own release did, and cannot be fitted again."""

    recipe = "best"
    default_threshold = 0.0
    default_balance = False
    default_hyperparameters = DEFAULT_HYPERPARAMETERS
    prunes_features = True

    document_: Document

    @abstractmethod
    def _inverse_transform(self, outputs: np.ndarray) -> np.ndarray:
        """Convert the regressor's outputs to the target's unit."""

    @abstractmethod
    def _compute_distribution(
        self, outputs: np.ndarray, x: np.ndarray, time: np.ndarray, levels: tuple[float, ...]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the point prediction and the quantiles. `x` holds the features before imputation."""

    def predict_regressor(self, table: TableLike) -> pd.Series:
        rows = self.parse_rows(table)
        outputs = self._apply_regressor(rows, keep_weights=False).values
        return pd.Series(self._inverse_transform(outputs[:, 0]), rows.index, name="prediction")

    def build_output_function(self, table: TableLike) -> Callable[[np.ndarray], np.ndarray]:
        rows = self.parse_rows(table)
        x = rows[self.features_].to_numpy(float)
        time = self.get_model_time(rows)

        def compute_points(outputs: np.ndarray) -> np.ndarray:
            flat = outputs.reshape(-1, 1)
            indices = np.arange(len(flat)) % len(rows)

            def compute_block(block: slice) -> tuple[np.ndarray, np.ndarray]:
                return self._compute_distribution(flat[block], x[indices[block]], time[indices[block]], ())

            return map_row_blocks(compute_block, len(flat))[0].reshape(outputs.shape)

        return compute_points

    def _predict(
        self,
        rows: pd.DataFrame,
        observations: CleanTable | None,
        levels: tuple[float, ...],
        impute_missing: bool,
    ) -> pd.DataFrame:
        result = self._apply_regressor(rows)
        features = rows[self.features_]
        time = self.get_model_time(rows)

        def predict_block(block: slice) -> tuple[np.ndarray, np.ndarray]:
            x = features.iloc[block].to_numpy(float)
            return self._compute_distribution(result.values[block], x, time[block], levels)

        point, quantiles = map_row_blocks(predict_block, len(rows))
        predictions = build_prediction_table(point, quantiles, levels, rows.index)
        return self._add_regressor_columns(predictions, result, impute_missing)

    def _raise_not_trainable(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InputError(
            "This model was stored by an earlier release, and cannot be fitted again. "
            "Fit KrigingModel(**model.get_params()) instead."
        )

    fit = prepare_regression = fit_regressor = _fit_recipe = _raise_not_trainable


def decode_shared_fields[M: RegressionModel](model_class: type[M], document: Document) -> M:
    """Build a model with its parameters, its ensemble and its provenance, which both formats store alike."""
    plan = document["plan"]
    model = model_class(
        plan["model"],
        target=plan["target"],
        features=document["features"],
        loss=plan["loss"],
        random_state=plan["seed"],
        threshold=plan["recipe"]["threshold"],
        balance=plan["recipe"]["balance"],
        hyperparameters=plan["hyperparameters"],
    )
    members = [
        Member(model.regressor, _decode_scaler(member["scaling"]), member["fits"])
        for member in document["ensemble"]["members"]
    ]
    model.ensemble_ = Ensemble(model.regressor, members, document["losses"])
    model.features_ = document["features"]
    model.selection_ = None
    model.baseline_ = None
    model.regressor_weight_ = 1.0
    model.mission_ = document.get("mission", "curiosity")  # format 1 knew no other
    model.is_hourly_ = document["hourly"]
    model.is_simulated_ = document["simulated"]
    model.training_sols_ = document["sols"]
    if isinstance(model, QuantileModel):
        model.bounds_ = (-np.inf, np.inf)  # neither release bounded the recipe `paper`
    if isinstance(model, LegacyModel):
        model.document_ = document
    return model


def _decode_scaler(stored: Document) -> Scaler:
    return Scaler(
        mean=stored["mean"],
        std=stored["deviation"],
        low=stored["low"],
        high=stored["high"],
        clip_inputs=stored["saturate"],
        target_mean=stored["target_mean"],
        target_std=stored["target_deviation"],
    )
