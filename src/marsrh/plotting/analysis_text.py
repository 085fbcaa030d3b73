"""Fills, summaries, trends and forecasts as plain text, for the terminal, descriptions and figures."""

import shlex
from collections.abc import Iterable

import pandas as pd

from ..analysis.forecast import ForecastResult
from ..analysis.summary import SummaryResult
from ..analysis.trend import TREND_REQUIREMENT
from ..data.cleaning import CleanTable
from ..data.variables import get_description, get_unit
from .intervals import find_interval
from .text import format_number, format_percent, format_quantity, truncate_middle

MAX_LISTED_GROUPS = 8
MAX_PRINTED_ROWS = 40
_ROW_COUNT_LABELS = {
    "rows_measured": "Measured, and left as they are",
    "rows_filled": "Filled",
    "rows_filled_with_fewer_features": "Filled with the climatological value of a missing feature",
    "rows_filled_by_model_alone": "Filled by the model alone, with too few measurements to condition on",
    "rows_out_of_range": "Filled out of range, where a feature, the hour or the season is new to the model",
    "rows_left_empty": "Left empty, as RH is below the detection limit",
}
_KEY_LABELS = {"mars_year": "MY {}", "sol": "sol {}", "ls": "Ls {}", "lmst": "{} h", "ltst": "{} h LTST"}


def format_group(keys: Iterable[str], values: Iterable[object]) -> str:
    """Format the keys of a group, such as "MY 34, Ls 90"."""
    return ", ".join(_KEY_LABELS[key].format(value) for key, value in zip(keys, values, strict=True))


def format_statistic(statistic: str, target: str) -> str:
    """Format a statistic's name, such as "Peak of rh" or "Hours above 40 %, anomaly"."""
    name = statistic.removesuffix("_anomaly")
    if "_" in name:
        label = f"{name.partition('_')[0].capitalize()} {format_event(name, target)}"
    else:
        label = f"{name.capitalize()} of {truncate_middle(target, 30)}"
    return label if name == statistic else f"{label}, anomaly"


def format_event(name: str, target: str) -> str:
    """Format the end of a name such as "probability_above_40" as "above 40 %"."""
    _, direction, threshold = name.split("_")
    return f"{direction} {threshold} {get_unit(target)}".rstrip()


def format_statistic_unit(statistic: str, target: str, *, is_difference: bool = False) -> str:
    """Format a statistic's unit. A difference of percentages is in percentage points."""
    if statistic.startswith(("hours_", "sols_")):
        return statistic.partition("_")[0]
    unit = get_unit(target)
    return "percentage points" if unit == "%" and (is_difference or statistic.endswith("_anomaly")) else unit


def format_slope_unit(statistic: str, predictor: str, target: str) -> str:
    """Format a slope's unit, such as "percentage points per Mars year"."""
    denominator = "Mars year" if predictor == "time" else get_unit(predictor) or "unit"
    return f"{format_statistic_unit(statistic, target, is_difference=True)} per {denominator}".lstrip()


def format_slope(row: pd.Series, target: str) -> str:
    """Format a row of `estimate_trend` with its unit and interval."""
    unit = format_slope_unit(row["statistic"], row["predictor"], target)
    interval = f"95 % interval {format_number(row['slope_low'])} to {format_number(row['slope_high'])}"
    zero = "includes zero" if row["includes_zero"] else "excludes zero"
    return f"{format_number(row['slope'])} {unit} ({interval}, {zero}; {row['year_count']} years)"


def format_trends(trend: pd.DataFrame, target: str) -> list[str]:
    """Format each statistic's trend, and the slopes of the mean on each predictor."""
    if trend.empty:
        return [f"No trend: it needs {TREND_REQUIREMENT}."]
    is_time = trend["predictor"] == "time"
    paragraphs = [
        f"Trend in {_lower_first(format_statistic(row['statistic'], target))}: {format_slope(row, target)}."
        for _, row in trend[is_time & (trend["adjusted_for"] == "none")].iterrows()
    ]
    means = trend[trend["statistic"] == "mean"]
    for name in means["predictor"][~is_time].unique():
        is_related = (means["predictor"] == name) | (means["adjusted_for"] == name)
        alone, beside_time, time = (row for _, row in means[is_related].iterrows())
        paragraphs.append(
            f"Slope of the mean on {name} alone: {format_slope(alone, target)}. Beside time: "
            f"{format_slope(beside_time, target)}. Time beside it: {format_slope(time, target)}."
        )
        if not alone["is_separable"]:
            paragraphs.append(
                f"{name} cannot be separated from time and season, which explain over 90 % of its variance "
                f"(correlation with time {alone['correlation_with_time']:.2f}). This record cannot tell "
                "which of them causes a change."
            )
    return paragraphs


