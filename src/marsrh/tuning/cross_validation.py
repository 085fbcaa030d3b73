"""Cross-validation on blocks of whole sols: the rows that a search may use, and the score of one fold."""

import math
import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data.cleaning import CleanTable, TableLike, clean_table
from ..data.splits import assign_folds, split_holdout
from ..exceptions import ConvergenceError
from ..models.base import clone_model
from ..models.regression import RegressionModel, RegressionProblem

FOLD_COUNT = 5


@dataclass(frozen=True)
class TuningData:
    """All that a worker needs besides the model."""

    problem: RegressionProblem
    folds: np.ndarray  # each row's fold, from 0


class FoldScore(NamedTuple):
    mse: float  # in the target's unit squared; NaN if the fit diverged
    seconds: float


def select_tuning_rows(model: RegressionModel, table: TableLike) -> tuple[CleanTable, list[str]]:
    """Return the training and validation rows of the holdout split, and the features that `train` selects."""
    table = clean_table(table, target=model.target)
    holdout = split_holdout(table)
    features = model.select_features(holdout.train, holdout.validation).names
    return table.measured[: len(holdout.train) + len(holdout.validation)], features


def build_tuning_data(model: RegressionModel, rows: CleanTable, features: list[str]) -> TuningData:
    """Build the regression problem that `model.fit` would solve on `rows`, and assign the folds."""
    problem = clone_model(model, features=features).prepare_regression(rows)  # a sample of a large table
    return TuningData(problem, assign_folds(np.floor(problem.time), FOLD_COUNT))


def split_fold(folds: np.ndarray, fold: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the indices of the rows that train a fold's regressor, stop it early, and score it."""
    is_scored = folds == fold
    is_validation = folds == (fold - 1) % FOLD_COUNT
    is_train = ~is_scored & ~is_validation
    return np.flatnonzero(is_train), np.flatnonzero(is_validation), np.flatnonzero(is_scored)


def score_fold(data: TuningData, model: RegressionModel, fold: int) -> FoldScore:
    """Fit the regressor of `model` without `fold`, and score it there. Uses no file and no store."""
    start_time = time.perf_counter()
    problem = data.problem
    train_indices, validation_indices, scored_indices = split_fold(data.folds, fold)
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            ensemble = model.fit_regressor(problem, train_indices, validation_indices)
            outputs = ensemble.predict_point(problem.x[scored_indices])
            predictions = problem.inverse_transform(outputs, scored_indices)
            mse = float(np.mean((predictions - problem.observed[scored_indices]) ** 2))
    except ConvergenceError:
        mse = math.nan
    return FoldScore(mse if math.isfinite(mse) else math.nan, time.perf_counter() - start_time)
