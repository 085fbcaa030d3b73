"""The backtest: each period, from the third on, is predicted by models fitted on all earlier rows."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from ..analysis.conditioning import check_integer, validate_thresholds
from ..data.cleaning import CleanTable, TableLike, clean_table
from ..data.splits import RollingOriginSplit, generate_rolling_origin_splits, split_validation
from ..exceptions import InputError
from ..features.selection import FeatureSelection
from ..models.base import Model, clone_model
from ..models.baselines import ClimatologyBaseline, MCDHumidityBaseline
from ..models.persistence import PersistenceBaseline
from ..models.quantiles import DEFAULT_QUANTILES
from ..models.regression import RegressionModel
from ..models.stacking import build_kriging_model
from ..parallel import open_thread_pool
from .breakdown import assign_lead_bins, compute_breakdown
from .comparison import compare_models, get_reference_model
from .forecasts import ForecastScorer, select_origins
from .metrics import compute_run_metrics
from .predictions import concatenate_predictions, predict_for_scoring, validate_scored_quantiles
from .selection import get_common_target, select_shared_features

MAX_HORIZON_SOLS = 669  # a Mars year: a forecast ends with its period
INTERVAL_COLUMNS = ["mse_low", "mse_high", "difference", "difference_low", "difference_high"]
GROUP_METRIC_PATTERN = r"^(mse|mae|pinball|coverage_80|crps|brier_.*)$"
SUMMARY_METRIC_PATTERN = r"^(mse|mae|r2|coverage_80|crps|brier_.*)$"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class BacktestResult:
    """The predictions of a backtest, and their scores."""

    target: str
    horizon: int | None
    predictions: pd.DataFrame
    comparison: pd.DataFrame
    breakdown: pd.DataFrame  # `compute_breakdown`, with INTERVAL_COLUMNS by year and by lead
    peak_predictions: pd.DataFrame | None  # of each sol's maximum, for an hourly table with a horizon
    peak_breakdown: pd.DataFrame | None

    def compute_run_metrics(self, name: str) -> dict[str, float]:
        """Return a model's metrics: `backtest_mse`, `backtest_year_34_mse`, `backtest_peak_crps` and so on.

        A group of hours or of leads is named by its start, as in `backtest_lead_8_crps`.
        """
        metrics: dict[str, float] = {}
        for prefix, predictions, breakdown in (
            ("backtest", self.predictions, self.breakdown),
            ("backtest_peak", self.peak_predictions, self.peak_breakdown),
        ):
            if predictions is None or breakdown is None or name not in set(breakdown["model"]):
                continue
            metrics |= compute_run_metrics(predictions[predictions["model"] == name], prefix)
            columns = breakdown.filter(regex=GROUP_METRIC_PATTERN).columns
            groups = breakdown[(breakdown["model"] == name) & (breakdown["by"] != "predicted")]
            for row in groups.to_dict("records"):
                group = f"{row['by']}_{row['group'].split()[0]}"
                metrics |= {f"{prefix}_{group}_{column}": row[column] for column in columns}
        return metrics

    def compute_summary_metrics(self) -> dict[str, float]:
        """Return the row count and the main scores: `vsn_backtest_mse`, `baseline_backtest_crps`."""
        scores = self.comparison.filter(regex=SUMMARY_METRIC_PATTERN).rename({"log climatology": "baseline"})
        metrics = {f"{name}_backtest_{metric}": value for (name, metric), value in scores.stack().items()}
        return metrics | {"rows_backtest": self.comparison["rows"].max()}


def run_backtest(
    models: Mapping[str, Model],
    table: TableLike,
    *,
    horizon: int | None = None,
    above: Iterable[float] = (),
    quantiles: Iterable[float] = DEFAULT_QUANTILES,
) -> pd.DataFrame:
    """Predict each period of a record from the rows before it.

    The periods are the Mars years from the third on, or the last two quarters of a record under four years.
    Each model is cloned and fitted once for each period, with its own feature selection.

    Parameters
    ----------
    models : mapping of str to Model
        Unfitted models of one target, by name. A baseline is passed like any other model.
    table : DataFrame
    horizon : int, optional
        Without it, a whole period is predicted from its own features. With it, forecasts of that many sols
        start from up to 40 measured sols of each period, as `compute_forecast` would make them: conditioned
        on the measurements up to the origin, and with every later feature imputed by its climatology.
    above : sequence of float
        Thresholds, in the target's unit, whose exceedance probabilities are added for the Brier score.
    quantiles : sequence of float, default (0.1, 0.9)
        Levels to add as columns. 0.1 and 0.9 are always included.

    Returns
    -------
    DataFrame
        For `compute_metrics` and `compare_models`. It has one row for each model and measurement (and
        origin): `model`, the time, `period`, `observed`, `prediction`, the quantiles, `crps`,
        `probability_above_<x>` and `out_of_range`. With `horizon` it adds `origin_sol` and `lead_sols`.

    Examples
    --------
    >>> models = {"linear": KrigingModel("linear"), "log climatology": ClimatologyBaseline()}
    >>> metrics = compute_metrics(run_backtest(models, table), by="period")
    """
    return _predict_periods(models, table, horizon, above, quantiles, includes_peaks=False)[0]


def compute_backtest(
    models: Mapping[str, Model],
    table: TableLike,
    *,
    horizon: int | None = None,
    above: Iterable[float] = (),
    quantiles: Iterable[float] = DEFAULT_QUANTILES,
) -> BacktestResult:
    """Run a backtest and score it. With `horizon`, score each sol's peak too. See `run_backtest`."""
    target = get_common_target(models)
    predictions, peaks = _predict_periods(models, table, horizon, above, quantiles, includes_peaks=True)
    comparison = compare_models(predictions)
    intervals = _compare_by_group(predictions, get_reference_model(comparison))
    breakdown = compute_breakdown(predictions, target).join(intervals, on=["by", "group", "model"])
    peak_breakdown = None if peaks is None else compute_breakdown(peaks, target)
    return BacktestResult(target, horizon, predictions, comparison, breakdown, peaks, peak_breakdown)


