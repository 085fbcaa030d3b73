"""Figure creation, palette, legend and rendering.

Figures are drawn while other threads train, so nothing here uses pyplot, rcParams or mathtext, whose state is
global.
"""

import io
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.typing import ArrayLike

from ..exceptions import InputError
from .text import truncate_middle

# The palette of Okabe and Ito, which stays distinct under the common colour vision deficiencies.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
SKY_BLUE = "#56B4E9"
PINK = "#CC79A7"
GRAY = "#777777"
LIGHT_BLUE = "#A9D5F1"
REFERENCE_LINE_STYLE: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1}
_SERIES_STYLES = [(BLUE, "o"), (ORANGE, "s"), (GREEN, "^"), (RED, "D"), (PINK, "v"), (SKY_BLUE, "P")]
_BASELINE_STYLES = {"log climatology": (GRAY, "x"), "mcd_humidity": ("black", "+")}

FIGURE_WIDTH_INCHES = 9  # 10 pt text becomes 8 pt at the width of a journal page
FIGURE_DPI = 130
MAX_CATEGORY_COUNT = 40  # labels that fit on the y axis of one page
MAX_LEGEND_WIDTH_CHARACTERS = 110  # at 9 pt
LEGEND_HANDLE_WIDTH_CHARACTERS = 8
FOOTER_HEIGHT_INCHES = 0.2
COLORMAP_LEVEL_COUNT = 32  # a vector colour bar has one polygon per level


class NotebookFigure(Figure):
    """A Figure that IPython displays without pyplot or `%matplotlib inline`."""

    def _repr_png_(self) -> bytes:
        return _encode_figure(self, "png")


@dataclass(frozen=True)
class RenderedFigure:
    """The contents of a figure's PNG and PDF files."""

    png: bytes
    pdf: bytes


def create_figure(row_count: int, column_count: int, height: float) -> tuple[Figure, list[Axes]]:
    """Create a figure of `height` inches with constrained layout, and its axes in row-major order."""
    figure = NotebookFigure((FIGURE_WIDTH_INCHES, height), dpi=FIGURE_DPI, layout="constrained")
    FigureCanvasAgg(figure)
    panels = list(figure.subplots(row_count, column_count, squeeze=False).flat)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[:].set_in_layout(False)  # they lie within the ticks, and are slow to measure
        axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
        set_title(axes, "")
    return figure, panels


def create_category_figure(labels: Sequence[str], column_count: int = 1) -> tuple[Figure, list[Axes]]:
    """Create one row of axes whose y axis has `labels` at 0, 1, ... from the top."""
    is_dense = len(labels) > 25
    row_height = 0.15 if is_dense else 0.28
    figure, panels = create_figure(1, column_count, 1.6 + row_height * len(labels))
    for axes in panels:
        axes.set_ylim(len(labels) - 0.4, -0.6)
        axes.yaxis.set_visible(axes is panels[0])
    font_size = 8 if is_dense or max(map(len, labels)) > 45 else 10
    panels[0].set_yticks(range(len(labels)), [truncate_middle(label) for label in labels], size=font_size)
    return figure, panels


def set_title(axes: Axes, title: str) -> None:
    """Set a left-aligned title. The fixed `y` spares Matplotlib from measuring the axes on each draw."""
    axes.set_title(title, loc="left", size=10, y=1)


def set_log_scale(axes: Axes, axis: Literal["x", "y"], scale: str = "log", **scale_options: Any) -> None:
    """Give `axis` a "log" or "symlog" scale with decimal tick labels; the default labels need mathtext."""
    set_scale = axes.set_xscale if axis == "x" else axes.set_yscale
    set_scale(scale, **scale_options)
    axes.locator_params(axis, numticks=4)
    axes.minorticks_off()
    (axes.xaxis if axis == "x" else axes.yaxis).set_major_formatter("{x:g}")


