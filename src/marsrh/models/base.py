"""The interface of every model, baselines included: parameters, `fit`, `predict` and input checks."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any, Self

import numpy as np
import pandas as pd

from ..data.cleaning import CleanTable, TableLike, clean_table, concatenate_tables
from ..data.schema import add_solar_features, get_mission, get_time, is_hourly
from ..data.splits import SUFFICIENT_OBSERVATIONS, has_sufficient_observations
from ..data.validation import validate_table
from ..exceptions import InputError
from ..mars.missions import MISSIONS
from ..parallel import limit_blas_threads
from .quantiles import DEFAULT_QUANTILES, format_quantile_name, validate_quantiles


class Model(ABC):
    """A model of one column of a table. Subclasses are dataclasses whose fields are the parameters."""

    target: str
    mission_: str
    is_hourly_: bool
    is_simulated_: bool
    training_sols_: np.ndarray
    _is_transfer_allowed = False

    @property
    @abstractmethod
    def name(self) -> str:
        """The label of this model in tables and figures."""

    @property
    def is_fitted(self) -> bool:
        return hasattr(self, "training_sols_")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's parameters, as a scikit-learn estimator does."""
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    def set_params(self, **params: Any) -> Self:
        """Set parameters of the constructor, as a scikit-learn estimator does."""
        valid_names = list(self.get_params())
        if unknown_names := [name for name in params if name not in valid_names]:
            raise InputError(
                f"{type(self).__name__} has no parameter '{unknown_names[0]}'. Valid: {valid_names}."
            )
        vars(self).update(params)
        return self

    def fit(self, table: TableLike, *, validation: TableLike | None = None) -> Self:
        """Fit the model to the measured rows of a table.

        Parameters
        ----------
        table : DataFrame
            The time, the target and any features. Rows without a target are not trained on.
        validation : DataFrame, optional
            Later rows for early stopping and calibration. By default, the last quarter of the measured rows.

        Returns
        -------
        Self
        """
        table = clean_table(table, target=self.target)
        table.require_target()
        if validation is not None:
            validation = clean_table(validation, target=self.target, source="validation").measured
        measured = table.measured if validation is None else concatenate_tables([table.measured, validation])
        if not _can_fit(measured, validation):
            raise InputError(
                f"{table.source} has too few measurements: column '{self.target}' has {len(measured):,} "
                f"values, and fitting a model needs {SUFFICIENT_OBSERVATIONS}."
            )
        if validation is not None and not (np.diff(measured.time) >= 0).all():
            raise InputError("validation must hold only rows that are later than those of table.")
        self.mission_ = measured.mission.name
        self.is_hourly_ = measured.is_hourly
        self.is_simulated_ = measured.is_simulated
        with limit_blas_threads():
            self._fit(table, validation, measured)
        self.training_sols_ = np.unique(measured.sol)
        return self

    def predict(
        self,
        table: TableLike,
        *,
        observations: TableLike | None = None,
        quantiles: Iterable[float] = DEFAULT_QUANTILES,
        impute_missing: bool = False,
    ) -> pd.DataFrame:
        """Predict the target at the times of a table.

        Parameters
        ----------
        table : DataFrame
            The time and the model's features. A target column in it is not used.
        observations : DataFrame, optional
            Measurements to condition on, for a model that can. By default, the training rows.
        quantiles : sequence of float, default (0.1, 0.9)
            Levels in (0, 1).
        impute_missing : bool, default False
            Whether a missing feature takes its climatological value. Otherwise its row's prediction is NaN.

        Returns
        -------
        DataFrame
            With the index of `table`: `prediction` and a column for each quantile (`p10`, `p2.5`), in the
            target's unit. A model with features adds `out_of_range`, and a VSN `weight_<feature>`.
        """
        levels = validate_quantiles(quantiles)
        rows = self.parse_rows(table)
        with limit_blas_threads():
            return self._predict(rows, self.parse_observations(observations), levels, impute_missing)

    def allow_transfer(self) -> Self:
        """Return a copy that accepts the rows of another mission."""
        model = copy.copy(self)
        model._is_transfer_allowed = True
        return model

    def check_table_compatibility(self, rows: pd.DataFrame, source: str) -> None:
        """Raise InputError if the validated `rows` have another mission or time resolution than the model."""
        mission = get_mission(rows).name
        if mission != self.mission_ and not self._is_transfer_allowed:
            raise InputError(
                f"Mission mismatch: the model was fitted on {self.mission_}, but {source} is of {mission}. "
                f"Only `evaluate` scores such a transfer. If these are {self.mission_}'s sols, say so with "
                "the column or option `mission`."
            )
        if self.is_hourly_ and not is_hourly(rows):
            raise InputError(
                f"Time resolution mismatch: the model was fitted on hourly data, but {source} has no time of "
                "day. Add a column 'lmst' or 'utc'."
            )
        if is_hourly(rows) and not self.is_hourly_:
            raise InputError(
                f"Time resolution mismatch: the model was fitted on daily data, but {source} is hourly. "
                "Remove the time of day if the rows are daily values, or fit a model on hourly data."
            )

    def parse_rows(self, table: TableLike) -> pd.DataFrame:
        """Return the validated rows to predict, with solar features. A DataFrame keeps its rows and index."""
        if not self.is_fitted:
            raise InputError(f"This {type(self).__name__} is not fitted. Call `fit` first.")
        if isinstance(table, CleanTable):
            self.check_table_compatibility(table.rows, table.source)
            return table.rows
        rows = validate_table(table, target=self.target, columns=self._get_input_columns())
        self.check_table_compatibility(rows, "table")
        return add_solar_features(rows)

    def parse_observations(self, observations: TableLike | None) -> CleanTable | None:
        """Return the measured rows of `observations`, checked against the model."""
        if observations is None:
            return None
        measured = clean_table(observations, target=self.target, source="observations").measured
        if len(measured):
            self.check_table_compatibility(measured.rows, measured.source)
        return measured

    def get_model_time(self, rows: pd.DataFrame) -> np.ndarray:
        """Return the time in sols on the model's clock. Other missions keep their season and local time."""
        return get_time(rows) + get_mission(rows).landing_sol_date - MISSIONS[self.mission_].landing_sol_date

    def _get_input_columns(self) -> Sequence[str] | None:
        """The columns that `predict` reads besides the time. None stands for all."""
        return ()

    @abstractmethod
    def _fit(self, table: CleanTable, validation: CleanTable | None, measured: CleanTable) -> None:
        """Set the fitted attributes. `measured` holds the measured rows of `table` and `validation`."""

    @abstractmethod
    def _predict(
        self,
        rows: pd.DataFrame,
        observations: CleanTable | None,
        levels: tuple[float, ...],
        impute_missing: bool,
    ) -> pd.DataFrame:
        """Return the result of `predict` for validated arguments."""


def _can_fit(measured: CleanTable, validation: CleanTable | None) -> bool:
    """A split that the caller has made, such as the smallest holdout, needs only rows on both sides."""
    if validation is None:
        return has_sufficient_observations(measured)
    return 0 < len(validation) < len(measured)


def clone_model[M: Model](model: M, **params: Any) -> M:
    """Return an unfitted model with the parameters of `model`, overridden by `params`."""
    return type(model)(**model.get_params()).set_params(**params)


def build_prediction_table(
    point: np.ndarray, quantile_values: np.ndarray, levels: Sequence[float], index: pd.Index
) -> pd.DataFrame:
    """Return the columns `prediction`, `p10` and so on. `quantile_values` is (rows, levels)."""
    columns = ["prediction", *map(format_quantile_name, levels)]
    return pd.DataFrame(np.column_stack([point, quantile_values]), index, columns, copy=False)
