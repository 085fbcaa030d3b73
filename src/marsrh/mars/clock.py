"""A mission's clock, after Allison and McEwen (2000) with the constants of NASA GISS Mars24.

A `time` is a mission time in sols: sol + LMST / 24. It is negative before the landing sol.
"""

import numpy as np
from numpy.typing import ArrayLike

from .missions import CURIOSITY, Mission

SOL_IN_DAYS = 1.0274912517
SOL_IN_SECONDS = SOL_IN_DAYS * 86400
SOLS_PER_YEAR = 668.5991  # the sidereal Mars year

_MSD_AT_J2000 = 44796.0 - 0.0009626 - 4.5 / SOL_IN_DAYS
_J2000 = np.datetime64("2000-01-01T12:00:00", "us")
_SECOND = np.timedelta64(1, "s")
_LEAP_SECOND_TIMES = (
    np.array(["2006-01-01", "2009-01-01", "2012-07-01", "2015-07-01", "2017-01-01"], "M8[us]") - _J2000
) / _SECOND
_TT_MINUS_UTC = 64.184 + np.arange(
    len(_LEAP_SECOND_TIMES) + 1
)  # s; the value of 1999 also serves for earlier years


def compute_mars_sol_date(time: ArrayLike, mission: Mission = CURIOSITY) -> np.ndarray:
    """Return the sols since 1873-12-29 at longitude 0."""
    return np.asarray(time, float) + mission.landing_sol_date - mission.clock_longitude / 360


def compute_days_since_j2000(time: ArrayLike, mission: Mission = CURIOSITY) -> np.ndarray:
    """Return the Earth days of Terrestrial Time since 2000-01-01 12:00."""
    return (compute_mars_sol_date(time, mission) - _MSD_AT_J2000) * SOL_IN_DAYS


def convert_utc_to_time(utc: ArrayLike, mission: Mission = CURIOSITY) -> np.ndarray:
    """Return the mission time of UTC instants, given as datetime64 or ISO 8601 text without a zone."""
    seconds = (np.asarray(utc, "M8[us]") - _J2000) / _SECOND
    terrestrial_seconds = seconds + _TT_MINUS_UTC[np.searchsorted(_LEAP_SECOND_TIMES, seconds, "right")]
    return terrestrial_seconds / SOL_IN_SECONDS + (
        _MSD_AT_J2000 - mission.landing_sol_date + mission.clock_longitude / 360
    )


def convert_time_to_utc(time: ArrayLike, mission: Mission = CURIOSITY) -> np.ndarray:
    """Return the UTC of mission times, as datetime64 to the millisecond."""
    terrestrial_seconds = compute_days_since_j2000(time, mission) * 86400
    leap_second_count = np.searchsorted(_LEAP_SECOND_TIMES + _TT_MINUS_UTC[1:] - 0.5, terrestrial_seconds)
    return _J2000 + np.rint((terrestrial_seconds - _TT_MINUS_UTC[leap_second_count]) * 1000).astype("m8[ms]")


def compute_landing_date(mission: Mission = CURIOSITY) -> np.datetime64:
    """Return the UTC date of the landing. Every mission landed at about 15:00 LMST on its sol 0."""
    return np.datetime64(convert_time_to_utc(15 / 24, mission).item().date())


def split_time(time: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the sol, and local mean solar time in Mars hours from 0 to below 24."""
    sol, lmst = np.divmod(np.round(np.asarray(time, float) * 24, 9), 24)
    return sol.astype(np.int64), lmst.round(9)