def assign_styles(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Assign a colour and a marker to each name in order. A baseline has the same style in every figure."""
    unused_styles = itertools.cycle(_SERIES_STYLES)
    pairs = {name: _BASELINE_STYLES.get(name) or next(unused_styles) for name in names}
    return {name: {"color": color, "marker": marker} for name, (color, marker) in pairs.items()}


def draw_histogram_2d(
    axes: Axes, x: ArrayLike, y: ArrayLike, values: ArrayLike | None = None, **bin_options: Any
) -> None:
    """Draw the point count, or the mean of `values`, in each bin as one image. Empty bins are transparent.

    `bin_options` are those of `numpy.histogram2d`, and must give bins of equal width.
    """
    points = np.array([x, y] if values is None else [x, y, values], dtype=float)
    points = points[:, np.isfinite(points).all(axis=0)]
    counts, x_edges, y_edges = np.histogram2d(points[0], points[1], **bin_options)
    counts[counts == 0] = np.nan
    image = counts
    if values is not None:
        image = np.histogram2d(points[0], points[1], (x_edges, y_edges), weights=points[2])[0] / counts
    extent = (x_edges[0], x_edges[-1], y_edges[0], y_edges[-1])
    axes.imshow(image.T, "viridis", aspect="auto", interpolation="none", origin="lower", extent=extent)


def draw_bars(axes: Axes, positions: np.ndarray, lengths: np.ndarray, **properties: Any) -> None:
    """Draw horizontal bars as one artist; `barh` creates one per bar. The outline shows a bar of length 0."""
    x = np.outer(lengths, [0, 1, 1, 0])
    y = positions[:, None] + [-0.3, -0.3, 0.3, 0.3]
    axes.add_collection(PolyCollection(list(np.stack([x, y], axis=-1)), linewidth=1, **properties))


def insert_line_breaks(points: pd.DataFrame, max_step: float) -> np.ndarray:
    """Return the columns as arrays, with NaN inserted where the first increases by more than `max_step`."""
    values = points.to_numpy(dtype=float)
    break_indices = np.flatnonzero(np.diff(values[:, 0]) > max_step) + 1
    return np.insert(values, break_indices, np.nan, axis=0).T


def check_columns(table: object, columns: Iterable[str], parameter: str, producer: str) -> None:
    """Raise InputError unless `table` is a DataFrame with rows and `columns`, as `producer` returns."""
    advice = f"Pass the result of {producer}."
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"{parameter} must be a DataFrame, not {type(table).__name__}. {advice}")
    if missing_columns := [column for column in columns if column not in table]:
        raise InputError(f"{parameter} lacks the columns {missing_columns}. {advice}")
    if table.empty:
        raise InputError(f"{parameter} has no rows.")


def has_simulated_rows(table: pd.DataFrame) -> bool:
    """Return whether any row is flagged in the column `simulated`."""
    return "simulated" in table and bool(table["simulated"].any())


def finalize_figure(
    figure: Figure, *, simulated: bool, colorbar_label: str = "", norm: Normalize | None = None
) -> Figure:
    """Add one legend for all labelled artists and, with `norm`, one colour bar for all images.

    Call it last: it also disables mathtext, so that a dollar sign in a column name stays text.
    """
    _add_legend(figure)
    if norm is not None:
        _add_colorbar(figure, colorbar_label, norm)
    if simulated:
        add_simulated_label(figure)
    for text in figure.findobj(Text):
        text.set_parse_math(False)
    return figure


def add_simulated_label(figure: Figure) -> None:
    """Write "simulated data" in a footer, once."""
    if any(text.get_gid() == "simulated" for text in figure.texts):
        return
    footer = FOOTER_HEIGHT_INCHES / figure.get_figheight()
    figure.set_layout_engine("constrained", rect=(0, footer, 1, 1 - footer))
    figure.text(0.007, footer / 5, "simulated data", color=RED, weight="bold", va="bottom", gid="simulated")


def render_figure(figure: Figure) -> RenderedFigure:
    """Encode a figure as PNG and PDF, with one layout for both and one draw each. The layout stays fixed."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)  # with any engine, even "none", savefig draws twice
    return RenderedFigure(png=_encode_figure(figure, "png"), pdf=_encode_figure(figure, "pdf"))


def _encode_figure(figure: Figure, file_format: Literal["png", "pdf"]) -> bytes:
    options: dict[str, Any] = {"pil_kwargs": {"compress_level": 2}}
    if file_format == "pdf":
        options = {"metadata": {"CreationDate": None}}
    buffer = io.BytesIO()
    figure.savefig(buffer, format=file_format, dpi="figure", **options)
    return buffer.getvalue()


def _add_legend(figure: Figure) -> None:
    handle_by_label: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        handle_by_label.update(zip(labels, handles, strict=True))
    if not handle_by_label:
        return
    widths = [len(label) + LEGEND_HANDLE_WIDTH_CHARACTERS for label in handle_by_label]
    column_count = len(widths)
    if sum(widths) > MAX_LEGEND_WIDTH_CHARACTERS:
        column_count = max(1, MAX_LEGEND_WIDTH_CHARACTERS // max(widths))
    figure.legend(
        handle_by_label.values(),
        list(handle_by_label),
        loc="outside upper center",
        ncols=column_count,
        frameon=False,
        fontsize=9,
    )


def _add_colorbar(figure: Figure, label: str, norm: Normalize) -> None:
    images = [image for axes in figure.axes for image in axes.images]
    values = np.concatenate([np.ma.compressed(np.ma.asarray(image.get_array())) for image in images])
    if isinstance(norm, LogNorm):
        values = np.append(values, [1, 10])  # at least one decade, so that the bar has ticks
    norm.autoscale_None(values if len(values) else [1])
    for image in images:
        image.set(norm=norm, cmap=colormaps[image.cmap.name].resampled(COLORMAP_LEVEL_COUNT))
    colorbar = figure.colorbar(images[0], ax=figure.axes, format="{x:g}", pad=0.02, aspect=25, label=label)
    colorbar.minorticks_off()
    if colorbar.solids is not None:
        colorbar.solids.set_rasterized(False)  # rasterising needs a second renderer in a PDF
