"""A small physical simulation of Gale crater, for trying the project without any data.

Sunlight heats the ground, which heats the air and drives the boundary layer. The columns with MCD names are
that climate, the same in every year. The humidity is vapour over saturation, with weather, a change from year
to year and sensor noise that no column shows. It is not a forecast: its constants are chosen to give the
distribution of humidity in Abdelmoneim et al. (2024), and the variability of Curiosity's hourly record.
"""

import numpy as np
import pandas as pd

from ..exceptions import InputError
from ..mars import clock, humidity, sun

FIRST_SOL = 9  # the span of Abdelmoneim et al. (2024)
LAST_SOL = 3644
MIN_SAMPLES = 2_000
MAX_SAMPLES = 750_000

SOLAR_CONSTANT = 1361.0  # W/m2 at 1 AU
STEFAN_BOLTZMANN = 5.670374e-8  # W/m2/K4
GRAVITY = 3.72  # m/s2
GAS_CONSTANT = 191.0  # J/kg/K
HEAT_CAPACITY = 770.0  # J/kg/K
MOLAR_MASS_RATIO = 43.4 / 18.0  # air to water
ALBEDO = 0.22
EMISSIVITY = 0.96
THERMAL_INERTIA = 300.0  # J/m2/K/s^0.5

_SOLS = np.arange(FIRST_SOL, LAST_SOL + 1)
_STEPS_PER_SOL = 48
_OUTAGE_SOL_RANGES = ((201, 221), (2176, 2203))  # two outages of the real archive
_CONJUNCTION_START_SOLS = range(1010, LAST_SOL, 759)  # Mars passes behind the Sun every 759 sols
_SENSOR_VAPOUR_FRACTION = 0.25  # the rover's heat and soil adsorption both lower the reading
_VAPOUR_FACTOR_BY_SOL = ((0, 0.72), (1250, 0.72), (1900, 1.1), (2550, 1.42), (3250, 1.15), (3700, 1.1))


def simulate(seed: int = 0, samples: int = 75_839) -> pd.DataFrame:
    """Simulate humidity and climate variables from sol 9 to sol 3644, with gaps.

    Parameters
    ----------
    seed : int, default 0
        Seed of the sample times, the weather and the sensor noise.
    samples : int, default 75,839
        Number of rows, from 2,000 to 750,000. The default is that of the paper.

    Returns
    -------
    DataFrame
        `sol`, `lmst` (Mars hours), `rh` and `rh_uncertainty` (%), climate variables under the MCD's names
        and in its units, and `simulated`, which is always true.
    """
    if not MIN_SAMPLES <= samples <= MAX_SAMPLES:
        raise InputError(f"samples must be from {MIN_SAMPLES:,} to {MAX_SAMPLES:,}, got {samples:,}.")
    rng = np.random.default_rng(seed)
    sol, lmst = _draw_sample_times(rng, samples)
    climate = _compute_climate(sol, lmst)
    rh = _simulate_sensor_humidity(rng, sol + lmst / 24, climate)
    noise_columns = {"w_l": rng.normal(0, 0.002, samples), "col_elec": rng.lognormal(36, 0.3, samples)}
    constant_columns = {
        "zsurface": 1.6,
        "ground_albedo": ALBEDO,
        "thermal_inertia": THERMAL_INERTIA,
        "co2ice": 0.0,
    }
    measured_columns = {"sol": sol, "lmst": lmst, "rh": rh, "rh_uncertainty": np.round(0.2 * rh, 2)}
    return pd.DataFrame(measured_columns | climate | noise_columns | constant_columns | {"simulated": True})


