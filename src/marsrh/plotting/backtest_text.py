"""The scores of a backtest and of gap validation as text, for the terminal and for run descriptions."""

import pandas as pd

from ..data.schema import is_simulated
from ..evaluation.backtest import BacktestResult
from ..evaluation.comparison import get_reference_model
from ..evaluation.gap_validation import GAP_SOLS, WEIGHTED, GapValidationResult, format_gap_length
from .text import format_column_headings, format_number, format_percent, format_quantity
from .wording import format_comparison, format_verdict


def format_backtest_finding(result: BacktestResult) -> str:
    """Format the reference model's scores, and its verdict against the baselines."""
    name = get_reference_model(result.comparison)
    scores = result.comparison.loc[name]
    sol = result.predictions["sol"]
    scope = f"sols {sol.min()} to {sol.max()}"
    caveat = ""
    if result.horizon is not None:
        longest_lead = result.predictions["lead_sols"].max()
        if longest_lead < result.horizon:
            caveat = f"No measurement lies {longest_lead + 1} to {result.horizon} sols after an origin."
        origin_count = result.predictions["origin_sol"].nunique()
        scope += f"; {origin_count:,} origins, leads of up to {longest_lead} sols"
    finding = f"Backtest of {name} on {result.target} ({scope}): {_format_scores(scores, result.target)}."
    return " ".join(filter(None, [finding, format_verdict(result.comparison, result.target), caveat]))


def format_backtest_groups(result: BacktestResult, name: str) -> list[str]:
    """Format one model's overall scores, and then those of each year or, with a horizon, bin of leads."""
    by, label = ("year", "Year {}") if result.horizon is None else ("lead", "Leads of {} sols")
    if by == "year" and not _are_periods_years(result):
        label = "Quarter {} of the record"
    rows = result.breakdown[(result.breakdown["model"] == name) & (result.breakdown["by"] == by)]
    lines = [
        f"{label.format(row['group'])}: {_format_scores(row, result.target)}." for _, row in rows.iterrows()
    ]
    return [f"Backtest {_format_scores(result.comparison.loc[name], result.target)}.", *lines]


def format_backtest_tables(result: BacktestResult) -> str:
    """Format the scores by year and by lead, and the comparison, for a terminal."""
    years = result.breakdown[result.breakdown["by"] == "year"]
    cells = years["mse"].map(format_number) + " (" + years["coverage_80"].map(format_percent) + ")"
    by_year = years.assign(cell=cells).pivot(index="model", columns="group", values="cell")
    by_year = by_year.reindex(index=years["model"].unique(), columns=years["group"].unique()).fillna("-")
    heading = "Predicted years" if _are_periods_years(result) else "Predicted quarters"
    if is_simulated(result.predictions):
        heading += " of simulated data, which say nothing about Mars"
    sections = [f"{heading}:\n{by_year.rename_axis(index=None, columns='MSE (coverage)').to_string()}"]
    if result.horizon is not None:
        sections.append(f"By lead time:\n{_format_leads(result.breakdown, result.target)}")
    if result.peak_breakdown is not None:
        sections.append(f"Each sol's peak:\n{_format_leads(result.peak_breakdown, result.target)}")
    return "\n\n".join([*sections, format_comparison(result.comparison, result.target)])


def format_gap_validation(result: GapValidationResult) -> list[str]:
    """Format the scores in artificial gaps: the weighted score first, and then one line for each length."""
    table = result.fill.clean_table
    subjects = {WEIGHTED: "Masked measurements, weighted to this table's gaps"}
    if table.is_hourly:
        subjects[format_gap_length(0)] = "Masked single samples"
    subjects |= {format_gap_length(length): f"Masked {length}-sol blocks" for length in GAP_SOLS[1:]}
    messages = []
    for gap, subject in subjects.items():
        scores = result.scores[result.scores["gap"] == gap].set_index("method")
        if len(scores):
            fill = scores.loc["fill"]
            messages.append(
                f"{subject}: {_format_scores(fill, table.target)}. MSE of the model alone "
                f"{format_number(scores.loc['model', 'mse'])}, and of interpolation "
                f"{format_number(scores.loc['interpolation', 'mse'])}. {fill['rows']:,} rows, which "
                f"represent {format_percent(fill['share'])} of the gaps."
            )
        elif gap != WEIGHTED:
            messages.append(f"{subject}: not checked, as the table has too few measured sols.")
    if unchecked_count := result.metrics["rows_not_checked"]:
        messages.append(
            f"The check does not represent {unchecked_count:,} filled rows: they are out of range, or in "
            "gaps of a length that it did not try."
        )
    return messages


def _are_periods_years(result: BacktestResult) -> bool:
    """A record under four years has quarters instead."""
    return bool((result.predictions["period"] == result.predictions["mars_year"]).any())


def _format_scores(scores: pd.Series, target: str) -> str:
    mse = format_quantity(scores["mse"], target, squared=True)
    if pd.notna(scores["mse_low"]):
        mse += f" (95 % interval {format_number(scores['mse_low'])} to {format_number(scores['mse_high'])})"
    crps = format_quantity(scores["crps"], target)
    return f"MSE {mse}, CRPS {crps}, coverage of P10 to P90 {format_percent(scores['coverage_80'])}"


def _format_leads(breakdown: pd.DataFrame, target: str) -> str:
    rows = breakdown[breakdown["by"] == "lead"]
    rows = rows.sort_values("group", key=lambda groups: groups.str.split().str[0].astype(int), kind="stable")
    rows = rows.set_index(["group", "model"]).rename_axis(["Lead (sols)", None])
    headings = format_column_headings(target)
    cells = {
        "Rows": rows["rows"].map("{:,}".format),
        headings["crps"]: rows["crps"].map(format_number),
        headings["coverage_80"]: rows["coverage_80"].map(format_percent),
    }
    for column, values in rows.filter(like="brier_above_").items():
        cells[f"Brier > {column.removeprefix('brier_above_')}"] = values.map(format_number)
    return pd.DataFrame(cells).to_string()
