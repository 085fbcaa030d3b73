"""The join of climate variables or covariates, from any source, to a table's rows."""

import logging
from typing import Protocol

import numpy as np
import pandas as pd

from ..data.schema import add_solar_features, is_hourly
from ..data.water import compute_mcd_humidity
from ..exceptions import InputError

DAILY_MEAN_HOURS = np.arange(1.0, 24, 2)  # the MCD stores 12 times of day
MAX_DIFFERENCE_FRACTION = 0.01  # of a variable's range; two columns within it differ only by rounding
MAX_PRESSURE_DEVIATION = 0.12  # relative; Curiosity's climb causes 0.09, and Gale and Jezero differ by 0.2

logger = logging.getLogger(__name__)


class VariableSource(Protocol):
    """Variables as functions of time."""

    name: str  # in messages
    provenance: dict[str, str]  # complete after `evaluate_at`
    is_daily: bool  # one value a sol
    is_simulated: bool

    def evaluate_at(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the variables, with a RangeIndex, at `rows`, which have solar features. NaN if unknown.

        A direction is a complex unit vector, so that it is interpolated and averaged on the circle.
        """


def compute_variables(rows: pd.DataFrame, source: VariableSource) -> pd.DataFrame:
    """Return the variables of `source`, indexed like `rows`. Rows without a time of day get daily means."""
    needs_daily_means = not (is_hourly(rows) or source.is_daily)
    values = source.evaluate_at(_expand_to_hours(rows) if needs_daily_means else rows)
    if (humidity := compute_mcd_humidity(values)) is not None:
        values = values.assign(mcd_humidity=humidity)
    if needs_daily_means:  # a mean over part of a sol would be biased, so one unknown hour makes it NaN
        means = {
            name: column.to_numpy().reshape(len(rows), -1).mean(axis=1) for name, column in values.items()
        }
        values = pd.DataFrame(means)
    for name in values.select_dtypes(complex):
        values[name] = np.angle(values[name], deg=True).round(9) % 360
    if values.isna().all(axis=None):
        sols = f"{rows['sol'].min()}-{rows['sol'].max()}"
        raise InputError(
            f"{source.name} covers none of the table's times (sols {sols}), and nothing is extrapolated."
        )
    return values.set_axis(rows.index)


def join_variables(rows: pd.DataFrame, source: VariableSource) -> tuple[pd.DataFrame, int]:
    """Return `rows` with the variables of `source`, and the number of rows that lack any of them.

    A column that `rows` already has must agree with the source, which then only completes it.
    """
    values = compute_variables(rows, source)
    is_missing = values.isna()
    if incomplete_count := int(is_missing.any(axis=1).sum()):
        names = ", ".join(values.columns[is_missing.any()])
        message = "%s has no value for %d of %d rows, which stay missing in %s"
        logger.warning(message, source.name, incomplete_count, len(rows), names)
    if "ps" in values and "obs_pressure" in rows.select_dtypes("number"):
        ratio = (values["ps"] / rows["obs_pressure"]).median()
        if abs(ratio - 1) > MAX_PRESSURE_DEVIATION:
            message = "%s has %.2f times the measured pressure. Is it for another site?"
            logger.warning(message, source.name, ratio)

    # Names match in any letter case, unless both spellings are in use, as `T` and `t` can be.
    spellings = {name.lower(): name for name in rows.columns if name not in values}
    existing = {name: spellings[name.lower()] for name in values.columns if name.lower() in spellings}
    existing |= {name: name for name in values.columns if name in rows}
    if conflicts := [own for name, own in existing.items() if not _is_same_variable(rows[own], values[name])]:
        raise InputError(
            f"The table already has {', '.join(conflicts)}, with other values than those of {source.name}. "
            "Rename or remove these columns, so that two sources do not share a name."
        )
    completed = {own: rows[own].fillna(values[name]) for name, own in existing.items()}
    rows = pd.concat([rows.assign(**completed), values.drop(columns=list(existing))], axis=1)
    return (rows.assign(simulated=True) if source.is_simulated else rows), incomplete_count


def _expand_to_hours(rows: pd.DataFrame) -> pd.DataFrame:
    repeated = rows.filter(["sol", "mission"]).take(np.arange(len(rows)).repeat(len(DAILY_MEAN_HOURS)))
    return add_solar_features(
        repeated.reset_index(drop=True).assign(lmst=np.tile(DAILY_MEAN_HOURS, len(rows)))
    )


def _is_same_variable(existing: pd.Series, new: pd.Series) -> bool:
    if not pd.api.types.is_float_dtype(existing):
        return False
    tolerance = MAX_DIFFERENCE_FRACTION * (new.max() - new.min()) + 1e-4 * new.abs()
    return not ((existing - new).abs() > tolerance).any()
