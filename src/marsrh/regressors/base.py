"""The interface of the four regressors, which see only standardised arrays."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from .config import RegressorConfig

type Parameters = dict[str, np.ndarray]
type History = dict[str, list[float]]  # loss curves, by epoch or boosting round


class Dataset(NamedTuple):
    """Features of shape (row_count, feature_count) and a target of shape (row_count,)."""

    x: np.ndarray
    y: np.ndarray


class RegressorOutput(NamedTuple):
    """Predictions of shape (row_count, output_count) and weights of shape (row_count, feature_count or 0)."""

    values: np.ndarray
    selection_weights: np.ndarray


@dataclass(frozen=True)
class FitTask:
    """One fit, with one output for each of `losses`."""

    config: RegressorConfig
    losses: tuple[str, ...]
    train: Dataset
    validation: Dataset | None = None  # for early stopping
    iteration_count: int | None = None  # epochs or boosting rounds; by default the maximum
    epoch_row_count: int | None = None  # rows sampled for each epoch; by default all


class FitResult(NamedTuple):
    """Fitted parameters, and the curves "train" and, with a validation set, "val"."""

    parameters: Parameters
    history: History


class Regressor(Protocol):
    """A fitted regressor, built from the parameters that `fit` returns."""

    def __init__(self, parameters: Parameters) -> None: ...

    @staticmethod
    def fit(task: FitTask) -> FitResult: ...

    def predict(self, x: np.ndarray) -> RegressorOutput: ...
