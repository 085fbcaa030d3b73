"""The `loader_module` of logged models. It is bundled with each of them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException

from ..exceptions import InputError
from ..models.base import Model
from ..models.quantiles import DEFAULT_QUANTILES
from ..serialization.storage import load_model


class InvalidRequestError(MlflowException, InputError):
    """MLflow's scoring server returns the message of an MlflowException, and of no other exception."""


class JsonSafeDataFrame(pd.DataFrame):
    """MLflow's scoring server serialises `to_dict` as JSON, which has null but no NaN."""

    def to_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self.astype(object).where(self.notna(), None).to_dict(*args, **kwargs)


class PyfuncModel:
    def __init__(self, model: Model) -> None:
        self.model = model

    def predict(self, table: Any, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        quantiles = (params or {}).get("quantiles", DEFAULT_QUANTILES)
        try:
            predictions = self.model.predict(_convert_to_dataframe(table), quantiles=quantiles)
        except InputError as error:
            raise InvalidRequestError.invalid_parameter_value(str(error)) from None
        return JsonSafeDataFrame(predictions) if predictions.isna().any(axis=None) else predictions


def _convert_to_dataframe(table: Any) -> pd.DataFrame:
    """JSON arrives as a list of rows, as a mapping of columns, or as the cells of one row."""
    if isinstance(table, pd.DataFrame):
        return table
    is_single_row = isinstance(table, dict) and not any(map(pd.api.types.is_list_like, table.values()))
    try:
        return pd.DataFrame(table, index=[0] if is_single_row else None)
    except (TypeError, ValueError) as error:
        raise InputError(f"The input is not a table: {error}") from None


def _load_pyfunc(path: str) -> PyfuncModel:
    """The function that MLflow's `loader_module` protocol requires."""
    return PyfuncModel(load_model(Path(path)))
