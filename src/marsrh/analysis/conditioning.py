"""The steps that a fill, a summary and a forecast share: resolve the model, condition it, and draw."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from ..data.cleaning import CleanTable, TableLike, clean_table
from ..data.splits import SUFFICIENT_OBSERVATIONS, has_sufficient_observations
from ..exceptions import InputError
from ..models.base import Model, clone_model
from ..models.kriging import KrigingModel
from ..models.posterior import Posterior
from ..models.regression import RegressionModel
from ..models.stacking import build_kriging_model

MAX_CHUNK_VALUES = 4_000_000  # rows x draws in memory at once: 32 MB
MAX_DRAW_COUNT = 5_000
MIN_INTERVAL_DRAW_COUNT = 10  # the fewest whose range holds P10 to P90

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class GapPosterior:
    """The joint distribution of the gaps of a table, given its measurements."""

    y: np.ndarray  # the target of every row, NaN in gaps
    is_filled: np.ndarray  # the gaps that `posterior` describes
    posterior: Posterior

    @classmethod
    def from_table(
        cls, table: CleanTable, model: RegressionModel, is_filled: np.ndarray, measured: CleanTable
    ) -> GapPosterior:
        """Condition a fitted model on `measured`. If that is empty, the model keeps its training rows."""
        posterior = build_kriging_model(model, measured).condition(
            table[is_filled], observations=measured or None
        )
        return cls(table.y, is_filled, posterior)

    def compute_point(self) -> np.ndarray:
        """Return the measurement or the point estimate of every row."""
        values = self.y.copy()
        values[self.is_filled] = self.posterior.point
        return values

    def iterate_draws(self, draw_count: int, random_state: int) -> Iterator[np.ndarray]:
        """Yield posterior draws in chunks of shape (draws, rows). They equal the measurements."""
        chunk_size = max(1, MAX_CHUNK_VALUES // len(self.y))
        gap_indices = np.flatnonzero(self.is_filled)
        for gap_draws in self.posterior.iterate_draws(draw_count, random_state):
            for start in range(0, gap_draws.shape[1], chunk_size):
                chunk = gap_draws[:, start : start + chunk_size].T
                draws = np.tile(self.y, (len(chunk), 1))
                draws[:, gap_indices] = chunk
                yield draws


def count_rows(
    y: np.ndarray, is_censored: np.ndarray, is_imputed: np.ndarray, out_of_range: np.ndarray
) -> dict[str, int]:
    """Count measured, filled and censored rows. `is_imputed` and `out_of_range` cover the filled rows."""
    return {
        "rows": len(y),
        "rows_measured": int((~np.isnan(y)).sum()),
        "rows_filled": len(is_imputed),
        "rows_filled_with_fewer_features": int(is_imputed.sum()),
        "rows_out_of_range": int(out_of_range.sum()),
        "rows_left_empty": int(is_censored.sum()),
    }


def clean_target_table(table: TableLike, model: Model | None, target: str | None) -> CleanTable:
    """Clean `table` for `target`, which defaults to the model's, and check it against a fitted model."""
    if model is not None and not isinstance(model, RegressionModel):
        raise InputError(f"model must be a KrigingModel, a QuantileModel or None, got {model!r:.80}.")
    is_fitted = model is not None and model.is_fitted
    if model is not None and is_fitted and target not in (None, model.target):
        raise InputError(f"target: the model predicts '{model.target}', not '{target}'.")
    if target is None and model is not None:
        target = model.target
    if target is None:
        target = table.target if isinstance(table, CleanTable) else "rh"
    table = clean_table(table, target=target)
    if target not in table.input and np.isnan(table.y).all():
        advice = "`predict` needs none." if is_fitted else "Name the column with `target`."
        raise InputError(f"{table.source} has no column '{target}' to fill. {advice}")
    return table


def configure_model(table: CleanTable, model: RegressionModel | None, random_state: int) -> RegressionModel:
    """Return a fitted model as it is, and otherwise an unfitted clone or default with the table's target."""
    if model is not None and model.is_fitted:
        return model
    check_measurement_count(table, "fitting a model needs", "Name a stored model with `model_uri`.")
    if model is None:
        return KrigingModel(target=table.target, random_state=random_state)
    return clone_model(model, target=table.target)


def resolve_model(table: CleanTable, model: RegressionModel | None, random_state: int) -> RegressionModel:
    """Return a fitted model: `model` itself after checking the target's unit, or one fitted to `table`."""
    model = configure_model(table, model, random_state)
    if model.is_fitted:
        model.check_target_unit(table)
    else:
        logger.info("Fitting a model (%s) to %s measurements", model.name, f"{len(table.measured):,}")
        model.fit(table)
    logger.info("Features: %s", ", ".join(model.features_))
    return model


def check_measurement_count(table: CleanTable, requirement: str, advice: str = "") -> None:
    """Raise InputError if the table has too few measurements. `requirement` names what needs them."""
    measured = table.measured
    if not has_sufficient_observations(measured):
        raise InputError(
            f"{table.source} has too few measurements: column '{table.target}' has {len(measured):,} values, "
            f"and {requirement} {SUFFICIENT_OBSERVATIONS}. {advice}".rstrip()
        )


def check_integer(name: str, value: object, minimum: int, maximum: int) -> None:
    """Raise InputError unless `value` is an integer from `minimum` to `maximum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not minimum <= int(value) <= maximum:
        raise InputError(f"{name} must be an integer from {minimum:,} to {maximum:,}, got {value!r}.")


def check_draw_parameters(draw_count: int, random_state: int, min_draw_count: int) -> None:
    """Raise InputError if the number of draws or their seed is out of range."""
    check_integer("draw_count", draw_count, min_draw_count, MAX_DRAW_COUNT)
    check_integer("random_state", random_state, 0, 2**32 - 1)


def validate_thresholds(name: str, thresholds: Iterable[float] | float | None) -> tuple[float, ...]:
    """Return the distinct thresholds in their order, or raise InputError if one is not a finite number."""
    message = f"{name} must be finite numbers such as (40, 50), got {thresholds!r}."
    try:
        values = np.array(() if thresholds is None else thresholds, float).ravel()
    except TypeError, ValueError:
        raise InputError(message) from None
    if not np.isfinite(values).all():
        raise InputError(message)
    return tuple(dict.fromkeys(values.tolist()))


def format_threshold(threshold: float) -> str:
    """Format a threshold for a column name, as "40" or "0.53". Distinct thresholds get distinct names."""
    return np.format_float_positional(threshold + 0.0, trim="-")
