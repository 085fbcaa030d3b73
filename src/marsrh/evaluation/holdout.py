"""Scores on held-out rows: of new models (`run_holdout`), and of fitted ones (`evaluate_models`)."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..data.cleaning import CleanTable, TableLike, clean_table
from ..data.columns import SOLAR_FEATURES
from ..data.splits import Holdout, has_sufficient_observations, split_holdout
from ..exceptions import InputError
from ..features.selection import FeatureSelection
from ..models.base import Model, clone_model
from ..models.baselines import ClimatologyBaseline, MCDHumidityBaseline
from ..models.regression import RegressionModel
from ..parallel import open_thread_pool
from ..regressors.balancing import compute_bin_edges, summarize_balancing
from .breakdown import compute_breakdown
from .comparison import BASELINE_NAMES, compare_models
from .metrics import compute_run_metrics
from .model_evaluation import (
    ModelEvaluation,
    Part,
    compute_member_mse_sem,
    evaluate_model,
    evaluate_new_model,
    fit_on_solar_features,
    is_training_sol,
)
from .predictions import concatenate_predictions, predict_for_scoring
from .selection import get_common_target, select_shared_features

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SolarAblation:
    """The reference model, fitted again on the solar features alone."""

    name: str  # its row in the comparison
    seed_std: float  # of its difference in MSE from the reference, across seeds


@dataclass(frozen=True)
class HoldoutResult:
    """The scores of models and baselines on the same rows."""

    table: CleanTable
    scored: CleanTable
    part: Part
    evaluations: dict[str, ModelEvaluation]
    predictions: pd.DataFrame
    comparison: pd.DataFrame  # `compare_models`, with `regressor_weight` and `regressor_mse` (of it alone)
    breakdown: pd.DataFrame
    metrics: dict[str, float]  # row counts and the baselines' scores
    holdout: Holdout | None = None
    selection: FeatureSelection | None = None
    balance: pd.DataFrame | None = None
    solar_ablation: SolarAblation | None = None
    trained_comparison: pd.DataFrame | None = None  # on rows that are scored apart, because models saw them
    caveats: dict[str, str] = field(default_factory=dict)

    @property
    def target(self) -> str:
        return self.table.target

    def compare_with_baselines(self, name: str) -> pd.DataFrame:
        """Return the comparison of the baselines with the model `name` as the reference."""
        is_included = self.predictions["model"].isin([name, *BASELINE_NAMES])
        return compare_models(self.predictions[is_included], reference=name)


def run_holdout(
    models: Mapping[str, RegressionModel],
    table: TableLike,
    *,
    refit: bool = False,
    on_evaluation: Callable[[ModelEvaluation], object] | None = None,
) -> HoldoutResult:
    """Fit models on the first 80 % of the measured rows, and score them and the baselines on the rest.

    Parameters
    ----------
    models : mapping of str to RegressionModel
        Unfitted models of one target, by name. They are cloned.
    table : DataFrame
    refit : bool, default False
        Whether each `final_model` is fitted again on all rows, after scoring.
    on_evaluation : callable, optional
        Called with each ModelEvaluation as it is ready, in the calling thread, while other fits continue.

    Returns
    -------
    HoldoutResult
    """
    table = clean_table(table, target=get_common_target(models, RegressionModel))
    holdout = split_holdout(table)
    selections = select_shared_features(models, holdout.train, holdout.validation)
    reference = _choose_reference(models)
    features = selections[reference].names
    for label, rows in (
        ("Training", holdout.train),
        ("Validation", holdout.validation),
        ("Test", holdout.test),
    ):
        logger.info("%s rows: %s, sols %d to %d", label, f"{len(rows):,}", rows.sol[0], rows.sol[-1])
    logger.info("Fitting %s on %s", ", ".join(models), ", ".join(features))

    def fit_and_evaluate(name: str) -> ModelEvaluation:
        model = clone_model(models[name], features=selections[name].names)
        evaluation = evaluate_new_model(
            name, model.fit(holdout.train, validation=holdout.validation), holdout
        )
        return replace(evaluation, final_model=model.refit(table.measured)) if refit else evaluation

    ablation_name = f"{reference}, solar features only"
    has_ablation = models[reference].recipe == "best" and not set(features) <= set(SOLAR_FEATURES)
    with open_thread_pool() as executor:
        futures = {name: executor.submit(fit_and_evaluate, name) for name in models}
        if has_ablation:
            ablated = executor.submit(
                fit_on_solar_features, ablation_name, models[reference], features, holdout
            )
        for future in as_completed(futures.values()):
            evaluation = future.result()
            if on_evaluation:
                on_evaluation(evaluation)
        evaluations = {name: future.result() for name, future in futures.items()}
        ablations = [ablated.result()] if has_ablation else []

    model = evaluations[reference].model
    result = _build_result(table, evaluations, model.baseline_, ablations)
    metrics = result.metrics | {
        "rows_train": len(holdout.train),
        "rows_val": len(holdout.validation),
        "rows_test": len(holdout.test),
    }
    solar_ablation = None
    if ablations:
        seed_std = math.hypot(*map(compute_member_mse_sem, [evaluations[reference], *ablations]))
        solar_ablation = SolarAblation(ablation_name, seed_std)
        metrics["solar_features_test_mse"] = ablations[0].metrics["test_mse"]
    balance = None
    if model.get_balance():
        bin_edges = compute_bin_edges(holdout.train.y, table.target)
        balance = summarize_balancing(holdout.train.y, bin_edges, model.random_state)
        metrics |= {f"distinct_rows_bin_{index}": count for index, count in enumerate(balance["distinct"], 1)}
    return replace(
        result,
        metrics=metrics,
        holdout=holdout,
        selection=selections[reference],
        balance=balance,
        solar_ablation=solar_ablation,
    )


def evaluate_models(
    models: Mapping[str, RegressionModel],
    table: TableLike,
    *,
    on_evaluation: Callable[[ModelEvaluation], object] | None = None,
) -> HoldoutResult:
    """Score fitted models and the baselines on the measured rows of a table.

    Rows on sols that any model has seen are scored apart, as `trained_*`. Models of another mission are
    accepted, and `caveats` calls that a transfer.

    Parameters
    ----------
    models : mapping of str to RegressionModel
        Fitted models of one target, by name.
    table : DataFrame
    on_evaluation : callable, optional
        Called with each ModelEvaluation as it is ready.

    Returns
    -------
    HoldoutResult
    """
    table = clean_table(table, target=get_common_target(models, RegressionModel))
    table.require_target()
    measured = table.measured
    if not len(measured):
        raise InputError(f"{table.source} has no row with a value of '{table.target}'.")
    models = {name: model.allow_transfer() for name, model in models.items()}
    is_seen = np.zeros(len(measured), bool)
    for model in models.values():
        model.check_target_unit(measured)
        is_seen |= is_training_sol(model, measured)
    caveats = _log_caveats(list(models.values()), measured, is_seen)
    seen = measured[is_seen]
    part: Part = "trained" if is_seen.all() else "test"
    scored = measured if is_seen.all() else measured[~is_seen]

    evaluations = {}
    trained_predictions = []
    for name, model in models.items():
        evaluations[name] = evaluate_model(name, model, scored, part)
        if part == "test" and len(seen):
            trained_predictions.append(predict_for_scoring(name, model, seen))
            evaluations[name].metrics.update(compute_run_metrics(trained_predictions[-1], "trained"))
        if on_evaluation:
            on_evaluation(evaluations[name])

    result = _build_result(table, evaluations, _choose_climatology(list(models.values()), seen))
    trained_comparison = None
    if trained_predictions:
        stacked = concatenate_predictions(trained_predictions)
        trained_comparison = compare_models(stacked, reference=_choose_reference(models))
    metrics = result.metrics | {"rows_trained": len(seen), "rows_test": len(measured) - len(seen)}
    return replace(result, metrics=metrics, trained_comparison=trained_comparison, caveats=caveats)


def _choose_reference(models: Mapping[str, RegressionModel]) -> str:
    """The first VSN, or else the first model."""
    return max(models, key=lambda name: models[name].regressor == "vsn")


def _build_result(
    table: CleanTable,
    evaluations: dict[str, ModelEvaluation],
    climatology: Model | None,
    ablations: Sequence[ModelEvaluation] = (),
) -> HoldoutResult:
    """Add the baselines, and compare."""
    reference = evaluations[_choose_reference({name: value.model for name, value in evaluations.items()})]
    scored, part = reference.scored, reference.part
    scored_models = [*evaluations.values(), *ablations]
    baselines = {"baseline": climatology, "mcd_humidity": MCDHumidityBaseline(table.target)}
    tables = [evaluation.predictions for evaluation in scored_models]
    breakdowns = {evaluation.name: evaluation.breakdown for evaluation in scored_models}
    metrics: dict[str, float] = {"rows_left_out_empty_target": np.isnan(table.y).sum()}
    for prefix, baseline in baselines.items():
        if baseline and len(baseline_predictions := predict_for_scoring(baseline.name, baseline, scored)):
            tables.append(baseline_predictions)
            breakdown = compute_breakdown(baseline_predictions, table.target)
            breakdowns[baseline.name] = breakdown.drop(columns="model")
            scores = compute_run_metrics(baseline_predictions, f"{prefix}_{part}")
            metrics |= {key: value for key, value in scores.items() if key.endswith(("_mse", "_crps"))}
    predictions = concatenate_predictions(tables)
    model_metrics = pd.DataFrame({evaluation.name: evaluation.metrics for evaluation in scored_models}).T
    comparison = compare_models(predictions, reference=reference.name).assign(
        regressor_weight=model_metrics["learner_share"], regressor_mse=model_metrics[f"{part}_regressor_mse"]
    )
    breakdown = pd.concat(breakdowns, names=["model", None]).reset_index("model").reset_index(drop=True)
    return HoldoutResult(table, scored, part, evaluations, predictions, comparison, breakdown, metrics)


def _log_caveats(models: list[RegressionModel], measured: CleanTable, is_seen: np.ndarray) -> dict[str, str]:
    """Warn of training rows and of a transfer between missions, and return the messages by heading."""
    overlap = (
        f"{is_seen.sum():,} of {len(is_seen):,} rows lie on sols that a model was trained or validated on"
    )
    if is_seen.any():
        overlap += ". No score here is a test." if is_seen.all() else ", and are scored apart."
        logger.warning(overlap)
    caveats = {"Overlap with training": overlap}
    if others := sorted({model.mission_ for model in models} - {measured.mission.name}):
        caveats["Transfer"] = (
            f"This scores a transfer, from {' and '.join(others)} to {measured.mission.name}."
        )
        logger.warning(caveats["Transfer"])
    return caveats


def _choose_climatology(models: list[RegressionModel], seen: CleanTable) -> ClimatologyBaseline | None:
    """That of the model with the latest training sols. Format 1 stores none, so the seen rows give one."""
    candidates = [
        ((model.training_sols_[-1], len(model.training_sols_), baseline.coefficients_.sum()), baseline)
        for model in models
        if (baseline := model.baseline_)
    ]  # the coefficients break ties, so that the order of the models plays no part
    if candidates:
        return max(candidates, key=lambda candidate: candidate[0])[1].allow_transfer()
    return ClimatologyBaseline(seen.target).fit(seen) if has_sufficient_observations(seen) else None
