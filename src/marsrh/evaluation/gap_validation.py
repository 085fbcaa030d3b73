"""Validation of a fill: measurements are masked in artificial gaps, and filled by a model without them."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..analysis.conditioning import check_integer, clean_target_table, configure_model, validate_thresholds
from ..analysis.gap_filling import GapFillResult, check_fill_arguments, compute_gap_fill, configure_gap_model
from ..data.cleaning import CleanTable, TableLike
from ..data.sampling import sample_block_and_random_indices, sample_row_indices
from ..data.splits import SUFFICIENT_OBSERVATIONS, has_sufficient_observations
from ..exceptions import InputError
from ..models.persistence import InterpolationBaseline
from ..models.quantiles import DEFAULT_QUANTILES, validate_quantiles
from ..models.recipes import MODEL_CLASSES
from ..models.regression import RegressionModel
from ..models.stacking import build_kriging_model
from ..parallel import open_thread_pool
from .comparison import MIN_BLOCK_COUNT, compare_models
from .model_evaluation import is_training_sol
from .predictions import (
    concatenate_predictions,
    predict_for_scoring,
    score_distribution,
    validate_scored_quantiles,
)

GAP_SOLS = (0, 1, 5, 20, 60)  # 0 is a single sample of an hourly table
MAX_REPRESENTED_GAP_SOLS = (0.5, 2.2, 10, 35, 90)  # the longest real gap that each of those represents
MAX_GAP_SOLS = 10_000
MIN_RECORD_TO_GAP_RATIO = 4
FOLD_COUNT = 3  # one block in three is held out, and one gap in three is masked at a time
SAMPLE_STRIDE = 7  # of masked single samples: coprime to 24, so that the same hour of the next sol stays
MAX_VALIDATION_ROWS = 24_000  # each for training, and as held-out rows
SCORE_COLUMNS = ["rows", "mse", "mse_low", "mse_high", "mae", "coverage_80", "width_80", "crps"]
WEIGHTED = "weighted"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class GapValidationResult:
    """A fill, and its scores in artificial gaps."""

    fill: GapFillResult
    scores: pd.DataFrame  # the result of `compute_gap_scores`
    metrics: dict[str, float]  # gap_<length>_<method>_<score>, and rows_not_checked


def cross_validate_gaps(
    model: RegressionModel,
    table: TableLike,
    *,
    gap_sols: Iterable[int] = GAP_SOLS,
    above: Iterable[float] = (),
    quantiles: Iterable[float] = DEFAULT_QUANTILES,
    random_state: int = 0,
) -> pd.DataFrame:
    """Mask measurements in artificial gaps, and fill them.

    A third of the record is held out in blocks, and a clone of `model` is fitted without it. Each held-out
    row is then masked in a gap of each length, and filled from all other rows.

    Parameters
    ----------
    model : KrigingModel or QuantileModel
        A fitted model is used as it is if it has seen no held-out sol.
    table : DataFrame
    gap_sols : sequence of int, default (0, 1, 5, 20, 60)
        The gap lengths. 0 is a single sample, and needs an hourly table. A length over a quarter of the
        record is skipped.
    above : sequence of float
        Thresholds, in the target's unit, whose exceedance probabilities are added for the Brier score.
    quantiles : sequence of float, default (0.1, 0.9)
        Levels to add as columns. 0.1 and 0.9 are always included.
    random_state : int, default 0
        The seed of the blocks' positions.

    Returns
    -------
    DataFrame
        Predictions as from `run_backtest`, with `gap_sols`. The column `model` is "fill", "model" (without
        the Gaussian process of the nearby measurements) or "interpolation".

    Examples
    --------
    >>> predictions = cross_validate_gaps(KrigingModel("linear"), table, gap_sols=[1, 20])
    >>> metrics = compute_metrics(predictions, by="gap_sols")
    """
    lengths = np.ravel(gap_sols).tolist()  # type: ignore[call-overload]
    for length in lengths:
        check_integer("gap_sols", length, 0, MAX_GAP_SOLS)
    check_integer("random_state", random_state, 0, 2**32 - 1)
    levels = validate_scored_quantiles(quantiles)
    thresholds = validate_thresholds("above", above)
    table = clean_target_table(table, model, None)
    model = configure_model(table, model, random_state)
    predictions = _predict_masked_rows(model, table, sorted(set(lengths)), random_state, levels, thresholds)
    if predictions is None:
        raise InputError(
            f"{table.source} is too short for gap_sols={lengths}: it must span {MIN_RECORD_TO_GAP_RATIO} "
            f"times a gap, and two thirds of column '{table.target}' need {SUFFICIENT_OBSERVATIONS}."
        )
    return predictions


def fill_and_validate_gaps(
    table: TableLike,
    *,
    model: RegressionModel | None = None,
    target: str | None = None,
    quantiles: Iterable[float] = DEFAULT_QUANTILES,
    draw_count: int = 0,
    random_state: int = 0,
) -> GapValidationResult:
    """Run `fill_gaps`, which documents the parameters, and `cross_validate_gaps` beside it."""
    levels = validate_quantiles(quantiles)
    table = clean_target_table(table, model, target)
    check_fill_arguments(table, levels, draw_count, random_state)
    model = configure_gap_model(table, model, random_state)
    logger.info("Filling %s gap rows, and validating on masked measurements", f"{np.isnan(table.y).sum():,}")
    with open_thread_pool(1) as executor:
        validation = executor.submit(_predict_masked_rows, model, table, GAP_SOLS, random_state)
        fill = compute_gap_fill(
            table, model=model, quantiles=levels, draw_count=draw_count, random_state=random_state
        )
        predictions = validation.result()
    scores = compute_gap_scores(predictions, compute_gap_shares(table, fill.is_filled, fill.out_of_range))
    return GapValidationResult(fill, scores, _list_gap_metrics(scores, int(fill.is_filled.sum())))


def compute_gap_shares(table: CleanTable, is_filled: np.ndarray, out_of_range: np.ndarray) -> pd.Series:
    """Return the share of the filled rows that each of GAP_SOLS represents. None does for extrapolation."""
    starts, stops = np.flatnonzero(np.diff(is_filled, prepend=False, append=False)).reshape(-1, 2).T
    durations = table.time[stops - 1] - table.time[starts]
    if not table.is_hourly:
        durations += 1
    length_indices = np.repeat(np.searchsorted(MAX_REPRESENTED_GAP_SOLS, durations), stops - starts)
    counts = np.bincount(length_indices[~out_of_range[is_filled]], minlength=len(GAP_SOLS))
    return pd.Series(counts[: len(GAP_SOLS)] / max(1, is_filled.sum()), GAP_SOLS)


def compute_gap_scores(predictions: pd.DataFrame | None, shares: pd.Series | None = None) -> pd.DataFrame:
    """Score each method in each gap length.

    Parameters
    ----------
    predictions : DataFrame or None
        The result of `cross_validate_gaps`.
    shares : Series, optional
        The result of `compute_gap_shares`. It adds the gap "weighted", the mean with these weights.

    Returns
    -------
    DataFrame
        `gap_sols`, `gap` (its label), `method`, `share` and SCORE_COLUMNS.
    """
    columns = ["gap_sols", "gap", "method", "share", *SCORE_COLUMNS]
    if predictions is None:
        return pd.DataFrame(columns=columns)
    lengths = np.unique(predictions["gap_sols"])
    weights = pd.Series(np.nan, lengths) if shares is None else shares[lengths]
    scores = {
        length: compare_models(predictions[predictions["gap_sols"] == length])[SCORE_COLUMNS]
        for length in lengths
    }
    tables = [
        table.assign(gap_sols=length, gap=format_gap_length(length), share=weights[length])
        for length, table in scores.items()
    ]
    if total_weight := weights.sum():
        # All lengths are scored on the same blocks, so their errors are correlated and the interval ends add.
        terms = [scores[length] * weights[length] for length in lengths[weights > 0]]
        mean = sum(terms[1:], terms[0]) / total_weight
        tables.append(mean.assign(gap=WEIGHTED, share=total_weight, rows=mean["rows"].round().astype(int)))
    return pd.concat(tables).rename_axis("method").reset_index().reindex(columns=columns)


def format_gap_length(gap_sols: int) -> str:
    return {0: "1 sample", 1: "1 sol"}.get(gap_sols, f"{gap_sols} sols")


def _predict_masked_rows(
    model: RegressionModel,
    table: CleanTable,
    gap_sols: Sequence[int],
    random_state: int,
    quantiles: Sequence[float] = DEFAULT_QUANTILES,
    above: Sequence[float] = (),
) -> pd.DataFrame | None:
    """The result of `cross_validate_gaps`, or None if the table is too short."""
    measured = table.measured
    max_length = np.ptp(measured.sol) / MIN_RECORD_TO_GAP_RATIO if len(measured) else -1
    lengths = [length for length in gap_sols if length <= max_length and (length or table.is_hourly)]
    block_sols = max([1, *lengths])
    shifted_sol = measured.sol + np.random.default_rng(random_state).integers(FOLD_COUNT * block_sols)
    is_held_out = shifted_sol // block_sols % FOLD_COUNT == 0
    train = measured[~is_held_out]
    train = train[sample_block_and_random_indices(train.time, MAX_VALIDATION_ROWS)]
    if not (lengths and is_held_out.any() and has_sufficient_observations(train)):
        return None
    if not model.is_fitted or is_training_sol(model, measured)[is_held_out].any():
        model = _fit_clone(model, train)

    is_kept = _subsample_validation_rows(shifted_sol // block_sols, is_held_out)
    measured, shifted_sol, is_held_out = measured[is_kept], shifted_sol[is_kept], is_held_out[is_kept]
    kriging = build_kriging_model(model, train)
    interpolations = {
        by_hour: InterpolationBaseline(table.target, by_hour).fit(train)
        for by_hour in {length > 0 for length in lengths}
    }
    options = {"quantiles": quantiles, "above": above}
    tables = []
    for length in lengths:
        for is_masked in _generate_masks(shifted_sol, is_held_out, length, block_sols):
            masked, observations = measured[is_masked], measured[~is_masked]
            posterior = kriging.condition(masked, observations=observations)
            fill = score_distribution("fill", masked, posterior.point, posterior.compute_quantiles, **options)
            prior = score_distribution(
                "model", masked, posterior.prior_point, posterior.compute_prior_quantiles, **options
            )
            interpolation = predict_for_scoring(
                "interpolation", interpolations[length > 0], masked, observations=observations, **options
            )
            flagged = [scored.assign(out_of_range=posterior.out_of_range) for scored in (fill, prior)]
            methods = concatenate_predictions([*flagged, interpolation])
            methods.insert(list(methods.columns).index("observed"), "gap_sols", length)
            tables.append(methods)
    return concatenate_predictions(tables)


def _fit_clone(model: RegressionModel, train: CleanTable) -> RegressionModel:
    """Fit the model's recipe, as an older format cannot be fitted, on those features that `train` has."""
    features = model.features_ if model.is_fitted else model.features
    if features is not None:
        features = [name for name in features if name not in train.rows or train.rows[name].notna().any()]
    return MODEL_CLASSES[model.recipe](**model.get_params()).set_params(features=features or None).fit(train)


