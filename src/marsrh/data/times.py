"""Parsing of a table's time columns to `sol` and `lmst`."""

import numpy as np
import pandas as pd

from ..exceptions import InputError
from ..mars import clock
from ..mars.missions import CURIOSITY, Mission
from .dates import parse_dates
from .location import SourceLocation
from .numbers import TEXT, factorize_texts, is_text, parse_numbers, replace_pattern

MAX_SOL = 100_000  # about 280 years after the landing
MAX_MISMATCH_HOURS = 2  # between two time columns: hourly means, and the drift of the REMS clock
MAX_NAMED_MISSION_MISMATCH_HOURS = 36  # less than a degree of Ls
MAX_DATE_MISMATCH_SOLS = 1.5  # a date spans two sols
# A spreadsheet's time cell of 24:00 prints as "1 day, 0:00:00" or as "1900-01-01 00:00:00".
_CLOCK_TIME = (
    r"^(?:(?:sol[- ]?)?(?P<sol>\d+)(?:m| +)|(?:1900-01-0)?(?P<day>\d)(?: days?\.?)? )?"
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?\s?(?P<meridiem>[ap]m)?$"
)


class ClockMismatchError(InputError):
    """The table's times are not those of this mission."""


def parse_times(
    columns: dict[str, pd.Series], location: SourceLocation, decimal_mark: str | None, mission: Mission
) -> dict[str, np.ndarray]:
    """Parse the columns `sol`, `lmst` and `utc`, and derive those that follow from the others.

    Returns
    -------
    dict of ndarray
        `sol`; `lmst` in Mars hours if the table has a time of day; `utc` if it has dates that can be parsed.
    """
    sol, lmst = _parse_sol_and_lmst(columns, location, decimal_mark)
    dates = {}
    if "utc" in columns:
        try:
            dates["utc"] = parse_dates(columns["utc"], location)
        except InputError:
            if sol is None or lmst is None:  # otherwise the dates are redundant, and stay text
                raise
    if dates:
        sol, lmst = _merge_utc(columns["utc"], dates["utc"], sol, lmst, location, mission)
    if sol is None:
        names = ", ".join(repr(name[:30]) for name in list(columns)[:12]) or "none"
        raise InputError(
            f"{location.source} has no time: it needs a column 'sol' (with 'lmst' for the hour) or 'utc'. "
            f"Its columns are: {names}."
        )
    time_cells = next(columns[name] for name in ("sol", "utc", "lmst") if name in columns)
    cause = f"is before {mission.name.title()}'s landing on {clock.compute_landing_date(mission)}, its sol 0"
    location.raise_if_any(time_cells, sol < 0, cause, ClockMismatchError)
    if lmst is None:
        return {"sol": sol.astype(np.int64), **dates}
    is_next_midnight = lmst == 24
    return {
        "sol": sol.astype(np.int64) + is_next_midnight,
        "lmst": np.where(is_next_midnight, 0.0, lmst),
        **dates,
    }


def _parse_sol_and_lmst(
    columns: dict[str, pd.Series], location: SourceLocation, decimal_mark: str | None
) -> tuple[np.ndarray | None, np.ndarray | None]:
    given_sol = _parse_sol(columns["sol"], location, decimal_mark) if "sol" in columns else None
    if "lmst" not in columns:
        is_fractional = given_sol is not None and (given_sol % 1).any()
        return clock.split_time(np.asarray(given_sol)) if is_fractional else (given_sol, None)

    cells = columns["lmst"]
    clock_sol = None
    if cells.dtype.kind == "m":
        lmst = (cells / pd.Timedelta(hours=1)).to_numpy(float, na_value=np.nan)
    elif is_text(cells) and cells.astype(TEXT).str.contains(":").any():
        clock_sol, lmst = _parse_clock_times(cells, location, decimal_mark)
    else:
        lmst = _parse_time_numbers(cells, location, decimal_mark)
        if given_sol is not None and _is_decimal_sols(lmst, np.floor(given_sol)):
            return clock.split_time(lmst)
        if "utc" not in columns and _is_sol_fraction(lmst):
            raise InputError(
                f"{location.source}, column 'lmst': no time is above 1, so these look like fractions of a "
                "sol. Give hours from 0 to 24, or hh:mm:ss."
            )
    cause = "is not a time of day from 0 to 24 hours. If the column holds decimal sols, name it 'sol'"
    location.raise_if_any(cells, ~((lmst >= 0) & (lmst <= 24)), cause)
    if given_sol is None:
        return clock_sol, lmst

    sol = given_sol
    if (given_sol % 1).any():
        sol = np.rint(given_sol - lmst / 24)
        is_mismatch = np.abs((given_sol - sol) * 24 - lmst) > MAX_MISMATCH_HOURS
        cause = "does not agree with 'lmst'. Give whole sols, or leave 'lmst' out"
        location.raise_if_any(columns["sol"], is_mismatch, cause)
    if clock_sol is not None:
        location.raise_if_any(columns["sol"], sol != clock_sol, "is not the sol that 'lmst' names")
    return sol, lmst


