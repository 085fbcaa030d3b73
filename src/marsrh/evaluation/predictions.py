"""The predictions table: one row for each model and observation, with the scores that need a distribution.

Its columns are `model`, the time (`sol`, `lmst`, `ls`, `mars_year`), `observed`, `prediction`, the quantiles
(`p10`, `p90`), `crps`, `probability_above_<x>` and `out_of_range`.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd

from ..analysis.conditioning import format_threshold
from ..data.cleaning import CleanTable
from ..exceptions import InputError
from ..models.base import Model, build_prediction_table
from ..models.quantiles import DEFAULT_QUANTILES, format_quantile_name, validate_quantiles
from ..regressors.losses import compute_quantile_loss

# The quadrature nodes of the CRPS: steps of 2.5 %, and the tails for rare exceedances.
SCORING_LEVELS = np.r_[0.001, 0.005, 0.01, np.arange(1, 40) / 40, 0.99, 0.995, 0.999]
PROBABILITY_PREFIX = "probability_above_"
ROW_COLUMNS = ("sol", "lmst", "ls", "mars_year", "mission", "simulated")
MAX_SCORED_ROWS = 100_000  # at a time: their quantiles take 36 MB


def predict_for_scoring(
    name: str,
    model: Model,
    table: CleanTable,
    *,
    observations: CleanTable | None = None,
    quantiles: Sequence[float] = DEFAULT_QUANTILES,
    above: Sequence[float] = (),
) -> pd.DataFrame:
    """Predict the measured rows of a table, and score each predictive distribution.

    Parameters
    ----------
    name : str
        The value of the column `model`.
    model : Model
        A fitted model. Missing features are imputed, so that it cannot skip a difficult row.
    table : CleanTable
    observations : CleanTable, optional
        Measurements to condition on, as in `Model.predict`.
    quantiles : sequence of float, default (0.1, 0.9)
        The levels to keep as columns.
    above : sequence of float
        Thresholds of the exceedance probabilities, in the target's unit.

    Returns
    -------
    DataFrame
        A predictions table, indexed like `table.rows`, with any `weight_<feature>`. It lacks the rows for
        which the model has no value, as the climate model has none without its inputs.
    """
    levels = np.union1d(SCORING_LEVELS, quantiles)
    blocks = []
    for start in range(0, len(table), MAX_SCORED_ROWS):
        block = table[start : start + MAX_SCORED_ROWS]
        predicted = model.predict(block, observations=observations, quantiles=levels, impute_missing=True)
        blocks.append(build_predictions(name, block, _score_quantiles(predicted, block.y, quantiles, above)))
    return pd.concat(blocks).dropna(subset="prediction")


def score_distribution(
    name: str,
    table: CleanTable,
    point: np.ndarray,
    compute_quantiles: Callable[[list[float]], np.ndarray],
    quantiles: Sequence[float],
    above: Sequence[float],
) -> pd.DataFrame:
    """As `predict_for_scoring`, for a distribution at hand. `compute_quantiles` returns (rows, levels)."""
    levels = np.union1d(SCORING_LEVELS, quantiles).tolist()
    predicted = build_prediction_table(point, compute_quantiles(levels), levels, table.rows.index)
    return build_predictions(name, table, _score_quantiles(predicted, table.y, quantiles, above))


def build_predictions(name: str, table: CleanTable, predicted: pd.DataFrame) -> pd.DataFrame:
    """Put `model`, the time and `observed` before `predicted`, which is indexed like `table.rows`."""
    rows = table.rows[[column for column in ROW_COLUMNS if column in table.rows]].assign(observed=table.y)
    rows.insert(0, "model", name)
    predictions = pd.concat([rows, predicted], axis=1)
    return predictions if "out_of_range" in predictions else predictions.assign(out_of_range=False)


def concatenate_predictions(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Stack predictions tables, without the selection weights that only some models have."""
    shared = [table.loc[:, ~table.columns.str.startswith("weight_")] for table in tables]
    return pd.concat(shared, ignore_index=True)


