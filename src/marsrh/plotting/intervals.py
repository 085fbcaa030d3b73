"""The interval of a table with any quantile columns: the one between the outermost two."""

import re
from dataclasses import dataclass

import pandas as pd

from ..exceptions import InputError


@dataclass(frozen=True)
class Interval:
    """The names of two quantile columns, and a label such as "P10 to P90"."""

    low: str
    high: str
    label: str


def find_interval(table: pd.DataFrame, prefix: str = "") -> Interval:
    """Find the lowest and the highest of the columns `<prefix>p10`, `<prefix>p97.5` and so on."""
    matches = (re.fullmatch(rf"{re.escape(prefix)}p(\d+(\.\d+)?)", str(name)) for name in table)
    percentiles = sorted((match[1] for match in matches if match), key=float)
    if not percentiles:
        raise InputError(f"The table has no quantile column such as '{prefix}p10'. Give some `quantiles`.")
    low, high = percentiles[0], percentiles[-1]
    label = f"P{low}" if low == high else f"P{low} to P{high}"
    return Interval(f"{prefix}p{low}", f"{prefix}p{high}", label)
