"""What both recipes share: a regressor on selected features, with its preprocessing and its checks."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from ..data.cleaning import CleanTable, TableLike, clean_table
from ..data.columns import SOLAR_FEATURES
from ..data.sampling import sample_row_indices
from ..data.splits import split_validation
from ..exceptions import InputError
from ..features.preprocessing import FeaturePreprocessor
from ..features.selection import FeatureSelection, select_model_features
from ..features.units import check_target_unit
from ..parallel import map_row_blocks
from ..regressors.config import REGRESSORS, validate_hyperparameters
from ..regressors.ensemble import Ensemble
from .base import Model, clone_model
from .baselines import ClimatologyBaseline

LOSSES = ("mse", "mae")
MAX_UNIT_CHECK_ROWS = 2_000


@dataclass(frozen=True)
class RegressionProblem:
    """The arrays that a recipe trains its regressor on, in time order."""

    features: list[str]
    x: np.ndarray  # (rows, features), imputed
    y: np.ndarray  # the regressor's target, on the recipe's scale
    time: np.ndarray  # sols
    observed: np.ndarray  # the target in its own unit
    inverse_transform: Callable[[np.ndarray, np.ndarray], np.ndarray]  # (outputs, row indices) to that unit


class RegressorResult(NamedTuple):
    """The regressor's output for some rows."""

    values: np.ndarray  # (rows, outputs), on the recipe's scale
    selection_weights: np.ndarray  # (rows, features), or (rows, 0)
    out_of_range: np.ndarray
    is_imputed: np.ndarray


