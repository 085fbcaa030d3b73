"""Checks of a table's times against its mission's clock."""

from contextlib import suppress

import numpy as np
import pandas as pd

from ..exceptions import InputError
from ..mars import clock, sun
from ..mars.missions import MISSIONS, Mission
from .columns import identify_time_column
from .dates import parse_dates
from .location import SourceLocation
from .numbers import parse_numbers
from .times import ClockMismatchError, parse_times

MAX_LS_MISMATCH_DEGREES = 2  # real files in whole degrees are up to 1.3 off
MAX_SCLK_MISMATCH_SOLS = 0.25  # a spacecraft's clock drifts by two hours in twenty years
MAX_MISMATCH_SHARE = 0.05  # of the rows, for typing errors in a column that is not used
_SAMPLE_ROW_COUNT = 2000
_NO_LOCATION = SourceLocation("", pd.Index([]), is_quiet=True)


def validate_time_columns(
    columns: dict[str, pd.Series], location: SourceLocation, decimal_mark: str | None, mission: Mission
) -> dict[str, np.ndarray]:
    """Return the result of `parse_times`, if no column contradicts the clock of `mission`.

    Raises
    ------
    InputError
        If Ls, SCLK or a date contradicts it. The message names the missions that fit.
    """
    try:
        times = _parse_and_compare(columns, location, decimal_mark, mission)
    except ClockMismatchError as error:
        missions = _find_fitting_missions(_sample_columns(columns), decimal_mark)
        raise InputError(f"{error} {_format_mission_hint(missions, columns)}") from None

    # A date under another name is passed through, unless it fits only another mission.
    date_names = [name for name in columns if identify_time_column(name) == "utc" and "utc" not in columns]
    for name in date_names:
        sample = _sample_columns(columns)
        try:
            sample["utc"] = pd.Series(parse_dates(sample[name], _NO_LOCATION).astype("M8[D]"))
        except InputError:
            continue
        missions = _find_fitting_missions(sample, decimal_mark)
        if missions and mission not in missions:
            hint = _format_mission_hint(missions, columns)
            raise InputError(f"{location.source}: '{name}' does not agree with 'sol'. {hint}")
    return times


def _sample_columns(columns: dict[str, pd.Series]) -> dict[str, pd.Series]:
    return {name: cells.iloc[:: len(cells) // _SAMPLE_ROW_COUNT + 1] for name, cells in columns.items()}


def _find_fitting_missions(columns: dict[str, pd.Series], decimal_mark: str | None) -> list[Mission]:
    """List the missions whose clock fits the columns, and which were operating at the first row's time."""
    missions = []
    for mission in MISSIONS.values():
        with suppress(InputError):
            sol = _parse_and_compare(columns, _NO_LOCATION, decimal_mark, mission)["sol"]
            if sol.min(initial=mission.last_sol + 1) <= mission.last_sol:
                missions.append(mission)
    return missions


def _format_mission_hint(missions: list[Mission], columns: dict[str, pd.Series]) -> str:
    if missions:
        options = " or ".join(f"mission={mission.name}" for mission in missions)
        return f"The table fits another mission's clock: give {options}."
    hint = f"No other mission fits ({', '.join(MISSIONS)}), and only their sites and clocks are known."
    if "sol" not in columns:
        return hint
    return f"{hint} If its sols count from another epoch, give the time as 'utc' and drop 'sol'."


def _parse_and_compare(
    columns: dict[str, pd.Series], location: SourceLocation, decimal_mark: str | None, mission: Mission
) -> dict[str, np.ndarray]:
    """Parse the times, and compare a sample with the table's own Ls and spacecraft clock."""
    times = parse_times(columns, location, decimal_mark, mission)
    positions = np.arange(0, len(times["sol"]), len(times["sol"]) // _SAMPLE_ROW_COUNT + 1)
    sol = times["sol"][positions]
    time = sol + (times["lmst"][positions] / 24 if "lmst" in times else 0.5)
    for name, cells in columns.items():
        is_ls = identify_time_column(name) == "ls"
        given = None
        if is_ls or name.lower() == "sclk":
            with suppress(InputError):
                given = parse_numbers(cells.iloc[positions], _NO_LOCATION, decimal_mark, is_required=False)
        if given is None:
            continue
        if is_ls:
            expected = sun.compute_season(time, mission).ls
            is_mismatch = np.abs((given - expected + 180) % 360 - 180) > MAX_LS_MISMATCH_DEGREES
        else:
            expected = clock.compute_days_since_j2000(time, mission) * 86400 + mission.sclk_at_j2000
            tolerance_sols = MAX_SCLK_MISMATCH_SOLS + (0 if "lmst" in times else 0.5)
            is_mismatch = np.abs(given - expected) > tolerance_sols * clock.SOL_IN_SECONDS
        is_given = given >= 0  # a negative number is a missing-value code
        is_mismatch &= is_given
        if is_mismatch.sum() > MAX_MISMATCH_SHARE * is_given.sum():
            first = is_mismatch.argmax()
            raise ClockMismatchError(
                f"{location.source}, column '{name}', row {location.get_row_number(positions[first])}: "
                f"{given[first]:.1f} does not agree with {mission.name.title()}'s clock, which gives "
                f"{expected[first]:.1f} on sol {sol[first]}."
            )
    return times
