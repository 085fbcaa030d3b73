"""Figures of feature selection and pruning."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..data.variables import get_label
from . import style

_COLOR_BY_STATUS = {"Kept": style.BLUE, "Dropped": "#BBBBBB"}


def plot_feature_selection(
    selection: pd.DataFrame, *, threshold: float | None = None, simulated: bool = False
) -> Figure:
    """Plot the normalised mutual information of up to 40 features (Figure 2 of the paper).

    Parameters
    ----------
    selection : DataFrame
        The result of `select_features`.
    threshold : float, optional
        The selection threshold, drawn as a line.
    simulated : bool, default False
        Whether to label the figure as simulated data.

    Returns
    -------
    Figure
    """
    style.check_columns(selection, ["score", "cluster", "kept"], "selection", "`select_features`")
    scored = selection[selection["score"].notna() | selection["kept"]]
    scored = scored.sort_values("score", ascending=False, kind="stable").fillna({"score": 0})
    shown = _limit_features(scored)
    is_represented = shown["cluster"].isin(scored["cluster"][scored["kept"]].dropna())
    conditions = [shown["kept"].to_numpy(bool), is_represented.to_numpy(bool)]
    statuses = np.select(conditions, ["Kept", "In a kept feature's cluster"], "Dropped")

    figure, (axes,) = style.create_category_figure([get_label(feature) for feature in shown.index])
    _draw_bars(axes, shown["score"].to_numpy(), statuses)
    if threshold is not None:
        axes.axvline(threshold, label=f"Threshold, {threshold:g}", **style.REFERENCE_LINE_STYLE)
    axes.set(xlim=(-0.01, 1.03), xlabel="Mutual information, as a fraction of the largest")
    title = _format_counts(selection, len(shown), len(scored))
    if excluded_count := len(selection) - len(scored):
        title += f"; {excluded_count} excluded before scoring"
    style.set_title(axes, title)
    return style.finalize_figure(figure, simulated=simulated or style.has_simulated_rows(selection))


def plot_feature_pruning(pruning: pd.DataFrame, *, simulated: bool = False) -> Figure:
    """Plot each feature's share of the gain of the booster that prunes them.

    Parameters
    ----------
    pruning : DataFrame
        `selection_.pruning` of a fitted `KrigingModel`.
    simulated : bool, default False
        Whether to label the figure as simulated data.

    Returns
    -------
    Figure
    """
    style.check_columns(pruning, ["share", "kept", "cut"], "pruning", "`model.selection_.pruning`")
    shown = _limit_features(pruning.sort_values("share", ascending=False, kind="stable"))
    cut = pruning["cut"].iloc[0]
    conditions = [~shown["kept"], shown["share"] < cut]
    statuses = np.select(conditions, ["Dropped", "Kept, as a solar feature"], "Kept")

    figure, (axes,) = style.create_category_figure([get_label(feature) for feature in shown.index])
    _draw_bars(axes, 100 * shown["share"].to_numpy(), statuses)
    axes.axvline(100 * cut, label=f"Cutoff, {100 * cut:.2g} %", **style.REFERENCE_LINE_STYLE)
    style.set_log_scale(axes, "x", "symlog", linthresh=0.1, linscale=0.3)  # the cutoff is a small share
    axes.set(xlim=(-0.01, 100), xticks=[0, 0.1, 1, 10, 100], xlabel="Share of the booster's gain (%)")
    style.set_title(axes, _format_counts(pruning, len(shown), len(pruning)))
    return style.finalize_figure(figure, simulated=simulated)


def _limit_features(features: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that fit on a page, in their order. Kept features have priority."""
    by_priority = np.argsort(~features["kept"].to_numpy(bool), kind="stable")
    return features.iloc[np.sort(by_priority[: style.MAX_CATEGORY_COUNT])]


def _format_counts(features: pd.DataFrame, shown_count: int, scored_count: int) -> str:
    text = f"{features['kept'].sum()} of {len(features)} features kept"
    return f"{text}, {shown_count} shown" if shown_count < scored_count else text


def _draw_bars(axes: Axes, lengths: np.ndarray, statuses: np.ndarray) -> None:
    for status in dict.fromkeys(statuses):
        indices = np.flatnonzero(statuses == status)
        color = _COLOR_BY_STATUS.get(status, style.ORANGE)
        style.draw_bars(axes, indices, lengths[indices], color=color, label=status)
