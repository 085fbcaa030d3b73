"""The variable registry: names, units, descriptions and bounds, for validation, plots, files and the manual.

Units are spelled for UDUNITS, as the CF conventions require. UDUNITS has no Mars hour and no sol, so those
variables have the unit 1 and their description says what they count.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from math import inf

type Bounds = tuple[float, float]


@dataclass(frozen=True)
class Variable:
    """A column with a standard name.

    `source` is one of time, measured (by the weather station), covariate (measured by another instrument),
    derived (from measurements), computed (from the time), MCD and output.
    """

    name: str
    unit: str
    description: str
    source: str

    @property
    def is_rms(self) -> bool:
        """Whether this is one of the MCD's day-to-day RMS variables, which feature selection drops."""
        return self.description.startswith("Day-to-day RMS")


GASES = {
    "co2": "CO2",
    "n2": "N2",
    "ar": "Argon",
    "co": "CO",
    "o": "Atomic oxygen",
    "o2": "O2",
    "o3": "Ozone",
    "h": "Atomic hydrogen",
    "h2": "H2",
    "he": "Helium",
}

_VARIABLES_BY_SOURCE = {
    "time": [
        ("sol", "1", "Sol"),
        ("lmst", "1", "Local mean solar time (Mars hours)"),
        ("utc", "", "Time (UTC)"),
        ("mission", "", "Mission whose sols these are"),
    ],
    "measured": [
        ("rh", "%", "Relative humidity"),
        ("rh_uncertainty", "%", "Uncertainty of relative humidity"),
        ("hs_temp", "K", "Temperature of the humidity sensor"),
        ("obs_air_temp", "K", "Measured air temperature"),
        ("obs_ground_temp", "K", "Measured ground temperature"),
        ("obs_pressure", "Pa", "Measured pressure"),
        ("rover_height", "m", "Height above the landing site"),
    ],
    "covariate": [
        ("elevation_m", "m", "Elevation of the rover above the areoid"),
        ("tau_880", "1", "Measured optical depth at 880 nm"),
    ],
    "derived": [
        ("vmr_ppm", "ppm", "Water vapour mixing ratio"),
        ("frost_point", "K", "Frost point"),
        ("frost_margin", "K", "Ground temperature above the frost point"),
        ("rh_ground", "%", "Relative humidity over ice at the ground"),
        ("water_activity", "1", "Water activity at the ground"),
        ("brine_possible", "1", "Calcium perchlorate brine is possible"),
    ],
    "computed": [
        ("ls", "degree", "Solar longitude Ls"),
        ("ls_sin", "1", "Sine of solar longitude"),
        ("ls_cos", "1", "Cosine of solar longitude"),
        ("sun_distance", "au", "Distance to the Sun"),
        ("mars_year", "1", "Mars year"),
        ("ltst", "1", "Local true solar time (Mars hours)"),
        ("ltst_sin", "1", "Sine of true solar time"),
        ("ltst_cos", "1", "Cosine of true solar time"),
        ("sza", "degree", "Signed solar zenith angle"),
    ],
    "MCD": [
        ("p", "Pa", "Air pressure"),
        ("rho", "kg m-3", "Air density"),
        ("t", "K", "Air temperature"),
        ("u", "m s-1", "Eastward wind"),
        ("v", "m s-1", "Northward wind"),
        ("wind", "m s-1", "Horizontal wind speed"),
        ("mcd_humidity", "%", "Relative humidity over ice"),
        # From here on in the order of the MCD's extvar numbers, which the full database is read by.
        ("zradius", "m", "Distance from the planet's centre"),
        ("zareoid", "m", "Height above the areoid"),
        ("zsurface", "m", "Height above the ground"),
        ("oroheight", "m", "Ground height above the areoid"),
        ("oro_gcm", "m", "Ground height on the model grid"),
        ("theta_s", "degree", "Slope angle"),
        ("psi_s", "degree", "Slope direction from north"),
        ("marsau", "au", "Distance to the Sun"),
        ("loctime", "1", "True solar time (Mars hours)"),
        ("lmeantime", "1", "Mean solar time (Mars hours)"),
        ("utime", "1", "True solar time at longitude 0 (Mars hours)"),
        ("solzenang", "degree", "Solar zenith angle"),
        ("tsurf", "K", "Ground temperature"),
        ("ps", "Pa", "Surface pressure"),
        ("ps_gcm", "Pa", "Surface pressure on the model grid"),
        ("potential_temp", "K", "Potential temperature"),
        ("w_l", "m s-1", "Downward wind"),
        ("zonal_slope_wind", "m s-1", "Eastward slope wind"),
        ("merid_slope_wind", "m s-1", "Northward slope wind"),
        ("rmsps", "Pa", "Day-to-day RMS of surface pressure"),
        ("rmstsurf", "K", "Day-to-day RMS of ground temperature"),
        ("altrmsp", "Pa", "Day-to-day RMS of air pressure"),
        ("rmsrho", "kg m-3", "Day-to-day RMS of density"),
        ("rmst", "K", "Day-to-day RMS of air temperature"),
        ("rmsu", "m s-1", "Day-to-day RMS of eastward wind"),
        ("rmsv", "m s-1", "Day-to-day RMS of northward wind"),
        ("rmsw", "m s-1", "Day-to-day RMS of vertical wind"),
        ("fluxtop_dn_sw", "W m-2", "Sunlight at the top of the atmosphere"),
        ("fluxtop_up_sw", "W m-2", "Sunlight reflected to space"),
        ("fluxsurf_dn_sw", "W m-2", "Sunlight on flat ground"),
        ("fluxsurf_dn_sw_hr", "W m-2", "Sunlight on the local slope"),
        ("fluxsurf_up_sw", "W m-2", "Sunlight reflected by flat ground"),
        ("fluxtop_lw", "W m-2", "Thermal infrared to space"),
        ("fluxsurf_lw", "W m-2", "Thermal infrared reaching the ground"),
        ("z_0", "m", "Roughness length"),
        ("thermal_inertia", "", "Ground thermal inertia (J m-2 K-1 s-1/2)"),  # UDUNITS has no half powers
        ("ground_albedo", "1", "Bare ground albedo"),
        ("dod", "1", "Dust optical depth, monthly mean"),
        ("tauref", "1", "Dust optical depth, daily mean"),
        ("dust_mmr", "kg kg-1", "Dust mass mixing ratio"),
        ("dust_reff", "m", "Dust effective radius"),
        ("dust_dep", "kg m-2 s-1", "Dust deposition"),
        ("co2ice", "kg m-2", "CO2 ice on the ground"),
        ("surf_h2o_ice", "kg m-2", "Water frost on the ground"),
        ("water_cap", "1", "Perennial water ice"),
        ("col_h2ovapor", "kg m-2", "Water vapour column"),
        ("vmr_h2o", "mol mol-1", "Water vapour mixing ratio"),
        ("col_h2oice", "kg m-2", "Water ice column"),
        ("vmr_h2oice", "mol mol-1", "Water ice mixing ratio"),
        ("h2oice_reff", "m", "Water ice effective radius"),
        ("zmax", "m", "Boundary layer height"),
        ("wstar_up", "m s-1", "Strongest convective updraft"),
        ("wstar_dn", "m s-1", "Strongest convective downdraft"),
        ("vvv", "m2 s-2", "Convective vertical wind variance"),
        ("vhf", "K m s-1", "Convective eddy heat flux"),
        ("surfstress", "kg m-1 s-2", "Surface wind stress"),
        ("sensib_flux", "W m-2", "Sensible heat flux"),
        ("Cp", "J kg-1 K-1", "Heat capacity of air"),
        ("gamma", "1", "Ratio of heat capacities"),
        ("Rgas", "J kg-1 K-1", "Specific gas constant"),
        ("viscosity", "N s m-2", "Air viscosity"),
        ("pscaleheight", "m", "Pressure scale height"),
        *((f"vmr_{gas}", "mol mol-1", f"{label} mixing ratio") for gas, label in GASES.items()),
        *((f"col_{gas}", "kg m-2", f"{label} column") for gas, label in GASES.items()),
        ("vmr_elec", "cm-3", "Electron number density"),
        ("col_elec", "m-2", "Total electron content"),
    ],
    "output": [
        ("prediction", "%", "Prediction"),
        ("observed", "%", "Observed value"),
        ("crps", "%", "Continuous ranked probability score"),
        ("out_of_range", "1", "The row is outside the training range"),
        ("rh_filled", "%", "Relative humidity, measured or filled"),
        ("rh_model", "%", "Relative humidity of the model alone"),
        ("rh_draws", "%", "Posterior draws of relative humidity"),
        ("sols_to_measurement", "1", "Sols to the nearest measurement"),
        ("is_filled", "1", "The value is filled, not measured"),
        ("peak", "%", "Maximum"),
        ("peak_lmst", "1", "Local mean solar time of the maximum (Mars hours)"),
        ("minimum", "%", "Minimum"),
        ("minimum_lmst", "1", "Local mean solar time of the minimum (Mars hours)"),
        ("period", "1", "Backtest period"),
        ("origin_sol", "1", "Last sol before the forecast"),
        ("lead_sols", "1", "Forecast lead time (sols)"),
        ("gap_sols", "1", "Length of the masked gap (sols)"),
        ("statistic", "", "Summary statistic"),
        ("value", "%", "Value of the statistic"),
        ("measured_share", "1", "Share that is measured"),
        ("duration", "1", "Mars hours or sols that are counted"),
        ("simulated", "1", "The row is simulated, not measured"),
    ],
}

