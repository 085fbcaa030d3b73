"""Figures of a record whose gaps were filled."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from ..data.schema import get_mission, get_time, is_hourly
from ..data.validation import parse_table
from ..exceptions import InputError
from ..mars.sun import compute_season
from . import style
from .intervals import find_interval
from .text import format_axis_label

MAX_OVERVIEW_POINTS = 5_000  # one for each sol of the mission
MAX_DETAIL_ROWS = 600
MAX_DETAIL_GAP_SOLS = {"hourly": 6, "daily": 100}
MAX_LINE_STEP_SOLS = {"hourly": 0.1, "daily": 3}
PEAK_SMOOTHING_SOLS = 21
HIGH_LEVEL_FRACTION = 0.2  # of the range of the smoothed peaks, from the top


def plot_record(filled: pd.DataFrame, *, target: str | None = None) -> Figure:
    """Plot a filled record over all its sols, and one gap near the highest values in detail.

    Parameters
    ----------
    filled : DataFrame
        The result of `fill_gaps`.
    target : str, optional
        The filled column. By default it is taken from the column `<target>_filled`.

    Returns
    -------
    Figure
    """
    target = _resolve_target(filled, target)
    times = _parse_times(filled)
    resolution = "hourly" if is_hourly(times) else "daily"
    interval = find_interval(filled, f"{target}_")
    names = {f"{target}_filled": "value", "is_filled": "is_filled"}
    series = filled[list(names)].rename(columns=names).reset_index(drop=True)
    series["low"] = filled[interval.low].to_numpy(float)
    series["high"] = filled[interval.high].to_numpy(float)
    series["time"] = get_time(times) if is_hourly(times) else times["sol"].to_numpy(float)
    series = series.dropna(subset="value").sort_values("time", kind="stable", ignore_index=True)
    detail = _select_detail_rows(series, MAX_DETAIL_GAP_SOLS[resolution])
    figure, panels = style.create_figure(2, 1, 6.4) if len(detail) else style.create_figure(1, 1, 3.8)

    # One row represents each sol, because the quantiles of rows do not add up to those of a mean.
    step = int(np.ceil(max(1, series["time"].max() - series["time"].min()) / MAX_OVERVIEW_POINTS))
    peaks = series.loc[series["value"].groupby(series["time"] // step).idxmax()]
    _draw_rows(panels[0], peaks, interval.label, marker_size=1.8 if len(peaks) > 500 else 3.5)
    period = f"each {step} sols" if step > 1 else "each sol"
    is_reduced = is_hourly(times) or step > 1
    style.set_title(panels[0], f"(a) The highest value of {period}" if is_reduced else "(a) The whole record")
    if len(detail):
        start, stop = detail["time"].iloc[[0, -1]]
        panels[0].axvspan(start, stop, color=style.ORANGE, lw=1.5, zorder=0, label="Shown in (b)")
        line = style.insert_line_breaks(detail[["time", "value"]], MAX_LINE_STEP_SOLS[resolution])
        panels[1].plot(*line, color=style.GRAY, lw=0.5)
        _draw_rows(panels[1], detail, interval.label, marker_size=3.5)
        style.set_title(panels[1], "(b) Every row in and beside a gap near the highest values")
    for axes in panels:
        axes.set(xlabel=format_axis_label("sol"), ylabel=format_axis_label(target, width=28))
        axes.locator_params("x", nbins=8, integer=True)
    return style.finalize_figure(figure, simulated=style.has_simulated_rows(filled))


def plot_record_map(filled: pd.DataFrame, *, target: str | None = None) -> Figure:
    """Plot the mean by season and hour before and after filling; by season and Mars year for a daily table.

    Parameters
    ----------
    filled, target
        As for `plot_record`.

    Returns
    -------
    Figure
    """
    target = _resolve_target(filled, target)
    times = _parse_times(filled)
    season = compute_season(get_time(times), get_mission(times))
    if is_hourly(times):
        y_name = "lmst"
        y = times["lmst"].to_numpy()
        y_edges = np.arange(25.0)
        y_ticks = np.arange(0, 25, 6)
    else:
        y_name = "mars_year"
        y = season.mars_year
        years = np.arange(y.min(), y.max() + 1)
        y_edges = np.append(years, years[-1] + 1) - 0.5
        y_ticks = years[:: 1 + len(years) // 8]
    values = filled[f"{target}_filled"]
    maps = {"(a) Measured": values.mask(filled["is_filled"]), "(b) Measured and filled": values}
    figure, panels = style.create_figure(1, 2, 3.6)
    for axes, (title, map_values) in zip(panels, maps.items(), strict=True):
        style.draw_histogram_2d(axes, season.ls, y, map_values, bins=(np.arange(0, 361, 10), y_edges))
        axes.set(xlabel=format_axis_label("ls"), xticks=range(0, 361, 90), yticks=y_ticks)
        style.set_title(axes, title)
    panels[0].set_ylabel(format_axis_label(y_name))
    return style.finalize_figure(
        figure,
        simulated=style.has_simulated_rows(filled),
        colorbar_label=format_axis_label(target, "Cell mean: "),
        norm=Normalize(),
    )


def _resolve_target(filled: pd.DataFrame, target: str | None) -> str:
    style.check_columns(filled, ["is_filled"], "filled", "fill_gaps")
    if target is None:
        names = [str(name) for name in filled.columns.drop("is_filled") if str(name).endswith("_filled")]
        if not names:
            raise InputError("filled has no column <target>_filled. Pass the result of fill_gaps.")
        target = names[-1].removesuffix("_filled")
    style.check_columns(filled, [f"{target}_filled"], "filled", "fill_gaps")
    return target


def _parse_times(filled: pd.DataFrame) -> pd.DataFrame:
    return parse_table(filled, columns=[], source="filled", is_quiet=True)


def _select_detail_rows(series: pd.DataFrame, max_gap_sols: float) -> pd.DataFrame:
    """The rows in and beside one gap, or its first `max_gap_sols` sols.

    The gaps are ranked by whether they fit with measurements on both sides, then by whether they lie at the
    record's highest levels, then by their number of rows.
    """
    time = series["time"].to_numpy()
    is_filled = series["is_filled"].to_numpy(bool)
    if not is_filled.any():
        return series[:0]
    starts, stops = np.flatnonzero(np.diff(is_filled, prepend=False, append=False)).reshape(-1, 2).T
    spans = time[np.minimum(stops, len(time) - 1)] - time[np.maximum(starts - 1, 0)]
    is_enclosed = (starts > 0) & (stops < len(time)) & (spans <= max_gap_sols)
    row_counts = np.minimum(stops, np.searchsorted(time, time[starts] + max_gap_sols)) - starts
    sol_peaks = series["value"].groupby(time // 1).max()
    smoothed_peaks = sol_peaks.rolling(PEAK_SMOOTHING_SOLS, center=True, min_periods=1).median()
    levels = smoothed_peaks[time[starts] // 1].to_numpy()
    candidate_levels = levels[is_enclosed] if is_enclosed.any() else levels
    is_high = levels >= candidate_levels.max() - HIGH_LEVEL_FRACTION * np.ptp(candidate_levels)
    gap = np.lexsort((row_counts, is_high, is_enclosed))[-1]

    center = starts[gap] + min(row_counts[gap], MAX_DETAIL_ROWS // 2) // 2
    nearby = series[max(0, center - MAX_DETAIL_ROWS // 2) : center + MAX_DETAIL_ROWS // 2]
    first_time = time[starts[gap]] - max_gap_sols / 2
    last_time = time[starts[gap] + row_counts[gap] - 1] + max_gap_sols / 2
    return nearby[nearby["time"].between(first_time, last_time)]


def _draw_rows(axes: Axes, rows: pd.DataFrame, interval_label: str, marker_size: float) -> None:
    measured = rows[~rows["is_filled"]]
    filled = rows[rows["is_filled"]]
    axes.plot(measured["time"], measured["value"], "ko", ms=marker_size, mew=0, zorder=3, label="Measured")
    axes.plot(filled["time"], filled["value"], "o", color=style.BLUE, ms=marker_size, mew=0, label="Filled")
    # One line with NaN breaks draws ten times as fast as `vlines`.
    segments = filled[["low", "high"]].assign(separator=np.nan).to_numpy().ravel()
    x = filled["time"].repeat(3)
    axes.plot(x, segments, color=style.LIGHT_BLUE, lw=marker_size - 1, zorder=1, label=interval_label)
