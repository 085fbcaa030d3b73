"""Metrics of a predictions table. Each is a statistic of every row, and then a mean over a group."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..models.quantiles import DEFAULT_QUANTILES, format_quantile_name
from ..regressors.losses import compute_quantile_loss
from .predictions import PROBABILITY_PREFIX, validate_predictions

_QUANTILE_COLUMN = re.compile(r"p(\d{1,2}(?:\.\d+)?)")


def compute_metrics(predictions: pd.DataFrame, *, by: str | Sequence[str] | None = None) -> pd.DataFrame:
    """Compute the metrics of each model.

    Rows without an observation are ignored. A missing prediction is not: it makes its group's metrics NaN.

    Parameters
    ----------
    predictions : DataFrame
        The result of `run_backtest` or `cross_validate_gaps`, or any table with the columns `observed` and
        `prediction` and, optionally, `model`, quantiles such as `p10`, `crps` and `probability_above_<x>`.
    by : str or sequence of str, optional
        Columns to group by besides `model`, such as "period", "lead_sols" or "gap_sols".

    Returns
    -------
    DataFrame
        Indexed by `model` and `by`. A metric that is undefined is NaN.

        - `rows`; `mse`, in the square of the target's unit; `mae`, `crps` and `bias` (predicted minus
          observed), in the target's unit.
        - `r`, Pearson's correlation, and `r2`, which is 1 - MSE / variance and not the square of `r`.
        - `pinball_p10`, the quantile loss, for each quantile.
        - `coverage_80` and `width_80`, for each central interval that two quantiles form.
        - `brier_above_<x>` for each threshold, and the fraction of rows that are `out_of_range`.
    """
    group_columns = [by] if isinstance(by, str) else list(by or ())
    group_columns = [column for column in group_columns if column != "model"]
    predictions = validate_predictions(predictions, group_columns)
    keys = [get_model_categories(predictions), *(predictions[column] for column in group_columns)]
    metrics = average_by_group(compute_row_statistics(predictions), keys)

    values = predictions[["observed", "prediction"]].astype(float)
    groups = values.groupby(keys, observed=True)
    anomalies = values - groups.transform("mean")
    products = (anomalies**2).assign(covariance=anomalies["observed"] * anomalies["prediction"])
    moments = average_by_group(products, keys)
    # Rounding leaves a constant with a variance that is tiny and not zero.
    variances = moments[values.columns].where((groups.max() > groups.min()).to_numpy())
    metrics.insert(3, "r", moments["covariance"] / np.sqrt(variances["observed"] * variances["prediction"]))
    metrics.insert(4, "r2", 1 - metrics["mse"] / variances["observed"])
    model_dtype = {"model": predictions["model"].dtype}
    return metrics.reset_index().astype(model_dtype).set_index(["model", *group_columns])


def compute_run_metrics(predictions: pd.DataFrame, prefix: str) -> dict[str, float]:
    """Return the metrics of one model under names such as `test_mse`, without those that are undefined."""
    metrics = compute_metrics(predictions).iloc[0].drop("rows").dropna()
    return {f"{prefix}_{name}": float(value) for name, value in metrics.items()}


def compute_row_statistics(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the statistics of each row, under the name of the metric that is their mean."""
    observed = predictions["observed"].to_numpy(float)
    error = predictions["prediction"].to_numpy(float) - observed
    statistics = {"mse": error**2, "mae": np.abs(error)}

    def get_column(name: str) -> np.ndarray:
        return predictions[name].to_numpy(float) if name in predictions else np.full(len(observed), np.nan)

    matches = filter(None, map(_QUANTILE_COLUMN.fullmatch, predictions.columns.astype(str)))
    levels = {format_quantile_name(level): level for level in DEFAULT_QUANTILES}
    levels |= {match[0]: float(match[1]) / 100 for match in matches}
    for name, level in levels.items():
        statistics[f"pinball_{name}"] = compute_quantile_loss(observed - get_column(name), level)
    for name, level in levels.items():
        if level < 0.5 and (upper_name := format_quantile_name(1 - level)) in levels:
            lower, upper = get_column(name), get_column(upper_name)
            percent = f"{100 - 200 * level:g}"
            is_covered = (lower <= observed) & (observed <= upper)
            statistics[f"coverage_{percent}"] = np.where(np.isnan(upper - lower), np.nan, is_covered)
            statistics[f"width_{percent}"] = upper - lower
    statistics |= {"crps": get_column("crps"), "bias": error}
    for threshold in list_thresholds(predictions):
        outcome = observed > float(threshold)
        statistics[f"brier_above_{threshold}"] = (get_column(PROBABILITY_PREFIX + threshold) - outcome) ** 2
    if "out_of_range" in predictions:
        statistics["out_of_range"] = get_column("out_of_range")
    return pd.DataFrame(statistics, predictions.index)


def average_by_group(statistics: pd.DataFrame, keys: list[pd.Series]) -> pd.DataFrame:
    """Return `rows` and the mean of each column in each group. One NaN makes its mean NaN."""
    groups = statistics.groupby(keys, observed=True)
    means = groups.mean(skipna=False)
    means.insert(0, "rows", groups.size())
    return means


def get_model_categories(predictions: pd.DataFrame) -> pd.Series:
    """Return the column `model` as a categorical, which groups in order of appearance."""
    codes, names = pd.factorize(predictions["model"].to_numpy())
    return pd.Series(pd.Categorical.from_codes(codes, names), predictions.index, name="model")


def list_thresholds(predictions: pd.DataFrame) -> list[str]:
    """Return the `<x>` of each column `probability_above_<x>`."""
    names = predictions.columns.astype(str)
    return [name.removeprefix(PROBABILITY_PREFIX) for name in names if name.startswith(PROBABILITY_PREFIX)]


def compute_reliability(predictions: pd.DataFrame, threshold: str, bin_count: int = 10) -> pd.DataFrame:
    """Compute the points of a reliability diagram.

    Parameters
    ----------
    predictions : DataFrame
    threshold : str
        One of `list_thresholds(predictions)`.
    bin_count : int, default 10
        The number of equal bins of the forecast probability.

    Returns
    -------
    DataFrame
        Indexed by `model` and `bin`: `rows`, the mean `probability`, and the observed `frequency`.
    """
    predictions = predictions.dropna(subset=["observed", PROBABILITY_PREFIX + threshold])
    probability = predictions[PROBABILITY_PREFIX + threshold]
    bins = (probability * bin_count).astype(int).clip(upper=bin_count - 1).rename("bin")
    events = pd.DataFrame(
        {"probability": probability, "frequency": predictions["observed"] > float(threshold)}
    )
    return average_by_group(events, [get_model_categories(predictions), bins])
