"""Column names: their standard spelling, and which columns can be features."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import pandas as pd

from ..exceptions import InputError
from .variables import VARIABLES, is_output_column, normalize_name

TIME_COLUMNS = ("sol", "lmst", "utc")
SEASONAL_FEATURES = ("ls", "ls_sin", "ls_cos", "sun_distance", "mars_year")
DIURNAL_FEATURES = ("ltst", "ltst_sin", "ltst_cos", "sza")
SOLAR_FEATURES = SEASONAL_FEATURES + DIURNAL_FEATURES
RESERVED_COLUMNS = (*TIME_COLUMNS, *SOLAR_FEATURES, "mission", "simulated")

_UNNAMED = re.compile(r"|unnamed: ?\d+(\.\d+)?|__index_level_\d+__|\.\.\.\d+", re.IGNORECASE)
_UNIT_SUFFIX = re.compile(r"\s*[(\[].*[)\]]$")
_TIME_NAMES = re.compile(
    r"(?P<sol>((mission|martian|mars|msl|time)_)?sols?(_?(no|nr|num|number|id|index|count|sols?|days?))?)"
    r"|(?P<lmst>((time|hour)_)?(lmst|local_mean_solar_time)"
    r"(_(h|hrs?|hours?|time|mars|decimal|hh|mm|ss|sols?))*)"
    r"|(?P<utc>((earth|terrestrial|utc)_?)?(date|time|date_?time|timestamp)(_utc)?|utc)"
    r"|(?P<ls>((mars|season)_)?(l_?s|l_?sub_?s|(solar|sol|areo(centric)?(_solar)?)_?lon(g|gitude)?)"
    r"(_(l_?s|angle|deg|degs|degrees?))*)"
)
_MAX_TIME_NAME_LENGTH = 60  # characters; keeps the regular expression off long cells
_ARCHIVE_NAMES = {  # in the files of MEDA and REMS
    "local_relative_humidity": "rh",
    "local_relative_humidity_uncertainty": "rh_uncertainty",
    "humidity_local_temp": "hs_temp",
}


def is_unnamed(name: object) -> bool:
    """Return whether `name` is empty, or one that a program generated for an index."""
    return bool(_UNNAMED.fullmatch(str(name).strip()))


def is_candidate_feature(name: str, target: str, columns: Collection[str] = ()) -> bool:
    """Return False for the time, the target, its uncertainty and marsrh's outputs among `columns`."""
    base_target = target.removesuffix("_filled")
    uncertainty_names = ("rh_uncertainty", f"{normalize_name(base_target)}_uncertainty")
    is_excluded = normalize_name(name) in (*TIME_COLUMNS, "mars_year", "mission", *uncertainty_names)
    is_output = is_output_column(name, base_target, columns)
    return not (name in (target, base_target) or is_excluded or is_output or is_unnamed(name))


def list_candidate_features(rows: pd.DataFrame, target: str) -> list[str]:
    """List the numeric columns of `rows` that can be named as features of `target`."""
    numeric_names = [str(name) for name, dtype in rows.dtypes.items() if dtype.kind in "fiu"]
    return [name for name in numeric_names if is_candidate_feature(name, target, rows.columns)]


def identify_time_column(name: str) -> str | None:
    """Return which of `sol`, `lmst`, `utc` and `ls` the column `name` denotes, if any."""
    match = len(name) < _MAX_TIME_NAME_LENGTH and _TIME_NAMES.fullmatch(normalize_name(name))
    return match.lastgroup if match else None


def standardize_names(names: Iterable[object], target: str, requested: Sequence[str] = ()) -> list[str]:
    """Strip each name, and give known variables their standard spelling.

    Parameters
    ----------
    names : iterable
        The table's column names.
    target : str
        The target. It keeps its spelling, and a column that differs only in letter case gets it.
    requested : sequence of str
        Other names that are treated like `target`.

    Returns
    -------
    list of str
        One name for each of `names`.
    """
    stripped = [str(name).strip() for name in names]
    exact = {*requested, target}
    spellings = {name.lower(): name for name in (*VARIABLES, *requested, target)}
    # `T` stays distinct from `t` in a table that has both, but `RH` beside `rh` is a duplicate.
    spellings = {
        key: name
        for key, name in spellings.items()
        if name not in stripped or key in (*RESERVED_COLUMNS, "rh")
    }
    spellings |= {name.lower(): name.lower() for name in stripped if name.lower().startswith("rh_")}
    result = [name if name in exact else spellings.get(name.lower(), name) for name in stripped]

    if target == "rh" and "rh" not in result and "local_relative_humidity" in map(str.lower, result):
        unused = {key: name for key, name in _ARCHIVE_NAMES.items() if name not in result}
        result = [name if name in exact else unused.get(name.lower(), name) for name in result]

    # An absent name goes to the only column that denotes it: 'LMST (h)', 'sol_no', 'Time', 'RH (%)'.
    for expected in (*TIME_COLUMNS, target):
        is_present = expected in result or (expected in ("sol", "utc") and {"sol", "utc"} & set(result))
        if expected == target:
            matches = [name for name in result if _UNIT_SUFFIX.sub("", name).lower() == target.lower()]
        else:
            matches = [name for name in result if identify_time_column(name) == expected]
        if len(matches) == 1 and not is_present and matches[0] not in exact:
            result[result.index(matches[0])] = expected
    return result


def validate_unique_names(names: Iterable[str], source: str) -> None:
    """Raise InputError if a column name occurs more than once."""
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{source} has {count} columns named '{name}'. Rename or remove all but one.")
