"""Trends from year to year, by regression of seasonal anomalies on time and on other predictors.

The observations are a statistic's values in each 15 degrees of Ls of each Mars year, with a fixed effect for
each season, so that partial years count without bias. Years are the independent units: the variance is the
leave-one-year-out jackknife, and Rubin's rules add the variance between the posterior draws.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ..data.cleaning import CleanTable, TableLike
from ..exceptions import InputError
from ..models.regression import RegressionModel
from ..parallel import limit_blas_threads
from .conditioning import (
    MIN_INTERVAL_DRAW_COUNT,
    check_draw_parameters,
    check_measurement_count,
    clean_target_table,
    validate_thresholds,
)
from .grouping import EXTREME_STATISTICS, KEYS_BY_GROUP, Grouping, Thresholds
from .record import Record
from .statistics import Statistics, check_gain_uncertainty, draw_statistics
from .windows import Range, Window

TREND_COLUMNS = [
    *("statistic", "predictor", "adjusted_for", "slope", "slope_low", "slope_high"),
    *("year_count", "includes_zero", "correlation_with_time", "is_separable"),
]
CONFIDENCE_LEVEL = 0.95
MIN_YEAR_COUNT = 3  # a line and one degree of freedom
MIN_SEASON_SHARE = 0.9  # of its usual duration, for a season that the record's start or end cuts
MAX_VARIANCE_INFLATION = 10  # the conventional limit of collinearity
TREND_REQUIREMENT = f"most seasons in at least {MIN_YEAR_COUNT} Mars years with measurements"


@limit_blas_threads()
def estimate_trend(
    table: TableLike,
    *,
    model: RegressionModel | None = None,
    target: str | None = None,
    predictors: Iterable[str] = (),
    above: Iterable[float] = (),
    below: Iterable[float] = (),
    sols: Range | None = None,
    ls: Range | None = None,
    lmst: Range | None = None,
    gain_uncertainty: float = 0.0,
    draw_count: int = 200,
    random_state: int = 0,
) -> pd.DataFrame:
    """Estimate the trend of each yearly statistic, and its slope on other columns.

    Parameters
    ----------
    table : DataFrame
        The time, the target and any features and predictors, over about three Mars years or more.
    predictors : sequence of str
        Numeric columns, such as "elevation_m". They are interpolated in time, and not extrapolated.
    model, target, above, below, sols, ls, lmst, gain_uncertainty, draw_count, random_state
        As for `summarize_table`.

    Returns
    -------
    DataFrame
        For each `statistic`, one row with the `predictor` "time", and three for each other predictor: alone,
        beside time, and time beside it; `adjusted_for` names the other term. `slope` is in the statistic's
        unit per Mars year or per unit of the predictor, and `slope_low` to `slope_high` is its 95 % interval
        from `year_count` years, which `includes_zero` or not. `is_separable` is False if time and season
        explain over 90 % of the predictor's variance; `correlation_with_time` is that of its anomalies.
    """
    check_draw_parameters(draw_count, random_state, MIN_INTERVAL_DRAW_COUNT)
    window = Window(sols, ls, lmst)
    table = clean_target_table(table, model, target)
    check_gain_uncertainty(gain_uncertainty, table.target)
    predictors = validate_predictors(predictors, table)
    check_measurement_count(table, "posterior draws need")
    record = Record.from_table(table)
    thresholds = Thresholds(
        validate_thresholds("above", above), validate_thresholds("below", below), record.duration_unit
    )
    seasons = Grouping.from_keys(record, KEYS_BY_GROUP["season"], window.select_rows(record.table))
    if not _has_enough_years(_list_season_cells(record, seasons)):
        raise InputError(f"{table.source} is too short: a trend needs {TREND_REQUIREMENT}.")
    drawn = draw_statistics(
        record,
        model,
        [seasons],
        thresholds,
        gain_uncertainty=gain_uncertainty,
        draw_count=draw_count,
        random_state=random_state,
    )
    return record.label_result(fit_trends(record, seasons, drawn.statistics[0], predictors))


def validate_predictors(predictors: Iterable[str] | None, table: CleanTable) -> list[str]:
    """Return the distinct names, or raise InputError if one is not a numeric column that varies."""
    if predictors is None:
        return []
    names = list(dict.fromkeys([predictors] if isinstance(predictors, str) else predictors))
    for name in names:
        if name not in table.rows:
            problem = f"is not a column of {table.source}. `prepare` joins it with `covariates`"
        elif name in (table.target, "time"):
            problem = "is the target or the time"
        elif table.rows[name].dtype.kind not in "fiu" or table.rows[name].nunique() < 2:
            problem = "does not have two different numeric values"
        else:
            continue
        raise InputError(f"predictors contains {name!r}, which {problem}.")
    return names


def fit_trends(
    record: Record, seasons: Grouping, statistics: Statistics, predictors: Sequence[str]
) -> pd.DataFrame:
    """Return the table of `estimate_trend` from the statistics by season. It is empty for too few years."""
    cells = _list_season_cells(record, seasons)
    predictor_means = {name: seasons.compute_mean(_interpolate_column(record, name)) for name in predictors}
    full_duration = cells.groupby("ls")["duration"].mean().sum()
    results = []
    for name, draws in statistics.items():
        if name in EXTREME_STATISTICS:
            regression = _build_extreme_regression(cells, draws, predictor_means, name)
        elif name == "mean":
            regression = _Regression(cells, draws.T[cells.index], predictor_means)
        else:  # the time beyond a threshold, scaled from each season to the year
            yearly_draws = draws * (full_duration / seasons.durations)
            regression = _Regression(cells, yearly_draws.T[cells.index], predictor_means)
        results += [{"statistic": name} | row for row in regression.fit_slopes()]
    return pd.DataFrame(results, columns=TREND_COLUMNS)


def build_trend_metrics(trend: pd.DataFrame) -> dict[str, float]:
    """Return each statistic's slope on time alone as `trend_<statistic>`, with `_low` and `_high`."""
    rows = trend[(trend["predictor"] == "time") & (trend["adjusted_for"] == "none")]
    return {
        f"trend_{row['statistic']}{suffix}": row[f"slope{suffix}"]
        for _, row in rows.iterrows()
        for suffix in ("", "_low", "_high")
    }