def build_baselines(target: str, horizon: int | None = None) -> dict[str, Model]:
    """Return the unfitted baselines of a backtest, by name."""
    second = MCDHumidityBaseline(target) if horizon is None else PersistenceBaseline(target)
    return {baseline.name: baseline for baseline in (ClimatologyBaseline(target), second)}


def _predict_periods(
    models: Mapping[str, Model],
    table: TableLike,
    horizon: int | None,
    above: Iterable[float],
    quantiles: Iterable[float],
    includes_peaks: bool,
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The predictions tables of the rows and of the peaks."""
    table = clean_table(table, target=get_common_target(models))
    thresholds = validate_thresholds("above", above)
    levels = validate_scored_quantiles(quantiles)
    splits = _generate_splits(table, horizon)

    def select_features(split: RollingOriginSplit) -> dict[str, FeatureSelection]:
        return select_shared_features(models, *split_validation(split.train))

    def predict_period(name: str, split: RollingOriginSplit) -> tuple[list[pd.DataFrame], list[pd.DataFrame]]:
        model = clone_model(models[name])
        if isinstance(model, RegressionModel):
            features = selections[split.period].result()[name].names
            first_sol, last_sol = split.test.sol[[0, -1]]
            logger.info(
                "Predicting sols %d to %d with %s on %s", first_sol, last_sol, name, ", ".join(features)
            )
            model.set_params(features=features)
        model.fit(split.train)
        if horizon is None:
            return [predict_for_scoring(name, model, split.test, quantiles=levels, above=thresholds)], []
        if isinstance(model, RegressionModel):
            model = build_kriging_model(model, split.train)
        scorer = ForecastScorer(horizon, levels, thresholds, includes_peaks and table.is_hourly)
        return scorer.score(name, model, split)

    with open_thread_pool() as executor:
        # Tasks start in order, so no fit waits for a queued selection. The longest come first.
        selections = {split.period: executor.submit(select_features, split) for split in splits[::-1]}
        futures = {
            (name, split.period): executor.submit(predict_period, name, split)
            for name in models
            for split in splits[::-1]
        }
        rows, peaks = [], []
        for name in models:
            for split in splits:
                row_tables, peak_tables = futures[name, split.period].result()
                rows += [_add_period(predictions, split.period) for predictions in row_tables]
                peaks += [_add_period(predictions, split.period) for predictions in peak_tables]
    return concatenate_predictions(rows), concatenate_predictions(peaks) if peaks else None


def _generate_splits(table: CleanTable, horizon: int | None) -> list[RollingOriginSplit]:
    if horizon is None:
        return generate_rolling_origin_splits(table)
    check_integer("horizon", horizon, 1, MAX_HORIZON_SOLS)
    splits = [split for split in generate_rolling_origin_splits(table) if len(select_origins(split, horizon))]
    if not splits:
        raise InputError(
            f"horizon={horizon} is too short for {table.source}: in the backtest's periods, no value of "
            f"'{table.target}' follows another within {horizon} sols."
        )
    return splits


def _add_period(predictions: pd.DataFrame, period: int) -> pd.DataFrame:
    predictions.insert(list(predictions.columns).index("observed"), "period", period)
    return predictions


def _compare_by_group(predictions: pd.DataFrame, reference: str) -> pd.DataFrame:
    """INTERVAL_COLUMNS for each year and each bin of leads, indexed by grouping, group and model."""
    groupings = {"year": pd.Categorical(predictions["period"])}
    if "lead_sols" in predictions:
        groupings["lead"] = assign_lead_bins(predictions["lead_sols"])
    comparisons = {
        (by, str(group)): compare_models(rows, reference=reference)[INTERVAL_COLUMNS]
        for by, groups in groupings.items()
        for group, rows in predictions.groupby(groups, observed=True)
        if (rows["model"] == reference).any()
    }
    return pd.concat(comparisons)
