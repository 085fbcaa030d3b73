"""The figure of the measurements, and their uncertainty."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from ..data.cleaning import TableLike, clean_table
from ..exceptions import InputError
from . import style
from .text import format_axis_label

ASSUMED_RELATIVE_UNCERTAINTY = 0.2  # the paper's calibration error reaches 20 points at 100 %
MAX_SOL_BIN_COUNT = 80
VALUE_BIN_COUNT = 60


class Uncertainty(NamedTuple):
    """The half-width of each measurement's uncertainty, and its legend label."""

    half_width: pd.Series
    label: str


def get_uncertainty_column(target: str) -> str:
    """Return the name of the column that holds the instrument's uncertainty of `target`."""
    return "rh_uncertainty" if target.lower() == "rh" else f"{target}_uncertainty"


def get_uncertainty(rows: pd.DataFrame, observed: pd.Series, target: str) -> Uncertainty | None:
    """Return the column `<target>_uncertainty`, else the assumed uncertainty of humidity, else None."""
    column = get_uncertainty_column(target)
    if column in rows and pd.api.types.is_numeric_dtype(rows[column]) and rows[column].notna().any():
        return Uncertainty(rows[column], "Instrument uncertainty")
    if target.lower() != "rh":
        return None
    label = f"Uncertainty, assumed {100 * ASSUMED_RELATIVE_UNCERTAINTY:g} % of the reading"
    return Uncertainty(ASSUMED_RELATIVE_UNCERTAINTY * observed.abs(), label)


def plot_measurements(table: TableLike, *, target: str = "rh") -> Figure:
    """Plot the measurements by hour, by season and by sol (Figure 1 of the paper).

    Parameters
    ----------
    table : DataFrame
        The time and the target, and optionally `<target>_uncertainty`.
    target : str, default "rh"
        The column to plot.

    Returns
    -------
    Figure
    """
    measured = clean_table(table, target=target).measured
    if not len(measured):
        raise InputError(f"{measured.source} has no row with a value of '{target}'.")
    rows = measured.rows
    first_sol = measured.sol.min()
    sol_count = measured.sol.max() - first_sol + 1
    edges_by_column = {
        "lmst": np.arange(25),
        "ls": np.arange(0, 361, 10),
        "sol": np.linspace(first_sol, first_sol + sol_count, min(MAX_SOL_BIN_COUNT, sol_count) + 1),
    }
    columns = [column for column in edges_by_column if column in rows]
    figure, panels = style.create_figure(1, len(columns), 3.7)
    for letter, axes, column in zip("abc", panels, columns, strict=False):
        edges = edges_by_column[column]
        style.draw_histogram_2d(axes, rows[column], rows[target], bins=(edges, VALUE_BIN_COUNT))
        axes.set(xlabel=format_axis_label(column, width=28), ylim=axes.get_ylim())
        axes.yaxis.set_visible(axes is panels[0])
        style.set_title(axes, f"({letter})")
        if column != "sol":
            _draw_bin_means(axes, rows, target, column, edges)
    panels[0].set_ylabel(format_axis_label(target))
    return style.finalize_figure(
        figure, simulated=measured.is_simulated, colorbar_label="Rows per bin", norm=LogNorm(1)
    )


def _draw_bin_means(axes: Axes, rows: pd.DataFrame, target: str, column: str, edges: np.ndarray) -> None:
    bins = pd.cut(rows[column], edges, right=False)
    centers = (edges[1:] + edges[:-1]) / 2
    mean = rows[target].groupby(bins, observed=False).mean()
    axes.plot(centers, mean, ".-", color=style.RED, markersize=3, label="Mean")
    if uncertainty := get_uncertainty(rows, rows[target], target):
        half_width = uncertainty.half_width.groupby(bins, observed=False).mean()
        for bound in (mean - half_width, mean + half_width):
            axes.plot(centers, bound, color=style.ORANGE, linewidth=1.2, label=uncertainty.label)
    axes.set_xticks(np.linspace(0, edges[-1], 4, endpoint=False))
