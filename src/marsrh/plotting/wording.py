"""A comparison of models in words and text tables, for the terminal, descriptions and the report."""

import textwrap

import pandas as pd

from ..evaluation.comparison import BASELINE_NAMES, MIN_BLOCK_COUNT, classify_difference, get_reference_model
from ..evaluation.holdout import HoldoutResult
from .text import (
    append_unit,
    format_column_headings,
    format_number,
    format_percent,
    format_quantity,
    format_unit,
)

TERMINAL_WIDTH = 100
ROW_DESCRIPTIONS = {"test": "test rows", "trained": "rows seen in training"}
_BASELINE_VERBS = {"lower": "beats", "higher": "loses to", "unclear": "cannot be told apart from"}
_ABLATION_VERBS = {"lower": "improve", "higher": "worsen", "unclear": "make no clear difference to"}


def format_comparison_tables(comparison: pd.DataFrame, target: str) -> dict[str, pd.DataFrame]:
    """Format a comparison as text cells under headings with units.

    Parameters
    ----------
    comparison : DataFrame
        The result of `compare_models`, optionally with `regressor_weight` and `regressor_mse`.
    target : str

    Returns
    -------
    dict of str to DataFrame
        "errors", "distribution" and, if a model blends its regressor with a climatology, "regressors".
    """
    cells = comparison.select_dtypes("number").map(format_number)
    for name in ("mse", "difference"):
        interval = cells[f"{name}_low"] + " to " + cells[f"{name}_high"]
        cells[f"{name}_interval"] = interval.where(comparison[f"{name}_low"].notna(), "-")
    cells.loc[get_reference_model(comparison), ["difference", "difference_interval"]] = "-"
    cells["coverage_80"] = comparison["coverage_80"].map(format_percent)
    tables = {
        "errors": cells[["mse", "mse_interval", "difference", "difference_interval", "mae"]],
        "distribution": cells[["crps", "coverage_80", "width_80", "pinball_p10", "pinball_p90", "r", "r2"]],
    }
    if "regressor_weight" in comparison and (comparison["regressor_weight"] < 1).any():
        weights = comparison["regressor_weight"].dropna()
        regressors = cells.assign(regressor_weight=weights.map(format_percent))
        tables["regressors"] = regressors.loc[weights.index, ["regressor_weight", "regressor_mse", "mse"]]
    headings = format_column_headings(target) | {
        "mse_interval": "95 % interval",
        "difference": "Difference",
        "difference_interval": "its 95 % interval",
        "regressor_weight": "Regressor weight",
        "regressor_mse": append_unit("MSE of the regressor alone", target, squared=True),
    }
    return {name: table.rename(columns=headings) for name, table in tables.items()}


def format_comparison(comparison: pd.DataFrame, target: str) -> str:
    """Format the tables of a comparison, the basis of its intervals and its verdict for a terminal."""
    tables = format_comparison_tables(comparison, target).values()
    paragraphs = [table.rename_axis(index=None, columns="model").to_string() for table in tables]
    for note in (format_interval_note(comparison), format_verdict(comparison, target)):
        paragraphs.append(textwrap.fill(note, TERMINAL_WIDTH))
    return "\n\n".join(filter(None, paragraphs))


def format_interval_note(comparison: pd.DataFrame) -> str:
    """State the row counts of a comparison, and how its intervals were computed."""
    reference = get_reference_model(comparison)
    row_count, block_count, block_sols = comparison.loc[reference, ["rows", "blocks", "block_sols"]]
    counts = [f"{row_count:,} rows"]
    counts += [f"{count:,} for {name}" for name, count in comparison["rows"].items() if count != row_count]
    basis = f"Intervals from a paired bootstrap over {block_count} blocks of {block_sols} sols."
    if block_count < MIN_BLOCK_COUNT:
        basis = f"No intervals: they need {MIN_BLOCK_COUNT} blocks of {block_sols} sols, not {block_count}."
    return f"{', '.join(counts)}. Difference is MSE minus that of {reference}, on the same rows. {basis}"