def _subsample_validation_rows(blocks: np.ndarray, is_held_out: np.ndarray) -> np.ndarray:
    """The mask of the rows to use of a large record: some whole held-out blocks, and a sample of the rest."""
    held_out_blocks = np.unique(blocks[is_held_out])
    block_count = max(MIN_BLOCK_COUNT, int(len(held_out_blocks) * MAX_VALIDATION_ROWS / is_held_out.sum()))
    block_indices = np.linspace(0, len(held_out_blocks) - 1, block_count).round().astype(int)
    is_kept = np.isin(blocks, held_out_blocks[block_indices])
    other_rows = np.flatnonzero(~is_held_out)
    is_kept[other_rows[sample_row_indices(other_rows, MAX_VALIDATION_ROWS)]] = True
    return is_kept


def _generate_masks(
    shifted_sol: np.ndarray, is_held_out: np.ndarray, gap_sols: int, block_sols: int
) -> Iterator[np.ndarray]:
    """Yield masks of held-out rows in gaps of `gap_sols`, with measurements left between the gaps."""
    if gap_sols == 0:
        fold = np.arange(len(shifted_sol)) % SAMPLE_STRIDE
    else:
        fold = shifted_sol // gap_sols % FOLD_COUNT
    needs_one_fold = gap_sols == block_sols or is_held_out.sum() > MAX_VALIDATION_ROWS / 2
    for index in range(1 if needs_one_fold else FOLD_COUNT):
        if (mask := is_held_out & (fold == index)).any():
            yield mask


def _list_gap_metrics(scores: pd.DataFrame, filled_row_count: int) -> dict[str, float]:
    metrics: dict[str, float] = {}
    for row in scores.to_dict("records"):
        length = WEIGHTED if row["gap"] == WEIGHTED else int(row["gap_sols"]) or "sample"
        metrics |= {f"gap_{length}_{name}": row[name] for name in ("rows", "share")}
        metrics |= {f"gap_{length}_{row['method']}_{name}": row[name] for name in SCORE_COLUMNS[1:]}
    unrepresented_share = 1 - metrics.get("gap_weighted_share", 0)
    return metrics | {"rows_not_checked": round(unrepresented_share * filled_row_count)}
