"""Conversion of a user's DataFrame to the standard table, which every other function takes."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..exceptions import InputError
from ..mars import sun
from ..mars.missions import CURIOSITY, MISSIONS, Mission
from .columns import (
    DIURNAL_FEATURES,
    RESERVED_COLUMNS,
    SOLAR_FEATURES,
    TIME_COLUMNS,
    is_unnamed,
    standardize_names,
    validate_unique_names,
)
from .location import SourceLocation
from .numbers import detect_decimal_mark, factorize_texts, is_text, parse_numbers
from .quality import find_missing_value_codes, list_screened_columns
from .schema import get_time, is_mission_assumed
from .time_validation import validate_time_columns

_MISSION_ALIASES = {
    "msl": "curiosity",
    "m2020": "perseverance",
    "mars 2020": "perseverance",
    "phx": "phoenix",
}

logger = logging.getLogger(__name__)


def validate_table(
    table: pd.DataFrame,
    *,
    target: str = "rh",
    columns: Sequence[str] | None = None,
    mission: str | None = None,
    source: str = "table",
) -> pd.DataFrame:
    """Parse and check a table, as `read_table` does for a file.

    Parameters
    ----------
    table : DataFrame
        Numbers or text, with the time as `sol` (and `lmst`) or as `utc`.
    target : str
        The column to predict. If present, it must hold numbers.
    columns : sequence of str, optional
        Required columns. Only these, the time, the target, `mission` and `simulated` are then checked and
        kept. Solar features among them are left to `add_solar_features`.
    mission : str, optional
        The mission whose sols the table counts. By default the column `mission`, or else Curiosity.
    source : str
        The table's name in messages.

    Returns
    -------
    DataFrame
        The same rows, order and index, under standard names: `sol` as integers, `lmst` in Mars hours, and
        numbers as float64 with NaN for missing values and their codes.
    """
    # A model that passes `columns` checks the mission itself, and would repeat the warning at every call.
    rows = parse_table(
        table, target=target, columns=columns, mission=mission, source=source, reports_mission=columns is None
    )
    location = SourceLocation(source, rows.index)
    for name in list_screened_columns(rows):
        is_code = find_missing_value_codes(rows, name)
        if is_code.any():
            location.log_gaps(rows[name], is_code)
            rows[name] = rows[name].mask(is_code)
    return rows


def parse_table(
    table: pd.DataFrame,
    *,
    target: str = "rh",
    columns: Sequence[str] | None = None,
    mission: str | None = None,
    source: str = "table",
    has_time: bool = True,
    reports_mission: bool = True,
    is_quiet: bool = False,
) -> pd.DataFrame:
    """Do what `validate_table` does, but keep the missing-value codes that only other rows reveal.

    With `has_time=False` the table needs and gets no time: a climate by season and hour, for example.
    `reports_mission=False` suppresses the warning about an assumed mission, and `is_quiet` all warnings.
    """
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"{source} must be a pandas DataFrame, not {type(table).__name__}.")
    if not isinstance(target, str) or target.lower() in RESERVED_COLUMNS:
        raise InputError(
            f"target={target!r} is invalid: it must name a column that is not the time or computed from it."
        )
    location = SourceLocation(source, table.index, is_quiet)
    required = [name for name in columns or () if name not in (*SOLAR_FEATURES, *TIME_COLUMNS)]
    cells, other_cells = _select_columns(table, location, target, None if columns is None else required)
    decimal_mark = detect_decimal_mark(table) if any(map(is_text, cells.values())) else None
    named_mission = _resolve_mission(cells.get("mission"), mission, location)

    parsed: dict = {}
    if has_time:
        parsed = validate_time_columns(
            other_cells | cells, location, decimal_mark, named_mission or CURIOSITY
        )
    if named_mission:
        codes = np.zeros(len(table), np.int8)
        parsed["mission"] = pd.Categorical.from_codes(codes, pd.Index([named_mission.name]))
    if "lmst" not in parsed and {*DIURNAL_FEATURES, "lmst"}.intersection(columns or ()):
        raise InputError(f"{source} has no time of day, and the model is hourly. Add a column 'lmst'.")
    if "simulated" in cells:
        marks = parse_numbers(cells["simulated"], location, decimal_mark, is_required=True)
        cells["simulated"] = pd.Series(np.greater(np.asarray(marks), 0))
    if has_time and reports_mission and not is_quiet:
        _log_assumed_mission(pd.DataFrame(parsed | {"simulated": cells.get("simulated", False)}), source)

    for name, column in cells.items():
        if name in ("utc", "simulated"):
            parsed.setdefault(name, column)
        elif name not in parsed and name != "mission":
            values = parse_numbers(column, location, decimal_mark, is_required=name in (target, *required))
            is_unchanged = values is None or (column.dtype == float and np.may_share_memory(values, column))
            parsed[name] = column if is_unchanged else np.require(values, requirements="W")
    return pd.DataFrame(parsed, pd.RangeIndex(len(table)), copy=False).set_axis(table.index)


def _log_assumed_mission(rows: pd.DataFrame, source: str) -> None:
    if len(rows) and is_mission_assumed(rows):
        time = get_time(rows)
        season = sun.compute_season([time.min(), time.max()])
        first, last = (
            f"MY {year} Ls {ls:.0f}°" for year, ls in zip(season.mars_year, season.ls, strict=True)
        )
        logger.warning(
            "%s names no mission, so Curiosity is assumed: sols %d to %d are %s to %s. "
            "Set the option or column 'mission' to confirm or change this.",
            *(source, time.min(), time.max(), first, last),
        )


def _resolve_mission(cells: pd.Series | None, option: str | None, location: SourceLocation) -> Mission | None:
    """Return the one mission that the option and the column name, or None if neither does."""
    cause = f"is not one of {', '.join(MISSIONS)}"
    if option is not None and option not in MISSIONS:
        raise InputError(f"mission={option!r} {cause}.")
    if cells is None:
        return MISSIONS.get(option or "")
    codes, texts = factorize_texts(cells)
    names = np.array([_MISSION_ALIASES.get(text, text) for text in texts], str)
    location.raise_if_any(cells, ~np.isin(names, ["", *MISSIONS])[codes], cause)
    expected = option or next(filter(None, names.tolist()), "")
    owner = "the option's" if option else "the first row's"
    cause = f"is not {owner} mission, {expected}. A table holds one mission's sols"
    location.raise_if_any(cells, ~np.isin(names, ["", expected])[codes], cause)
    return MISSIONS.get(expected)


def _select_columns(
    table: pd.DataFrame, location: SourceLocation, target: str, required: list[str] | None
) -> tuple[dict[str, pd.Series], dict[str, pd.Series]]:
    """Return the columns to keep and the others, under their standard names and indexed by position."""
    levels = [name for name in table.index.names if str(name).lower() in TIME_COLUMNS and name not in table]
    table = (table.reset_index(levels) if levels else table).reset_index(drop=True)
    names = standardize_names(table.columns, target, required or ())
    if missing := [name for name in required or () if name not in names]:
        raise InputError(f"{location.source} has no column {', '.join(map(repr, missing))}.")
    if required is None:
        kept = [name for name in names if not is_unnamed(name)]
        for number, name in enumerate(names[1:], start=2):
            if is_unnamed(name) and not name.startswith("__") and not location.is_quiet:
                logger.warning("%s: column %d has no name, so it is not a feature.", location.source, number)
    else:
        kept = [name for name in names if name in (*TIME_COLUMNS, target, "mission", "simulated", *required)]
    validate_unique_names(kept, location.source)
    other_cells = {name: column.rename(name) for name, (_, column) in zip(names, table.items(), strict=True)}
    return {name: other_cells.pop(name) for name in kept}, other_cells