VARIABLES = {
    entry[0]: Variable(*entry, source)
    for source, entries in _VARIABLES_BY_SOURCE.items()
    for entry in entries
}

UNBOUNDED = (-inf, inf)
_RH_NAMES = ("rh", "humidity", "relative_humidity", "local_relative_humidity")
_NONNEGATIVE_NAMES = (
    *("rh_ground", "mcd_humidity", "water_activity", "rh_uncertainty", "wind", "tau_880", "dod", "tauref"),
    *(name for name, variable in VARIABLES.items() if variable.is_rms),
)
_BOUNDS_BY_UNIT = {"K": (0, inf), "Pa": (0, inf), "ppm": (0, 1e6), "mol mol-1": (0, 1), "kg m-2": (0, inf)}
_BOUNDS_BY_NAME = {
    **dict.fromkeys(_RH_NAMES, (0, 100)),
    **dict.fromkeys(_NONNEGATIVE_NAMES, (0, inf)),
    "brine_possible": (0, 1),
    "frost_margin": UNBOUNDED,
}
# Wide enough for any season at any landing site, and for a sensor's error.
_VALID_RANGES_BY_UNIT = {
    "K": (100, 350),
    "Pa": (100, 2000),
    "ppm": (0, 1e6),
    "mol mol-1": (-1e-3, 1),  # a climate model's advection can leave a trace below zero
    "m s-1": (-200, 200),
    "W m-2": (-1500, 1500),
}
_VALID_RANGES_BY_NAME = {
    **dict.fromkeys(_RH_NAMES, (-5, 150)),  # noise below zero, and supersaturation
    **dict.fromkeys(_NONNEGATIVE_NAMES, (0, inf)),
    "frost_margin": (-250, 250),
    "potential_temp": (100, 1000),
}

