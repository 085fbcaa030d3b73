"""Solar geometry, after Allison and McEwen (2000) with the constants of NASA GISS Mars24."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from . import clock
from .missions import CURIOSITY, Mission

# Perturbations by other planets: amplitude (deg), period (Julian years), phase (deg).
_PERTURBATIONS = (
    (0.0071, 2.2353, 49.409),
    (0.0057, 2.7543, 168.173),
    (0.0039, 1.1177, 191.837),
    (0.0037, 15.7866, 21.736),
    (0.0021, 2.1354, 15.704),
    (0.0020, 2.4694, 95.528),
    (0.0018, 32.8493, 49.095),
)


@dataclass(frozen=True)
class Season:
    """The position of Mars in its orbit."""

    ls: np.ndarray  # solar longitude, deg from 0 to 360
    mars_year: np.ndarray  # as numbered by Clancy et al. (2000)
    sun_distance: np.ndarray  # AU
    equation_of_time: np.ndarray  # true minus mean solar time, Mars hours


def compute_season(time: ArrayLike, mission: Mission = CURIOSITY) -> Season:
    """Compute the position of Mars in its orbit at mission times (sols)."""
    days = clock.compute_days_since_j2000(time, mission)
    anomaly = np.radians(19.3871 + 0.52402073 * days)
    sin, cos = _compute_harmonics(anomaly, 5)
    equation_of_centre = (
        (10.691 + 3e-7 * days) * sin[1] + 0.623 * sin[2] + 0.05 * sin[3] + 0.005 * sin[4] + 5e-4 * sin[5]
    )
    for amplitude, period, phase in _PERTURBATIONS:
        equation_of_centre += amplitude * np.cos(np.radians(0.985626 / period * days + phase))
    distance = 1.52367934 * (1.00436 - 0.09309 * cos[1] - 0.004336 * cos[2] - 3.1e-4 * cos[3] - 3e-5 * cos[4])
    years, ls = np.divmod(270.3871 + 0.524038496 * days + equation_of_centre, 360)
    sin, _ = _compute_harmonics(np.radians(2 * ls), 3)
    equation_of_time = 2.861 * sin[1] - 0.071 * sin[2] + 0.002 * sin[3] - equation_of_centre
    return Season(ls, 24 + years.astype(np.int64), distance, equation_of_time / 15)


def compute_true_solar_time(lmst: ArrayLike, season: Season) -> np.ndarray:
    """Compute local true solar time from local mean solar time, both in Mars hours."""
    return (np.asarray(lmst) + season.equation_of_time) % 24


def compute_declination(ls: ArrayLike) -> np.ndarray:
    """Compute the sun's planetographic declination (deg) at solar longitudes (deg)."""
    sin_ls = np.sin(np.radians(ls))
    return np.degrees(np.arcsin(0.42565 * sin_ls)) + 0.25 * sin_ls


def compute_zenith_angle(ls: ArrayLike, ltst: ArrayLike, mission: Mission = CURIOSITY) -> np.ndarray:
    """Compute the solar zenith angle (deg): negative from midnight to noon, positive from noon on."""
    declination = np.radians(compute_declination(ls))
    latitude = np.radians(mission.latitude)
    hour_angle = np.radians(15 * (np.asarray(ltst) - 12))
    cosine = np.sin(declination) * np.sin(latitude) + np.cos(declination) * np.cos(latitude) * np.cos(
        hour_angle
    )
    return np.copysign(np.degrees(np.arccos(np.clip(cosine, -1, 1))), hour_angle)


def _compute_harmonics(angle: np.ndarray, count: int) -> tuple[list, list]:
    """Return sin(n angle) and cos(n angle) for n from 0 to `count`, by Chebyshev's recurrence."""
    sin: list = [0.0, np.sin(angle)]
    cos: list = [1.0, np.cos(angle)]
    double_cosine = 2 * cos[1]
    for _ in range(count - 1):
        sin.append(double_cosine * sin[-1] - sin[-2])
        cos.append(double_cosine * cos[-1] - cos[-2])
    return sin, cos
