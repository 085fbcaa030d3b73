"""Metrics by level, season, hour, year and lead time, in one long table."""

import itertools
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..regressors.balancing import compute_bin_edges
from .metrics import average_by_group, compute_row_statistics, get_model_categories
from .predictions import validate_predictions

SEASON_LABELS = [f"{ls} to {ls + 30}" for ls in range(0, 360, 30)]  # degrees of Ls
HOUR_LABELS = [str(hour) for hour in range(24)]  # local mean solar time
THREE_HOUR_LABELS = [f"{hour} to {hour + 3}" for hour in range(0, 24, 3)]
LEAD_BIN_ENDS_SOLS = (7, 30, 90)  # a week, a month and a quarter


def compute_breakdown(predictions: pd.DataFrame, target: str) -> pd.DataFrame:
    """Compute each model's metrics in each group that has rows.

    Parameters
    ----------
    predictions : DataFrame
        A predictions table.
    target : str
        The levels of "rh" are bins of 20 points. Those of another target divide its observed range.

    Returns
    -------
    DataFrame
        `model`, `by`, `group`, `rows`, `mse`, `bias`, `coverage_80`, `width_80`, `mae`, `pinball` (the mean
        loss of P10 and P90), `crps`, any `brier_above_<x>`, and `ratio` (the median of predicted over a
        positive observation). `by` is predicted, measured, season, hour, mars_year or out_of_range. For a
        backtest it is year (the `period`), hour (in threes), predicted or lead.
    """
    predictions = validate_predictions(predictions)
    statistics = compute_row_statistics(predictions)
    statistics["pinball"] = (statistics["pinball_p10"] + statistics["pinball_p90"]) / 2
    brier_columns = list(statistics.filter(like="brier_"))
    statistics = statistics[
        ["mse", "bias", "coverage_80", "width_80", "mae", "pinball", "crps", *brier_columns]
    ]
    ratio = predictions["prediction"] / predictions["observed"].where(predictions["observed"] > 0)
    models = get_model_categories(predictions)

    tables = {}
    for by, groups in _assign_groups(predictions, target).items():
        keys = [models, pd.Series(groups, name="group")]
        table = average_by_group(statistics, keys).assign(ratio=ratio.groupby(keys, observed=True).median())
        tables[by] = table.reset_index().astype({"group": str})
    breakdown = pd.concat(tables, names=["by", None]).reset_index("by").sort_values("model", kind="stable")
    return breakdown.astype({"model": str}).set_index(["model", "by", "group"]).reset_index()


def assign_seasons(rows: pd.DataFrame) -> pd.Categorical:
    """Return the label in SEASON_LABELS of each row's `ls`."""
    return pd.Categorical.from_codes(rows["ls"].to_numpy(int) % 360 // 30, SEASON_LABELS)


def assign_hours(rows: pd.DataFrame, hours_per_bin: int = 1) -> pd.Categorical:
    """Return the label of each row's `lmst`, in bins of 1 hour (HOUR_LABELS) or 3 (THREE_HOUR_LABELS)."""
    labels = {1: HOUR_LABELS, 3: THREE_HOUR_LABELS}[hours_per_bin]
    return pd.Categorical.from_codes(rows["lmst"].to_numpy(int) % 24 // hours_per_bin, labels)


def assign_levels(values: np.ndarray, reference_values: np.ndarray, target: str) -> pd.Categorical:
    """Bin `values` by fifths of 0 to 100 for "rh", and otherwise of the range of `reference_values`.

    The edges are rounded, and the outer bins are open.
    """
    finite = reference_values[np.isfinite(reference_values)]
    if target != "rh" and (len(finite) == 0 or np.ptp(finite) == 0):
        return pd.Categorical(["all"] * len(values))
    edges = np.array(compute_bin_edges(finite, target))
    decimal_count = 1 - int(np.floor(np.log10(edges[1] - edges[0])))
    inner_edges = np.unique(edges[1:-1].round(decimal_count)) + 0.0  # turns -0.0 into 0.0
    names = [str(edge).removesuffix(".0") for edge in inner_edges]
    labels = [f"under {names[0]}", *map(" to ".join, itertools.pairwise(names)), f"{names[-1]} and over"]
    return pd.cut(values, [-np.inf, *inner_edges, np.inf], right=False, labels=labels)


def assign_lead_bins(lead_sols: pd.Series) -> pd.Categorical:
    """Return the labels "1 to 7", "8 to 30" and so on. The last ends at the longest lead."""
    longest = int(lead_sols.max())
    edges = [0, *(end for end in LEAD_BIN_ENDS_SOLS if end < longest), longest]
    labels = [f"{start + 1} to {end}" for start, end in itertools.pairwise(edges)]
    return pd.cut(lead_sols.to_numpy(), edges, labels=labels)


def _assign_groups(predictions: pd.DataFrame, target: str) -> Mapping[str, pd.Categorical]:
    observed = predictions["observed"].to_numpy(float)  # sets the levels, so that all models share them
    predicted_levels = assign_levels(predictions["prediction"].to_numpy(float), observed, target)
    is_backtest = "period" in predictions
    hours = {"hour": assign_hours(predictions, 3 if is_backtest else 1)} if "lmst" in predictions else {}
    if is_backtest:
        leads = {"lead": assign_lead_bins(predictions["lead_sols"])} if "lead_sols" in predictions else {}
        return {
            "year": pd.Categorical(predictions["period"]),
            **hours,
            "predicted": predicted_levels,
            **leads,
        }
    return {
        "predicted": predicted_levels,
        "measured": assign_levels(observed, observed, target),
        "season": assign_seasons(predictions),
        **hours,
        "mars_year": pd.Categorical(predictions["mars_year"].to_numpy(int)),
        "out_of_range": pd.Categorical.from_codes(predictions["out_of_range"].to_numpy(int), ["no", "yes"]),
    }
