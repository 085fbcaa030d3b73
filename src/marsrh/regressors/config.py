"""Hyperparameters of the regressors: defaults, valid ranges and validation. Imports nothing heavy."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

from ..exceptions import InputError

type Hyperparameters = dict[str, float]

_NETWORK_DEFAULTS: Hyperparameters = {
    "batch_size": 256,
    "learning_rate": 0.01,
    "dropout": 0.0,
    "max_epochs": 60,
    "patience": 5,
    "members": 1,
}
# From searches on the hourly REMS record, under the recipes `best` and `paper` respectively.
DEFAULT_HYPERPARAMETERS: dict[str, Hyperparameters] = {
    "vsn": {"encoding_size": 16} | _NETWORK_DEFAULTS,
    "linear": {},
    "mlp": {"mlp_dimension": 128} | _NETWORK_DEFAULTS,
    "xgboost": {"eta": 0.3, "max_depth": 5, "min_child_weight": 10.0, "subsample": 0.5},
}
PAPER_HYPERPARAMETERS: dict[str, Hyperparameters] = DEFAULT_HYPERPARAMETERS | {
    "mlp": DEFAULT_HYPERPARAMETERS["mlp"] | {"learning_rate": 0.001},
    "xgboost": {"eta": 0.1, "max_depth": 7, "min_child_weight": 1.0, "subsample": 0.9},
}
REGRESSORS = tuple(DEFAULT_HYPERPARAMETERS)


@dataclass(frozen=True)
class HyperparameterSpec:
    """The type, help text and valid range of a hyperparameter. The limits are named as in pydantic."""

    type: type[int] | type[float]
    help: str
    ge: float | None = None
    gt: float | None = None
    le: float | None = None
    lt: float | None = None

    def contains(self, value: float) -> bool:
        """Return whether `value` is finite, within the limits and, for the type `int`, integral."""
        return (
            math.isfinite(value)
            and value == self.type(value)
            and (self.ge is None or value >= self.ge)
            and (self.gt is None or value > self.gt)
            and (self.le is None or value <= self.le)
            and (self.lt is None or value < self.lt)
        )

    def format_range(self) -> str:
        """Return the valid values as text, such as "an integer >= 2 and <= 512"."""
        limits = {">=": self.ge, ">": self.gt, "<=": self.le, "<": self.lt}
        conditions = [f"{operator} {limit}" for operator, limit in limits.items() if limit is not None]
        return f"{'an integer' if self.type is int else 'a number'} {' and '.join(conditions)}"


HYPERPARAMETER_SPECS = {
    "encoding_size": HyperparameterSpec(int, "VSN: width of every layer", ge=2, le=512),
    "mlp_dimension": HyperparameterSpec(int, "MLP: width of the hidden layers", ge=1, le=2048),
    "batch_size": HyperparameterSpec(int, "networks: rows per step", ge=1, le=16_384),
    "learning_rate": HyperparameterSpec(float, "networks: Adam's step size", gt=0),
    "dropout": HyperparameterSpec(float, "networks: dropout rate", ge=0, lt=1),
    "max_epochs": HyperparameterSpec(int, "networks: maximum number of epochs", ge=1, le=100_000),
    "patience": HyperparameterSpec(int, "networks: epochs without improvement to stop at", ge=1, le=100_000),
    "members": HyperparameterSpec(int, "networks: ensemble members per fit", ge=1, le=32),
    "eta": HyperparameterSpec(float, "XGBoost: step size", gt=0, le=1),
    "max_depth": HyperparameterSpec(int, "XGBoost: maximum tree depth", ge=1, le=16),
    "min_child_weight": HyperparameterSpec(float, "XGBoost: minimum rows in a leaf", ge=0),
    "subsample": HyperparameterSpec(float, "XGBoost: fraction of the rows per tree", gt=0, le=1),
}


def validate_hyperparameters(name: str, values: Mapping[str, object]) -> Hyperparameters:
    """Check a regressor's name and hyperparameters, and convert each value to its declared type.

    Parameters
    ----------
    name : str
        One of `REGRESSORS`.
    values : mapping
        Any subset of that regressor's hyperparameters.

    Returns
    -------
    dict
        The same keys. Defaults are not added.
    """
    if name not in REGRESSORS:
        raise InputError(f"regressor={name!r} is not valid: choose from {', '.join(REGRESSORS)}.")
    if not isinstance(values, Mapping):
        raise InputError(f"hyperparameters={values!r} is not valid: it must be a dict of names and values.")
    validated: Hyperparameters = {}
    for key, value in values.items():
        if key not in DEFAULT_HYPERPARAMETERS[name]:
            valid_keys = ", ".join(DEFAULT_HYPERPARAMETERS[name]) or "none"
            raise InputError(f"{key} does not apply to {name}. Valid hyperparameters: {valid_keys}.")
        spec = HYPERPARAMETER_SPECS[key]
        if isinstance(value, bool) or not isinstance(value, Real) or not spec.contains(float(value)):
            raise InputError(f"{key}={value!r} is not valid: it must be {spec.format_range()}.")
        validated[key] = spec.type(float(value))
    return validated


@dataclass(frozen=True)
class RegressorConfig:
    """Everything that a fit needs besides its rows.

    Attributes
    ----------
    name : str
        One of `REGRESSORS`.
    hyperparameters : dict
        A value for each of that regressor's hyperparameters.
    random_state : int
        Seeds balancing, initial parameters, shuffling and dropout.
    clip_inputs : bool
        Ignore outliers when scaling, and clip inputs near the training range.
    average_parameters : bool
        Networks: use the running average of the parameters (Polyak averaging).
    guide_selection_weights : bool
        VSN: add an auxiliary loss that ties the selection weights to permutation effects.
    limit_epoch_rows : bool
        With a validation set: bound the rows per epoch and the rows that early stopping evaluates.
    balance_bin_edges : tuple of float, optional
        Resample equally many rows from each of these target bins. The outer bins are open.
    """

    name: str
    hyperparameters: Hyperparameters
    random_state: int = 0
    clip_inputs: bool = False
    average_parameters: bool = False
    guide_selection_weights: bool = False
    limit_epoch_rows: bool = False
    balance_bin_edges: tuple[float, ...] | None = None
