"""Figures of a VSN's selection weights, feature importance and local effects."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from ..data.cleaning import CleanTable, TableLike
from ..data.schema import add_solar_features
from ..data.validation import validate_table
from ..data.variables import get_label
from ..evaluation.breakdown import SEASON_LABELS, THREE_HOUR_LABELS
from ..exceptions import InputError
from ..inspection.explanation import Explanation
from ..inspection.selection_weights import average_weights_by_level, get_selection_weights
from . import style
from .text import append_unit, format_axis_label, truncate_middle

MAX_GROUP_LINE_COUNT = 6
MAX_FEATURE_PANEL_COUNT = 4
MAX_LABEL_LENGTH = 48
_CYCLES = {"hour": ("lmst", THREE_HOUR_LABELS, 24), "season": ("ls", SEASON_LABELS, 360)}

type SetKey = tuple[str, str]  # ("group" or "feature", name)


def plot_selection_weights(weights: pd.DataFrame | Explanation, *, target: str = "rh") -> Figure:
    """Plot a VSN's mean selection weights at each predicted level (Figure 7a of the paper).

    Parameters
    ----------
    weights : DataFrame or Explanation
        The result of a VSN's `predict`, or that of `explain_model`, which adds groups and spreads.
    target : str, default "rh"
        The predicted variable. An Explanation has its own.

    Returns
    -------
    Figure
    """
    if isinstance(weights, Explanation):
        target = weights.target
        simulated = weights.is_simulated
        keys = _list_groups_and_features(weights)
        by_level = weights.weights_by_time.query("by == 'predicted'")
    else:
        keys = [("feature", name) for name in _rank_features(weights, "weights").index]
        simulated = style.has_simulated_rows(weights)
        by_level = _tabulate_weights_by_level(weights, target)
    keys = keys[: style.MAX_CATEGORY_COUNT]
    levels = by_level.groupby("bin", sort=False)
    figure, panels = _create_set_figure(keys, levels.ngroups)
    for axes, (level, rows) in zip(panels, levels, strict=True):
        _draw_bars_with_spread(axes, rows.set_index(["kind", "name"]).loc[keys], "weight")
        axes.locator_params("x", nbins=2)
        style.set_title(axes, f"{level}\nn = {rows['rows'].iloc[0]:,}")
    x_max = 1.03 * max(axes.dataLim.x1 for axes in panels)
    for axes in panels:
        axes.set_xlim(0, x_max)
    panels[len(panels) // 2].set_xlabel("Mean selection weight")
    figure.suptitle(format_axis_label(target, "By predicted level: ", 100), size=10)
    return style.finalize_figure(figure, simulated=simulated)


def plot_weights_by_value(table: TableLike, predictions: pd.DataFrame, *, target: str = "rh") -> Figure:
    """Plot the four largest selection weights against their features' values (Figure 7b to e of the paper).

    Parameters
    ----------
    table : DataFrame
        The time, the features and the target.
    predictions : DataFrame
        A VSN's `predict(table)`.
    target : str, default "rh"
        The predicted variable, whose mean gives the colours.

    Returns
    -------
    Figure
    """
    mean_weights = _rank_features(predictions, "predictions")[:MAX_FEATURE_PANEL_COUNT]
    if isinstance(table, CleanTable):
        rows = table.rows
    else:
        rows = add_solar_features(validate_table(table, target=target))
    style.check_columns(rows, [target, *mean_weights.index], "table", "`read_table`")
    if len(rows) != len(predictions):
        raise InputError(f"predictions has {len(predictions):,} rows, but table has {len(rows):,}.")
    weights = get_selection_weights(predictions)
    figure, panels = _create_feature_figure(len(mean_weights))
    for letter, axes, (feature, mean) in zip("bcde", panels, mean_weights.items(), strict=False):
        style.draw_histogram_2d(axes, rows[feature], weights[feature], rows[target], bins=(80, 50))
        axes.set(xlabel=_format_feature_label(feature, len(panels)), ylabel="Selection weight")
        style.set_title(axes, f"({letter}) mean weight {mean:.2f}")
    colorbar_label = format_axis_label(target, "Bin mean: ")
    return style.finalize_figure(
        figure, simulated=style.has_simulated_rows(rows), colorbar_label=colorbar_label, norm=Normalize()
    )


def plot_importance(explanation: Explanation) -> Figure:
    """Plot the selection weight, permutation importance and importance `without` of groups and features.

    Parameters
    ----------
    explanation : Explanation
        The result of `explain_model`.

    Returns
    -------
    Figure
    """
    _check_explanation(explanation)
    keys = _list_groups_and_features(explanation)[: style.MAX_CATEGORY_COUNT]
    rows = pd.concat({"group": explanation.importance_by_group, "feature": explanation.importance}).loc[keys]
    labels = {
        "weight": ("(a) Selection weight", "Share of 1"),
        "permutation": ("(b) Permuted", append_unit("MSE increase", explanation.target, squared=True)),
        "without": ("(c) Fitted without", "Error increase\n(% of the variance)"),
    }
    figure, panels = _create_set_figure(keys, len(labels))
    for axes, (column, (title, x_label)) in zip(panels, labels.items(), strict=True):
        _draw_bars_with_spread(axes, rows, column)
        axes.locator_params("x", nbins=3)
        axes.set_xlabel(x_label)
        style.set_title(axes, title)
    return style.finalize_figure(figure, simulated=explanation.is_simulated)


def plot_weights_by_time(explanation: Explanation) -> Figure:
    """Plot the selection weight and importance `without` of the six leading groups by hour and season.

    Parameters
    ----------
    explanation : Explanation
        The result of `explain_model`.

    Returns
    -------
    Figure
    """
    _check_explanation(explanation)
    table = explanation.weights_by_time.query("kind == 'group'")
    groupings = [by for by in _CYCLES if (table["by"] == by).any()]
    styles = style.assign_styles(explanation.importance_by_group.index[:MAX_GROUP_LINE_COUNT])
    y_labels = {
        "weight": "Selection weight",
        "without": "Error increase when fitted\nwithout (% of the variance)",
    }
    contents = [(column, by) for column in y_labels for by in groupings]
    figure, panels = style.create_figure(2, len(groupings), 6.2)
    for letter, axes, (column, by) in zip("abcd", panels, contents, strict=False):
        time_column, bins, period = _CYCLES[by]
        centers = (np.arange(len(bins)) + 0.5) * period / len(bins)
        for group, line_style in styles.items():
            rows = table[(table["by"] == by) & (table["name"] == group)].set_index("bin").reindex(bins)
            # The space keeps a name that starts with an underscore in the legend.
            label = f" {truncate_middle(get_label(group), MAX_LABEL_LENGTH)}"
            _draw_line_with_band(
                axes, centers, rows[column], rows[f"{column}_spread"], label=label, **line_style
            )
        axes.set(xlim=(0, period), xticks=np.linspace(0, period, 5), ylabel=y_labels[column])
        axes.set_xlabel(format_axis_label(time_column, width=44))
        style.set_title(axes, f"({letter})")
    return style.finalize_figure(figure, simulated=explanation.is_simulated)


def plot_local_effects(explanation: Explanation) -> Figure:
    """Plot the accumulated local effects of the leading features. Points are at equally spaced quantiles.

    Parameters
    ----------
    explanation : Explanation
        The result of `explain_model`.

    Returns
    -------
    Figure
    """
    _check_explanation(explanation)
    curves = explanation.responses.groupby("feature", sort=False)
    figure, panels = _create_feature_figure(curves.ngroups)
    for letter, axes, (feature, curve) in zip("abcd", panels, curves, strict=False):
        _draw_line_with_band(
            axes, curve["value"], curve["effect"], curve["spread"], color=style.BLUE, marker="o"
        )
        axes.axhline(0, **style.REFERENCE_LINE_STYLE)
        axes.set(
            xlabel=_format_feature_label(feature, len(panels)),
            ylabel=append_unit("Effect", explanation.target),
        )
        style.set_title(axes, f"({letter})")
    return style.finalize_figure(figure, simulated=explanation.is_simulated)


def _check_explanation(explanation: object) -> None:
    if not isinstance(explanation, Explanation):
        raise InputError(
            f"explanation must be a result of `explain_model`, not {type(explanation).__name__}."
        )


def _rank_features(predictions: pd.DataFrame, parameter: str) -> pd.Series:
    """Return the mean selection weight of each feature, in descending order."""
    style.check_columns(predictions, ["prediction"], parameter, "a VSN's `predict`")
    mean_weights = get_selection_weights(predictions).mean().dropna()
    if mean_weights.empty:
        raise InputError(f"{parameter} has no values in columns `weight_<feature>`. Only a VSN returns them.")
    return mean_weights.sort_values(ascending=False, kind="stable")


def _tabulate_weights_by_level(predictions: pd.DataFrame, target: str) -> pd.DataFrame:
    """Return the features' mean weights in the format of `Explanation.weights_by_time`."""
    means = average_weights_by_level(predictions, target).set_index("rows", append=True)
    weights = get_selection_weights(means).stack().rename_axis(["bin", "rows", "name"])
    return weights.reset_index(name="weight").assign(kind="feature", weight_spread=np.nan)