@dataclass(frozen=True)
class _Regression:
    """Cells of one season of one year, with a statistic's draws and the predictors' means."""

    cells: pd.DataFrame  # mars_year, ls, duration; the index locates a cell in the predictors' arrays
    draws: np.ndarray  # (cells, draws)
    predictors: dict[str, np.ndarray]

    def fit_slopes(self) -> list[dict[str, object]]:
        """The rows of the trend table, without `statistic`."""
        has_value = ~np.isnan(self.draws[:, 0])
        time = self.cells["mars_year"].to_numpy(float)
        rows = self._fit_terms({"time": time}, has_value)
        for name, means in self.predictors.items() if rows else ():
            values = means[self.cells.index]
            is_used = has_value & ~np.isnan(values)
            alone = self._fit_terms({name: values}, is_used)
            if not alone:
                raise InputError(f"predictors contains {name!r}, which must cover {TREND_REQUIREMENT}.")
            beside_time = self._fit_terms({name: values, "time": time}, is_used)
            collinearity = _measure_collinearity(self.cells[is_used], values[is_used])
            rows += [row | collinearity for row in alone + beside_time]
        return rows

    def _fit_terms(self, terms: dict[str, np.ndarray], is_used: np.ndarray) -> list[dict[str, object]]:
        """One row for each term of one regression, or none if the used cells have too few years."""
        if not _has_enough_years(self.cells[is_used]):
            return []
        year_counts = self.cells[is_used].groupby("ls").size()
        is_used = is_used & self.cells["ls"].isin(year_counts.index[year_counts > 1]).to_numpy()
        cells = self.cells[is_used]
        x = np.column_stack(list(terms.values()))[is_used]
        slopes, half_widths = _fit_jackknife_regression(cells, x, self.draws[is_used])
        return [
            {
                "predictor": name,
                "adjusted_for": next((other for other in terms if other != name), "none"),
                "slope": slope,
                "slope_low": slope - half_width,
                "slope_high": slope + half_width,
                "year_count": cells["mars_year"].nunique(),
                "includes_zero": not abs(slope) > half_width,
                "is_separable": True,
            }
            for name, slope, half_width in zip(terms, slopes, half_widths, strict=True)
        ]


