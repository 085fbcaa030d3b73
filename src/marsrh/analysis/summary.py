"""Means, extremes and time beyond thresholds by group, with intervals from joint posterior draws."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..data.cleaning import TableLike
from ..exceptions import InputError
from ..features.harmonics import HarmonicClimatology
from ..mars.clock import SOLS_PER_YEAR
from ..mars.sun import compute_season
from ..models.quantiles import DEFAULT_QUANTILES, format_quantile_name, validate_quantiles
from ..models.regression import RegressionModel
from ..parallel import limit_blas_threads
from .anomalies import ReferenceYears
from .conditioning import (
    MIN_INTERVAL_DRAW_COUNT,
    GapPosterior,
    check_draw_parameters,
    check_measurement_count,
    clean_target_table,
    validate_thresholds,
)
from .grouping import KEYS_BY_GROUP, Grouping, Thresholds, resolve_group_keys
from .record import Record
from .statistics import Statistics, check_gain_uncertainty, draw_statistics
from .trend import fit_trends, validate_predictors
from .windows import Range, Window

MAX_MISSING_YEAR_SOLS = 2  # of a whole year: its start and its end fall inside a sol


@dataclass(frozen=True)
class SummaryResult:
    """A summary, with the tables that its run draws."""

    table: pd.DataFrame  # the result of `summarize_table`
    keys: tuple[str, ...]  # its group columns
    years: pd.DataFrame  # the same window by year
    seasons: pd.DataFrame  # the same window by season of each year
    trend: pd.DataFrame  # the result of `estimate_trend`, or empty if there are too few years
    window: Window
    model: RegressionModel  # fitted
    row_counts: dict[str, int]
    record: Record = field(repr=False)
    gaps: GapPosterior = field(repr=False)

    def compute_anomaly_map(self) -> pd.DataFrame:
        """Return `sol`, `lmst` and `anomaly`: each hour's or sol's estimate minus the climatology."""
        table = self.record.table
        values = self.gaps.compute_point()
        anomalies = values - HarmonicClimatology.fit(table.time, values[:, None]).predict(table.time)
        keys = KEYS_BY_GROUP["hour" if table.is_hourly else "sol"]
        cells = Grouping.from_keys(self.record, keys, self.window.select_rows(table))
        return self.record.label_result(cells.keys.assign(anomaly=cells.compute_mean(anomalies)))


def summarize_table(
    table: TableLike,
    *,
    model: RegressionModel | None = None,
    target: str | None = None,
    by: str | Iterable[str] = "year",
    above: Iterable[float] = (),
    below: Iterable[float] = (),
    sols: Range | None = None,
    ls: Range | None = None,
    lmst: Range | None = None,
    anomaly: bool = False,
    gain_uncertainty: float = 0.0,
    quantiles: Iterable[float] = DEFAULT_QUANTILES,
    draw_count: int = 200,
    random_state: int = 0,
) -> pd.DataFrame:
    """Summarise the target by group, over every hour of the measured hours and seasons, gaps included.

    Parameters
    ----------
    table : DataFrame
        The time, the target and any features. Hours or sols without a row are gaps too.
    model, target
        As for `fill_gaps`.
    by : str or list of str, default "year"
        "year", "season" (15 degrees of Ls in each year), "sol", "hour", "all", or the composites over years
        "ls", "lmst" and "ltst". A list combines them.
    above, below : sequence of float
        Thresholds in the target's unit, beyond which the Mars hours are counted; sols for a daily table.
    sols : (int, int), optional
        The first and the last sol.
    ls, lmst : (float, float), optional
        Degrees and Mars hours, excluding the end. They may wrap, as `lmst=(22, 6)` does.
    anomaly : bool, default False
        Whether to add each statistic's difference from the same Ls and hours of the other Mars years.
    gain_uncertainty : float, default 0
        The standard deviation of the sensor's gain, such as 0.1. Each draw is scaled by its own gain.
    quantiles : sequence of float, default (0.1, 0.9)
        The levels of the interval.
    draw_count : int, default 200
        The number of joint posterior draws, from 10 to 5,000.
    random_state : int, default 0
        The seed of the draws and of the default model.

    Returns
    -------
    DataFrame
        One row for each group and `statistic`: its mean over the draws (`value`) and quantiles (`p10`, ...);
        the group's `measured_share` and `duration` (hours or sols); by year, the `year_share` that it spans;
        the hours and seasons that count (`lmst_covered`, `ls_covered`); and the errors in the interval
        (`interval_includes`).
    """
    return compute_summary(**locals()).table


@limit_blas_threads()
def compute_summary(
    table: TableLike,
    *,
    model: RegressionModel | None = None,
    target: str | None = None,
    by: str | Iterable[str] = "year",
    above: Iterable[float] = (),
    below: Iterable[float] = (),
    sols: Range | None = None,
    ls: Range | None = None,
    lmst: Range | None = None,
    anomaly: bool = False,
    gain_uncertainty: float = 0.0,
    predictors: Iterable[str] = (),
    quantiles: Iterable[float] = DEFAULT_QUANTILES,
    draw_count: int = 200,
    random_state: int = 0,
) -> SummaryResult:
    """Return the results of `summarize_table` and `estimate_trend` from one model and one set of draws."""
    levels = validate_quantiles(quantiles)
    check_draw_parameters(draw_count, random_state, MIN_INTERVAL_DRAW_COUNT)
    if anomaly not in (True, False):
        raise InputError(f"anomaly must be True or False, got {anomaly!r}.")
    window = Window(sols, ls, lmst)
    table = clean_target_table(table, model, target)
    keys = resolve_group_keys(by, table.is_hourly, table.source)
    check_gain_uncertainty(gain_uncertainty, table.target)
    predictors = validate_predictors(predictors, table)
    check_measurement_count(table, "posterior draws need")
    record = Record.from_table(table)
    thresholds = Thresholds(
        validate_thresholds("above", above), validate_thresholds("below", below), record.duration_unit
    )
    is_selected = window.select_rows(record.table)
    key_sets = list(dict.fromkeys([keys, KEYS_BY_GROUP["year"], KEYS_BY_GROUP["season"]]))
    groupings = [Grouping.from_keys(record, key_set, is_selected) for key_set in key_sets]
    reference_years = ReferenceYears.from_grouping(record, groupings[0]) if anomaly else None
    drawn = draw_statistics(
        record,
        model,
        groupings,
        thresholds,
        reference_years=reference_years,
        gain_uncertainty=gain_uncertainty,
        draw_count=draw_count,
        random_state=random_state,
    )

    errors = f"gaps, sensor gain ({100 * gain_uncertainty:g} %)" if gain_uncertainty else "gaps"
    tables = {}
    for key_set, grouping, statistics in zip(key_sets, groupings, drawn.statistics, strict=True):
        groups = _describe_groups(record, grouping, window)
        if reference_years and key_set == keys:
            groups["reference_year_count"] = reference_years.count_years()
        tables[key_set] = record.label_result(
            _tabulate_statistics(groups, key_set, statistics, levels, errors)
        )
    season_index = key_sets.index(KEYS_BY_GROUP["season"])
    season_statistics = {name: drawn.statistics[season_index][name] for name in thresholds.list_statistics()}
    trend = fit_trends(record, groupings[season_index], season_statistics, predictors)
    return SummaryResult(
        table=tables[keys],
        keys=keys,
        years=tables[KEYS_BY_GROUP["year"]],
        seasons=tables[KEYS_BY_GROUP["season"]],
        trend=record.label_result(trend),
        window=window,
        model=drawn.model,
        row_counts=drawn.row_counts,
        record=record,
        gaps=drawn.gaps,
    )


def _describe_groups(record: Record, grouping: Grouping, window: Window) -> pd.DataFrame:
    """The keys of each group, and what it covers."""
    groups = grouping.keys.assign(
        measured_share=grouping.compute_mean(record.is_observed), duration=grouping.durations
    )
    if list(grouping.keys) == ["mars_year"]:
        groups["year_share"] = _compute_year_shares(record, grouping, window)
    if record.table.is_hourly:
        groups["lmst_covered"] = record.lmst_covered
    groups["ls_covered"] = record.ls_covered
    return groups


def _compute_year_shares(record: Record, years: Grouping, window: Window) -> np.ndarray:
    """The share of each Mars year's sols, within the window's Ls, that the record counts."""
    year_ls = compute_season(np.arange(round(SOLS_PER_YEAR))).ls
    full_sol_count = max(1, window.select_ls(year_ls).sum())
    year_sols = np.split(record.table.sol[years.row_indices], years.starts[1:])
    sol_counts = np.array([len(np.unique(sols)) for sols in year_sols])
    return np.where(sol_counts + MAX_MISSING_YEAR_SOLS >= full_sol_count, 1, sol_counts / full_sol_count)


def _tabulate_statistics(
    groups: pd.DataFrame,
    keys: tuple[str, ...],
    statistics: Statistics,
    levels: tuple[float, ...],
    errors: str,
) -> pd.DataFrame:
    """One row for each group and statistic. `errors` names the errors that the draws include."""
    parts = []
    for name, draws in statistics.items():
        if name.endswith("_scatter"):
            continue
        # The clip undoes rounding, so that a statistic without gaps is exactly the measured one.
        value = draws.mean(axis=0, dtype=float).clip(draws.min(axis=0), draws.max(axis=0))
        included_errors = errors
        if name.endswith("_anomaly"):
            draws = draws + statistics[f"{name}_scatter"]
            included_errors += ", scatter of the other years"
        quantiles = zip(map(format_quantile_name, levels), np.quantile(draws, levels, axis=0), strict=True)
        estimates = pd.DataFrame({"statistic": name, "value": value, **dict(quantiles)}, groups.index)
        part = pd.concat([groups[list(keys)], estimates, groups.drop(columns=list(keys))], axis=1)
        parts.append(part.assign(interval_includes=included_errors))
    return pd.concat(parts).sort_index(kind="stable", ignore_index=True)
