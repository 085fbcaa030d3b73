"""Numbers, units and labels as text, for figures, the report and the terminal. Matplotlib is not imported."""

import math
import textwrap

from ..data.variables import get_label, get_unit


def format_number(value: float) -> str:
    """Format with at least three significant digits, and NaN as a dash."""
    if math.isnan(value):
        return "-"
    if 100 <= round(abs(value), 1) < 1e6:
        return f"{value:,.0f}"
    return f"{value:#.3g}" if value else "0"


def format_percent(fraction: float) -> str:
    """Format 0.8 as "80.0 %", and NaN as a dash."""
    return "-" if math.isnan(fraction) else f"{100 * fraction:.1f} %"


def format_unit(target: str, *, squared: bool = False) -> str:
    """Format the unit of `target` or of its square. It is empty if the unit is unknown."""
    unit = get_unit(target)
    if not unit or not squared:
        return unit
    return f"({unit})²" if " " in unit else f"{unit}²"


def format_quantity(value: float, target: str, *, squared: bool = False) -> str:
    """Format a value with the unit of `target` or of its square, such as "8.65 %²"."""
    return f"{format_number(value)} {format_unit(target, squared=squared)}".rstrip()


def append_unit(label: str, target: str, *, squared: bool = False) -> str:
    """Append the unit of `target` in parentheses if it is known, such as "MSE (%²)"."""
    unit = format_unit(target, squared=squared)
    return f"{label} ({unit})" if unit else label


def truncate_middle(text: str, max_length: int = 56) -> str:
    """Replace the middle of a long text by an ellipsis; similar column names tend to differ at their ends."""
    if len(text) <= max_length:
        return text
    return f"{text[: max_length // 2]}…{text[1 - max_length // 2 :]}"


def format_axis_label(column: str, prefix: str = "", width: int = 36) -> str:
    """Format a column's long name and unit on at most three lines of `width` characters."""
    name, parenthesis, unit = (prefix + get_label(column)).partition(" (")
    label = name + parenthesis + unit.replace(" ", "\N{NO-BREAK SPACE}")
    return textwrap.fill(label, width, max_lines=3, placeholder="…")


def format_column_headings(target: str) -> dict[str, str]:
    """Map the columns of metric and importance tables to their headings, with units."""
    headings_in_target_unit = {
        "mae": "MAE",
        "crps": "CRPS",
        "bias": "Bias",
        "width_80": "Width",
        "pinball": "Quantile loss",
        "pinball_p10": "P10 loss",
        "pinball_p90": "P90 loss",
    }
    return {column: append_unit(heading, target) for column, heading in headings_in_target_unit.items()} | {
        "mse": append_unit("MSE", target, squared=True),
        "permutation": append_unit("permutation: MSE increase", target, squared=True),
        "without": "without: error increase (% of the variance)",
        "coverage_80": "Coverage",
        "r": "R",
        "r2": "R²",
        "ratio": "Ratio",
    }
