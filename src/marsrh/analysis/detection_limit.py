"""Censored gaps of a derived target, such as the mixing ratio: RH is below the detection limit there."""

from dataclasses import replace

import numpy as np

from ..data.cleaning import CleanTable
from ..data.columns import SOLAR_FEATURES
from ..data.splits import has_sufficient_observations
from ..data.water import DERIVED_VARIABLES, is_below_detection_limit
from ..models.kriging import KrigingModel


def get_measured_humidity(table: CleanTable) -> np.ndarray:
    """Return the RH (%) behind a derived target. It is all NaN for another target, or without that column."""
    if table.target in DERIVED_VARIABLES and "rh" in table.rows and table.rows["rh"].dtype.kind in "fiu":
        return table.rows["rh"].to_numpy(float, copy=True)
    return np.full(len(table), np.nan)


def find_observed_rows(table: CleanTable) -> np.ndarray:
    """Return the mask of rows that have the target, or whose measured RH is below the detection limit."""
    return ~np.isnan(table.y) | is_below_detection_limit(get_measured_humidity(table), table.mission)


def find_censored_rows(table: CleanTable) -> np.ndarray:
    """Return the mask of gaps in which a derived target is undefined, because the air is too dry.

    The criterion is the measured RH, or its kriging estimate where RH is missing too. Without enough RH to
    fit that, a gap is censored if its hour of the sol never has the target.
    """
    is_gap = np.isnan(table.y)
    if table.target not in DERIVED_VARIABLES or not is_gap.any():
        return np.zeros(len(table), bool)
    humidity = get_measured_humidity(table)
    is_unknown = is_gap & np.isnan(humidity)
    humidity_table = replace(table, rows=table.rows.assign(rh=humidity), target="rh")
    if is_unknown.any() and has_sufficient_observations(humidity_table.measured):
        features = [name for name in SOLAR_FEATURES if name in table.rows and name != "mars_year"]
        model = KrigingModel("linear", features=features).fit(humidity_table)
        posterior = model.condition(humidity_table[is_unknown], observations=humidity_table.measured)
        humidity[is_unknown] = posterior.point
    is_censored = is_gap & is_below_detection_limit(humidity, table.mission)
    if table.is_hourly and not is_gap.all():
        hour = table.rows["lmst"].to_numpy(int)
        is_censored |= np.isnan(humidity) & ~np.isin(hour, hour[~is_gap])
    return is_censored