_QUANTILE_COLUMN = re.compile(r"p(?P<percent>\d\d?(\.\d+)?)")
_SUFFIXED_COLUMN = re.compile(
    rf"(?P<base>.+)_(?P<suffix>filled|model|draws|draw_\d+|{_QUANTILE_COLUMN.pattern})"
)
_PROBABILITY_COLUMN = re.compile(r"probability_(?P<side>above|below)_(?P<threshold>.+)")
_AMBIGUOUS_OUTPUT_COLUMN = re.compile(r"value|observed|peak|minimum|period|duration|p(?!10|90)\d\d?")
_SUFFIX_DESCRIPTIONS = {"filled": "{}, measured or filled", "model": "{} of the model alone"}
_DIRECTION_NAME = re.compile(
    r"(.*_)?((w|wind|wnd)?(dir|dirn|direction)|wd|az|azim|azimuth|heading|bearing|yaw)\d*(_.*)?"
    r"|(.*_)?wind_(from|to|angle|deg|degrees)(_.*)?|psi_s"
)
_NOT_DIRECTION_WORDS = {"sin", "cos", "std", "sd", "speed", "flux", "sw", "irradiance", "radiation"}


def find_variable(name: str, target: str = "rh") -> Variable | None:
    """Look up a column, including outputs whose name or unit follows from the target.

    Parameters
    ----------
    name : str
        Column name, such as `tsurf`, `p2.5`, `rh_p97.5`, `vmr_ppm_filled` or `probability_above_40`.
    target : str
        The variable that `prediction`, `peak`, `value` and their quantiles refer to.

    Returns
    -------
    Variable or None
        None if the name is unknown. The unit is "" if that of the target is unknown.
    """
    target_unit = _get_base_variable(target).unit
    if variable := VARIABLES.get(name):
        has_target_unit = variable.source == "output" and variable.unit == "%" and not name.startswith("rh_")
        return Variable(name, target_unit, variable.description, "output") if has_target_unit else variable
    if match := _PROBABILITY_COLUMN.fullmatch(name):
        description = f"Probability of a value {match['side']} {match['threshold']} {target_unit}"
        return Variable(name, "1", description.removesuffix(" 1").strip(), "output")
    match = _SUFFIXED_COLUMN.fullmatch(f"prediction_{name}" if _QUANTILE_COLUMN.fullmatch(name) else name)
    if match is None or match["base"] not in (target, *VARIABLES):
        return None
    base = find_variable(match["base"], target) or _get_base_variable(target)
    template = _SUFFIX_DESCRIPTIONS.get(match["suffix"], "{}, posterior draw")
    if match["percent"]:
        template = f"{{}}, percentile {match['percent']}"
    return Variable(name, base.unit, template.format(base.description), "output")