@dataclass(eq=False)
class RegressionModel(Model):
    """A model with a regressor. `KrigingModel` documents the parameters."""

    regressor: str = "vsn"
    _: KW_ONLY
    target: str = "rh"
    features: Sequence[str] | None = None
    loss: str = "mse"
    random_state: int = 0
    threshold: float | None = None
    balance: bool | None = None
    hyperparameters: Mapping[str, float] | None = None

    recipe: ClassVar[str]
    default_threshold: ClassVar[float]
    default_balance: ClassVar[bool]
    default_hyperparameters: ClassVar[Mapping[str, Mapping[str, float]]]
    prunes_features: ClassVar[bool]
    loss_scale: ClassVar[str] = "the standardised target"  # of the regressor's loss curves

    def __post_init__(self) -> None:
        # Annotations only: in the class body they would become parameters.
        self.features_: list[str]
        self.selection_: FeatureSelection | None
        self.preprocessor_: FeaturePreprocessor
        self.ensemble_: Ensemble
        self.regressor_weight_: float
        self.validation_predictions_: pd.DataFrame

    @property
    def name(self) -> str:
        return self.regressor

    @cached_property
    def baseline_(self) -> ClimatologyBaseline | None:
        """The log climatology of the same rows, fitted on first use. A model of format 1 has none."""
        table, validation = self._baseline_rows
        return ClimatologyBaseline(self.target).fit(table, validation=validation)

    def get_hyperparameters(self) -> dict[str, float]:
        """Return the recipe's defaults for the regressor, overridden by `hyperparameters`."""
        overrides = validate_hyperparameters(self.regressor, dict(self.hyperparameters or {}))
        return {**self.default_hyperparameters[self.regressor], **overrides}

    def get_threshold(self) -> float:
        return self.default_threshold if self.threshold is None else self.threshold

    def get_balance(self) -> bool:
        return self.default_balance if self.balance is None else self.balance

    def select_features(self, train: CleanTable, validation: CleanTable) -> FeatureSelection:
        """Select features on the measured rows of `train`, whatever the regressor and the seed.

        A column is excluded if most validation rows lack it, or most unmeasured rows of `train`.
        """
        gaps = train[np.isnan(train.y)]
        return select_model_features(
            train.measured,
            names=self.features,
            threshold=self.get_threshold(),
            prune=self.prunes_features,
            later=[rows for rows in (validation.rows, gaps.rows) if len(rows)],
        )

    def refit(self, table: TableLike) -> Self:
        """Return a new model with the same parameters and features, fitted on all of `table`."""
        return clone_model(self, features=self.features_).fit(table)

    def check_table_compatibility(self, rows: pd.DataFrame, source: str) -> None:
        super().check_table_compatibility(rows, source)
        if missing := [name for name in self.features_ if name not in rows and name not in SOLAR_FEATURES]:
            raise InputError(f"{source} has no column {', '.join(map(repr, missing))}.")
        self.preprocessor_.check_units(rows, self.features_, source)

    def check_target_unit(self, table: TableLike) -> None:
        """Raise InputError if the measurements match the predictions only after a unit conversion."""
        measured = clean_table(table, target=self.target).measured
        if len(measured):
            self.check_table_compatibility(measured.rows, measured.source)
            sample = measured[sample_row_indices(measured.time, MAX_UNIT_CHECK_ROWS)]
            check_target_unit(
                sample.rows[self.target],
                (self.baseline_ or self).allow_transfer().predict(sample, impute_missing=True),
                sample.source,
            )

    def get_feature_matrix(self, table: TableLike) -> np.ndarray:
        """Return the regressor's input, (rows, features), with missing values imputed."""
        rows = self.parse_rows(table)
        x = rows[self.features_].to_numpy(float)
        return self.preprocessor_.transform(x, self.get_model_time(rows)).values

    @abstractmethod
    def predict_regressor(self, table: TableLike) -> pd.Series:
        """Return the prediction of the regressor alone, in the target's unit."""

    @abstractmethod
    def build_output_function(self, table: TableLike) -> Callable[[np.ndarray], np.ndarray]:
        """Return the map from regressor outputs of shape (..., rows) to predictions in the target's unit."""

    @abstractmethod
    def prepare_regression(self, table: TableLike) -> RegressionProblem:
        """Return the arrays that `fit` would train the regressor on."""

    @abstractmethod
    def fit_regressor(
        self, problem: RegressionProblem, train_indices: np.ndarray, validation_indices: np.ndarray
    ) -> Ensemble:
        """Train the regressor on some rows of `problem`, with early stopping on others."""

    @abstractmethod
    def _fit_recipe(self, measured: CleanTable, train_row_count: int) -> None:
        """Set `preprocessor_`, `ensemble_`, `regressor_weight_`, `validation_predictions_` and the rest.

        `features_` is set. The rows of `measured` after the first `train_row_count` are the validation rows.
        """

    def _fit(self, table: CleanTable, validation: CleanTable | None, measured: CleanTable) -> None:
        self.validate_parameters()
        table, validation = self._split_training_rows(table, validation)
        self.selection_ = self.select_features(table, validation)
        self.features_ = self.selection_.names
        self._baseline_rows = table, validation
        vars(self).pop("baseline_", None)
        self._fit_recipe(measured, len(measured) - len(validation))

    def _split_training_rows(
        self, table: CleanTable, validation: CleanTable | None = None
    ) -> tuple[CleanTable, CleanTable]:
        """The training rows with all unmeasured rows, and the validation rows."""
        if validation is not None:
            return table, validation
        _, validation = split_validation(table.measured)
        return table[np.isnan(table.y) | (table.sol < validation.sol[0])], validation

    def validate_parameters(self) -> None:
        """Raise InputError if a parameter of the constructor has an invalid value."""
        if self.regressor not in REGRESSORS:
            raise InputError(f"regressor must be one of {', '.join(REGRESSORS)}, got {self.regressor!r}.")
        if self.loss not in LOSSES:
            raise InputError(f"loss must be one of {', '.join(LOSSES)}, got {self.loss!r}.")
        if not (isinstance(self.random_state, Integral) and self.random_state >= 0):
            raise InputError(f"random_state must be an integer of 0 or more, got {self.random_state!r}.")
        if not (isinstance(threshold := self.get_threshold(), Real) and 0 <= threshold <= 1):
            raise InputError(f"threshold must be a number from 0 to 1, got {threshold!r}.")
        if isinstance(self.features, str):
            raise InputError(f"features must be a list of column names, got the text {self.features!r}.")
        self.get_hyperparameters()

    def _get_input_columns(self) -> Sequence[str]:
        return self.features_

    def _apply_regressor(self, rows: pd.DataFrame, *, keep_weights: bool = True) -> RegressorResult:
        """Preprocess the features and run the ensemble, in parallel blocks of rows."""
        features = rows[self.features_]
        time = self.get_model_time(rows)

        def apply_to_block(block: slice) -> RegressorResult:
            inputs = self.preprocessor_.transform(features.iloc[block].to_numpy(float), time[block])
            output = self.ensemble_.predict(inputs.values)
            weights = output.selection_weights if keep_weights else np.empty((len(inputs.values), 0))
            return RegressorResult(output.values, weights, inputs.out_of_range, inputs.is_imputed)

        return RegressorResult(*map_row_blocks(apply_to_block, len(rows)))

    def _add_regressor_columns(
        self, predictions: pd.DataFrame, result: RegressorResult, impute_missing: bool
    ) -> pd.DataFrame:
        """Add `out_of_range` and the selection weights, and clear rows that lack a feature."""
        names = [f"weight_{name}" for name in self.features_[: result.selection_weights.shape[1]]]
        weights = pd.DataFrame(result.selection_weights.astype(float), predictions.index, names, copy=False)
        combined = pd.concat([predictions, weights], axis=1)
        if not impute_missing:
            combined.iloc[result.is_imputed] = np.nan
        combined.insert(predictions.shape[1], "out_of_range", result.out_of_range)
        return combined