def format_summary(result: SummaryResult) -> list[str]:
    """Format the result first, then what it covers, the errors in its interval, and the trends."""
    table = result.table
    record = result.record
    target = record.table.target
    window = result.window.format_ranges()
    paragraphs = [
        _format_estimates(rows, result.keys, target) for _, rows in table.groupby("statistic", sort=False)
    ]
    hours = f"hours (LMST {record.lmst_covered} h) and " if record.lmst_covered else ""
    limited = f" The window is {window}." if window else ""
    paragraphs.append(f"The summary counts the measured {hours}seasons (Ls {record.ls_covered}).{limited}")
    errors, *anomaly_errors = table["interval_includes"].unique()
    excluded = "" if "gain" in errors else " They leave out the sensor's calibration (gain_uncertainty)."
    anomalies = " Those of anomalies add the scatter of the other years." if anomaly_errors else ""
    paragraphs.append(
        f"Intervals are {find_interval(table).label}, and include: {errors}.{anomalies}{excluded}"
    )
    if anomaly_errors and (table["reference_year_count"] < 2).any():
        paragraphs.append("An anomaly is empty without another year, and its interval needs two.")
    partial_years = result.years["mars_year"][result.years["year_share"] < 1].unique()
    if len(partial_years) and result.keys == ("mars_year",):
        paragraphs.append(
            f"Only part of MY {', '.join(map(str, partial_years))} counts: compare whole years."
        )
    return paragraphs + format_trends(result.trend, target)


def format_forecast(result: ForecastResult) -> list[str]:
    """Format the probabilities over the whole horizon, then the highest peak and the lowest minimum."""
    table = result.table
    target = result.model.target
    sols = f"sols {table['sol'].iloc[0]} to {table['sol'].iloc[-1]}"
    paragraphs = [
        f"Probability of {target} {format_event(name, target)} in any of {sols}: {format_percent(total)} "
        f"of {result.draw_count:,} draws (at most {format_percent(table[name].max())} in one sol)."
        for name, total in result.horizon_probabilities.items()
    ]
    if table["peak"].isna().all():
        return [
            *paragraphs,
            f"{get_description(target)} is undefined in {sols}: RH is below the detection limit.",
        ]
    indices = {"peak": table["peak"].idxmax()}
    if "minimum" in table:
        indices["minimum"] = table["minimum"].idxmin()
    for name, index in indices.items():
        row = table.loc[index]
        interval = find_interval(table, f"{name}_")
        time = f", most probably in LMST hour {row[f'{name}_lmst']:.0f}" if f"{name}_lmst" in row else ""
        paragraphs.append(
            f"{'Highest' if name == 'peak' else 'Lowest'} expected {name} of {target} in {sols}: "
            f"{format_quantity(row[name], target)} ({interval.label}: {format_number(row[interval.low])} to "
            f"{format_number(row[interval.high])}) on sol {row['sol']:.0f}{time}."
        )
    return paragraphs


def format_row_counts(row_counts: dict[str, int]) -> list[str]:
    """Format the counts of a fill or a summary that are not zero."""
    labels = _ROW_COUNT_LABELS.items()
    return [f"{label}: {row_counts[name]:,} rows." for name, label in labels if row_counts.get(name)]


def format_absent_sols(table: CleanTable) -> str:
    """Format the number of sols without a row, with the command that adds them. It is empty for none."""
    sols = table.rows["sol"]
    absent_count = sols.max() + 1 - sols.min() - sols.nunique() if len(sols) else 0
    if not absent_count:
        return ""
    is_file = ":/" not in table.source and table.source != "DataFrame"
    command = ["marsrh", "prepare", "--rems", table.source if is_file else "TABLE"]
    if table.mission.name != "curiosity":
        command += ["--mission", table.mission.name]
    command += ["--every", "1h" if table.is_hourly else "24h", "--output", "every.csv"]
    return f"{absent_count:,} sols have no row, and so are not filled. To add them: {shlex.join(command)}"


def format_rows(table: pd.DataFrame) -> str:
    """Format a summary or a forecast for the terminal, without the columns that its paragraphs state."""
    shown = table.drop(columns=["lmst_covered", "ls_covered", "interval_includes"], errors="ignore")
    return shown.to_string(index=False, max_rows=MAX_PRINTED_ROWS, float_format=format_number, na_rep="-")


def _format_estimates(rows: pd.DataFrame, keys: tuple[str, ...], target: str) -> str:
    """One statistic: every group with its interval if there are few, and else the range over the groups."""
    statistic = rows["statistic"].iloc[0]
    unit = format_statistic_unit(statistic, target)
    heading = format_statistic(statistic, target) + ("" if unit in ("", "hours", "sols") else f", in {unit}")
    if len(rows) > MAX_LISTED_GROUPS:
        low, high = map(format_number, rows["value"].agg(["min", "max"]))
        return f"{heading}: from {low} to {high} in {len(rows):,} groups."
    interval = find_interval(rows)
    estimates = []
    for _, row in rows.iterrows():
        value, low, high = map(format_number, row[["value", interval.low, interval.high]])
        group = format_group(keys, row[list(keys)])
        estimates.append(f"{value} ({low} to {high})" + (f" in {group}" if group else ""))
    return f"{heading}: {'; '.join(estimates)}."


def _lower_first(text: str) -> str:
    return text[0].lower() + text[1:]
