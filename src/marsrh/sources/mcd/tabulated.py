"""A user's table of climate variables: a time series from any model, or a grid over `ls` and `ltst`."""

import logging
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ...data.columns import identify_time_column, standardize_names
from ...data.location import SourceLocation
from ...data.schema import get_time, is_hourly, is_simulated
from ...data.validation import parse_table
from ...exceptions import InputError
from ...mars.missions import CURIOSITY, MISSIONS, Mission
from ..interpolation import interpolate_grid, interpolate_series
from ..user_table import UserTable, extract_variables, parse_time_series
from . import settings

AXIS_PERIODS = {"ls": 360, "ltst": 24}
COORDINATE_NAMES = {"latitude": "latitude", "lat": "latitude", "longitude": "longitude", "lon": "longitude"}
MAX_SITE_OFFSET_DEGREES = 12  # InSight's site, 9 degrees from Gale, is often used for it

logger = logging.getLogger(__name__)


class TabulatedClimate:
    """A `VariableSource` that interpolates a time series, or a grid of season by true solar time."""

    def __init__(self, table: UserTable, mission: Mission) -> None:
        self.name = table.name
        index_names = [name for name in table.cells.index.names if name]
        names = {name.lower() for name in standardize_names([*index_names, *table.cells], "rh")}
        self._is_series = bool({"sol", "utc"} & names)
        if self._is_series:
            if "sol" not in names:  # a model's own Ls need not match the date
                ls_names = [name for name in table.cells if identify_time_column(str(name).strip()) == "ls"]
                table = replace(table, cells=table.cells.drop(columns=ls_names))
            rows = parse_time_series(table, mission)
        elif set(AXIS_PERIODS) <= names:
            rows = parse_table(table.cells, source=self.name, mission=mission.name, has_time=False)
            self._axes, node_indices = _build_grid_axes(rows, self.name)
        else:
            raise InputError(
                f"{self.name} needs the columns ls and ltst for a grid, or sol or utc for a time series. "
                f"It has: {', '.join(map(str, table.cells))}."
            )
        self._values = extract_variables(rows, self.name, (*settings.TIME_VARIABLES, *COORDINATE_NAMES))
        if self._is_series:
            self._time = get_time(rows)
        else:
            for name, column in self._values.items():
                self._values[name] = np.full([len(axis) for axis in self._axes], np.nan, column.dtype)
                self._values[name][node_indices] = column
        _validate_site(rows, self.name, mission, has_mission_column="mission" in names)
        self.is_daily = self._is_series and not is_hourly(rows)
        self.is_simulated = is_simulated(rows)
        kind = "series" if self._is_series else "grid"
        self.provenance = {"mcd_source": self.name, "mcd_sha256": table.sha256, "mcd_kind": kind}

    def evaluate_at(self, rows: pd.DataFrame) -> pd.DataFrame:
        if self._is_series:
            return pd.DataFrame(interpolate_series(self._time, self._values, get_time(rows)))
        return pd.DataFrame(interpolate_grid(*self._axes, self._values, rows))


def _build_grid_axes(
    rows: pd.DataFrame, source: str
) -> tuple[tuple[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """Return the `ls` and `ltst` axes, and each row's index on them."""
    location = SourceLocation(source, rows.index)
    for name, period in AXIS_PERIODS.items():
        is_valid = pd.to_numeric(rows[name], errors="coerce").between(0, period).to_numpy(bool)
        location.raise_if_any(rows[name], ~is_valid, f"is not a number from 0 to {period}")
    is_repeated = rows.duplicated(list(AXIS_PERIODS)).to_numpy()
    cause = "occurs a second time with the same ltst. Give one site and one year"
    location.raise_if_any(rows["ls"], is_repeated, cause)
    ls, ls_indices = np.unique(rows["ls"], return_inverse=True)
    ltst, ltst_indices = np.unique(rows["ltst"], return_inverse=True)
    if min(len(ls), len(ltst)) < 2 or len(ls) * len(ltst) > 2 * len(rows):
        raise InputError(
            f"{source} is not a grid: {len(rows)} rows have {len(ls)} values of ls and {len(ltst)} of ltst. "
            "Give two or more of each and a row for every pair, or a column sol or utc for a time series."
        )
    return (ls, ltst), (ls_indices, ltst_indices)


def _validate_site(rows: pd.DataFrame, source: str, mission: Mission, *, has_mission_column: bool) -> None:
    """Check the site by its coordinates, or else by the file's name. The parser checks a `mission` column."""
    coordinates = {
        COORDINATE_NAMES[name.lower()]: rows[name].median()
        for name in rows.select_dtypes("number").columns
        if name.lower() in COORDINATE_NAMES
    }
    words = set(re.findall("[a-z]+", Path(source).stem.lower()))
    named = [other for other in MISSIONS.values() if words & {other.name, other.site.split()[0].lower()}]
    if not (coordinates or has_mission_column) and len(named) == 1:
        coordinates = {"latitude": named[0].latitude, "longitude": named[0].longitude}
    offsets = [(degrees - getattr(mission, axis) + 180) % 360 - 180 for axis, degrees in coordinates.items()]
    if any(abs(offset) > MAX_SITE_OFFSET_DEGREES for offset in offsets):
        site = ", ".join(f"{axis} {degrees:.1f}" for axis, degrees in coordinates.items())
        raise InputError(
            f"By its columns or its name, {source} is for another site ({site}) than {mission.site} "
            f"({mission.latitude:.1f} N, {mission.longitude:.1f} E). Give that site's table, or use mcd=web."
        )
    if not (coordinates or has_mission_column) and mission != CURIOSITY:
        message = "%s has no column mission, latitude or longitude. It is assumed to be for %s."
        logger.warning(message, source, mission.site)
