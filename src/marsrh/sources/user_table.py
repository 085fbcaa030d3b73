"""A table that the user supplies as a path or a DataFrame: measurements, climate variables or covariates."""

import hashlib
import logging
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ..data.cleaning import clean_table
from ..data.columns import RESERVED_COLUMNS, identify_time_column, list_candidate_features
from ..data.name_rules import get_name_exclusion_reason
from ..data.schema import compute_digest
from ..data.variables import is_direction, normalize_name
from ..exceptions import InputError
from ..io.reading import read_cells
from ..mars.missions import Mission

type TableSource = str | os.PathLike | pd.DataFrame

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class UserTable:
    """Unvalidated `cells`, their `name` in messages, and the SHA-256 of the file or the DataFrame."""

    cells: pd.DataFrame
    name: str
    sha256: str


def load_user_table(source: TableSource, parameter: str) -> UserTable:
    """Read the file `source`, or wrap a DataFrame, which gets the name of its `parameter`."""
    if isinstance(source, pd.DataFrame):
        return UserTable(source, f"{parameter} (DataFrame)", compute_digest(source.rename(columns=str)))
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"{parameter} must be a path or a DataFrame, got {source!r}.")
    path = Path(source).expanduser()
    cells = read_cells(path, parse_floats=True).cells
    with path.open("rb") as file:
        return UserTable(cells, str(path), hashlib.file_digest(file, "sha256").hexdigest())


def parse_time_series(
    table: UserTable, mission: Mission, *, allow_repeated_times: bool = False
) -> pd.DataFrame:
    """Validate a time series, and return its rows in time order with NaN in invalid cells."""
    # Its `rh` is never used, so it is blanked instead of being validated as a target.
    blanked = {name: np.nan for name in table.cells if normalize_name(str(name)) == "rh"}
    cells = table.cells.assign(**blanked)
    clean = clean_table(
        cells, mission=mission.name, source=table.name, allow_repeated_times=allow_repeated_times
    )
    if len(clean) < 2:
        raise InputError(f"{table.name}: a time series needs two rows or more, and it has {len(clean)}.")
    return clean.rows.filter(list(clean.input))


def extract_variables(
    rows: pd.DataFrame, source: str, ignored: Collection[str] = ()
) -> dict[str, np.ndarray]:
    """Return the numeric columns that can be features, with directions as complex unit vectors.

    Time columns are left out, and so is humidity: an interpolated `rh` must not count as measured.
    """
    other_names = [
        name
        for name in rows.columns
        if name.lower() not in (*RESERVED_COLUMNS, *ignored) and not identify_time_column(name)
    ]
    names = [
        name
        for name in list_candidate_features(rows[other_names], "rh")
        if rows[name].notna().any() and not get_name_exclusion_reason(name, "rh")
    ]
    if unused := [name for name in other_names if name not in names]:
        message = "%s: not used, because they are text, empty, counters or named like humidity: %s"
        logger.warning(message, source, ", ".join(unused))
    if not names:
        raise InputError(f"{source} has no numeric column that can be a feature.")
    return {
        name: _encode_direction(rows[name], source) if is_direction(name) else rows[name].to_numpy(float)
        for name in names
    }


def _encode_direction(degrees: pd.Series, source: str) -> np.ndarray:
    if degrees.abs().max() <= 6.3 and degrees.max() - degrees.min() > np.pi:
        raise InputError(
            f"{source}: column '{degrees.name}' is a direction in radians. Convert it to degrees."
        )
    return np.exp(1j * np.radians(degrees.to_numpy(float)))
