"""Properties of a validated table: its mission, time, solar features and digest."""

import hashlib
import json
import logging

import numpy as np
import pandas as pd

from ..mars import sun
from ..mars.missions import CURIOSITY, MISSIONS, Mission
from .columns import DIURNAL_FEATURES, SEASONAL_FEATURES, SOLAR_FEATURES

logger = logging.getLogger(__name__)


def is_hourly(rows: pd.DataFrame) -> bool:
    """Return whether the rows have a time of day."""
    return "lmst" in rows


def is_simulated(rows: pd.DataFrame) -> bool:
    """Return whether any row is marked as simulated."""
    return "simulated" in rows and bool(rows["simulated"].any())


def is_mission_assumed(rows: pd.DataFrame) -> bool:
    """Return whether nothing names the mission of these measurements, so that Curiosity is assumed."""
    return "mission" not in rows and not is_simulated(rows)


def get_mission(rows: pd.DataFrame) -> Mission:
    """Return the mission whose sols the rows count: Curiosity, unless the column `mission` names another."""
    if "mission" not in rows:
        return CURIOSITY
    column = rows["mission"]
    names = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column.dropna()[:1]
    return MISSIONS[next(iter(names), CURIOSITY.name)]


def get_time(rows: pd.DataFrame) -> np.ndarray:
    """Return each row's mission time in sols. A row that represents a whole sol is at its noon."""
    sol_fraction = rows["lmst"].to_numpy(float) / 24 if is_hourly(rows) else 0.5
    return rows["sol"].to_numpy(float) + sol_fraction


def add_solar_features(rows: pd.DataFrame) -> pd.DataFrame:
    """Compute the solar features from the time.

    Parameters
    ----------
    rows : DataFrame
        A validated table.

    Returns
    -------
    DataFrame
        `rows` with SEASONAL_FEATURES and, if it is hourly, DIURNAL_FEATURES. They replace columns of
        those names.
    """
    mission = get_mission(rows)
    season = sun.compute_season(get_time(rows), mission)
    ls_radians = np.radians(season.ls)
    seasonal = (season.ls, np.sin(ls_radians), np.cos(ls_radians), season.sun_distance, season.mars_year)
    features = dict(zip(SEASONAL_FEATURES, seasonal, strict=True))
    if is_hourly(rows):
        ltst = sun.compute_true_solar_time(rows["lmst"].to_numpy(float), season)
        ltst_radians = np.radians(15 * ltst)
        zenith_angle = sun.compute_zenith_angle(season.ls, ltst, mission)
        diurnal = (ltst, np.sin(ltst_radians), np.cos(ltst_radians), zenith_angle)
        features |= zip(DIURNAL_FEATURES, diurnal, strict=True)

    replaced_names = [name for name in rows.columns if name.lower() in SOLAR_FEATURES]
    for name in replaced_names:
        given = rows[name].dropna()
        computed = features.get(name.lower())
        is_comparable = computed is not None and given.dtype.kind in "fi"
        if not (is_comparable and np.allclose(given, np.asarray(computed)[rows[name].notna()], atol=0.01)):
            logger.warning("Column '%s' is not used: solar features are computed from the time.", name)
    return pd.concat(
        [rows.drop(columns=replaced_names), pd.DataFrame(features, rows.index, copy=False)], axis=1
    )


def compute_digest(rows: pd.DataFrame) -> str:
    """Return the SHA-256 of every name and cell. It does not depend on column order or file format."""
    digest = hashlib.sha256()
    for name in sorted(rows.columns):
        column = rows[name]
        digest.update(json.dumps([name, len(column)]).encode())
        if column.dtype.kind in "fiub":
            values = column.to_numpy(float)
            canonical = np.where(np.isnan(values), np.nan, values + 0.0)  # one NaN and one zero
            digest.update(canonical.astype("<f8", copy=False).data)
        elif column.dtype.kind == "M":
            digest.update(column.to_numpy("M8[us]").astype("<i8").data)
        else:
            texts = [str(cell) for cell in column.astype(object).where(column.notna(), "")]
            digest.update(json.dumps(texts).encode())
    return digest.hexdigest()
