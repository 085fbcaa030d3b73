"""Quality control: only a missing-value code, a physical bound or a stuck sensor makes a cell a gap.

Each function takes one column of a table in time order, and returns Boolean masks.
"""

import numpy as np
import pandas as pd

from ..mars.missions import CURIOSITY
from .columns import RESERVED_COLUMNS
from .schema import get_mission, get_time, is_hourly
from .variables import UNBOUNDED, VARIABLES, get_valid_range
from .water import MEASURED_VARIABLES

_NINES = np.array([10.0**digits - 10.0**-decimals for digits in range(1, 7) for decimals in range(3)])
_TYPE_LIMITS = [-32768, -32767, 32767, 65535, 9.96921e36]  # of 16-bit integers, and NetCDF's fill value
_CONVENTIONAL_CODES = np.r_[
    -_NINES[_NINES > 9.9], _NINES[_NINES >= 9999], _TYPE_LIMITS, 1e20, -1e20, 1e30, -1e30
]
MIN_CODE_REPEATS = 3
MIN_DISTINCT_VALUES = 10  # a column with fewer holds flags or categories, which repeat by design
MAX_CODES_PER_TAIL = 3
MIN_STUCK_ROWS = 8
MIN_STUCK_SOLS = 0.45  # twelve hourly rows; RH rests at its resolution for shorter times around noon
MAX_STUCK_PROBABILITY = 1e-9  # of such a run by chance, so that it is rare even among millions of cells
MAX_TIE_PROBABILITY = 0.6  # beside a run; a little over half, because a second stuck run can adjoin it
MIN_CONTEXT_ROWS = 24  # on each side of a run: one sol of hourly rows
_PIECEWISE_CONSTANT_COLUMNS = ("rover_height", "elevation_m", "tau_880")  # parked, or interpolated


def list_screened_columns(rows: pd.DataFrame) -> list[str]:
    """List the float columns that are not the time or computed from it."""
    float_names = [str(name) for name, dtype in rows.dtypes.items() if dtype.kind == "f"]
    return [name for name in float_names if name not in RESERVED_COLUMNS]


def find_invalid_cells(rows: pd.DataFrame, name: str, target: str) -> dict[str, np.ndarray]:
    """Return disjoint masks of the cells of column `name` that are no measurement, keyed by the reason."""
    is_code = find_missing_value_codes(rows, name)
    values = np.where(is_code, np.nan, rows[name]) if is_code.any() else rows[name].to_numpy()
    is_outside = _is_out_of_range(values, name)
    if is_outside.any() and is_in_other_unit(values, name):
        is_outside[:] = False
    masks = {"missing-value code": is_code, "out of bounds": is_outside}
    if name.lower() == "rh" and get_mission(rows) == CURIOSITY:
        masks["sensor test"] = (rows["sol"].to_numpy() == 1) & (values == 0)  # REMS's code on sol 1
    if name == target or name in MEASURED_VARIABLES:
        is_invalid = np.any(list(masks.values()), axis=0)
        masks["stuck sensor"] = _find_stuck_runs(np.where(is_invalid, np.nan, values), rows, name)
    return masks


