"""The CF attributes of a NetCDF file and of its variables."""

import re
from collections.abc import Collection
from datetime import UTC, datetime

import numpy as np

from .. import __version__
from ..data.variables import VARIABLES, Variable, find_variable, is_output_column
from ..mars.missions import Mission

_HUMIDITY_COMMENT = "Relative humidity is over water ice, at the temperature of the humidity sensor."
_ORIGIN_COMMENT = (
    "A variable's `origin` is measured, derived (from measurements), modelled, computed (from the time), "
    "simulated, or given (a column whose origin is not known)."
)
_ORIGINS = {"time": "computed", "covariate": "measured", "MCD": "modelled", "output": "modelled"}
_BOOKKEEPING_COLUMNS = (
    *("is_filled", "sols_to_measurement", "measured_share", "duration", "statistic", "simulated"),
    *("period", "origin_sol", "lead_sols", "gap_sols"),
)
_THRESHOLD_STATISTIC = re.compile(r"(?P<counted>hours|sols)_(?P<side>above|below)_(?P<threshold>.+)")
_CASE_INSENSITIVE_NAMES = ("sol", "lmst", "utc", "rh", "rh_uncertainty")

UNCERTAINTY_FLAG_ATTRIBUTES = {
    "long_name": "The value is under the sensor's own uncertainty",
    "origin": "computed",
    "flag_values": np.array([0, 1], "i1"),
    "flag_meanings": "false true",
    "comment": "That is rh_uncertainty. Where there is none, it is taken as 5 %, or 2 % for Perseverance.",
}


def build_file_attributes(
    provenance: dict[str, str], target: str, mission: Mission | None, is_simulated: bool
) -> dict[str, str | float]:
    """Return the global attributes. They name a site only if `mission` is known."""
    data_name = provenance.get("data", "a table")
    site = f"at {mission.site}, Mars ({mission.name.title()})" if mission else "on Mars"
    title = f"{_get_variable(target, target).description} {site}"
    attributes: dict[str, str | float] = {
        "title": f"SIMULATED, not measured: {title}" if is_simulated else title,
        "source": data_name,
        "credit": f"The values come from {data_name}, which names no source of its own.",
        **provenance,
        "history": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} written by marsrh {__version__}",
        "Conventions": "CF-1.10",
        "simulated": str(is_simulated).lower(),
    }
    site_comment = "The table names no mission or site. Time, Ls and Mars year assume Curiosity's clock."
    if mission:
        site_comment = "Latitude and longitude are the landing site's, in degrees north and east."
        attributes |= {"mission": mission.name, "site": mission.site}
        attributes |= {"latitude": mission.latitude, "longitude": mission.longitude}
    return attributes | {"comment": f"{_HUMIDITY_COMMENT} {site_comment} {_ORIGIN_COMMENT}"}


def build_variable_attributes(
    name: str, target: str, columns: Collection[str], is_simulated: bool, is_numeric: bool
) -> dict[str, str]:
    """Return the long name, origin and, if it is known, the unit of `name` among `columns`."""
    variable = _get_variable(name, target, columns)
    target_variable = _get_variable(target, target)
    origin = _ORIGINS.get(variable.source, variable.source)
    if variable.name == target_variable.name or (name == "observed" and origin != "given"):
        origin = "derived" if target_variable.source == "derived" else "measured"
    elif name in _BOOKKEEPING_COLUMNS and origin != "given":
        origin = "computed"
    is_model_output = variable.source == "output" and origin == "modelled"
    if is_simulated and origin != "computed" and not is_model_output:
        origin = "simulated"
    attributes = {"long_name": variable.description, "origin": origin}
    if variable.unit and is_numeric:
        attributes["units"] = variable.unit
    comments = []
    if variable.name == "rh" or (is_model_output and variable.unit == "%" and target_variable.name == "rh"):
        comments.append(_HUMIDITY_COMMENT)
    if name == f"{target}_filled":
        comments.append("Measured where is_filled is false.")
    return attributes | ({"comment": " ".join(comments)} if comments else {})


def build_statistic_attributes(statistic: str, column: str, target: str) -> dict[str, str]:
    """Return the attributes of one column (`value` or a quantile) of one statistic of a summary."""
    variable = _get_variable(target, target)
    base_statistic = statistic.removesuffix("_anomaly")
    description = f"{variable.description}: {base_statistic.replace('_', ' ')}"
    unit = variable.unit
    if match := _THRESHOLD_STATISTIC.fullmatch(base_statistic):
        counted = "Mars hours" if match["counted"] == "hours" else "number of sols"
        threshold = f"{match['threshold']} {unit}".removesuffix(" 1").strip()
        description = f"{variable.description}: {counted} {match['side']} {threshold}"
        unit = "1"
    if statistic != base_statistic:
        description += ", anomaly"
    if re.fullmatch(r"p[\d.]+", column):
        description += f", percentile {column[1:]}"
    elif column != "value":
        column_variable = _get_variable(column, target, ["statistic"])
        description += f" ({column_variable.description})"
        unit = column_variable.unit
    attributes = {"long_name": description, "origin": "modelled", "statistic": statistic, "column": column}
    return attributes | ({"units": unit} if unit else {})


def make_cf_name(name: str, used_names: set) -> str:
    """Return an unused name that starts with a letter, and has only letters, digits and underscores."""
    name = re.sub(r"\W", "_", re.sub(r"_-(?=\d)", "_minus_", name.strip()), flags=re.ASCII)[:200]
    name = name if name[:1].isalpha() else f"column_{name}"
    while name in used_names:
        name += "_"
    return name


def _get_variable(name: str, target: str, columns: Collection[str] = ()) -> Variable:
    key = name.strip()
    if key.lower() in _CASE_INSENSITIVE_NAMES:
        return VARIABLES[key.lower()]
    if key.startswith("weight_") and "prediction" in columns:
        return Variable(key, "1", f"Selection weight of {key.removeprefix('weight_')}", "output")
    variable = find_variable(key, target)
    if variable and (variable.source != "output" or is_output_column(key, target, columns)):
        return variable
    return Variable(name, "", name, "given")
