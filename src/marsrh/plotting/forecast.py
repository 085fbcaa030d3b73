"""The figure of a forecast."""

import pandas as pd
from matplotlib.figure import Figure

from . import style
from .analysis_text import format_event
from .intervals import find_interval
from .text import format_axis_label

EXTREME_COLORS = {"peak": style.BLUE, "minimum": style.ORANGE}
MAX_MARKER_COUNT = 100


def plot_forecast(forecast: pd.DataFrame, *, target: str = "rh") -> Figure:
    """Plot each sol's extremes with their interval, their local time, and the threshold probabilities.

    Parameters
    ----------
    forecast : DataFrame
        The result of `compute_forecast`.
    target : str, default "rh"
        The forecast column, for labels and units.

    Returns
    -------
    Figure
    """
    style.check_columns(forecast, ["sol", "peak"], "forecast", "compute_forecast")
    extremes = [name for name in EXTREME_COLORS if name in forecast]
    probabilities = [name for name in forecast if name.startswith("probability_")]
    panel_count = 1 + bool(probabilities) + ("peak_lmst" in forecast)
    figure, panels = style.create_figure(panel_count, 1, 1.4 + 2.1 * panel_count)
    sol = forecast["sol"]
    marker_size = 4 if len(forecast) <= MAX_MARKER_COUNT else 0

    for name in extremes:
        interval = find_interval(forecast, f"{name}_")
        color = EXTREME_COLORS[name]
        low, high = forecast[interval.low], forecast[interval.high]
        panels[0].vlines(sol, low, high, color=color, alpha=0.3, lw=marker_size or 1)
        label = f"{name.capitalize()}, with {interval.label}"
        panels[0].plot(sol, forecast[name], "o-", color=color, ms=marker_size, lw=1, label=label)
    panels[0].set_ylabel(format_axis_label(target, width=24))
    style.set_title(panels[0], f"The {' and the '.join(extremes)} of each sol")

    if probabilities:
        styles = list(style.assign_styles([*EXTREME_COLORS, *probabilities]).values())[len(EXTREME_COLORS) :]
        for name, line_style in zip(probabilities, styles, strict=True):
            label = f"Probability {format_event(name, target)}"
            panels[1].plot(sol, 100 * forecast[name], ms=marker_size, lw=1, label=label, **line_style)
        panels[1].set(ylabel="Probability (%)", ylim=(-4, 104))
        style.set_title(panels[1], "The probability that the sol passes the threshold")

    if "peak_lmst" in forecast:
        for name in extremes:
            panels[-1].plot(
                sol, forecast[f"{name}_lmst"], "o", color=EXTREME_COLORS[name], ms=marker_size or 1
            )
        panels[-1].set(ylabel=format_axis_label("lmst", width=24), ylim=(-1, 25), yticks=range(0, 25, 6))
        style.set_title(panels[-1], "The most probable time")

    for axes in panels:
        axes.set_xlim(sol.min() - 1, sol.max() + 1)
        axes.locator_params("x", nbins=8, integer=True)
    panels[-1].set_xlabel(format_axis_label("sol"))
    return style.finalize_figure(figure, simulated=style.has_simulated_rows(forecast))
