"""Checks that the target column holds measurements that a model can learn."""

import logging

import numpy as np
import pandas as pd

from ..exceptions import InputError
from .schema import is_hourly
from .variables import is_direction, is_output_column
from .water import DERIVED_VARIABLES

MAX_RH_FRACTION = 1.5  # the highest valid RH, 150 %, as a fraction
MIN_EVIDENCE_ROWS = 10
HUMID_HOURS = (0, 7)  # LMST; RH in % is far above MAX_RH_FRACTION then, at every site and season

logger = logging.getLogger(__name__)


def find_filled_cells(rows: pd.DataFrame, target: str, source: str) -> dict[str, np.ndarray]:
    """Return masks of the cells that an earlier `fill` wrote, for the target and for `rh`.

    Raises
    ------
    InputError
        If the target is a model's output and its measurements cannot be told apart.
    """
    base_name = target.removesuffix("_filled")
    has_flag = "is_filled" in rows and rows["is_filled"].dtype.kind == "f"
    masks = {}
    if target != base_name and target in rows and (has_flag or base_name in rows):
        masks[target] = rows["is_filled"] > 0 if has_flag else rows[base_name].isna()
    elif _is_model_output(target, rows):
        raise InputError(
            f"{source}: target='{target}' holds a model's values, which never count as measured. "
            "Name the measured column as the target."
        )
    elif has_flag and not any(name.endswith("_filled") for name in rows.columns.drop("is_filled")):
        # The filled column was renamed. `<name>_model` tells which variable it is; else it is `rh`.
        filled_names = [name.removesuffix("_model") for name in rows.columns if name.endswith("_model")]
        name = next((name for name in filled_names if name in rows), "rh" if "rh" in rows else target)
        masks = {name: rows["is_filled"] > 0} if name in rows else {}
    for name, mask in masks.items():
        if filled_count := rows[name][mask].count():
            logger.warning("%s: %s filled values of '%s' count as gaps.", source, f"{filled_count:,}", name)
    return {name: mask.to_numpy() for name, mask in masks.items()}


def validate_target(rows: pd.DataFrame, target: str, source: str) -> None:
    """Raise InputError if the target is a direction, or if `rh` is a fraction instead of a percentage."""
    if is_direction(target) or _is_circular(rows[target].dropna().to_numpy()):
        raise InputError(
            f"{source}: target='{target}' is a direction, and an angle cannot be the target, because 359° is "
            "next to 0°. Use its eastward and northward components, one at a time."
        )
    name = "rh" if target in DERIVED_VARIABLES else target
    if name.lower() == "rh" and name in rows and rows[name].dtype.kind == "f":
        humid_rh = rows[name][rows["lmst"].between(*HUMID_HOURS)] if is_hourly(rows) else rows[name]
        if humid_rh.count() >= MIN_EVIDENCE_ROWS and 0 < rows[name].max() <= MAX_RH_FRACTION:
            raise InputError(
                f"{source}, column '{name}': the highest value is {rows[name].max():.3g}, so this is a "
                "fraction, and relative humidity must be in %. Multiply it by 100. If it is in % already, "
                "give the column another name and pass that as `target`."
            )


def _is_model_output(target: str, rows: pd.DataFrame) -> bool:
    if target.startswith("weight_"):
        return "prediction" in rows
    filled_names = [name.removesuffix("_filled") for name in rows.columns if name.endswith("_filled")]
    return any(is_output_column(target, name, rows.columns) for name in ("rh", *filled_names))


def _is_circular(values: np.ndarray) -> bool:
    """Return whether the values fill 0 to 360 and no more, and often jump from one end to the other."""
    if len(values) < MIN_EVIDENCE_ROWS or not (0 <= values.min() < 10 and 350 < values.max() <= 360):
        return False
    return int(np.count_nonzero(np.abs(np.diff(values)) > 330)) >= MIN_EVIDENCE_ROWS