def find_suspect_cells(rows: pd.DataFrame, name: str, target: str) -> dict[str, np.ndarray]:
    """Return masks of the doubtful cells of column `name`, which are named but never changed."""
    values = rows[name].to_numpy()
    sample = np.sort(values[:: len(values) // 10_000 + 1])
    sample = sample[~np.isnan(sample)]
    is_modelled = name != target and name in VARIABLES and VARIABLES[name].source == "MCD"
    if len(np.unique(sample)) < 2 * MIN_DISTINCT_VALUES or (
        is_modelled and get_valid_range(name) == UNBOUNDED
    ):
        return {}
    tail_count = len(sample) // 100 + 1
    low, high = sample[[tail_count, -1 - tail_count]]  # the central 98 %; the fences lie one width beyond
    is_extreme = np.pad((values > 2 * high - low) | (values < 2 * low - high), 1)
    masks = {"isolated extreme": is_extreme[1:-1] & ~is_extreme[:-2] & ~is_extreme[2:]}
    # A feature need not come from a sensor: a reanalysis holds its dust constant while it has no data.
    return masks | {"constant run": _find_stuck_runs(values, rows, name)}


def is_in_other_unit(values: np.ndarray, name: str) -> bool:
    """Return whether most `values` are outside the valid range of `name`, as a `t` in Celsius is."""
    return bool(2 * _is_out_of_range(values, name).sum() > np.count_nonzero(~np.isnan(values)))


def find_missing_value_codes(rows: pd.DataFrame, name: str) -> np.ndarray:
    """Return where column `name` has a conventional, repeated or absurd value far from all its others."""
    values = rows[name].to_numpy()
    distinct = np.unique(values)
    distinct = distinct[~np.isnan(distinct)]
    tails = np.r_[distinct[: 2 * MAX_CODES_PER_TAIL], distinct[-2 * MAX_CODES_PER_TAIL :]]
    codes = tails[_is_among(tails, _CONVENTIONAL_CODES)]
    if len(codes) and len(others := distinct[~np.isin(distinct, codes)]):
        codes = codes[np.abs(codes - (others[0] + others[-1]) / 2) > np.ptp(others)]
        distinct = distinct[~np.isin(distinct, codes)]
    if len(distinct) >= MIN_DISTINCT_VALUES:
        for inward in (distinct, distinct[::-1]):
            for count in range(MAX_CODES_PER_TAIL, 0, -1):
                if all(_is_code(value, inward[count:], values, rows) for value in inward[:count]):
                    codes = np.r_[codes, inward[:count]]
                    break
    return np.isin(values, codes)


def _is_code(value: float, others: np.ndarray, values: np.ndarray, rows: pd.DataFrame) -> bool:
    """Test one extreme `value` against the column's other distinct values, the nearest first."""
    distance = abs(value - others[0])
    if distance <= abs(others[4] - others[0]):  # the tail is continuous
        return False
    spread = abs(others[-1 - MAX_CODES_PER_TAIL] - others[0])  # the opposite tail can have codes too
    is_wrong_sign = value < 0 <= others[len(others) // 20]
    is_huge = abs(value) > 1000 * max(1, abs(others[0]), abs(others[-1 - MAX_CODES_PER_TAIL]))
    if is_huge or (is_wrong_sign and distance > 5 * spread):
        return True
    is_value = values == value
    if is_value.sum() < MIN_CODE_REPEATS:
        return False
    if is_wrong_sign or _is_among(np.abs([value]), _NINES[_NINES > 9]).all():
        return True
    if value == 0:  # sunlight or frost is zero at certain hours or most of the time
        hours = rows["lmst"].to_numpy(int) if is_hourly(rows) else np.zeros(len(rows), int)
        return distance > spread and pd.Series(is_value).groupby(hours).mean().max() < 0.5
    is_recurring = bool((np.diff(np.flatnonzero(is_value)) > 1).any())  # unlike a step change
    return distance > spread and (is_recurring or distance > abs(others[0]) / 2)


def _find_stuck_runs(values: np.ndarray, rows: pd.DataFrame, name: str) -> np.ndarray:
    """Return runs of one value that are too long for chance, where the adjacent values fluctuate."""
    is_stuck = np.zeros(len(values), bool)
    positions = np.flatnonzero(~np.isnan(values))
    steps = np.diff(values[positions])
    runs = np.flatnonzero(np.diff(np.r_[False, steps == 0, False])).reshape(-1, 2)  # first and last index
    is_long = runs[:, 1] - runs[:, 0] + 1 >= MIN_STUCK_ROWS
    if not is_long.any() or name in _PIECEWISE_CONSTANT_COLUMNS:
        return is_stuck
    is_long &= np.ptp(get_time(rows)[positions[runs]], axis=1) >= MIN_STUCK_SOLS
    if name.lower() != "rh":  # an amount rests at zero, and a clipped value returns to its limit
        run_values = values[positions[runs[:, 0]]]
        limits = [
            limit for limit in (np.nanmin(values), np.nanmax(values)) if np.sum(run_values == limit) > 1
        ]
        is_long &= ~np.isin(run_values, [0, *limits])
    for first, last in runs[is_long]:
        context_row_count = max(MIN_CONTEXT_ROWS, last - first)
        context = np.r_[steps[:first][-context_row_count:], steps[last:][:context_row_count]]
        signs = np.sign(context[context != 0])
        tie_probability = 1 - (len(signs) + 1) / (len(context) + 2)
        is_fluctuating = tie_probability < MAX_TIE_PROBABILITY and np.count_nonzero(np.diff(signs)) >= 2
        is_improbable = tie_probability ** (last - first) < MAX_STUCK_PROBABILITY
        is_stuck[positions[first : last + 1]] = is_fluctuating and is_improbable
    return is_stuck


def _is_out_of_range(values: np.ndarray, name: str) -> np.ndarray:
    low, high = get_valid_range(name)
    return (values < low) | (values > high)


def _is_among(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return np.isclose(values[:, None], codes, rtol=1e-6, atol=0).any(axis=1)  # float32 rounds a code
