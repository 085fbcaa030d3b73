"""Figures of summaries and trends."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from ..analysis.grouping import EXTREME_STATISTICS
from ..analysis.record import SEASON_WIDTH_DEGREES
from . import style
from .analysis_text import (
    format_group,
    format_slope,
    format_slope_unit,
    format_statistic,
    format_statistic_unit,
)
from .intervals import Interval, find_interval
from .text import format_axis_label, truncate_middle

# The first key that a summary has is its x axis. A key's value is the start of a bin of this width.
BIN_WIDTHS = {"lmst": 1, "ltst": 1, "sol": 0, "ls": SEASON_WIDTH_DEGREES, "mars_year": 0}
AXIS_TICKS = {"lmst": range(0, 25, 6), "ltst": range(0, 25, 6), "ls": range(0, 361, 60)}
MAX_PANEL_COUNT = 8
MAX_SERIES_COUNT = 12  # lines whose colours can be told apart; more become a map
MAX_MARKER_COUNT = 100
MAX_YEAR_TICKS = 13
MAX_MAP_COLUMNS = 800  # pixels
MIN_MEASURED_SHARE = 0.5  # of a group with a solid marker
COLOR_SATURATION_QUANTILE = 0.98


def plot_summary(summary: pd.DataFrame, *, target: str = "rh") -> Figure:
    """Plot each statistic of a summary against its groups: as points, as lines with bands, or as a map.

    Parameters
    ----------
    summary : DataFrame
        The result of `summarize_table`, or some of its rows. The first eight statistics are drawn.
    target : str, default "rh"
        The summarised column, for labels and units.

    Returns
    -------
    Figure
    """
    style.check_columns(summary, ["statistic", "value", "measured_share"], "summary", "summarize_table")
    interval = find_interval(summary)
    keys = [key for key in BIN_WIDTHS if key in summary]
    statistics = summary["statistic"].unique()[:MAX_PANEL_COUNT]
    column_count = 2 if len(statistics) > 3 else 1
    row_count = -(-len(statistics) // column_count)
    panel_height = 2.5 if keys else 1.2
    figure, panels = style.create_figure(row_count, column_count, 1 + panel_height * max(row_count, 1.5))
    is_map = len(keys) > 1 and len(summary[keys[1:]].drop_duplicates()) > MAX_SERIES_COUNT
    for axes, statistic in zip(panels, statistics, strict=False):
        rows = summary[summary["statistic"] == statistic]
        unit = format_statistic_unit(statistic, target)
        if statistic in ("mean", *EXTREME_STATISTICS):
            unit = format_axis_label(target, width=24)
        if is_map:
            _draw_map(axes, rows, keys, unit)
        elif keys:
            _draw_series(axes, rows, keys, interval)
            axes.set_ylabel(unit)
        else:
            _draw_estimates(axes, rows["value"], rows[interval.low], rows[interval.high], [""])
            axes.set_xlabel(unit)
        if statistic.endswith("_anomaly") and not is_map:
            (axes.axhline if keys else axes.axvline)(0, **style.REFERENCE_LINE_STYLE)
        style.set_title(axes, format_statistic(statistic, target))
    for axes in panels[len(statistics) :]:
        axes.remove()
    if not is_map:
        note = " An open point is more filled than measured." if keys else ""
        figure.supxlabel(f"Intervals are {interval.label}.{note}", size=9)
    return style.finalize_figure(figure, simulated=style.has_simulated_rows(summary))


def plot_trend(
    trend: pd.DataFrame, years: pd.DataFrame | None = None, *, statistic: str = "mean", target: str = "rh"
) -> Figure:
    """Plot the slopes of one statistic with their 95 % intervals, and its value in each Mars year.

    Parameters
    ----------
    trend : DataFrame
        The result of `estimate_trend`.
    years : DataFrame, optional
        The result of `summarize_table` by year, for the same window. Without it only slopes are drawn.
    statistic : str, default "mean"
    target : str, default "rh"
        The summarised column, for labels and units.

    Returns
    -------
    Figure
    """
    if years is None or len(trend):
        style.check_columns(trend, ["statistic", "predictor", "slope"], "trend", "estimate_trend")
    slopes = trend[trend["statistic"] == statistic]
    predictors = list(slopes["predictor"].unique()[:MAX_PANEL_COUNT])
    if years is None:
        style.check_columns(slopes, [], f"trend, for statistic={statistic!r},", "estimate_trend")
        heights = [2.0] * len(predictors)
    else:
        style.check_columns(years, ["statistic", "year_share"], "years", "summarize_table(by='year')")
        years = years[years["statistic"] == statistic]
        style.check_columns(years, [], f"years, for statistic={statistic!r},", "summarize_table")
        predictors = predictors if len(predictors) > 1 else []
        heights = [4.2] + [1.5] * len(predictors)
    figure, panels = style.create_figure(len(heights), 1, sum(heights))
    if years is not None:
        panels[0].get_gridspec().set_height_ratios([height - 0.8 for height in heights])  # type: ignore[union-attr]
        _draw_years(panels.pop(0), years, slopes, target)
    for axes, predictor in zip(panels, predictors, strict=True):
        rows = slopes[slopes["predictor"] == predictor]
        labels = ["alone" if other == "none" else f"beside {other}" for other in rows["adjusted_for"]]
        _draw_estimates(axes, rows["slope"], rows["slope_low"], rows["slope_high"], labels)
        axes.axvline(0, **style.REFERENCE_LINE_STYLE)
        axes.set_xlabel(format_slope_unit(statistic, predictor, target))
        caveat = "" if predictor == "time" or rows["is_separable"].all() else ": not separable"
        style.set_title(axes, f"Slope on {truncate_middle(predictor)}, with its 95 % interval{caveat}")
    is_simulated = style.has_simulated_rows(trend if years is None else years)
    return style.finalize_figure(figure, simulated=is_simulated)


def plot_anomaly_map(anomalies: pd.DataFrame, *, target: str = "rh") -> Figure:
    """Plot anomalies by sol and hour, with unknown cells blank; against the sol for a daily table.

    Parameters
    ----------
    anomalies : DataFrame
        `sol`, `anomaly` and optionally `lmst`, as `SummaryResult.compute_anomaly_map` returns.
    target : str, default "rh"

    Returns
    -------
    Figure
    """
    figure, (axes,) = style.create_figure(1, 1, 4)
    axes.set_xlabel(format_axis_label("sol"))
    axes.locator_params("x", nbins=8, integer=True)
    label = format_axis_label(target, "Anomaly: ")
    is_simulated = style.has_simulated_rows(anomalies)
    if "lmst" not in anomalies:
        line = style.insert_line_breaks(anomalies[["sol", "anomaly"]].sort_values("sol"), 3)
        axes.plot(*line, ".-", color=style.BLUE, ms=2, lw=0.5)
        axes.axhline(0, **style.REFERENCE_LINE_STYLE)
        axes.set_ylabel(label)
        return style.finalize_figure(figure, simulated=is_simulated)
    sol_edges = _build_map_edges(anomalies["sol"], 1)
    bins = (sol_edges, np.arange(25))
    style.draw_histogram_2d(axes, anomalies["sol"], anomalies["lmst"], anomalies["anomaly"], bins=bins)
    axes.images[0].set_cmap("Spectral")  # its midpoint is not white, so zero differs from blank
    axes.set(ylabel=format_axis_label("lmst"), yticks=AXIS_TICKS["lmst"])
    step = sol_edges[1] - sol_edges[0]
    averaging = f"Means of {step} sols. " if step > 1 else ""
    style.set_title(
        axes, f"{averaging}The colours saturate on {100 * (1 - COLOR_SATURATION_QUANTILE):.0f} % of hours."
    )
    limit = np.nan_to_num(anomalies["anomaly"].abs().quantile(COLOR_SATURATION_QUANTILE)) or 1
    norm = Normalize(-limit, limit)
    return style.finalize_figure(figure, simulated=is_simulated, colorbar_label=label, norm=norm)


def _draw_estimates(
    axes: Axes, values: pd.Series, lows: pd.Series, highs: pd.Series, labels: list[str]
) -> None:
    """Horizontal intervals, one below the other."""
    positions = range(len(labels))
    axes.hlines(positions, lows, highs, color=style.BLUE, lw=2)
    axes.plot(values, positions, "o", color=style.BLUE)
    axes.set_yticks(positions, [truncate_middle(label, 30) for label in labels])
    axes.set_ylim(len(labels) - 0.5, -0.5)


def _draw_series(axes: Axes, rows: pd.DataFrame, keys: list[str], interval: Interval) -> None:
    """A line with a band along the first key, at the bins' centres, for each value of the other keys."""
    x_key, *series_keys = keys
    rows = rows.assign(x=rows[x_key] + BIN_WIDTHS[x_key] / 2).sort_values("x")
    series = list(rows.groupby(series_keys)) if series_keys else [((), rows)]
    colors = colormaps["viridis"](np.linspace(0, 0.9, len(series))) if series_keys else [style.BLUE]
    marker_size = 4 if len(rows) <= MAX_MARKER_COUNT * len(series) else 0
    for color, (key_values, part) in zip(colors, series, strict=True):
        points = part[["x", "value", interval.low, interval.high]]
        x, value, low, high = style.insert_line_breaks(points, max(1, BIN_WIDTHS[x_key]))
        label = format_group(series_keys, key_values)
        if x_key == "mars_year":
            axes.plot(x, value, "o", color=color, ms=marker_size, label=label)
        else:
            axes.fill_between(x, low, high, color=color, alpha=0.2, lw=0)
            axes.plot(
                x, value, "o-", color=color, ms=marker_size, lw=1.2 if marker_size else 0.5, label=label
            )
        if x_key == "mars_year" or len(part) == 1:
            axes.vlines(x, low, high, color=color, lw=2, zorder=1)
        mostly_filled = part[part["measured_share"] < MIN_MEASURED_SHARE]
        axes.plot(mostly_filled["x"], mostly_filled["value"], "o", color=color, ms=marker_size, mfc="white")
    axes.set_xlabel(format_axis_label(x_key))
    if "year_share" in rows:
        ticks = rows[:: 1 + len(rows) // MAX_YEAR_TICKS]
        labels = ticks["mars_year"].astype(str) + np.where(ticks["year_share"] < 1, "\n(part)", "")
        axes.set_xticks(ticks["mars_year"], labels)
    elif x_key in AXIS_TICKS:
        axes.set(xticks=AXIS_TICKS[x_key], xlim=(0, AXIS_TICKS[x_key][-1]))
    else:
        axes.locator_params("x", integer=True, min_n_ticks=1)


def _draw_map(axes: Axes, rows: pd.DataFrame, keys: list[str], unit: str) -> None:
    """The values as an image: the first key upwards, and the others, in order, to the right."""
    y_key = keys[0]
    x_keys = keys[:0:-1]
    if len(x_keys) == 1:
        x = rows[x_keys[0]]
        x_edges = _build_map_edges(x, max(1, BIN_WIDTHS[x_keys[0]]))
        axes.set_xlabel(format_axis_label(x_keys[0]))
    else:
        groups = rows.groupby(x_keys)
        x = groups.ngroup()
        x_edges = _build_map_edges(x, 1)
        ticks = np.linspace(0, x.max(), 4).astype(int)
        labels = [format_group(x_keys, values) for values in groups.size().index[ticks]]
        axes.set_xticks(ticks + 0.5, labels, size=8)
    y_edges = _build_map_edges(rows[y_key], max(1, BIN_WIDTHS[y_key]))
    style.draw_histogram_2d(axes, x, rows[y_key], rows["value"], bins=(x_edges, y_edges))
    axes.set_ylabel(format_axis_label(y_key, width=22))
    if y_key in AXIS_TICKS:
        axes.set_yticks([tick for tick in AXIS_TICKS[y_key] if y_edges[0] <= tick <= y_edges[-1]] or y_edges)
    axes.figure.colorbar(axes.images[0], ax=axes, format="{x:g}", pad=0.02, label=unit)


def _build_map_edges(starts: pd.Series, bin_width: int) -> np.ndarray:
    """Bin edges that cover `starts`. Bins are merged where the page has too few pixels to show each."""
    step = bin_width * (1 + int(starts.max() - starts.min()) // bin_width // MAX_MAP_COLUMNS)
    return np.arange(starts.min(), starts.max() + step + 1, step)


def _draw_years(axes: Axes, years: pd.DataFrame, slopes: pd.DataFrame, target: str) -> None:
    """The statistic in each year, and the trend through the centroid of the most complete years."""
    interval = find_interval(years)
    statistic = years["statistic"].iloc[0]
    is_whole = years["year_share"] == 1
    for label, part, color in [
        (f"Whole year, with {interval.label}", years[is_whole], style.BLUE),
        ("Part of a year: only its anomalies are comparable", years[~is_whole], "#AAAAAA"),
    ]:
        if len(part):
            axes.vlines(part["mars_year"], part[interval.low], part[interval.high], color=color, lw=2)
            axes.plot(part["mars_year"], part["value"], "o", color=color, label=label)
    if slopes.empty:
        style.set_title(axes, "Too few years for a trend")
    else:
        slope = slopes.iloc[0]
        center = years[years["year_share"] == years["year_share"].max()][["mars_year", "value"]].mean()
        line = center["value"] + slope["slope"] * (years["mars_year"] - center["mars_year"])
        axes.plot(years["mars_year"], line, label="Trend", **style.REFERENCE_LINE_STYLE)
        style.set_title(axes, f"Trend: {format_slope(slope, target)}")
    ticks = years[:: 1 + len(years) // MAX_YEAR_TICKS]
    shares = ticks["measured_share"] * ticks["year_share"]
    labels = [f"{year}\n{100 * share:.0f} %" for year, share in zip(ticks["mars_year"], shares, strict=True)]
    axes.set_xticks(ticks["mars_year"], labels)
    axes.set_xlabel("Mars year, and the share of it that was measured")
    unit = format_statistic_unit(statistic, target)
    axes.set_ylabel(format_statistic(statistic, target) + (f" ({unit})" if unit else ""))
