"""The artifacts of `train` and `evaluate`, built in memory: tables, rendered figures and the report."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure

from ..evaluation.comparison import get_reference_model
from ..evaluation.holdout import HoldoutResult, ModelEvaluation
from ..inspection.explanation import explain_model
from . import explanation as explanation_plots
from .measurements import get_uncertainty_column, plot_measurements
from .metrics import plot_breakdown, plot_comparison
from .predictions import plot_predictions, plot_sols
from .report import ReportContent, render_report
from .selection import plot_feature_pruning, plot_feature_selection
from .style import RenderedFigure, add_simulated_label, render_figure
from .wording import ROW_DESCRIPTIONS, format_finding, format_solar_ablation

type Files = dict[str, pd.DataFrame | bytes | str]  # by relative path; a DataFrame's index is not written


@dataclass(frozen=True)
class ModelArtifacts:
    """One model's tables and figures, by file stem."""

    tables: dict[str, pd.DataFrame]
    figures: dict[str, RenderedFigure]

    @property
    def files(self) -> Files:
        """The artifacts of the model's own run."""
        return _list_files(self.tables, self.figures)


@dataclass(frozen=True)
class RunArtifacts:
    """The artifacts of the parent run, and those of each model's run."""

    files: Files
    model_files: dict[str, Files]


def render_figure_files(figures: Mapping[str, Figure]) -> Files:
    """Render each figure as `figures/<name>.png` and `figures/<name>.pdf`."""
    return _list_files({}, {name: render_figure(figure) for name, figure in figures.items()})


def build_model_artifacts(evaluation: ModelEvaluation) -> ModelArtifacts:
    """Tabulate and plot one model's predictions and, for a VSN, its explanation.

    Parameters
    ----------
    evaluation : ModelEvaluation

    Returns
    -------
    ModelArtifacts
    """
    model = evaluation.model
    target = model.target
    predictions = evaluation.predictions
    rows = predictions.join(evaluation.scored.rows.filter([get_uncertainty_column(target)]))
    tables = {
        f"{evaluation.part}_predictions": predictions.drop(columns="model").rename(
            columns={"observed": target}
        ),
        "breakdown": evaluation.breakdown,
    }
    figures = {
        "fig5_scatter": plot_predictions(rows, target=target),
        "fig6_sols": plot_sols(rows, target=target),
    }
    if model.regressor == "vsn":
        explanation = explain_model(model, evaluation.scored, predictions, evaluation.training)
        tables |= explanation.tables
        figures |= {
            "fig7a_weights": explanation_plots.plot_selection_weights(explanation),
            "fig7b-e_weights": explanation_plots.plot_weights_by_value(
                evaluation.scored, predictions, target=target
            ),
            "importance": explanation_plots.plot_importance(explanation),
            "weights_by_time": explanation_plots.plot_weights_by_time(explanation),
            "responses": explanation_plots.plot_local_effects(explanation),
        }
    return ModelArtifacts(tables, _render_figures(figures, evaluation.scored.is_simulated))


def build_holdout_artifacts(
    result: HoldoutResult,
    model_artifacts: Mapping[str, ModelArtifacts] | None = None,
    *,
    title: str,
    facts: Mapping[str, str],
    command: str,
) -> RunArtifacts:
    """Build every table and figure of a holdout evaluation, and `report.html`.

    Parameters
    ----------
    result : HoldoutResult
    model_artifacts : mapping of str to ModelArtifacts, optional
        Those that are already built, by model name.
    title : str
        The report's heading.
    facts : mapping of str to str
        Entries of the report's data section that `result` does not hold, such as the run's ID.
    command : str
        The command line that repeats the run.

    Returns
    -------
    RunArtifacts
    """
    built = model_artifacts or {}
    artifacts_by_model = {
        name: built.get(name) or build_model_artifacts(evaluation)
        for name, evaluation in result.evaluations.items()
    }
    tables = _collect_tables(result)
    figures = _render_figures(_plot_result(result, tables), result.table.is_simulated)
    directories = _assign_directories(result)
    report_tables = dict(tables)
    for name, artifacts in artifacts_by_model.items():
        figures |= {f"{directories[name]}/{stem}": figure for stem, figure in artifacts.figures.items()}
        for stem in artifacts.tables.keys() - {f"{result.part}_predictions", "breakdown"}:
            report_tables[f"{directories[name]}/{stem}"] = artifacts.tables[stem]
    weights = {name: evaluation.model.regressor_weight_ for name, evaluation in result.evaluations.items()}
    content = ReportContent(
        title=title,
        target=result.target,
        finding=format_finding(result),
        row_description=ROW_DESCRIPTIONS[result.part],
        command=command,
        is_simulated=result.table.is_simulated,
        facts={**facts, **_collect_facts(result)},
        directories=directories,
        tables=report_tables,
        images={key: figure.png for key, figure in figures.items()},
        solar_ablation=format_solar_ablation(result),
        blended_weights={name: weight for name, weight in weights.items() if weight < 1},
    )
    return RunArtifacts(
        files=_list_files(tables, figures) | {"report.html": render_report(content)},
        model_files={name: artifacts.files for name, artifacts in artifacts_by_model.items()},
    )