def format_verdict(comparison: pd.DataFrame, target: str) -> str:
    """State whether the reference model beats each baseline. Without an interval, give only the MSEs."""
    reference = get_reference_model(comparison)
    clauses = []
    undecided = []
    for name, row in comparison[comparison.index.isin(BASELINE_NAMES) & ~comparison["reference"]].iterrows():
        if pd.isna(row["difference"]):
            clauses.append(f"has no rows to be compared with {name}")
        elif outcome := classify_difference(row):
            clauses.append(f"{_BASELINE_VERBS[outcome]} {name} ({_format_difference(row, target)})")
        else:
            undecided.append(f"{_format_mse_pair(row, target)} for {name}")
    sentences = [f"{reference} {' and '.join(clauses)}."] if clauses else []
    if undecided:
        sentences.append(
            f"Too few sols for an interval, so no verdict: {reference} has {', and '.join(undecided)}."
        )
    return " ".join(sentences)


def format_finding(result: HoldoutResult) -> str:
    """Summarise the reference model's errors, its verdict against the baselines, and its coverage."""
    target = result.target
    row = result.comparison.loc[get_reference_model(result.comparison)]
    sol = result.scored.sol
    errors = (
        f"{row.name} predicts {target} with a mean squared error (MSE) of "
        f"{format_quantity(row['mse'], target, squared=True)} and a mean absolute error (MAE) of "
        f"{format_quantity(row['mae'], target)}, on {row['rows']:,} {ROW_DESCRIPTIONS[result.part]} "
        f"(sols {sol.min()} to {sol.max()})."
    )
    distribution = (
        f"Its CRPS is {format_quantity(row['crps'], target)}, and its interval from P10 to P90 holds "
        f"{format_percent(row['coverage_80'])} of the measurements, where 80 % is ideal."
    )
    verdict = format_verdict(result.comparison, target)
    return " ".join(filter(None, [errors, verdict, distribution, _format_regressor_weight(row, target)]))


def format_solar_ablation(result: HoldoutResult) -> str:
    """State what the non-solar features add to the reference model. The text is empty without an ablation."""
    if result.solar_ablation is None:
        return ""
    reference = get_reference_model(result.comparison)
    row = result.comparison.loc[result.solar_ablation.name]
    if result.comparison.loc[reference].get("regressor_weight") == 0:
        return f"The non-solar features do not affect {reference}, because its regressor has weight 0."
    seed_range = 2 * result.solar_ablation.seed_std
    outcome = classify_difference(row, seed_range)
    if outcome is None:
        return (
            f"Too few sols for an interval, so no verdict on the non-solar features: {reference} has "
            f"{_format_mse_pair(row, result.target)} without them."
        )
    evidence = _format_difference(row, result.target)
    if seed_range > 0:
        evidence += f"; another seed may change that by {format_number(seed_range)}"
    return f"The non-solar features {_ABLATION_VERBS[outcome]} {reference} ({evidence})."


def format_unit_note(target: str) -> str:
    """State the units of the errors and of the MSE."""
    unit = format_unit(target)
    if not unit:
        return f"Errors and CRPS are in the unit of the column '{target}', and MSE in its square."
    if unit == "%":
        unit += " (percentage points, not a share of the reading)"
    return f"Errors and CRPS are in {unit}, and MSE in {format_unit(target, squared=True)}."


def _format_regressor_weight(row: pd.Series, target: str) -> str:
    """State the regressor's weight and its MSE alone, unless the model is the regressor alone."""
    weight = row.get("regressor_weight", 1)
    if weight == 1:
        return ""
    share = (
        f"a weight of {format_percent(weight)}" if weight else "weight 0, so the prediction does not use it"
    )
    mse = format_quantity(row["regressor_mse"], target, squared=True)
    return f"Its regressor has {share}; alone, the regressor has an MSE of {mse}."


def _format_difference(row: pd.Series, target: str) -> str:
    """State by how much the reference's MSE is lower or higher than that of `row`."""
    if row["difference_low"] == row["difference_high"] == 0:
        return "the same errors"
    is_lower = row["difference"] > 0
    sign = 1 if is_lower else -1
    low, high = sorted([sign * row["difference_low"], sign * row["difference_high"]])
    size = format_quantity(abs(row["difference"]), target, squared=True)
    interval = f"95 % interval {format_number(low)} to {format_number(high)}"
    return f"MSE {'lower' if is_lower else 'higher'} by {size}, {interval}"


def _format_mse_pair(row: pd.Series, target: str) -> str:
    """State the MSE of the reference on the rows of `row`, and the MSE of `row`."""
    reference_mse = format_quantity(row["mse"] - row["difference"], target, squared=True)
    return f"an MSE of {reference_mse} against {format_quantity(row['mse'], target, squared=True)}"
