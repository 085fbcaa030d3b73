"""Statistics of a record's groups in every posterior draw. The draws themselves are not kept."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy.special import ndtri

from ..data.variables import get_bounds
from ..exceptions import InputError
from ..models.regression import RegressionModel
from .anomalies import ReferenceYears
from .conditioning import GapPosterior, count_rows, resolve_model
from .detection_limit import find_censored_rows
from .grouping import Grouping, Thresholds
from .record import Record

MAX_STATISTIC_VALUES = 400_000_000  # groups x statistics x draws: 1.6 GB in single precision
MAX_DOUBLE_PRECISION_VALUES = 20_000_000  # 160 MB
_TARGETS_NONLINEAR_IN_HUMIDITY = ("frost_point", "frost_margin", "brine_possible")

logger = logging.getLogger(__name__)

type Statistics = dict[str, np.ndarray]  # by name, each of shape (draws, groups)


@dataclass(frozen=True)
class DrawnStatistics:
    """The statistics of each grouping, in order, and the posterior that they were drawn from."""

    statistics: list[Statistics]
    model: RegressionModel
    gaps: GapPosterior
    row_counts: dict[str, int]


def draw_statistics(
    record: Record,
    model: RegressionModel | None,
    groupings: Sequence[Grouping],
    thresholds: Thresholds,
    *,
    reference_years: ReferenceYears | None = None,
    gain_uncertainty: float = 0.0,
    draw_count: int,
    random_state: int,
) -> DrawnStatistics:
    """Fill the gaps that the groupings need, and reduce each chunk of joint draws to statistics.

    With `reference_years`, the statistics of the first grouping include its anomalies.
    """
    statistic_count = len(thresholds.list_statistics()) * (3 if reference_years else 1)
    value_count = len(groupings[0].keys) * statistic_count * draw_count
    if value_count > MAX_STATISTIC_VALUES:
        raise InputError(
            f"Groups x statistics x draws is {value_count:,}, and the limit is {MAX_STATISTIC_VALUES:,}. "
            "Ask for fewer."
        )
    table = record.table
    is_used = np.zeros(len(table), bool)
    for grouping in [*groupings, *(reference_years.shifted_groupings if reference_years else ())]:
        is_used[grouping.row_indices] = True
    model = resolve_model(table, model, random_state)
    is_censored = find_censored_rows(table)
    gaps = GapPosterior.from_table(table, model, np.isnan(table.y) & ~is_censored & is_used, table.measured)
    logger.info("Drawing %d posterior draws of %s gaps", draw_count, f"{gaps.is_filled.sum():,}")

    rng = np.random.default_rng([random_state, 1])  # independent of the draws of the gaps
    gains = _sample_gains(gain_uncertainty, _sample_stratified_levels(draw_count, rng))
    scatter_levels = _sample_stratified_levels(draw_count, rng)
    dtypes: list[type] = [np.float64] * len(groupings)
    if value_count > MAX_DOUBLE_PRECISION_VALUES:
        dtypes[0] = np.float32
    statistics: list[Statistics] = [{} for _ in groupings]
    start = 0
    for draws in gaps.iterate_draws(draw_count, random_state):
        chunk = slice(start, start + len(draws))
        start = chunk.stop
        if gain_uncertainty:
            draws = _apply_gains(draws, gains[chunk], table.target)
        reduced = [grouping.compute_statistics(draws, thresholds) for grouping in groupings]
        if reference_years:
            reduced[0] |= reference_years.compute_anomalies(
                draws, reduced[0], thresholds, scatter_levels[chunk]
            )
        for stored, values, dtype in zip(statistics, reduced, dtypes, strict=True):
            _store_chunk(stored, values, chunk, draw_count, dtype)
    posterior = gaps.posterior
    row_counts = count_rows(
        table.y[is_used], is_censored[is_used], posterior.is_imputed, posterior.out_of_range
    )
    return DrawnStatistics(statistics, model, gaps, row_counts)


def check_gain_uncertainty(gain_uncertainty: float, target: str) -> None:
    """Raise InputError unless `gain_uncertainty` is a fraction, and a gain error scales the target."""
    if not (isinstance(gain_uncertainty, Real) and 0 <= gain_uncertainty < 1):
        raise InputError(
            f"gain_uncertainty must be a fraction from 0 to below 1 (0.1 for 10 %), got {gain_uncertainty!r}."
        )
    if gain_uncertainty and target in _TARGETS_NONLINEAR_IN_HUMIDITY:
        raise InputError(
            f"gain_uncertainty scales the target, but target='{target}' is not proportional to the sensor's "
            "reading. For frost, use target='rh_ground' with above=100."
        )


def _sample_stratified_levels(count: int, rng: np.random.Generator) -> np.ndarray:
    """The midpoints of `count` equal parts of (0, 1) in random order, which have little Monte Carlo error."""
    return (rng.permutation(count) + 0.5) / count


def _sample_gains(gain_std: float, levels: np.ndarray) -> np.ndarray:
    """Quantiles of the log-normal distribution with mean 1 and standard deviation `gain_std`."""
    log_variance = np.log1p(gain_std**2)
    return np.exp(np.sqrt(log_variance) * ndtri(levels) - log_variance / 2)


def _apply_gains(draws: np.ndarray, gains: np.ndarray, target: str) -> np.ndarray:
    """Scale each draw, measurements included, but not beyond the target's upper bound."""
    return np.minimum(draws * gains[:, None], np.maximum(draws, get_bounds(target)[1]))


def _store_chunk(
    stored: Statistics, values: Mapping[str, np.ndarray], chunk: slice, draw_count: int, dtype: type
) -> None:
    for name, chunk_values in values.items():
        if name not in stored:
            stored[name] = np.empty((draw_count, chunk_values.shape[1]), dtype)
        stored[name][chunk] = chunk_values
