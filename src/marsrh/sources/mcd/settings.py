"""The variables requested from the Mars Climate Database, and the settings (MCD.F90, version 6.1)."""

import numpy as np
import pandas as pd

from ...data.schema import get_mission
from ...data.variables import VARIABLES
from ...mars import sun

CREDIT = (
    "Mars Climate Database (c) LMD/OU/IAA/ESA/CNES. Forget et al. (1999), J. Geophys. Res. 104, 24155; "
    "Millour et al. (2018), The Mars Climate Database (version 5.3)"
)
HEIGHT_METRES = 2.0  # the sensor is at 1.6 m, but this height is known to work on the web interface
ZKEY_ABOVE_SURFACE = 3
HIRESKEY_HIGH_RESOLUTION = 1
CLIMATOLOGY_SCENARIO = 1  # with average solar activity; a Mars year's scenario has the year's number
MAX_SCENARIO_YEAR_BY_VERSION = {"6.1": 35, "6.2": 37}
ERROR_VALUE = -999

MAIN_VARIABLES = ("p", "rho", "t", "u", "v")
# The registry lists the extra variables in extvar order. Numbers 1 to 13 are the position and the time.
_MCD_VARIABLES = [name for name, variable in VARIABLES.items() if variable.source == "MCD"]
_SURFACE_CONSTANTS = ("z_0", "thermal_inertia", "ground_albedo", "water_cap")
EXTVAR_NUMBERS = {
    name: number
    for number, name in enumerate(_MCD_VARIABLES[_MCD_VARIABLES.index("tsurf") :], start=14)
    if name not in _SURFACE_CONSTANTS
}
REQUESTED_VARIABLES = (*MAIN_VARIABLES, *EXTVAR_NUMBERS)
TIME_VARIABLES = ("marsau", "loctime", "lmeantime", "utime", "solzenang")  # replaced by the solar features


def get_scenario_numbers(rows: pd.DataFrame, *, is_yearly: bool) -> np.ndarray:
    """Return the dust scenario of each row."""
    return rows["mars_year"].to_numpy(int) if is_yearly else np.full(len(rows), CLIMATOLOGY_SCENARIO)


def format_scenario_hint(rows: pd.DataFrame, scenario_number: int) -> str:
    """Format the advice for a yearly scenario that the database lacks. It is empty for the climatology."""
    if scenario_number == CLIMATOLOGY_SCENARIO:
        return ""
    sols = rows["sol"][rows["mars_year"] == scenario_number]
    year_at_sol_end = sun.compute_season(np.arange(1, 10_000), get_mission(rows)).mars_year
    limits = ", and ".join(
        f"version {version} ends with year {year} (sol {(year_at_sol_end <= year).sum() - 1})"
        for version, year in MAX_SCENARIO_YEAR_BY_VERSION.items()
    )
    return (
        f" Sols {sols.min()} to {sols.max()} need the scenario of Mars year {scenario_number}. Of the MCD, "
        f"{limits}. Omit the later sols, or use scenario=climatology."
    )