def _is_decimal_sols(lmst: np.ndarray, sol: np.ndarray) -> bool:
    """Return whether `lmst` is the sol plus its fraction, in more rows than hours could be by chance."""
    fraction = lmst - sol
    if not len(lmst) or not ((fraction >= 0) & (fraction <= 1)).all():
        return False
    is_systematic = np.ptp(sol) > 0 and len(np.unique(lmst)) >= 4 and fraction.any()
    return bool(lmst.max() > 24 or is_systematic)


def _is_sol_fraction(lmst: np.ndarray) -> bool:
    """Return whether many rows spread from 0 to 1 and no further. A few can lie in the first hour."""
    return len(lmst) >= 12 and 0.6 < lmst.max() <= 1 and len(np.unique(lmst)) >= 4


def _parse_time_numbers(cells: pd.Series, location: SourceLocation, decimal_mark: str | None) -> np.ndarray:
    values = np.asarray(parse_numbers(cells, location, decimal_mark, is_required=True))
    location.raise_if_any(cells, np.isnan(values), "gives no time, and every row needs one")
    return values


def _parse_sol(cells: pd.Series, location: SourceLocation, decimal_mark: str | None) -> np.ndarray:
    if is_text(cells):
        cells = replace_pattern(cells.astype(TEXT), r"(?i)^\s*sol[ _#:]*", "")
    sol = _parse_time_numbers(cells, location, decimal_mark)
    location.raise_if_any(cells, np.abs(sol) > MAX_SOL, f"is not a sol from 0 to {MAX_SOL:,}")
    return sol


def _parse_clock_times(
    cells: pd.Series, location: SourceLocation, decimal_mark: str | None
) -> tuple[np.ndarray | None, np.ndarray]:
    """Return the sols, if every cell is like 00010M05:00:49, and the Mars hours."""
    indices, texts = factorize_texts(cells)
    fields = texts.str.replace(",", ".").str.extract(_CLOCK_TIME)
    meridiem = fields.pop("meridiem").fillna("").to_numpy(str)
    sol, day, hour, minute, second = fields.astype("Float64").to_numpy(float, na_value=np.nan).T
    hour = np.where((meridiem != "") & (hour <= 12), hour % 12 + 12 * (meridiem == "pm"), hour)
    seconds = (24 * np.nan_to_num(day) + hour) * 3600 + minute * 60 + np.nan_to_num(second)
    lmst = seconds[indices] / 3600
    is_number = np.isnan(lmst)
    if is_number.any():
        numbers = _parse_time_numbers(cells.astype(TEXT).where(is_number, "0"), location, decimal_mark)
        lmst = np.where(is_number, numbers, lmst)
    return (None if np.isnan(sol).any() else sol[indices]), lmst


def _merge_utc(
    cells: pd.Series,
    utc: np.ndarray,
    sol: np.ndarray | None,
    lmst: np.ndarray | None,
    location: SourceLocation,
    mission: Mission,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Derive a missing `sol` or `lmst` from `utc`, and check that those given agree with it."""
    cause = f"does not agree with 'sol' and 'lmst' on {mission.name.title()}'s clock"
    is_all_midnight = len(utc) > 0 and (utc == utc.astype("M8[D]")).all()
    is_single_instant = len(utc) == 1 and sol is None and ":" in str(cells.iloc[0])
    if is_all_midnight and not is_single_instant:  # dates, with no time of day
        noon = clock.convert_utc_to_time(utc + np.timedelta64(12, "h"), mission)
        if sol is None:
            cause = "is a date, which spans two sols. Beside 'lmst', give 'sol' too"
            location.raise_if_any(cells, np.array([lmst is not None]), cause)
            return np.floor(noon), None
        is_mismatch = np.abs(sol + 0.5 - noon) > MAX_DATE_MISMATCH_SOLS
        location.raise_if_any(cells, is_mismatch, cause, ClockMismatchError)
        return sol, lmst

    time = clock.convert_utc_to_time(utc, mission)
    if lmst is not None:
        # Other missions are always named, and are accepted if the season is right. `utc` is then unused.
        is_strict = sol is None or mission == CURIOSITY
        tolerance_hours = MAX_MISMATCH_HOURS if is_strict else MAX_NAMED_MISSION_MISMATCH_HOURS
        sol = np.rint(time - lmst / 24) if sol is None else sol
        mismatch_hours = np.abs((time - sol) * 24 - lmst)
        location.raise_if_any(cells, mismatch_hours > tolerance_hours, cause, ClockMismatchError)
        if (mismatch_hours > MAX_MISMATCH_HOURS).any():
            finding = f"is up to {mismatch_hours.max():.0f} hours from 'sol' and 'lmst', which are used"
            location.log_warning(cells, finding)
        return sol, lmst
    if sol is None:
        return clock.split_time(time)
    hours = (time - sol) * 24
    location.raise_if_any(cells, np.abs(hours - 12) > 12 + 1 / 60, cause, ClockMismatchError)
    return sol, hours.clip(0, np.nextafter(24, 0))
