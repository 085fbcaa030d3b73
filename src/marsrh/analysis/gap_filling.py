"""Gap filling: the distribution of every missing target value, given the model and all measurements."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data.cleaning import CleanTable, TableLike
from ..data.splits import has_sufficient_observations, split_validation
from ..exceptions import InputError
from ..models.calibration import compute_distances
from ..models.kriging import KrigingModel, sample_training_rows
from ..models.quantiles import DEFAULT_QUANTILES, format_quantile_name, validate_quantiles
from ..models.regression import RegressionModel
from ..parallel import limit_blas_threads
from .conditioning import (
    GapPosterior,
    check_draw_parameters,
    check_measurement_count,
    clean_target_table,
    configure_model,
    count_rows,
    resolve_model,
)
from .detection_limit import find_censored_rows

MAX_DRAW_VALUES = 250_000_000  # rows x draws in the output: 2 GB


@dataclass(frozen=True)
class GapFillResult:
    """A filled table. The masks are aligned with `clean_table.rows`, which are in time order."""

    table: pd.DataFrame  # the result of `fill_gaps`
    added: pd.DataFrame  # its added columns but the draws, indexed like `clean_table.rows`
    clean_table: CleanTable
    model: RegressionModel  # fitted
    is_filled: np.ndarray
    out_of_range: np.ndarray
    row_counts: dict[str, int]


def fill_gaps(
    table: TableLike,
    *,
    model: RegressionModel | None = None,
    target: str | None = None,
    quantiles: Iterable[float] = DEFAULT_QUANTILES,
    draw_count: int = 0,
    random_state: int = 0,
) -> pd.DataFrame:
    """Estimate the target in every row that lacks it. No row is added: `add_time_grid` does that.

    Parameters
    ----------
    table : DataFrame
        The time, the target and any features.
    model : KrigingModel or QuantileModel, optional
        A fitted model is used as it is. Of an unfitted one, a clone is fitted to `table`. By default a
        `KrigingModel` is fitted.
    target : str, optional
        The column to fill. By default the model's target, or "rh".
    quantiles : sequence of float, default (0.1, 0.9)
        Levels in (0, 1).
    draw_count : int, default 0
        The number of joint posterior draws to add as columns.
    random_state : int, default 0
        The seed of the draws and of the default model.

    Returns
    -------
    DataFrame
        The rows, order and index of `table`. For the target `rh` it adds `rh_filled`, `rh_p10`, `rh_p90`,
        `is_filled`, `rh_model`, `sols_to_measurement`, `out_of_range` and `rh_draw_1`, ... Values are in the
        target's unit. Gaps of a derived target stay NaN where RH is below the detection limit.
    """
    return compute_gap_fill(
        table,
        model=model,
        target=target,
        quantiles=quantiles,
        draw_count=draw_count,
        random_state=random_state,
    ).table


@limit_blas_threads()
def compute_gap_fill(
    table: TableLike,
    *,
    model: RegressionModel | None = None,
    target: str | None = None,
    quantiles: Iterable[float] = DEFAULT_QUANTILES,
    draw_count: int = 0,
    random_state: int = 0,
) -> GapFillResult:
    """Return the table of `fill_gaps`, which documents the parameters, with the model and row counts."""
    levels = validate_quantiles(quantiles)
    table = clean_target_table(table, model, target)
    check_fill_arguments(table, levels, draw_count, random_state)
    model = resolve_model(table, model, random_state)
    is_measured = ~np.isnan(table.y)
    is_censored = find_censored_rows(table)
    is_filled = ~is_measured & ~is_censored

    estimates = table.y[:, None].repeat(1 + len(levels), axis=1)  # the point estimate, then the quantiles
    draws = np.empty((draw_count, len(table)))
    is_conditioned = isinstance(model, KrigingModel) or has_sufficient_observations(table.measured)
    prior = _predict_prior(table, model, levels)
    if is_conditioned:
        gaps = GapPosterior.from_table(table, model, is_filled, table.measured)
        estimates[is_filled, 0] = gaps.posterior.point
        estimates[is_filled, 1:] = gaps.posterior.compute_quantiles(levels)
        start = 0
        for chunk in gaps.iterate_draws(draw_count, random_state) if draw_count else ():
            draws[start : start + len(chunk)] = chunk
            start += len(chunk)
    else:
        estimates[is_filled] = prior.iloc[is_filled, : 1 + len(levels)]

    invalid_features = table.invalid_cells[table.invalid_cells["column"].isin(model.features_)]
    out_of_range = prior["out_of_range"].to_numpy() | table.rows.index.isin(invalid_features.index)
    columns = [
        *estimates.T,
        is_filled,
        prior["prediction"].mask(is_censored).to_numpy(),
        compute_distances(table.time[is_measured], table.time)
        if is_measured.any()
        else np.full(len(table), np.nan),
        out_of_range,
    ]
    names = _list_added_columns(table.target, levels)
    added = pd.DataFrame(dict(zip(names, columns, strict=True)), table.rows.index)
    draw_table = pd.DataFrame(draws.T, added.index, _list_draw_columns(table.target, draw_count), copy=False)
    is_imputed = table.rows[model.features_].isna().any(axis=1).to_numpy()
    row_counts = count_rows(table.y, is_censored, is_imputed[is_filled], out_of_range[is_filled])
    is_model_alone = not (is_conditioned and is_measured.any())
    row_counts["rows_filled_by_model_alone"] = row_counts["rows_filled"] if is_model_alone else 0
    derived_target = table.rows[[] if table.target in table.input else [table.target]]
    filled = table.join_input(pd.concat([derived_target, added, draw_table], axis=1))
    return GapFillResult(filled, added, table, model, is_filled, out_of_range, row_counts)


def check_fill_arguments(
    table: CleanTable, levels: tuple[float, ...], draw_count: int, random_state: int
) -> None:
    """Raise InputError, before any model is fitted, if the output of a fill could not be built."""
    check_draw_parameters(draw_count, random_state, 0)
    if (value_count := len(table) * draw_count) > MAX_DRAW_VALUES:
        raise InputError(f"draws: rows x draws is {value_count:,}, and the limit is {MAX_DRAW_VALUES:,}.")
    names = [*_list_added_columns(table.target, levels), *_list_draw_columns(table.target, draw_count)]
    if clashes := [name for name in names if name in table.input]:
        raise InputError(f"{table.source} already has the output column '{clashes[0]}'. Rename or remove it.")
    if draw_count:
        check_measurement_count(table, "posterior draws need")


def configure_gap_model(
    table: CleanTable, model: RegressionModel | None, random_state: int
) -> RegressionModel:
    """Return a fitted model as it is, and otherwise an unfitted one whose features are already selected.

    A fill and its validation share the result, so that both use the same features and select them once.
    """
    model = configure_model(table, model, random_state)
    if model.is_fitted:
        return model
    model.validate_parameters()
    return model.set_params(features=model.select_features(table, split_validation(table.measured)[1]).names)


def _predict_prior(table: CleanTable, model: RegressionModel, levels: tuple[float, ...]) -> pd.DataFrame:
    """`prediction` without nearby measurements, `out_of_range`, and the quantiles of other recipes."""
    if not isinstance(model, KrigingModel):
        return model.predict(table, quantiles=levels, impute_missing=True)
    measured = table.measured
    posterior = model.condition(table, observations=measured[sample_training_rows(measured)] or None)
    return pd.DataFrame({"prediction": posterior.prior_point, "out_of_range": posterior.out_of_range})


def _list_added_columns(target: str, levels: tuple[float, ...]) -> list[str]:
    estimates = [f"{target}_{suffix}" for suffix in ("filled", *map(format_quantile_name, levels))]
    return [*estimates, "is_filled", f"{target}_model", "sols_to_measurement", "out_of_range"]


def _list_draw_columns(target: str, draw_count: int) -> list[str]:
    return [f"{target}_draw_{number}" for number in range(1, draw_count + 1)]