def _draw_sample_times(rng: np.random.Generator, samples: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw sorted sols and LMST. As in REMS, some hours before dawn are sampled more densely."""
    is_operating = rng.random(len(_SOLS)) > 0.02
    random_outages = [(start, start + rng.integers(2, 12)) for start in rng.integers(FIRST_SOL, LAST_SOL, 15)]
    for first, last in (
        *_OUTAGE_SOL_RANGES,
        *random_outages,
        *((start, start + 14) for start in _CONJUNCTION_START_SOLS),
    ):
        is_operating &= (first > _SOLS) | (last < _SOLS)
    is_intensive = (rng.random((len(_SOLS), 24)) < 0.12) & (np.abs(np.arange(24) - 3.5) < 3)
    cumulative_weight = np.cumsum(is_operating[:, None] * (1 + 6 * is_intensive))
    hours = np.searchsorted(
        cumulative_weight,
        (np.arange(samples) + rng.random(samples)) * cumulative_weight[-1] / samples,
        "right",
    )
    hours[0] = 0
    hours[-1] = len(cumulative_weight) - 1
    samples_per_hour = np.bincount(hours)
    index_in_hour = np.arange(samples) - (np.cumsum(samples_per_hour) - samples_per_hour)[hours]
    return _SOLS[hours // 24], np.round(hours % 24 + (index_in_hour + 0.01) / samples_per_hour[hours], 5)


def _compute_seasonal_peak(ls: np.ndarray, centre: float, width: float) -> np.ndarray:
    """Evaluate a von Mises peak of height 1. Angles are in degrees."""
    return np.exp((np.cos(np.radians(ls - centre)) - 1) / np.radians(width) ** 2)


def _compute_dust_opacity(ls: np.ndarray) -> np.ndarray:
    """Compute the visible optical depth, which is low at aphelion and peaks in the two storm seasons."""
    return 0.35 + 0.55 * _compute_seasonal_peak(ls, 235, 35) + 0.3 * _compute_seasonal_peak(ls, 330, 18)


def _compute_solar_flux(
    ls: np.ndarray, distance: np.ndarray, ltst: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Compute W/m2 at the top of the atmosphere and at the surface. Dust mostly scatters forwards."""
    zenith_cosine = np.cos(np.radians(sun.compute_zenith_angle(ls, ltst))).clip(0)
    top_flux = SOLAR_CONSTANT / distance**2 * zenith_cosine
    return top_flux, top_flux * np.exp(-0.2 * _compute_dust_opacity(ls) / zenith_cosine.clip(0.1))


def _compute_infrared_flux(ls: np.ndarray) -> np.ndarray:
    """Compute the downward thermal flux at the surface, in W/m2."""
    return 16 + 14 * _compute_dust_opacity(ls)


def _compute_diurnal_cycles() -> dict[str, np.ndarray]:
    """Compute temperatures and boundary layer heat storage (K), by sol and step of true solar time."""
    season = sun.compute_season(_SOLS[:, None] + 0.5)
    _, surface_flux = _compute_solar_flux(
        season.ls, season.sun_distance, np.arange(_STEPS_PER_SOL) * 24 / _STEPS_PER_SOL
    )
    absorbed = (1 - ALBEDO) * surface_flux + EMISSIVITY * _compute_infrared_flux(season.ls)

    # Conduction is linear in each diurnal harmonic. Emission is nonlinear, so iterate to a fixed point.
    frequency = 2j * np.pi * np.arange(_STEPS_PER_SOL // 2 + 1) / clock.SOL_IN_SECONDS
    conduction = THERMAL_INERTIA * np.sqrt(frequency)  # W/m2/K
    damping = 3.0  # W/m2/K
    ground = np.full(absorbed.shape, 220.0)
    for _ in range(8):
        balance = absorbed - EMISSIVITY * STEFAN_BOLTZMANN * ground**4 + damping * ground
        ground = np.fft.irfft(np.fft.rfft(balance) / (conduction + damping))

    def apply_low_pass(cycle: np.ndarray, hours: float) -> np.ndarray:
        return np.fft.irfft(np.fft.rfft(cycle) / (1 + frequency * hours * 3600))

    air = 0.62 * apply_low_pass(ground, 1.2) + 0.38 * (ground.mean(axis=1, keepdims=True) - 16)
    return {"ground": ground, "air": air, "stored": apply_low_pass((ground - air).clip(0), 2).clip(0)}


def _compute_climate(sol: np.ndarray, lmst: np.ndarray) -> dict[str, np.ndarray]:
    """Compute the climate variables, under the MCD's names and in its units."""
    season = sun.compute_season(sol + lmst / 24)
    ls = season.ls
    ltst = sun.compute_true_solar_time(lmst, season)
    step, step_fraction = np.divmod(ltst * _STEPS_PER_SOL / 24, 1)
    step = step.astype(int)
    sol_index = sol - FIRST_SOL
    ground, air, stored = (
        (1 - step_fraction) * cycle[sol_index, step % _STEPS_PER_SOL]
        + step_fraction * cycle[sol_index, (step + 1) % _STEPS_PER_SOL]
        for cycle in _compute_diurnal_cycles().values()
    )
    top_flux, surface_flux = _compute_solar_flux(ls, season.sun_distance, ltst)
    dust = _compute_dust_opacity(ls)
    solar_angle = np.radians(15 * ltst)

    # CO2 condenses at the polar caps twice a year, and the thermal tide adds a diurnal cycle.
    pressure = 850 + 52 * np.cos(np.radians(ls - 325)) + 62 * np.cos(np.radians(2 * (ls - 68)))
    pressure *= (
        1 + (0.028 + 0.015 * dust) * np.cos(solar_angle - 1.3) + 0.012 * dust * np.cos(2 * solar_angle + 1.6)
    )
    density = pressure / (GAS_CONSTANT * air)

    # Winds blow down the slopes of Mount Sharp at night, and up them by day.
    east = 1.5 * np.sin(solar_angle + 0.6) + 2 * np.sin(np.radians(ls))
    north = 4 * np.cos(solar_angle - 0.5) - 2.5 * _compute_seasonal_peak(ls, 270, 45)
    heat = 0.006 * density * HEAT_CAPACITY * (np.hypot(east, north) + 3) * (ground - air)  # W/m2, upwards
    mixed_layer = 60 + 170 * stored * (ground - air).clip(0, 10) / 10
    convection = np.cbrt(GRAVITY / air * mixed_layer * heat.clip(0) / (density * HEAT_CAPACITY))

    # The northern cap sublimates in its summer. At night the cold soil adsorbs vapour.
    column = 0.0078 + 0.0062 * _compute_seasonal_peak(ls, 170, 55)
    vapour = column * GRAVITY / pressure * MOLAR_MASS_RATIO * (0.4 + 0.6 / (1 + np.exp((205 - ground) / 7)))
    ground_saturation = humidity.relative_humidity(vapour, ground, pressure) / 100
    return {
        "tsurf": ground,
        "t": air,
        "potential_temp": air * (610 / pressure) ** (GAS_CONSTANT / HEAT_CAPACITY),
        "ps": pressure,
        "p": pressure * np.exp(-1.6 * GRAVITY / (GAS_CONSTANT * air)),
        "rho": density,
        "u": east,
        "v": north,
        "fluxtop_dn_sw": top_flux,
        "fluxsurf_dn_sw": surface_flux,
        "fluxsurf_lw": _compute_infrared_flux(ls),
        "tauref": dust,
        "sensib_flux": -heat,
        "zmax": mixed_layer,
        "wstar_up": 2.75 * convection,
        "wstar_dn": 1.75 * convection,
        "col_h2ovapor": column,
        "vmr_h2o": vapour,
        "surf_h2o_ice": 1e-4 * (ground_saturation - 0.3).clip(0),
        "rmst": 0.8 + 1.5 * dust,
        "rmsps": 1.5 + 3 * _compute_seasonal_peak(ls, 250, 50),
    }


def _draw_correlated_noise(rng: np.random.Generator, time: np.ndarray, scale_sols: float) -> np.ndarray:
    """Draw noise of about unit variance whose correlation length is about `scale_sols`."""
    knots = np.arange(FIRST_SOL - scale_sols, LAST_SOL + 1 + scale_sols, scale_sols)
    return np.interp(time, knots, rng.standard_normal(len(knots))) * 1.5**0.5


def _simulate_sensor_humidity(
    rng: np.random.Generator, time: np.ndarray, climate: dict[str, np.ndarray]
) -> np.ndarray:
    """Simulate the sensor's relative humidity (%)."""
    vapour_factor = np.interp(time, *np.transpose(_VAPOUR_FACTOR_BY_SOL))  # changes as the rover climbs
    log_vapour_anomaly = 0.08 * _draw_correlated_noise(rng, time, 40) + 0.08 * _draw_correlated_noise(
        rng, time, 3
    )
    vapour = _SENSOR_VAPOUR_FRACTION * climate["vmr_h2o"] * vapour_factor * np.exp(log_vapour_anomaly)
    temperature = (
        climate["t"]
        + 0.55 * _draw_correlated_noise(rng, time, 0.5)
        + 1.05 * _draw_correlated_noise(rng, time, 0.05)
    )
    ratio = humidity.relative_humidity(vapour, temperature, climate["p"]) / 100
    rh = 100 * ratio / (1 + ratio**6) ** (1 / 6)  # condensation caps the humidity at saturation
    offset = rng.gamma(4, 0.25, len(time))  # the sensor reads about 1 % in the driest air
    return np.round(rh * rng.normal(1, 0.02, len(time)) + offset * (1 - rh / 100), 2)