def _fit_jackknife_regression(
    cells: pd.DataFrame, x: np.ndarray, draws: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The slopes of `draws` (cells, draws) on `x` (cells, terms), and the half-widths of their intervals."""
    year = cells["mars_year"].to_numpy()
    season = pd.factorize(cells["ls"])[0]
    durations = cells.groupby("ls")["duration"].transform("mean").to_numpy()
    scales = np.abs(x - x.mean(axis=0)).max(axis=0)
    scales[scales == 0] = 1

    def fit_slopes(is_used: np.ndarray) -> np.ndarray:
        used_season = season[is_used]
        anomalies = _subtract_season_means(x[is_used] / scales, used_season)
        # With these weights, the slope on time is the mean of the seasons' own slopes, weighted by duration.
        year_anomalies = _subtract_season_means(year[is_used, None], used_season)[:, 0]
        square_sums = np.bincount(used_season, year_anomalies**2)[used_season]
        weighted = anomalies.T * durations[is_used] / np.where(square_sums > 0, square_sums, np.inf)
        return np.linalg.pinv(weighted @ anomalies) @ weighted @ draws[is_used] / scales[:, None]

    slopes = fit_slopes(np.ones(len(cells), bool))
    # The sum has no factor (n - 1) / n: with it, the jackknife is biased low for few clusters.
    jackknife_variance = sum((fit_slopes(year != omitted) - slopes) ** 2 for omitted in np.unique(year))
    between_draw_variance = slopes.var(axis=1, ddof=1) * (1 + 1 / slopes.shape[1])
    standard_errors = np.sqrt(np.mean(jackknife_variance, axis=1) + between_draw_variance)
    year_durations = cells.groupby("mars_year")["duration"].sum()
    effective_year_count = year_durations.sum() ** 2 / (year_durations**2).sum()  # Kish's
    t_quantile = stdtrit(max(1, effective_year_count - x.shape[1]), (1 + CONFIDENCE_LEVEL) / 2)
    return slopes.mean(axis=1), t_quantile * standard_errors


def _subtract_season_means(values: np.ndarray, season: np.ndarray) -> np.ndarray:
    sums = np.zeros((season.max() + 1, values.shape[1]))
    np.add.at(sums, season, values)
    return values - sums[season] / np.bincount(season)[season, None]


def _measure_collinearity(cells: pd.DataFrame, values: np.ndarray) -> dict[str, object]:
    """The correlation of a predictor's anomalies with time, and whether its variance inflation is allowed."""
    season = pd.factorize(cells["ls"])[0]
    anomaly, time = _subtract_season_means(np.column_stack([values, cells["mars_year"]]), season).T
    correlation = anomaly @ time / (np.linalg.norm(anomaly) * np.linalg.norm(time) or 1)
    residual_variance = anomaly.var() * (1 - correlation**2)
    is_separable = bool(residual_variance * MAX_VARIANCE_INFLATION > values.var())
    return {"correlation_with_time": correlation, "is_separable": is_separable}


def _list_season_cells(record: Record, seasons: Grouping) -> pd.DataFrame:
    """`mars_year`, `ls` and `duration` of the complete seasons of the years that have measurements."""
    cells = seasons.keys.assign(duration=seasons.durations)
    is_observed = pd.Series(seasons.compute_mean(record.is_observed) > 0, cells.index)
    is_used = is_observed.groupby(cells["mars_year"]).transform("any")
    is_short = cells["duration"] < MIN_SEASON_SHARE * cells.groupby("ls")["duration"].transform("max")
    is_at_end = cells.index.isin([cells.index[0], cells.index[-1]])
    return cells[is_used & ~(is_short & is_at_end)]


def _has_enough_years(cells: pd.DataFrame) -> bool:
    """Whether the seasons with `MIN_YEAR_COUNT` years or more make up over half of the seasons' time."""
    seasons = cells.groupby("ls")["duration"].agg(["size", "mean"])
    return bool(seasons["mean"][seasons["size"] >= MIN_YEAR_COUNT].sum() > seasons["mean"].sum() / 2)


def _build_extreme_regression(
    cells: pd.DataFrame, draws: np.ndarray, predictors: dict[str, np.ndarray], statistic: str
) -> _Regression:
    """One cell for each year that has every season in which a longest year has its extreme."""
    sign = 1 if statistic == "peak" else -1
    cells = cells.assign(extreme=sign * draws.mean(axis=0)[cells.index]).dropna()
    years = cells.groupby("mars_year")
    is_longest = years.size() == years.size().max()
    extreme_seasons = set(cells["ls"][years["extreme"].idxmax()[is_longest]])
    indices = {year: part.index for year, part in years if extreme_seasons <= set(part["ls"])}
    yearly_draws = [sign * (sign * draws[:, index]).max(axis=1) for index in indices.values()]
    yearly_predictors = {
        name: np.array([pd.Series(means[index]).mean() for index in indices.values()])
        for name, means in predictors.items()
    }
    yearly_cells = pd.DataFrame({"mars_year": list(indices), "ls": 0, "duration": 1.0})
    return _Regression(yearly_cells, np.reshape(yearly_draws, (len(indices), len(draws))), yearly_predictors)


def _interpolate_column(record: Record, name: str) -> np.ndarray:
    """A column in every row, linear in time at the same hour of the sol, and NaN beyond its own span."""
    time = record.table.time
    values = record.table.rows[name].to_numpy(float, copy=True)
    is_known = ~np.isnan(values)
    if not is_known.any():
        return values
    is_interior_gap = ~is_known & (time > time[is_known][0]) & (time < time[is_known][-1])
    hour = record.cell % record.cells_per_sol
    for value_hour in np.unique(hour[is_known]):
        sources = is_known & (hour == value_hour)
        gaps = is_interior_gap & (hour == value_hour)
        values[gaps] = np.interp(time[gaps], time[sources], values[sources])
    return values
