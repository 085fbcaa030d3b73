"""Figures of one model's predictions against the measurements."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from ..data.schema import add_solar_features
from ..data.validation import parse_table
from ..evaluation.metrics import compute_metrics
from ..exceptions import InputError
from . import style
from .measurements import get_uncertainty
from .text import format_axis_label, format_column_headings, format_number, format_percent, truncate_middle

MAX_AXIS_EXTENSION = 0.5  # to follow predictions, as a fraction of the range of the measurements
AXIS_MARGIN = 0.02  # as a fraction of that range
UNCERTAINTY_BIN_COUNT = 24
DAILY_PANEL_SOLS = 60  # for a table with one row per sol
MAX_PANEL_POINTS = 288  # one for every five Mars minutes
MAX_PANEL_COUNT = 12
MIN_RELATIVE_COVERAGE = 0.9  # of the median number of hours, or sols, measured in a period
_PRODUCER = "`table.join(model.predict(table))`, `predict` or `run_backtest`"


def plot_predictions(predictions: pd.DataFrame, *, target: str = "rh", model: str | None = None) -> Figure:
    """Plot predicted against measured values (Figure 5 of the paper).

    Parameters
    ----------
    predictions : DataFrame
        The time, the measurements (`observed`, or else `target`) and `prediction`, such as
        `table.join(model.predict(table))` or the result of `run_backtest`.
    target : str, default "rh"
        The predicted variable.
    model : str, optional
        A value of the column `model`, by default the first. Without that column, the model's label.

    Returns
    -------
    Figure
    """
    rows = _select_model_predictions(predictions, target, model).dropna(subset=["observed", "prediction"])
    if rows.empty:
        raise InputError(f"predictions has no row with both a prediction and a value of '{target}'.")
    observed = rows["observed"]
    value_range = np.ptp(observed) or 1
    extension = MAX_AXIS_EXTENSION * value_range
    clipped = rows["prediction"].clip(observed.min() - extension, observed.max() + extension)
    margin = AXIS_MARGIN * value_range
    limits = (min(observed.min(), clipped.min()) - margin, max(observed.max(), clipped.max()) + margin)

    figure, (axes,) = style.create_figure(1, 1, 6.6)
    style.draw_histogram_2d(axes, observed, clipped, bins=100, range=[limits, limits])
    axes.plot(limits, limits, color=style.RED, linewidth=1, label="Predicted = measured")
    if uncertainty := get_uncertainty(rows, observed, target):
        bins = observed // (value_range / UNCERTAINTY_BIN_COUNT)
        level = observed.groupby(bins).mean()
        half_width = uncertainty.half_width.groupby(bins).mean()
        bounds = (level - half_width, level + half_width)
        axes.fill_between(level, *bounds, color="#DDDDDD", linewidth=0, zorder=-1, label=uncertainty.label)
    axes.set(xlim=limits, xlabel=format_axis_label(target, "Measured: ", 60))
    axes.set(ylim=limits, ylabel=format_axis_label(target, "Predicted: ", 60))

    heading = f"{truncate_middle(str(rows['model'].iloc[0]))}, {len(rows):,} rows"
    if clipped_count := (clipped != rows["prediction"]).sum():
        heading += f"; {clipped_count:,} off the scale, drawn at its edge"
    style.set_title(axes, f"{heading}\n{_format_metrics(rows, target)}")
    return style.finalize_figure(
        figure, simulated=style.has_simulated_rows(rows), colorbar_label="Rows per bin", norm=LogNorm(1)
    )


def plot_sols(
    predictions: pd.DataFrame,
    *,
    sols: int | Iterable[int] | None = None,
    target: str = "rh",
    model: str | None = None,
) -> Figure:
    """Plot the measurements and predictions of single sols (Figure 6 of the paper).

    Parameters
    ----------
    predictions : DataFrame
        As for `plot_predictions`. `p10` and `p90` are drawn if present.
    sols : int or sequence of int, optional
        Up to 12 sols, one panel each; the paper shows 3245 and 3513. With one row per sol, a panel shows
        60 sols from that sol on. By default, the well-observed periods with the highest and lowest mean.
    target : str, default "rh"
        The predicted variable.
    model : str, optional
        As for `plot_predictions`.

    Returns
    -------
    Figure
    """
    rows = _select_model_predictions(predictions, target, model)
    if sols is None:
        rows = rows.dropna(subset="observed")
        periods = _find_extreme_periods(rows, target)
    else:
        periods = dict.fromkeys(_validate_sols(sols, rows), "")
    row_count = (len(periods) + 1) // 2
    figure, panels = style.create_figure(row_count, min(2, len(periods)), 0.7 + 3 * row_count)
    period_sols = 1 if "lmst" in rows else DAILY_PANEL_SOLS
    for letter, axes, (first_sol, prefix) in zip("abcdefghijkl", panels, periods.items(), strict=False):
        description = _draw_period(axes, rows[rows["sol"].between(first_sol, first_sol + period_sols - 1)])
        style.set_title(axes, f"({letter}) {prefix}{description}" if len(periods) > 1 else description)
    for axes in panels[::2]:
        axes.set_ylabel(format_axis_label(target))
    for axes in panels[len(periods) :]:
        axes.remove()
    return style.finalize_figure(figure, simulated=style.has_simulated_rows(rows))


def _select_model_predictions(predictions: pd.DataFrame, target: str, model: str | None) -> pd.DataFrame:
    """Return one model's rows, with a new index and the columns `model` and `observed`."""
    style.check_columns(predictions, ["prediction"], "predictions", _PRODUCER)
    rows = predictions.reset_index(drop=True)
    if "observed" not in rows or "sol" not in rows:
        rows = parse_table(rows, target=target, source="predictions", is_quiet=True)
    if "observed" not in rows:
        style.check_columns(rows, [target], "predictions", _PRODUCER)
        rows = rows.assign(observed=rows[target])
    if "model" not in rows:
        return rows.assign(model=model or "Prediction")
    names = list(rows["model"].unique())
    if model is not None and model not in names:
        raise InputError(f"model must be one of {names}, got {model!r}.")
    return rows[rows["model"] == (names[0] if model is None else model)]


