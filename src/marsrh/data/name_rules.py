"""Column names that mark a field of the humidity sensor or a counter, neither of which is a feature."""

import re

from .variables import VARIABLES, normalize_name

COUNTER_REASON = "a counter or a clock"

_HUMIDITY_NAME = re.compile(
    r"(.*_)?(min|max|mean|avg)?rh(min|max|mean|avg|\d*)(_.*)?"
    r"|.*(humid|humicap|volume_mixing_ratio|hs_temp|hs_confidence).*"
)
_MODEL_OUTPUT_NAME = re.compile(r"(.*_)?(mcd|gcm|openmars|emars|reanalysis|climatology)(_.*)?")
_COUNTER_NAME = re.compile(
    r"(.*_)?(id|sclk|timestamp)|index|level_0|(row|record|sample)(_?(no|nr|num|number))?"
    r"|m?jd|msd|julian_(date|day)"
)


def is_humidity_name(name: str) -> bool:
    """Return whether `name` denotes humidity, another field of its sensor or a variable derived from it."""
    is_derived = name in VARIABLES and VARIABLES[name].source == "derived"
    return is_derived or bool(_HUMIDITY_NAME.fullmatch(normalize_name(name)))


def get_name_exclusion_reason(name: str, target: str) -> str | None:
    """Return why a column called `name` is not selected as a feature of `target`, if its name says so."""
    if name in VARIABLES and VARIABLES[name].source in ("measured", "derived"):
        return "measured with the humidity, so missing in its gaps"
    normalized = normalize_name(name)
    if name in VARIABLES or _MODEL_OUTPUT_NAME.fullmatch(normalized):
        return None
    if f"_{normalize_name(target)}_" in f"_{normalized}_":
        return f"named like {target}"
    if is_humidity_name(name):
        return "named like a field of the humidity sensor"
    return COUNTER_REASON if _COUNTER_NAME.fullmatch(normalized) else None