def is_output_column(name: str, target: str = "rh", columns: Collection[str] = ()) -> bool:
    """Return whether `name` is a column that marsrh writes.

    Names that users give their own columns too, such as `value`, `p1` or `t_model`, count only if the table's
    `columns` include others of the same output.
    """
    name = name.strip().lower()
    target = target.lower()
    variable = find_variable(name, target)
    if variable is None or variable.source != "output":
        return name.startswith("weight_")
    if _AMBIGUOUS_OUTPUT_COLUMN.fullmatch(name):
        return any(marker in columns for marker in ("prediction", "statistic", "peak_lmst"))
    match = _SUFFIXED_COLUMN.fullmatch(name)
    if match and name not in VARIABLES and match["base"] not in ("rh", target, "peak", "minimum"):
        return f"{match['base']}_filled" in columns and "is_filled" in columns
    return True


def get_unit(name: str) -> str:
    """Return the unit of column `name` for display, such as "m s⁻¹". It is "" if unknown or dimensionless."""
    variable = _find_displayed_variable(name)
    unit = variable.unit if variable else ""
    unit = {"1": "", "degree": "°", "au": "AU"}.get(unit, unit)
    return unit.translate(str.maketrans("-123", "⁻¹²³"))


def get_description(name: str) -> str:
    """Return the long name of column `name`, or `name` if it is unknown. MCD variables say "modelled"."""
    variable = _find_displayed_variable(name)
    if variable is None:
        return name
    return f"{variable.description}, modelled" if variable.source == "MCD" else variable.description


def get_label(name: str) -> str:
    """Return the long name of column `name` with its unit, for a plot axis."""
    unit = get_unit(name)
    return f"{get_description(name)} ({unit})" if unit else get_description(name)


def get_bounds(name: str) -> Bounds:
    """Return the physical bounds of the true quantity, in its standard unit. They bound predictions."""
    return _look_up_bounds(name, _BOUNDS_BY_NAME, _BOUNDS_BY_UNIT)


def get_valid_range(name: str) -> Bounds:
    """Return the lowest and highest value that a sensor on Mars can report, noise included."""
    return _look_up_bounds(name, _VALID_RANGES_BY_NAME, _VALID_RANGES_BY_UNIT)


def is_direction(name: str) -> bool:
    """Return whether `name` denotes an angle on a circle, such as `wind_dir` or `Azimuth (deg)`."""
    name = normalize_name(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))
    return bool(_DIRECTION_NAME.fullmatch(name)) and _NOT_DIRECTION_WORDS.isdisjoint(name.split("_"))


def normalize_name(name: str) -> str:
    """Convert a name to lower snake case: 'RH (%)' to 'rh', and 'HS Temp' to 'hs_temp'."""
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


def _find_displayed_variable(name: str) -> Variable | None:
    return None if _AMBIGUOUS_OUTPUT_COLUMN.fullmatch(name) else find_variable(name)


def _get_base_variable(name: str) -> Variable:
    """Return the variable of a measured column: `rh` for `RH` or `rh_filled`, and a new one if unknown."""
    name = name.removesuffix("_filled")
    variable = VARIABLES.get("rh" if name.lower() == "rh" else name)
    return variable if variable and variable.source != "output" else Variable(name, "", name, "measured")


def _look_up_bounds(name: str, by_name: dict, by_unit: dict) -> Bounds:
    variable = _get_base_variable(name)
    low, high = by_name.get(variable.name.lower(), by_unit.get(variable.unit, UNBOUNDED))
    return float(low), float(high)
