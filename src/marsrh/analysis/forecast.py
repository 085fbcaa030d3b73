"""Forecasts of each sol's extremes, conditioned on a table's latest measurements."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..data.cleaning import CleanTable, TableLike, concatenate_tables
from ..data.columns import SOLAR_FEATURES
from ..data.schema import is_simulated
from ..data.water import DERIVED_VARIABLES
from ..exceptions import InputError
from ..features.harmonics import HOURS_PER_SOL
from ..models.hour_basis import get_hours
from ..models.kriging import KrigingModel
from ..models.quantiles import DEFAULT_QUANTILES, format_quantile_name, validate_quantiles
from ..models.regression import RegressionModel
from ..parallel import limit_blas_threads
from .conditioning import (
    MIN_INTERVAL_DRAW_COUNT,
    GapPosterior,
    check_draw_parameters,
    check_integer,
    clean_target_table,
    format_threshold,
    resolve_model,
    validate_thresholds,
)
from .detection_limit import find_censored_rows, find_observed_rows
from .record import build_empty_rows, find_measured_hours, format_cyclic_ranges, get_cells

MAX_HORIZON_SOLS = 3_000  # 4.5 Mars years, beyond which no record has been verified

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ForecastResult:
    """A forecast, with what its run reports."""

    table: pd.DataFrame  # the result of `compute_forecast`
    horizon_probabilities: dict[str, float]  # by column: of passing the threshold in any sol of the horizon
    draw_count: int
    model: RegressionModel  # fitted
    provenance: dict[str, str]  # of `mcd`


def compute_forecast(
    table: TableLike,
    *,
    model: RegressionModel | None = None,
    target: str | None = None,
    horizon: int = 30,
    above: Iterable[float] = (),
    below: Iterable[float] = (),
    mcd: str | pd.DataFrame | None = None,
    quantiles: Iterable[float] = DEFAULT_QUANTILES,
    draw_count: int = 200,
    random_state: int = 0,
) -> pd.DataFrame:
    """Forecast the peak of each sol after the table's last measurement, over the measured hours.

    Parameters
    ----------
    table : DataFrame
        The measurements to condition on. Rows after the last one supply future features.
    model, target
        As for `fill_gaps`. A fitted model is not fitted again.
    horizon : int, default 30
        The number of sols.
    above, below : sequence of float
        Thresholds in the target's unit.
    mcd : str or DataFrame, optional
        The source of future climate variables, as for `prepare_table`. By default, their climatology.
    quantiles, draw_count, random_state
        As for `summarize_table`.

    Returns
    -------
    DataFrame
        One row for each `sol`: the mean `peak` over the draws, its quantiles (`peak_p10`, ...) and, for an
        hourly table, its most probable hour `peak_lmst`; with `below`, the same for `minimum`; and the
        probability that the sol passes each threshold (`probability_above_40`, `probability_below_0`).
        If some hours of the sol were never measured, `lmst_covered` names the others.
    """
    return build_forecast(**locals()).table


@limit_blas_threads()
def build_forecast(
    table: TableLike,
    *,
    model: RegressionModel | None = None,
    target: str | None = None,
    horizon: int = 30,
    above: Iterable[float] = (),
    below: Iterable[float] = (),
    mcd: str | pd.DataFrame | None = None,
    quantiles: Iterable[float] = DEFAULT_QUANTILES,
    draw_count: int = 200,
    random_state: int = 0,
) -> ForecastResult:
    """Return the table of `compute_forecast`, which documents the parameters, with its model and totals."""
    levels = validate_quantiles(quantiles)
    check_integer("horizon", horizon, 1, MAX_HORIZON_SOLS)
    check_draw_parameters(draw_count, random_state, MIN_INTERVAL_DRAW_COUNT)
    thresholds = {"above": validate_thresholds("above", above), "below": validate_thresholds("below", below)}
    table = clean_target_table(table, model, target)
    is_observed = find_observed_rows(table)
    if not is_observed.any():
        raise InputError(f"{table.source} has no measurement of '{table.target}' to forecast from.")
    observed = table[is_observed]
    history = table[table.sol <= observed.sol[-1]]
    is_hour_covered = _find_covered_hours(observed, model)
    future = _build_future_rows(table, observed, horizon, is_hour_covered)
    climate, provenance = (None, {}) if mcd is None else _compute_climate(future, mcd)
    measured = history.measured
    model = resolve_model(measured, model, random_state)
    if climate is not None:
        future = _fill_features(future, climate, model)
    gaps = _condition_future(history, future, measured, model)

    signs = {"peak": 1, "minimum": -1} if thresholds["below"] else {"peak": 1}
    extremes, modal_hours = _draw_extremes(gaps, future, signs, draw_count, random_state)
    columns = {"sol": np.unique(future.sol)}
    for name, draws in extremes.items():
        columns[name] = draws.mean(axis=0)
        for level, values in zip(levels, np.quantile(draws, levels, axis=0), strict=True):
            columns[f"{name}_{format_quantile_name(level)}"] = values
        if table.is_hourly:
            columns[f"{name}_lmst"] = np.where(np.isnan(columns[name]), np.nan, modal_hours[name])
    events = {}
    for level in thresholds["above"]:
        events[f"probability_above_{format_threshold(level)}"] = extremes["peak"] > level
    for level in thresholds["below"]:
        events[f"probability_below_{format_threshold(level)}"] = extremes["minimum"] < level
    forecast = pd.DataFrame(columns | {name: event.mean(axis=0) for name, event in events.items()})
    if not is_hour_covered.all():
        forecast["lmst_covered"] = format_cyclic_ranges(is_hour_covered, 1)
    if table.is_simulated or (climate is not None and is_simulated(climate)):
        forecast["simulated"] = True
    totals = {name: float(event.any(axis=1).mean()) for name, event in events.items()}
    return ForecastResult(forecast, totals, draw_count, model, provenance)


def _find_covered_hours(observed: CleanTable, model: RegressionModel | None) -> np.ndarray:
    """The mask of the hours of the sol that the table or a fitted model's training rows measure."""
    if not observed.is_hourly:
        return np.ones(1, bool)
    hours = get_cells(observed) % HOURS_PER_SOL
    if isinstance(model, KrigingModel) and model.is_fitted:
        hours = np.concatenate([hours, get_hours(model.observations_.time)])
    return find_measured_hours(hours)