def _score_quantiles(
    predicted: pd.DataFrame, observed: np.ndarray, quantiles: Sequence[float], above: Sequence[float]
) -> pd.DataFrame:
    """Replace the columns of SCORING_LEVELS in `predicted` by `crps` and the exceedance probabilities."""
    scoring_columns = [format_quantile_name(level) for level in SCORING_LEVELS]
    values = predicted[scoring_columns].to_numpy(float)
    scores = {"crps": compute_crps(observed, values)}
    for threshold in above:
        column = PROBABILITY_PREFIX + format_threshold(threshold)
        scores[column] = compute_exceedance_probability(values, threshold)
    distribution_columns = ["prediction", *map(format_quantile_name, quantiles)]
    other_columns = predicted.columns.difference([*distribution_columns, *scoring_columns], sort=False)
    return pd.concat([predicted[distribution_columns].assign(**scores), predicted[other_columns]], axis=1)


def compute_crps(observed: np.ndarray, quantile_values: np.ndarray) -> np.ndarray:
    """Compute the continuous ranked probability score, as twice the integral of the quantile loss.

    Parameters
    ----------
    observed : ndarray of shape (row_count,)
    quantile_values : ndarray of shape (row_count, level_count)
        The quantiles at SCORING_LEVELS.

    Returns
    -------
    ndarray of shape (row_count,)
        In the unit of `observed`. For a point forecast it is the absolute error.
    """
    cell_edges = np.r_[0, (SCORING_LEVELS[:-1] + SCORING_LEVELS[1:]) / 2, 1]
    losses = compute_quantile_loss(observed[:, None] - quantile_values, SCORING_LEVELS)
    return 2 * losses @ np.diff(cell_edges)


def compute_exceedance_probability(quantile_values: np.ndarray, threshold: float) -> np.ndarray:
    """Return P(value > threshold) of each row, interpolated between its quantiles at SCORING_LEVELS."""
    count_not_above = np.count_nonzero(quantile_values <= threshold, axis=1)
    probability = np.where(count_not_above == 0, 1.0, 0.0)
    rows = np.flatnonzero((count_not_above > 0) & (count_not_above < len(SCORING_LEVELS)))
    upper = count_not_above[rows]
    lower_values = quantile_values[rows, upper - 1]
    fraction = (threshold - lower_values) / (quantile_values[rows, upper] - lower_values)
    probability[rows] = 1 - SCORING_LEVELS[upper - 1] - fraction * np.diff(SCORING_LEVELS)[upper - 1]
    return np.where(np.isnan(quantile_values[:, 0]), np.nan, probability)


def validate_scored_quantiles(quantiles: Iterable[float]) -> tuple[float, ...]:
    """Return the validated levels together with 0.1 and 0.9, which every predictions table has."""
    return tuple(sorted({*validate_quantiles(quantiles), *DEFAULT_QUANTILES}))


def validate_predictions(predictions: pd.DataFrame, required_columns: Sequence[str] = ()) -> pd.DataFrame:
    """Return the rows of a predictions table that have an observation, or raise InputError."""
    if not isinstance(predictions, pd.DataFrame):
        raise InputError(f"predictions must be a DataFrame, got {type(predictions).__name__}.")
    if missing := [name for name in ("observed", "prediction", *required_columns) if name not in predictions]:
        raise InputError(
            f"predictions lacks the columns {missing}. Pass the result of run_backtest or "
            "cross_validate_gaps, or add the measurements to a model's prediction as the column 'observed'."
        )
    for name in ("observed", "prediction"):
        if not pd.api.types.is_numeric_dtype(dtype := predictions[name].dtype):
            raise InputError(f"predictions: column '{name}' must hold numbers, got dtype {dtype}.")
    if "model" not in predictions:
        predictions = predictions.assign(model="model")
    observed_rows = predictions[predictions["observed"].notna()]
    if observed_rows.empty:
        raise InputError("predictions has no row with a value in the column 'observed'.")
    return observed_rows.reset_index(drop=True)
