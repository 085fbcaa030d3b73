"""The scores of one fitted model on held-out rows."""

import logging
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from ..data.cleaning import CleanTable
from ..data.columns import SOLAR_FEATURES
from ..data.sampling import sample_row_indices
from ..data.splits import Holdout
from ..models.base import Model, clone_model
from ..models.regression import RegressionModel
from .breakdown import compute_breakdown
from .metrics import compute_run_metrics
from .predictions import build_predictions, predict_for_scoring

type Part = Literal["test", "trained"]

MAX_SEED_STD_ROWS = 2_000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelEvaluation:
    """One fitted model and its scores."""

    name: str
    model: RegressionModel
    final_model: RegressionModel  # the one to store: `model`, or its refit on all rows
    part: Part  # "trained" if the models have seen every scored row
    scored: CleanTable
    training: CleanTable  # for explanations; the scored rows if the training rows are unknown
    predictions: pd.DataFrame  # indexed like `scored.rows`, with any selection weights
    breakdown: pd.DataFrame
    metrics: dict[str, float]
    validation_predictions: pd.DataFrame | None = None  # out of sample, with the climatology's as `baseline`


def evaluate_model(name: str, model: RegressionModel, scored: CleanTable, part: Part) -> ModelEvaluation:
    """Score a fitted model, and its regressor alone, on measured rows."""
    predictions = predict_for_scoring(name, model, scored)
    regressor_errors = model.predict_regressor(scored).to_numpy() - scored.y
    metrics = compute_run_metrics(predictions, part) | {
        "learner_share": model.regressor_weight_,
        f"{part}_regressor_mse": np.mean(regressor_errors**2),
        "rows_out_of_range": predictions["out_of_range"].sum(),
        f"imputed_{part}_row_count": scored.rows[model.features_].isna().any(axis=1).sum(),
    }
    breakdown = compute_breakdown(predictions, scored.target).drop(columns="model")
    return ModelEvaluation(name, model, model, part, scored, scored, predictions, breakdown, metrics)


def evaluate_new_model(name: str, model: RegressionModel, holdout: Holdout) -> ModelEvaluation:
    """Score a model that was fitted on `holdout`, on its validation and test rows."""
    assert model.baseline_ is not None
    baseline = model.baseline_.predict(holdout.validation, observations=holdout.train)["prediction"]
    validation = build_predictions(name, holdout.validation, model.validation_predictions_)
    validation_metrics = compute_run_metrics(validation, "val")
    logger.info("Fitted %s: validation MSE %.4g", name, validation_metrics["val_mse"])
    evaluation = evaluate_model(name, model, holdout.test, "test")
    return replace(
        evaluation,
        training=holdout.train,
        metrics=evaluation.metrics | validation_metrics,
        validation_predictions=validation.assign(baseline=baseline),
    )


def fit_on_solar_features(
    name: str, model: RegressionModel, features: list[str], holdout: Holdout
) -> ModelEvaluation:
    """Fit a clone of `model` on the solar features instead of `features`, and score it on the test rows."""
    solar_features = [column for column in SOLAR_FEATURES if column in holdout.train.rows]
    solar_features.remove("mars_year")
    # Constant columns keep the input's shape, so that the network's training step is not compiled again.
    constants = {f"constant {index}": 0.0 for index in range(len(features) - len(solar_features))}
    train, validation, test = (
        replace(table, rows=table.rows.assign(**constants))
        for table in (holdout.train, holdout.validation, holdout.test)
    )
    model = clone_model(model, features=[*solar_features, *constants]).fit(train, validation=validation)
    return evaluate_model(name, model, test, "test")


def compute_member_mse_sem(evaluation: ModelEvaluation) -> float:
    """Return the standard error of the MSE across ensemble members, as the effect of another seed."""
    model = evaluation.model
    members = model.ensemble_.split_members()
    if len(members) < 2:
        return 0.0
    sample = evaluation.scored[sample_row_indices(evaluation.scored.time, MAX_SEED_STD_ROWS)]
    x = model.get_feature_matrix(sample)
    points = model.build_output_function(sample)(np.array([member.predict_point(x) for member in members]))
    return float(pd.Series(np.mean((points - sample.y) ** 2, axis=1)).sem())


def is_training_sol(model: Model, table: CleanTable) -> np.ndarray:
    """Return whether `model` has seen each row's sol. Another mission or a simulation has other sols."""
    is_same_record = (model.mission_, model.is_simulated_) == (table.mission.name, table.is_simulated)
    return is_same_record & np.isin(table.sol, model.training_sols_)