def _build_future_rows(
    table: CleanTable, observed: CleanTable, horizon: int, is_hour_covered: np.ndarray
) -> CleanTable:
    """The table's rows in each covered hour of the horizon, or else empty ones at the measurements' rate."""
    sols = observed.sol[-1] + 1 + np.arange(horizon)
    cells = np.add.outer(len(is_hour_covered) * sols, np.flatnonzero(is_hour_covered)).ravel()
    later = table[table.sol >= sols[0]]
    later = later[np.isin(get_cells(later), cells)]
    empty_rows = build_empty_rows(observed, np.setdiff1d(cells, get_cells(later)))
    future = replace(table, rows=pd.concat([later.rows, empty_rows]))
    return future[np.argsort(future.time, kind="stable")]


def _condition_future(
    history: CleanTable, future: CleanTable, measured: CleanTable, model: RegressionModel
) -> GapPosterior:
    """The posterior of the future rows, but for those where a derived target is expected to be undefined."""
    is_defined = np.ones(len(future), bool)
    if future.target in DERIVED_VARIABLES:
        is_defined = ~find_censored_rows(concatenate_tables([history, future]))[len(history) :]
    gaps = GapPosterior.from_table(future, model, is_defined, measured)
    if sol_count := len(np.unique(future.sol[is_defined][gaps.posterior.out_of_range])):
        logger.warning("In %d forecast sols, a feature or the season is new to the model.", sol_count)
    return gaps


def _compute_climate(future: CleanTable, mcd: str | pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    from ..sources.preparation import compute_climate  # imports the HTTP client

    climate = compute_climate(future.rows, mcd)
    return climate.table, climate.provenance


def _fill_features(future: CleanTable, climate: pd.DataFrame, model: RegressionModel) -> CleanTable:
    """Take the missing values of the model's features from the climate variables."""
    features = [name for name in model.features_ if name not in SOLAR_FEATURES]
    if not any(name in climate for name in features):
        logger.warning(
            "mcd is not used: it has none of the model's features (%s).", ", ".join(model.features_)
        )
    elif absent := [name for name in features if name not in climate]:
        logger.warning("mcd lacks %s, so the forecast uses their climatology.", ", ".join(absent))
    filled = {name: future.rows[name].fillna(climate[name]) for name in features if name in climate}
    return replace(future, rows=future.rows.assign(**filled))


def _draw_extremes(
    gaps: GapPosterior, future: CleanTable, signs: dict[str, int], draw_count: int, random_state: int
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Each sol's extremes, of shape (draws, sols), and the hour that most often holds each of them."""
    _, starts, sol_codes = np.unique(future.sol, return_index=True, return_inverse=True)
    hours = get_cells(future) % HOURS_PER_SOL
    chunks: dict[str, list[np.ndarray]] = {name: [] for name in signs}
    counts = {name: np.zeros((len(starts), HOURS_PER_SOL), int) for name in signs}
    for draws in gaps.iterate_draws(draw_count, random_state):
        for name, sign in signs.items():
            extreme = sign * np.fmax.reduceat(sign * draws, starts, axis=1)
            chunks[name].append(extreme)
            np.add.at(counts[name], (sol_codes, hours), (draws == extreme[:, sol_codes]).sum(axis=0))
    extremes = {name: np.concatenate(parts) for name, parts in chunks.items()}
    return extremes, {name: count.argmax(axis=1) for name, count in counts.items()}
