"""Logging the results of `train` and `evaluate`: a child run for each model, and its registration."""

import logging
import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
from mlflow.entities.model_registry import ModelVersion

from ..data.cleaning import CleanTable
from ..evaluation.holdout import HoldoutResult, ModelEvaluation
from ..exceptions import InputError
from ..plotting.wording import format_verdict
from .champion import NO_PREDICTIONS, QUANTILE_LEVELS, compute_pinball_loss
from .descriptions import build_range_table, format_loss_scale, format_model_card, format_scores
from .logged_model import format_model_params, log_model
from .markdown import Markdown, format_link, format_list, join_sentences
from .registry import format_announcement, register_version, select_alias, update_champion_aliases
from .runs import Artifacts, Run
from .store import defer_interrupts
from .stored_models import StoredModel, load_stored_model, log_model_inputs
from .versions import (
    VALIDATION_FILE,
    build_registered_name,
    format_champion_predictions_file,
    format_time_resolution,
    format_version_uri,
    get_champions,
    read_test_sols,
)

PARENT_METRIC_PATTERN = re.compile(r"(val|test|trained)_(mse|mae|r2|crps|coverage_80)")

logger = logging.getLogger(__name__)


def log_model_evaluation(
    parent: Run, evaluation: ModelEvaluation, files: Artifacts, stored: StoredModel | None = None
) -> Run:
    """Log one model's parameters, metrics and files to a child run. `stored` is the model of `evaluate`."""
    model = evaluation.model
    action = "evaluated" if stored else model.recipe
    with parent.open_child(f"{evaluation.name} {action} on {parent.get_dataset().name}") as child:
        params = format_model_params(model)
        if stored:
            params["model_uri"] = stored.uri
            log_model_inputs(child, [stored])
        child.log(params=params, metrics={**evaluation.metrics, **model.ensemble_.history})
        child.log_artifacts(files)
        model_note = f"Model: {stored.label}." if stored else ""
        child.describe(_format_held_out_scores(evaluation), model_note, format_loss_scale(model))
    return child


def log_holdout_result(parent: Run, result: HoldoutResult, files: Artifacts) -> Markdown:
    """Log the parent's files and metrics, with <model>_test_mse and so on. Return each model's scores."""
    metrics = dict(result.metrics)
    for name, evaluation in result.evaluations.items():
        prefix = re.sub(r"[^\w.-]+", "_", name)
        for key in filter(PARENT_METRIC_PATTERN.fullmatch, evaluation.metrics):
            metrics[f"{prefix}_{key}"] = evaluation.metrics[key]
    parent.log_metrics(metrics)
    parent.log_artifacts(files)
    return format_list(
        [f"{name}: {_format_held_out_scores(evaluation)}" for name, evaluation in result.evaluations.items()]
    )


def register_models(parent: Run, result: HoldoutResult, children: Mapping[str, Run]) -> Markdown:
    """Register each final model and let it challenge its champion. Return the verdicts, with links.

    No model is registered before all are completely logged.
    """
    model_uris = {
        name: log_model(evaluation.final_model, result.table, children[name])
        for name, evaluation in result.evaluations.items()
    }
    return format_list(
        [_register_model(result, name, children[name], uri) for name, uri in model_uris.items()]
    )


def _format_held_out_scores(evaluation: ModelEvaluation) -> str:
    scores = [
        format_scores(evaluation.metrics, evaluation.model.target, part) for part in ("test", "trained")
    ]
    return " ".join(filter(None, scores))


def _register_model(result: HoldoutResult, model_name: str, run: Run, model_uri: str) -> Markdown:
    evaluation = result.evaluations[model_name]
    model = evaluation.final_model
    dataset = run.get_dataset()
    name = build_registered_name(model.regressor, model.target, model.mission_)
    assert evaluation.validation_predictions is not None
    validation_rows = _select_compared_columns(evaluation.validation_predictions, "baseline")
    is_refit = model is not evaluation.model
    tags = {
        "simulated": str(dataset.is_simulated).lower(),
        "data_digest": dataset.digest,
        "mission": model.mission_,
        "target": model.target,
        "time_resolution": format_time_resolution(model.is_hourly_),
        "recipe": model.recipe,
        "refit": str(is_refit).lower(),
        "val_mse": repr(float(evaluation.metrics["val_mse"])),
        "val_pinball": repr(compute_pinball_loss(validation_rows)),
        "test_sols": f"{int(validation_rows['sol'].max()) + 1}-{int(result.table.sol.max())}",
    }

    files = {"ranges.csv": build_range_table(model), VALIDATION_FILE: validation_rows}
    champions = get_champions(name)
    champion = champions.get(select_alias(champions, tags["time_resolution"]))
    if champion and champion.tags.get("data_digest") != dataset.digest:
        sols = np.setdiff1d(validation_rows["sol"], read_test_sols(champion))
        files[format_champion_predictions_file(champion)] = _predict_with_champion(
            champion, result.table, sols
        )
    run.log_artifacts(files)

    baseline_verdict = format_verdict(result.compare_with_baselines(model_name), model.target)
    card = format_model_card(model, dataset, evaluation.metrics, baseline_verdict, is_refit)
    with defer_interrupts():
        version = register_version(name, model_uri, run.id, card, tags)
        challenge = update_champion_aliases(version)
    logger.info(format_announcement(version, challenge))
    link = format_link(f"{name} version {version.version}", f"#/models/{name}/versions/{version.version}")
    outcome = join_sentences(Markdown(f"{link}."), challenge.verdict)
    scores = join_sentences(
        _format_held_out_scores(evaluation),
        baseline_verdict,
        format_scores(evaluation.metrics, model.target, "val"),
    )
    run.describe(scores, outcome, format_loss_scale(model))
    return outcome


def _select_compared_columns(predictions: pd.DataFrame, extra_column: str) -> pd.DataFrame:
    """The complete rows, with a key that is rounded so that the table's file format does not matter."""
    key = pd.DataFrame(
        {
            "sol": predictions["sol"].astype(float),
            "lmst": predictions["lmst"].astype(float).round(3) if "lmst" in predictions else 12.0,
            "observed": predictions["observed"].astype("float32").astype(float),
        }
    )
    return key.join(predictions[[*QUANTILE_LEVELS, extra_column]]).dropna().reset_index(drop=True)


def _predict_with_champion(champion: ModelVersion, table: CleanTable, sols: np.ndarray) -> pd.DataFrame:
    """A champion of another table on these sols of this one. There are no rows if it does not apply."""
    table = table.measured[np.isin(table.measured.sol, sols)]
    try:
        model = load_stored_model(format_version_uri(champion)).model
        if not len(table) or (model.target, model.is_simulated_) != (table.target, table.is_simulated):
            return NO_PREDICTIONS
        predictions = model.predict(table).join(table.rows.filter(["sol", "lmst"]))
    except InputError:
        return NO_PREDICTIONS
    predictions = predictions.assign(
        observed=table.y, is_training_row=np.isin(table.sol, model.training_sols_)
    )
    return _select_compared_columns(predictions, "is_training_row")
