"""Figures of backtests and of gap validation: scores by year, lead time and gap length, and reliability."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..evaluation.backtest import BacktestResult
from ..evaluation.breakdown import compute_breakdown
from ..evaluation.gap_validation import WEIGHTED, compute_gap_scores
from ..evaluation.metrics import compute_metrics, compute_reliability, list_thresholds
from ..exceptions import InputError
from . import style
from .metrics import plot_metric_panels
from .text import format_column_headings, format_unit, truncate_middle

MAX_THRESHOLD_PANELS = 6
MIN_ORIGIN_SHARE = 0.05  # of a plotted lead, relative to the most frequent: fewer origins show only weather
METHOD_OFFSET = 0.16  # between the intervals of one gap length, in units of the distance between lengths
_COLOR_BY_METHOD = {"fill": style.BLUE, "model": style.ORANGE, "interpolation": style.GRAY}


def plot_backtest(predictions: pd.DataFrame, *, target: str = "rh") -> Figure:
    """Plot each model's scores by year and hour or, for a backtest with a horizon, by lead time.

    Parameters
    ----------
    predictions : DataFrame
        The result of `run_backtest`.
    target : str, default "rh"
        The predicted variable, for the units.

    Returns
    -------
    Figure
    """
    style.check_columns(predictions, ["period", "observed", "prediction"], "predictions", "`run_backtest`")
    if "lead_sols" in predictions:
        return _plot_by_lead(predictions, target)
    return _plot_by_year(
        compute_breakdown(predictions, target), target, style.has_simulated_rows(predictions)
    )


def plot_reliability(predictions: pd.DataFrame, *, target: str = "rh") -> Figure:
    """Plot the observed frequency of exceedance against its forecast probability, for each threshold.

    Parameters
    ----------
    predictions : DataFrame
        The result of `run_backtest` or `cross_validate_gaps` with `above`. Six thresholds at most are drawn.
    target : str, default "rh"
        The predicted variable, for the units.

    Returns
    -------
    Figure
        A calibrated model lies on the diagonal. A marker's area grows with the logarithm of its row count.
    """
    style.check_columns(predictions, ["model", "observed"], "predictions", "`run_backtest`")
    thresholds = list_thresholds(predictions)[:MAX_THRESHOLD_PANELS]
    if not thresholds:
        raise InputError("predictions has no column 'probability_above_<x>'. Pass `above` to `run_backtest`.")
    column_count = min(len(thresholds), 3)
    row_count = -(-len(thresholds) // column_count)
    figure, panels = style.create_figure(row_count, column_count, 0.8 + 3.6 * row_count)
    styles = style.assign_styles(predictions["model"].unique())
    for axes in panels[len(thresholds) :]:
        axes.set_visible(False)
    for axes, threshold in zip(panels, thresholds, strict=False):
        axes.plot([0, 1], [0, 1], **style.REFERENCE_LINE_STYLE)
        for model, points in compute_reliability(predictions, threshold).groupby("model", observed=True):
            x, y = points["probability"], points["frequency"]
            axes.plot(x, y, linewidth=1.2, markersize=0, **styles[model])
            sizes = 6 * np.log(1 + points["rows"])
            axes.scatter(x, y, sizes, label=truncate_middle(model), clip_on=False, **styles[model])
        axes.set(
            xlim=(0, 1), ylim=(0, 1), aspect=1, xlabel="Forecast probability", ylabel="Observed frequency"
        )
        style.set_title(axes, f"Above {threshold} {format_unit(target)}")
    return style.finalize_figure(figure, simulated=style.has_simulated_rows(predictions))


def plot_gap_validation(scores: pd.DataFrame, *, target: str = "rh", simulated: bool = False) -> Figure:
    """Plot the MSE, with its 95 % interval, and the coverage of each method by gap length.

    Parameters
    ----------
    scores : DataFrame
        The result of `cross_validate_gaps`, or the artifact `check.csv` of `fill`.
    target : str, default "rh"
        The filled variable, for the units.
    simulated : bool, default False
        Whether to label the figure as simulated data, if `scores` has no such column.

    Returns
    -------
    Figure
    """
    style.check_columns(scores, ["gap_sols"], "scores", "`cross_validate_gaps`")
    simulated = simulated or style.has_simulated_rows(scores)
    if "observed" in scores:
        scores = compute_gap_scores(scores)
    scores = scores[scores["gap"] != WEIGHTED]
    shares = scores.groupby("gap", sort=False)["share"].first()
    figure, (mse_axes, coverage_axes) = style.create_figure(2, 1, 6)
    for index, (method, color) in enumerate(_COLOR_BY_METHOD.items()):
        rows = scores[scores["method"] == method]
        x = shares.index.get_indexer(rows["gap"]) + METHOD_OFFSET * (index - 1)
        mse_axes.vlines(x, rows["mse_low"], rows["mse_high"], color=color, linewidth=2)
        mse_axes.plot(x, rows["mse"], "o", color=color, label=method)
        coverage_axes.plot(x, 100 * rows["coverage_80"], "o", color=color, clip_on=False)

    has_shares = shares.notna().all()
    labels = [f"{gap}\n{100 * share:.0f} %" if has_shares else gap for gap, share in shares.items()]
    for axes in (mse_axes, coverage_axes):
        axes.set_xticks(range(len(shares)), labels)
        axes.set_xlim(-0.5, len(shares) - 0.5)
    mse_axes.set(ylim=(0, None), ylabel=format_column_headings(target)["mse"])
    _format_coverage_axes(coverage_axes)
    share_note = ", and the share of the table's gap rows that it represents" if has_shares else ""
    coverage_axes.set_xlabel(f"Gap length{share_note}")
    style.set_title(mse_axes, "(a) Error, with its 95 % interval")
    style.set_title(coverage_axes, "(b) Inside P10 to P90, ideally 80 %")
    return style.finalize_figure(figure, simulated=simulated)


def build_backtest_figures(result: BacktestResult) -> dict[str, Figure]:
    """Return the figures of the command `backtest`, by file stem."""
    predictions, peaks, target = result.predictions, result.peak_predictions, result.target
    if result.horizon is None:
        figures = {"backtest": _plot_by_year(result.breakdown, target, style.has_simulated_rows(predictions))}
    else:
        figures = {"backtest": _plot_by_lead(predictions, target)}
    if list_thresholds(predictions):
        figures["reliability"] = plot_reliability(predictions, target=target)
    if peaks is not None:
        peak_figures = {"peak_backtest": _plot_by_lead(peaks, target)}
        if list_thresholds(peaks):
            peak_figures["peak_reliability"] = plot_reliability(peaks, target=target)
        for figure in peak_figures.values():
            figure.supxlabel("Of each sol's peak", size=10)
        figures |= peak_figures
    return figures


def _plot_by_year(breakdown: pd.DataFrame, target: str, simulated: bool) -> Figure:
    groupings = [by for by in ("year", "hour") if (breakdown["by"] == by).any()]
    panels = [(by, metric) for by in groupings for metric in ("mse", "coverage_80")]
    panels += [(groupings[-1], "ratio"), ("predicted", "coverage_80")]
    return plot_metric_panels(breakdown, panels, target, simulated=simulated)


def _plot_by_lead(predictions: pd.DataFrame, target: str) -> Figure:
    """CRPS, coverage and each Brier score. A line breaks at leads that few origins reach."""
    origin_counts = predictions.groupby("lead_sols")["origin_sol"].transform("nunique")
    predictions = predictions[origin_counts >= MIN_ORIGIN_SHARE * origin_counts.max()]
    metrics = compute_metrics(predictions, by="lead_sols")
    headings = format_column_headings(target)
    labels = {name: headings[name] for name in ("crps", "coverage_80")}
    for threshold in list_thresholds(predictions)[:MAX_THRESHOLD_PANELS]:
        labels[f"brier_above_{threshold}"] = f"Brier score, above {threshold} {format_unit(target)}"
    if len(labels) % 2:
        labels["mse"] = headings["mse"]
    figure, panels = style.create_figure(len(labels) // 2, 2, 0.7 + 1.4 * len(labels))
    styles = style.assign_styles(predictions["model"].unique())
    leads = np.arange(1, predictions["lead_sols"].max() + 1)
    for letter, axes, (metric, label) in zip("abcdefgh", panels, labels.items(), strict=False):
        scale = 100 if metric == "coverage_80" else 1
        for model, model_style in styles.items():
            values = scale * metrics.loc[model, metric].reindex(leads)
            axes.plot(leads, values, markersize=3, linewidth=1.2, label=truncate_middle(model), **model_style)
        axes.set(xlabel="Lead time (sols)", ylabel=label, xlim=(0, leads[-1] + 1))
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        axes.locator_params("x", integer=True)
        if metric == "coverage_80":
            _format_coverage_axes(axes)
        style.set_title(axes, f"({letter})")
    return style.finalize_figure(figure, simulated=style.has_simulated_rows(predictions))


def _format_coverage_axes(axes: Axes) -> None:
    axes.axhline(80, **style.REFERENCE_LINE_STYLE)
    axes.set(ylim=(-4, 104), yticks=[0, 40, 80], ylabel="Coverage (%)")