def _format_metrics(rows: pd.DataFrame, target: str) -> str:
    metrics = compute_metrics(rows).iloc[0].dropna()
    headings = format_column_headings(target)
    names = [name for name in ("mse", "mae", "crps", "r", "r2") if name in metrics]
    parts = [f"{headings[name]} {format_number(metrics[name])}" for name in names]
    if "coverage_80" in metrics:
        parts.append(f"coverage {format_percent(metrics['coverage_80'])}")
    return ", ".join(parts)


def _validate_sols(sols: int | Iterable[int], rows: pd.DataFrame) -> list[int]:
    requested = list(sols) if isinstance(sols, Iterable) and not isinstance(sols, str) else [sols]
    if not 1 <= len(requested) <= MAX_PANEL_COUNT:
        raise InputError(f"sols must hold 1 to {MAX_PANEL_COUNT} sols, got {len(requested)}.")
    available = set(rows["sol"].unique())
    for sol in requested:
        if not isinstance(sol, int | float | np.number) or sol not in available:
            raise InputError(
                f"sols contains {sol!r}, which has no row in predictions. "
                f"Its sols range from {min(available)} to {max(available)}."
            )
    return [int(sol) for sol in requested]


def _find_extreme_periods(rows: pd.DataFrame, target: str) -> dict[int, str]:
    """Map the first sol of the periods with the highest and the lowest mean to a title prefix."""
    if rows.empty:
        raise InputError(f"predictions has no row with a value of '{target}'. Choose the panels with `sols`.")
    if "lmst" in rows:
        keys = [rows["sol"], rows["lmst"].astype(int)]
    else:
        keys = [rows["sol"] - (rows["sol"] - rows["sol"].min()) % DAILY_PANEL_SOLS, rows["sol"]]
    # Each hour counts once, in well-observed periods. Otherwise the driest sol is one with only an afternoon.
    by_period = rows["observed"].groupby(keys).mean().groupby(level=0)
    means = by_period.mean()[by_period.size() >= MIN_RELATIVE_COVERAGE * by_period.size().median()]
    prefixes = ("Most humid: ", "Driest: ") if target.lower() == "rh" else ("Highest: ", "Lowest: ")
    return dict(zip([means.idxmax(), means.idxmin()], prefixes, strict=True))


def _draw_period(axes: Axes, rows: pd.DataFrame) -> str:
    """Draw one panel, and return the description of its period."""
    is_hourly = "lmst" in rows
    time_column = "lmst" if is_hourly else "sol"
    points = rows.reindex(columns=[time_column, "observed", "prediction", "p10", "p90"])
    points = points.sort_values(time_column)
    description = f"sols {rows['sol'].min()} to {rows['sol'].max()}"
    if is_hourly:
        first_row = rows[:1] if "ls" in rows else add_solar_features(rows[:1])
        description = f"sol {rows['sol'].min()}, Ls {first_row['ls'].iloc[0]:.0f}°"
        axes.set(xlim=(-0.5, 24), xticks=range(0, 25, 6))
    if is_hourly and len(points) > MAX_PANEL_POINTS:
        points = points.groupby(points["lmst"] * MAX_PANEL_POINTS // 24).mean()
        description += ", 5 min means"
    time, observed, prediction, p10, p90 = style.insert_line_breaks(points, 2.5 if is_hourly else 3)
    label = truncate_middle(str(rows["model"].iloc[0]))
    axes.plot(time, observed, "o", color="black", markersize=3.5, zorder=3, label="Measured")
    axes.plot(time, prediction, ".-", color=style.BLUE, markersize=4, label=label)
    if np.isfinite(p10).any():  # the outline keeps the interval of an isolated point visible
        axes.fill_between(time, p10, p90, color=style.LIGHT_BLUE, linewidth=1.5, label="P10 to P90")
    axes.set_xlabel(format_axis_label(time_column))
    return description
