"""Frost and brine at the ground, from a vapour pressure (Pa) and the ground's temperature (K).

The vapour pressure is taken to be that at the sensor, 1.5 m up. At night the soil takes up water, so these
are upper limits.
"""

import numpy as np
from numpy.typing import ArrayLike

from .humidity import frost_point, liquid_saturation_pressure, saturation_pressure

# Calcium perchlorate, after Rivera-Valentín et al. (2020)
MIN_BRINE_TEMPERATURE_K = 198.0  # the eutectic
MIN_BRINE_WATER_ACTIVITY = 0.53  # that of ice at the eutectic; a fixed limit is our simplification
MAX_BRINE_RH_PERCENT = 145.0  # over ice, beyond which ice forms in the brine


def frost_margin(vapour: ArrayLike, ground_temperature: ArrayLike) -> np.ndarray:
    """Compute how far the ground is above the frost point.

    Parameters
    ----------
    vapour : array_like
        Vapour pressure in Pa.
    ground_temperature : array_like
        In K.

    Returns
    -------
    ndarray
        The margin in K. Frost is possible at 0 and below.
    """
    return np.asarray(ground_temperature, float) - frost_point(vapour)


def ground_humidity(vapour: ArrayLike, ground_temperature: ArrayLike) -> np.ndarray:
    """Compute the relative humidity at the ground.

    Parameters
    ----------
    vapour : array_like
        Vapour pressure in Pa.
    ground_temperature : array_like
        In K.

    Returns
    -------
    ndarray
        In % over ice. Frost is possible at 100 and above.
    """
    return 100 * np.asarray(vapour, float) / saturation_pressure(ground_temperature)


def water_activity(vapour: ArrayLike, ground_temperature: ArrayLike) -> np.ndarray:
    """Compute the relative humidity at the ground over liquid water.

    Parameters
    ----------
    vapour : array_like
        Vapour pressure in Pa.
    ground_temperature : array_like
        In K.

    Returns
    -------
    ndarray
        A fraction. It is not capped where frost would form.
    """
    return np.asarray(vapour, float) / liquid_saturation_pressure(ground_temperature)


def brine_possible(vapour: ArrayLike, ground_temperature: ArrayLike) -> np.ndarray:
    """Test whether a calcium perchlorate brine could form at the ground.

    The fixed limit of 0.53 in water activity is a simplification: Rivera-Valentín et al. (2020) have a limit
    that depends on temperature, and brines that persist below it.

    Parameters
    ----------
    vapour : array_like
        Vapour pressure in Pa.
    ground_temperature : array_like
        In K.

    Returns
    -------
    ndarray
        1 where it could, 0 where not, and NaN where an input is NaN.
    """
    activity = water_activity(vapour, ground_temperature)
    is_possible = (
        (np.asarray(ground_temperature, float) >= MIN_BRINE_TEMPERATURE_K)
        & (activity >= MIN_BRINE_WATER_ACTIVITY)
        & (ground_humidity(vapour, ground_temperature) <= MAX_BRINE_RH_PERCENT)
    )
    return np.where(np.isnan(activity), np.nan, is_possible)