def _list_groups_and_features(explanation: Explanation) -> list[SetKey]:
    """List each group, followed by its features if it has several."""
    keys = []
    for group in explanation.importance_by_group.index:
        features = explanation.importance.index[explanation.importance["group"] == group]
        keys.append(("group", group))
        if len(features) > 1:
            keys += [("feature", name) for name in features]
    return keys


def _create_set_figure(keys: list[SetKey], column_count: int) -> tuple[Figure, list[Axes]]:
    labels = [truncate_middle(get_label(name), MAX_LABEL_LENGTH) for _, name in keys]
    figure, panels = style.create_category_figure(labels, column_count)
    for (kind, _), text in zip(keys, panels[0].get_yticklabels(), strict=True):
        text.set_fontweight("bold" if kind == "group" else "normal")
    return figure, panels


def _create_feature_figure(panel_count: int) -> tuple[Figure, list[Axes]]:
    return style.create_figure(2, 2, 6.3) if panel_count == 4 else style.create_figure(1, panel_count, 3.3)


def _format_feature_label(feature: str, panel_count: int) -> str:
    return format_axis_label(feature, width=26 if panel_count == 3 else 40)


def _draw_bars_with_spread(axes: Axes, rows: pd.DataFrame, column: str) -> None:
    positions = np.arange(len(rows))
    values = rows[column].to_numpy()
    spread = rows[f"{column}_spread"].to_numpy()
    colors = [style.BLUE if kind == "group" else style.LIGHT_BLUE for kind, _ in rows.index]
    style.draw_bars(axes, positions, values, color=colors)
    if np.isfinite(spread).any():
        axes.hlines(positions, values - spread, values + spread, "black", linewidth=1)


def _draw_line_with_band(
    axes: Axes, x: ArrayLike, y: pd.Series, spread: pd.Series, **line_style: Any
) -> None:
    axes.plot(x, y, markersize=3.5, linewidth=1.2, **line_style)
    if spread.notna().any():
        axes.fill_between(x, y - spread, y + spread, color=line_style["color"], alpha=0.2, linewidth=0)
