"""Vapour pressure and humidity. Relative humidity is over ice, as the archives of REMS and MEDA define it."""

import numpy as np
from numpy.typing import ArrayLike

# The constants of the archives' Magnus formula for saturation over ice.
_TRIPLE_POINT_PA = 611.35
_TRIPLE_POINT_K = 273.16
_MAGNUS_COEFFICIENT = 22.542
_MAGNUS_OFFSET_K = 0.32


def saturation_pressure(temperature: ArrayLike) -> np.ndarray:
    """Compute the saturation vapour pressure over ice, by the formula of the archives.

    Parameters
    ----------
    temperature : array_like
        In K. From 180 to 273 K the result is within 0.9 % of Murphy and Koop (2005), eq. 7.

    Returns
    -------
    ndarray
        Pressure in Pa.
    """
    kelvin = np.asarray(temperature, float)
    exponent = _MAGNUS_COEFFICIENT * (kelvin - _TRIPLE_POINT_K) / (kelvin + _MAGNUS_OFFSET_K)
    return _TRIPLE_POINT_PA * np.exp(exponent)


def liquid_saturation_pressure(temperature: ArrayLike) -> np.ndarray:
    """Compute the saturation vapour pressure over supercooled water: Murphy and Koop (2005), eq. 10.

    Parameters
    ----------
    temperature : array_like
        In K. The formula is given for 123 to 332 K, and is an extrapolation below about 235 K.

    Returns
    -------
    ndarray
        Pressure in Pa.
    """
    t = np.asarray(temperature, float)
    blend = np.tanh(0.0415 * (t - 218.8)) * (53.878 - 1331.22 / t - 9.44523 * np.log(t) + 0.014025 * t)
    return np.exp(54.842763 - 6763.22 / t - 4.210 * np.log(t) + 0.000367 * t + blend)


def vapour_pressure(rh: ArrayLike, temperature: ArrayLike) -> np.ndarray:
    """Compute the partial pressure of water vapour.

    Parameters
    ----------
    rh : array_like
        Relative humidity in % over ice.
    temperature : array_like
        The humidity sensor's own temperature in K.

    Returns
    -------
    ndarray
        Pressure in Pa.
    """
    return np.asarray(rh, float) / 100 * saturation_pressure(temperature)


def mixing_ratio(rh: ArrayLike, temperature: ArrayLike, pressure: ArrayLike) -> np.ndarray:
    """Compute the volume mixing ratio of water vapour.

    Parameters
    ----------
    rh : array_like
        Relative humidity in % over ice.
    temperature : array_like
        The humidity sensor's own temperature in K.
    pressure : array_like
        Air pressure in Pa.

    Returns
    -------
    ndarray
        Mixing ratio in mol/mol.
    """
    return vapour_pressure(rh, temperature) / np.asarray(pressure, float)


def relative_humidity(vmr: ArrayLike, temperature: ArrayLike, pressure: ArrayLike) -> np.ndarray:
    """Compute relative humidity from the mixing ratio.

    Parameters
    ----------
    vmr : array_like
        Volume mixing ratio of water vapour in mol/mol.
    temperature : array_like
        In K.
    pressure : array_like
        Air pressure in Pa.

    Returns
    -------
    ndarray
        Relative humidity in % over ice.
    """
    return 100 * np.multiply(vmr, pressure) / saturation_pressure(temperature)


def frost_point(vapour: ArrayLike) -> np.ndarray:
    """Compute the temperature at which water vapour saturates over ice.

    Parameters
    ----------
    vapour : array_like
        Vapour pressure in Pa.

    Returns
    -------
    ndarray
        Temperature in K, and NaN where `vapour` is not positive.
    """
    pascals = np.asarray(vapour, float)
    log_ratio = np.log(np.where(pascals > 0, pascals, np.nan) / _TRIPLE_POINT_PA)
    numerator = _MAGNUS_COEFFICIENT * _TRIPLE_POINT_K + _MAGNUS_OFFSET_K * log_ratio
    return numerator / (_MAGNUS_COEFFICIENT - log_ratio)
