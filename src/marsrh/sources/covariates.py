"""Covariates: a user's time series at any spacing, such as the rover's elevation or the dust opacity."""

import re

import numpy as np
import pandas as pd

from ..data.schema import get_time, is_hourly, is_simulated
from ..data.variables import normalize_name
from ..mars.missions import Mission
from .user_table import UserTable, extract_variables, parse_time_series

_POSITION_NAME = re.compile(
    r"(rover_)?(elev(ation)?|alt(itude)?|height|lat(itude)?|lon(gitude)?|easting|northing|odometry)(_.*)?"
)


class Covariates:
    """A `VariableSource` that interpolates each column between its own values, and never extrapolates.

    A position is piecewise constant, because the rover stands still between drives. Other columns are
    linear. A table without a time of day gives one value to all hours of a sol. Values at the same time
    are averaged.
    """

    def __init__(self, table: UserTable, mission: Mission) -> None:
        rows = parse_time_series(table, mission, allow_repeated_times=True)
        self.name = table.name
        self.is_daily = not is_hourly(rows)
        self.is_simulated = is_simulated(rows)
        self._time = self._get_join_time(rows)
        self._series = extract_variables(rows, table.name)
        self.provenance = {"source": table.name, "sha256": table.sha256, "columns": ", ".join(self._series)}

    def evaluate_at(self, rows: pd.DataFrame) -> pd.DataFrame:
        time = self._get_join_time(rows)
        columns = {}
        for name, values in self._series.items():
            known = pd.Series(values, self._time).dropna().groupby(level=0).mean()
            known_time = known.index.to_numpy()
            if _POSITION_NAME.fullmatch(normalize_name(name)):
                interpolated = known.to_numpy()[np.searchsorted(known_time, time, side="right") - 1]
            else:
                interpolated = np.interp(time, known_time, known)
            columns[name] = np.where((known_time[0] <= time) & (time <= known_time[-1]), interpolated, np.nan)
        return pd.DataFrame(columns)

    def _get_join_time(self, rows: pd.DataFrame) -> np.ndarray:
        return rows["sol"].to_numpy(float) if self.is_daily else get_time(rows).round(7)
