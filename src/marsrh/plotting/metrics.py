"""Figures of the metrics of several models: overall, and by season, hour, year and level."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..evaluation.breakdown import HOUR_LABELS, SEASON_LABELS, THREE_HOUR_LABELS
from ..evaluation.comparison import get_reference_model
from . import style
from .text import format_axis_label, format_column_headings, truncate_middle

MIN_LOG_SCALE_RATIO = 30  # of the largest to the smallest error, so that one outlier flattens no others
MAX_TICK_COUNT = 9
MAX_MODEL_LABEL_LENGTH = 32
REGRESSOR_MARKER_OFFSET = 0.28  # rows of the y axis
_COLUMN_BY_GROUPING = {"season": "ls", "hour": "lmst", "mars_year": "mars_year", "year": "Year predicted"}
_PERIOD_BY_GROUPING = {"season": 360, "hour": 24}


def plot_comparison(comparison: pd.DataFrame, *, target: str = "rh", simulated: bool = False) -> Figure:
    """Plot each model's MSE, paired difference from the reference model, CRPS and coverage.

    Parameters
    ----------
    comparison : DataFrame
        The result of `compare_models`. With `regressor_weight` and `regressor_mse`, as from `train`, each
        regressor's weight and its MSE alone are shown too.
    target : str, default "rh"
        The predicted variable, for the units.
    simulated : bool, default False
        Whether to label the figure as simulated data.

    Returns
    -------
    Figure
    """
    style.check_columns(comparison, ["mse", "difference", "reference"], "comparison", "`compare_models`")
    reference = get_reference_model(comparison)
    regressors = comparison.reindex(columns=["regressor_weight", "regressor_mse"])
    regressors = regressors[regressors["regressor_weight"] < 1]
    labels = {model: truncate_middle(model, MAX_MODEL_LABEL_LENGTH) for model in comparison.index}
    for model, weight in regressors["regressor_weight"].items():
        labels[model] += f"\nregressor weight {100 * weight:.0f} %"
    figure, panels = style.create_category_figure(list(labels.values()), 4)
    if len(regressors):  # labels of two lines
        figure.set_figheight(figure.get_figheight() + 0.2 * len(labels))
    mse_axes, difference_axes, crps_axes, coverage_axes = panels

    for index, (model, model_style) in enumerate(style.assign_styles(comparison.index).items()):
        metrics = comparison.loc[model]
        _draw_interval(mse_axes, metrics, "mse", index, model_style)
        if model != reference:
            _draw_interval(difference_axes, metrics, "difference", index, model_style)
        crps_axes.plot(metrics["crps"], index, clip_on=False, **model_style)
        coverage_axes.plot(100 * metrics["coverage_80"], index, clip_on=False, **model_style)
    if len(regressors):
        positions = comparison.index.get_indexer(regressors.index) + REGRESSOR_MARKER_OFFSET
        mse_axes.plot(regressors["regressor_mse"], positions, "ko", fillstyle="none", label="Regressor alone")

    errors = pd.concat([comparison["mse"], regressors["regressor_mse"]])
    if _needs_log_scale(errors):
        style.set_log_scale(mse_axes, "x")
        style.set_log_scale(difference_axes, "x", "symlog", linthresh=10 ** np.floor(np.log10(errors.min())))
    else:
        mse_axes.set_xlim(0, None)
        mse_axes.locator_params("x", nbins=3)
        difference_axes.locator_params("x", nbins=3)
    headings = format_column_headings(target)
    mse_axes.set_xlabel(headings["mse"])
    difference_axes.axvline(0, **style.REFERENCE_LINE_STYLE)
    difference_axes.set_xlabel(f"MSE minus that of\n{truncate_middle(reference, 20)}")
    crps_axes.locator_params("x", nbins=3)
    crps_axes.set(xlim=(0, 1.1 * crps_axes.get_xlim()[1]), xlabel=headings["crps"])
    coverage_axes.axvline(80, **style.REFERENCE_LINE_STYLE)
    coverage_axes.set(xlim=(0, 100), xticks=[0, 40, 80], xlabel="Coverage (%)")
    interval = "95 % interval" if comparison["mse_low"].notna().any() else "No interval"
    titles = [f"(a) {interval}", "(b) Paired difference", "(c) Distribution", "(d) Ideally 80 %"]
    for axes, title in zip(panels, titles, strict=True):
        style.set_title(axes, title)
    return style.finalize_figure(figure, simulated=simulated or style.has_simulated_rows(comparison))


def plot_breakdown(breakdown: pd.DataFrame, *, target: str = "rh", simulated: bool = False) -> Figure:
    """Plot MSE and coverage by season, hour, Mars year and level.

    Coverage is by predicted level: by measured level it falls at the extremes even for a calibrated model.

    Parameters
    ----------
    breakdown : DataFrame
        The artifact `breakdown.csv` of `train` or `evaluate`.
    target : str, default "rh"
        The predicted variable, for the units.
    simulated : bool, default False
        Whether to label the figure as simulated data.

    Returns
    -------
    Figure
    """
    style.check_columns(breakdown, ["model", "by", "group", "mse"], "breakdown", "`compute_breakdown`")
    groupings = [by for by in ("season", "hour", "mars_year") if (breakdown["by"] == by).any()]
    panels = [(by, metric) for by in groupings for metric in ("mse", "coverage_80")]
    panels += [("measured", "mse"), ("predicted", "coverage_80")]
    return plot_metric_panels(breakdown, panels, target, simulated=simulated)


def plot_metric_panels(
    breakdown: pd.DataFrame, panels: Sequence[tuple[str, str]], target: str, *, simulated: bool = False
) -> Figure:
    """Plot one panel for each (by, metric) of `panels`, two in a row, with a line for each model."""
    figure, all_axes = style.create_figure(len(panels) // 2, 2, 0.7 + 1.1 * len(panels))
    styles = style.assign_styles(breakdown["model"].unique())
    for index, (axes, (by, metric)) in enumerate(zip(all_axes, panels, strict=True)):
        rows = breakdown[breakdown["by"] == by]
        groups = _order_groups(list(rows["group"].unique()), by)
        values = rows.pivot(index="group", columns="model", values=metric).reindex(groups)
        draw_metric(axes, values, styles, metric, target, period=_PERIOD_BY_GROUPING.get(by))
        if by in _COLUMN_BY_GROUPING:
            axes.set_xlabel(format_axis_label(_COLUMN_BY_GROUPING[by], width=44))
        else:
            axes.set_xlabel(format_axis_label(target, f"{by.title()}: ", 44))
        style.set_title(axes, f"({chr(ord('a') + index)})")
    return style.finalize_figure(figure, simulated=simulated or style.has_simulated_rows(breakdown))


def draw_metric(
    axes: Axes,
    values: pd.DataFrame,
    styles: dict[str, dict[str, Any]],
    metric: str,
    target: str,
    *,
    period: int | None = None,
) -> None:
    """Draw a line for each model, a column of `values`, with its groups, the index, at 0, 1, ...

    With `period`, the groups are equal bins of a cycle of that length, and ticks mark their edges.
    """
    scale = 100 if metric == "coverage_80" else 1
    for model, series in values.reindex(columns=list(styles)).astype(float).items():
        label = truncate_middle(model)
        axes.plot(scale * series.to_numpy(), markersize=4, linewidth=1.2, label=label, **styles[model])
    if period:
        tick_labels = [f"{edge:g}" for edge in np.linspace(0, period, 5)]
        axes.set_xticks(np.linspace(0, len(values), 5) - 0.5, tick_labels, size=9)
    else:
        step = 1 + len(values) // MAX_TICK_COUNT
        tick_labels = [str(group).replace(" ", "\n", 1) for group in values.index[::step]]
        axes.set_xticks(range(0, len(values), step), tick_labels, size=9)
    axes.set_xlim(-0.5, len(values) - 0.5)
    if metric == "coverage_80":
        axes.axhline(80, **style.REFERENCE_LINE_STYLE)
        axes.set(ylim=(-4, 104), yticks=[0, 40, 80], ylabel="Coverage (%)")
        return
    if _needs_log_scale(values):
        style.set_log_scale(axes, "y")
    elif metric != "ratio":
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    if metric == "ratio":
        axes.axhline(1, **style.REFERENCE_LINE_STYLE)
        axes.set_ylabel("Median of predicted\n/ measured")
    else:
        axes.set_ylabel(format_column_headings(target)[metric])


def _draw_interval(axes: Axes, metrics: pd.Series, name: str, y: int, line_style: dict[str, Any]) -> None:
    axes.plot(metrics[[f"{name}_low", name, f"{name}_high"]], [y] * 3, markevery=[1], **line_style)


def _needs_log_scale(errors: pd.DataFrame | pd.Series) -> bool:
    return errors.max(axis=None) > MIN_LOG_SCALE_RATIO * errors.min(axis=None) > 0


def _order_groups(groups: list[str], by: str) -> Sequence[str]:
    """Return all bins of a cycle, years in the given order, and levels in ascending order."""
    if by == "season":
        return SEASON_LABELS
    if by == "hour":
        return HOUR_LABELS if groups[0] in HOUR_LABELS else THREE_HOUR_LABELS
    return groups if by == "year" else sorted(groups, key=_parse_lower_edge)


def _parse_lower_edge(group: str) -> float:
    return -np.inf if group.startswith(("under", "all")) else float(group.split()[0])
