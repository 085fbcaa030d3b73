"""A table's water variables: those derived from measurements, and the climate model's own humidity."""

import logging

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import mars
from ..mars.missions import PERSEVERANCE, Mission
from .schema import get_mission
from .variables import VARIABLES, get_valid_range

DERIVED_VARIABLES = tuple(name for name, variable in VARIABLES.items() if variable.source == "derived")
MEASURED_VARIABLES = tuple(name for name, variable in VARIABLES.items() if variable.source == "measured")
MAX_SENSOR_TEMPERATURE_K = 233.0  # one point of RH is then 150 ppm, and MEDA's full calibration ends

logger = logging.getLogger(__name__)


def get_detection_limit(mission: Mission) -> float:
    """Return the RH (%) below which the mission's sensor error hides the amount of vapour."""
    return 2.0 if mission == PERSEVERANCE else 5.0


def is_below_detection_limit(rh: ArrayLike, mission: Mission) -> np.ndarray:
    """Return where `rh` (%) is below the mission's detection limit. It is False where `rh` is NaN."""
    return np.asarray(rh, float) < get_detection_limit(mission)


def add_derived_variables(rows: pd.DataFrame) -> pd.DataFrame:
    """Derive the water variables that the measurements allow and the table lacks.

    No other temperature replaces a missing one: near 190 K, an error of 1 K is 17 % of the humidity.

    Parameters
    ----------
    rows : DataFrame
        A validated table with `rh` and `hs_temp`, and optionally `obs_pressure` and `obs_ground_temp`.

    Returns
    -------
    DataFrame
        `rows` with DERIVED_VARIABLES, which are NaN below the detection limit or if the sensor is too warm.
    """
    if not {"rh", "hs_temp"} <= set(rows):
        return rows
    rh = _get_valid_values(rows, "rh")
    sensor_temperature = _get_valid_values(rows, "hs_temp")
    is_reliable = ~is_below_detection_limit(rh, get_mission(rows))
    is_reliable &= sensor_temperature <= MAX_SENSOR_TEMPERATURE_K
    rh = np.where(is_reliable, rh, np.nan)
    vapour = mars.vapour_pressure(rh, sensor_temperature)
    derived = {"frost_point": mars.frost_point(vapour)}
    if "obs_pressure" in rows:
        pressure = _get_valid_values(rows, "obs_pressure")
        derived["vmr_ppm"] = 1e6 * mars.mixing_ratio(rh, sensor_temperature, pressure)
    if "obs_ground_temp" in rows:
        ground_temperature = _get_valid_values(rows, "obs_ground_temp")
        derived["frost_margin"] = mars.frost_margin(vapour, ground_temperature)
        derived["rh_ground"] = mars.ground_humidity(vapour, ground_temperature)
        derived["water_activity"] = mars.water_activity(vapour, ground_temperature)
        derived["brine_possible"] = mars.brine_possible(vapour, ground_temperature)
    new_names = [name for name in DERIVED_VARIABLES if name in derived and name not in rows]
    return rows.assign(**{name: derived[name] for name in new_names})


def compute_mcd_humidity(rows: pd.DataFrame) -> np.ndarray | None:
    """Return the climate model's RH (% over ice).

    It is the column `mcd_humidity`, or follows from `vmr_h2o`, `t` and `p` or `ps`. None if they are absent.
    """
    numeric_names = {name for name, dtype in rows.dtypes.items() if dtype.kind in "fiu"}
    pressure_name = "p" if "p" in numeric_names else "ps"
    if "mcd_humidity" in numeric_names:
        return rows["mcd_humidity"].to_numpy(float)
    if not {"vmr_h2o", "t", pressure_name} <= numeric_names:
        return None
    temperature = rows["t"].where(rows["t"].between(*get_valid_range("t")))
    mixing_ratio = rows["vmr_h2o"].to_numpy(float).clip(0)
    return mars.relative_humidity(mixing_ratio, temperature, rows[pressure_name].to_numpy(float))


def _get_valid_values(rows: pd.DataFrame, name: str) -> np.ndarray:
    low, high = get_valid_range(name)
    values = pd.to_numeric(rows[name], errors="coerce")
    is_valid = values.between(low, high)
    if invalid_count := int((rows[name].notna() & ~is_valid).sum()):
        valid_range = f"{low:g} to {high:g} {VARIABLES[name].unit}"
        logger.warning(
            "Nothing is derived from %d values of %s outside %s.", invalid_count, name, valid_range
        )
    return values.where(is_valid).to_numpy(float)
