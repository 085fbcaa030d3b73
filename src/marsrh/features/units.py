"""Detection of a column in another unit, as distinct from unusual values such as a storm's dust."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..exceptions import InputError

ZERO_CELSIUS_K = 273.15


class UnitConversion(NamedTuple):
    """The map `factor * value + offset` from a unit that a user might have to the model's."""

    factor: float
    offset: float
    description: str


UNIT_CONVERSIONS = (
    UnitConversion(1, ZERO_CELSIUS_K, "°C for K"),
    UnitConversion(1, -ZERO_CELSIUS_K, "K for °C"),
    UnitConversion(5 / 9, ZERO_CELSIUS_K - 160 / 9, "°F for K"),
    *(UnitConversion(10.0**power, 0, f"a factor of {10 ** abs(power):,}") for power in (2, -2, 3, -3, 6, -6)),
)


def check_feature_unit(column: pd.Series, low: float, high: float, source: str) -> None:
    """Raise InputError if `column` is far outside its training range, and a common conversion fits it in.

    Parameters
    ----------
    column : Series
        The feature, named.
    low, high : float
        Its training range.
    source : str
        The table's name in the message.
    """
    values = column.dropna().to_numpy(float)
    if not len(values):
        return
    p5, median, p95 = np.quantile(values, [0.05, 0.5, 0.95])
    width = high - low
    if low - width <= median <= high + width:
        return
    for conversion in UNIT_CONVERSIONS:
        converted_p5, converted_p95 = conversion.factor * np.array([p5, p95]) + conversion.offset
        is_inside = low - 0.1 * width <= converted_p5 and converted_p95 <= high + 0.1 * width
        # Any column that is scaled down falls into a range that starts near zero, so require some magnitude.
        if is_inside and abs(converted_p95) > 0.2 * max(abs(low), abs(high)):
            evidence = f"its median is {median:.4g}, but the training range is {low:.4g} to {high:.4g}"
            raise _build_unit_error(column, source, evidence, conversion)


def check_target_unit(observed: pd.Series, predictions: pd.DataFrame, source: str) -> None:
    """Raise InputError if measurements agree with their predictions only after a common conversion.

    Parameters
    ----------
    observed : Series
        Measurements of the target, named.
    predictions : DataFrame
        The columns `prediction`, `p10` and `p90` for the same rows.
    source : str
        The table's name in the message.
    """
    observed_mean = observed.mean()
    predicted_mean = predictions["prediction"].mean()
    if abs(observed_mean - predicted_mean) <= (predictions["p90"] - predictions["p10"]).mean() / 2:
        return
    for conversion in UNIT_CONVERSIONS:
        tolerance = 0.15 * ZERO_CELSIUS_K if conversion.offset else 0.7 * abs(predicted_mean)
        if abs(conversion.factor * observed_mean + conversion.offset - predicted_mean) < tolerance:
            evidence = f"its mean is {observed_mean:.4g}, but the model predicts {predicted_mean:.4g}"
            raise _build_unit_error(observed, source, evidence, conversion)


def _build_unit_error(
    column: pd.Series, source: str, evidence: str, conversion: UnitConversion
) -> InputError:
    return InputError(
        f"{source}, column '{column.name}': {evidence}. This suggests another unit "
        f"({conversion.description}). Convert the column, or train a model on this table."
    )