def _collect_tables(result: HoldoutResult) -> dict[str, pd.DataFrame]:
    tables = {
        "comparison": result.comparison,
        "breakdown": result.breakdown,
        "trained_rows": result.trained_comparison,
        "balance": result.balance,
    }
    if result.selection is not None:
        tables |= {"selection": result.selection.scores, "pruning": result.selection.pruning}
    return {stem: table for stem, table in tables.items() if table is not None}


def _plot_result(result: HoldoutResult, tables: dict[str, pd.DataFrame]) -> dict[str, Figure]:
    figures = {
        "fig1_data": plot_measurements(result.table, target=result.target),
        "comparison": plot_comparison(result.comparison, target=result.target),
        "errors": plot_breakdown(result.breakdown, target=result.target),
    }
    if "selection" in tables:
        threshold = result.evaluations[get_reference_model(result.comparison)].model.get_threshold()
        figures["fig2_selection"] = plot_feature_selection(tables["selection"], threshold=threshold)
    if "pruning" in tables:
        figures["pruning"] = plot_feature_pruning(tables["pruning"])
    return figures


def _render_figures(figures: dict[str, Figure], is_simulated: bool) -> dict[str, RenderedFigure]:
    if is_simulated:
        for figure in figures.values():
            add_simulated_label(figure)
    return {stem: render_figure(figure) for stem, figure in figures.items()}


def _assign_directories(result: HoldoutResult) -> dict[str, str]:
    """Name each model's figure directory after its regressor: vsn, and vsn-2 for a second one."""
    counts: Counter[str] = Counter()
    directories = {}
    for name, evaluation in result.evaluations.items():
        regressor = evaluation.model.regressor
        counts[regressor] += 1
        directories[name] = regressor if counts[regressor] == 1 else f"{regressor}-{counts[regressor]}"
    return directories


def _collect_facts(result: HoldoutResult) -> dict[str, str]:
    """Return the entries of the report's data section, by heading."""
    table = result.table
    facts = {
        "Mission": f"{table.mission.name} (assumed)" if table.is_mission_assumed else table.mission.name,
        "Target": result.target,
        "Rows": f"{len(table):,}, of which {len(table) - len(table.measured):,} have no value of the target",
    }
    if len(table.invalid_cells):
        facts["Invalid cells"] = f"{len(table.invalid_cells):,}, treated as gaps"
    if len(table.suspect_cells):
        facts["Suspect cells"] = f"{len(table.suspect_cells):,}, left unchanged"
    if result.holdout is not None:
        parts = {
            "Training rows": result.holdout.train,
            "Validation rows": result.holdout.validation,
            "Test rows": result.holdout.test,
        }
        for heading, part in parts.items():
            facts[heading] = f"{len(part):,}, sols {part.sol.min()} to {part.sol.max()}"
        model = result.evaluations[get_reference_model(result.comparison)].model
        facts |= {"Recipe": model.recipe, "Features": ", ".join(model.features_)}
    else:
        for name, evaluation in result.evaluations.items():
            facts[f"Features of {name}"] = ", ".join(evaluation.model.features_)
    if result.selection is not None and result.selection.excluded:
        facts["Excluded columns"] = result.selection.format_exclusions()
    return facts | result.caveats


def _list_files(tables: Mapping[str, pd.DataFrame], figures: Mapping[str, RenderedFigure]) -> Files:
    files: Files = {}
    for stem, table in tables.items():
        files[f"{stem}.csv"] = table.reset_index(drop=table.index.name is None)
    for stem, figure in figures.items():
        files[f"figures/{stem}.png"] = figure.png
        files[f"figures/{stem}.pdf"] = figure.pdf
    return files
