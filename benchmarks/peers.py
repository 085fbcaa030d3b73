"""Other forecasters behind marsrh's model interface, so that the same code scores them."""

import itertools
from abc import abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
import pandas as pd

from marsrh import KrigingModel
from marsrh.data.splits import assign_folds, split_validation
from marsrh.features.harmonics import HOURS_PER_SOL
from marsrh.models.base import Model, build_prediction_table
from marsrh.models.baselines import MIN_ERRORS_PER_HOUR, RH_LOG_OFFSET
from marsrh.models.climatology import RECENCY_SOLS
from marsrh.parallel import map_parallel

ROUND_COUNTS = range(20, 301, 20)
TUNING_FOLD_COUNT = 4
MEAN_LEVELS = np.arange(0.05, 1, 0.1).round(2)  # the mean of these quantiles is Chronos-2's point forecast
CHRONOS_LEVEL_RANGE = (0.01, 0.99)  # of the quantiles that it was trained for


def transform_humidity(rh):
    """The log climatology's scale, which every peer gets."""
    return np.log(np.maximum(rh, 0) + RH_LOG_OFFSET)


def inverse_transform_humidity(values):
    return (np.exp(values) - RH_LOG_OFFSET).clip(0, 100)


def get_hours(rows: pd.DataFrame) -> np.ndarray:
    return rows["lmst"].to_numpy(int) if "lmst" in rows else np.zeros(len(rows), int)


@dataclass(eq=False)
class BoosterPeer(Model):
    """Gradient boosting on marsrh's features, with the climatology's scale and recency weights.

    It is tuned for the MSE over four blocks of sols, whose errors give its mean and quantiles for each hour.
    """

    target: str = "rh"
    grid: ClassVar[dict[str, list[int]]]

    @abstractmethod
    def build_regressor(self, **params): ...

    @abstractmethod
    def predict_rounds(self, regressor, x, round_count): ...

    def _fit(self, table, validation, measured):
        self.features_ = KrigingModel().select_features(*split_validation(measured)).names
        x = measured.rows[self.features_].to_numpy(float)
        z = transform_humidity(measured.y)
        fold = assign_folds(measured.sol, TUNING_FOLD_COUNT)

        def fit_regressor(params, rows, anchor_time, round_count):
            weights = np.exp(-np.abs(measured.time[rows] - anchor_time) / RECENCY_SOLS)
            regressor = self.build_regressor(n_estimators=round_count, **params)
            return regressor.fit(x[rows], z[rows], sample_weight=weights / weights.mean())

        def predict_out_of_fold(params):
            predicted = np.empty((len(ROUND_COUNTS), len(z)))
            for is_held_out in (fold == index for index in range(TUNING_FOLD_COUNT)):
                anchor_time = measured.time[is_held_out].mean()
                regressor = fit_regressor(params, ~is_held_out, anchor_time, ROUND_COUNTS[-1])
                predicted[:, is_held_out] = [
                    self.predict_rounds(regressor, x[is_held_out], count) for count in ROUND_COUNTS
                ]
            return predicted

        points = [dict(zip(self.grid, row, strict=True)) for row in itertools.product(*self.grid.values())]
        predicted = np.array(map_parallel(predict_out_of_fold, points))
        mse = np.mean((inverse_transform_humidity(predicted) - measured.y) ** 2, axis=2)
        point_index, round_index = np.unravel_index(mse.argmin(), mse.shape)
        self.round_count_ = ROUND_COUNTS[round_index]
        self.regressor_ = fit_regressor(
            points[point_index], slice(None), measured.time[-1], self.round_count_
        )
        errors = z - predicted[point_index, round_index]
        hours = get_hours(measured.rows)
        hourly_errors = [errors[hours == hour] for hour in range(HOURS_PER_SOL)]
        self.errors_ = [group if len(group) >= MIN_ERRORS_PER_HOUR else errors for group in hourly_errors]

    def _predict(self, rows, observations, levels, impute_missing):
        z = self.predict_rounds(self.regressor_, rows[self.features_].to_numpy(float), self.round_count_)
        offsets = np.array(
            [[np.log(np.exp(group).mean()), *np.quantile(group, levels)] for group in self.errors_]
        )
        values = inverse_transform_humidity(z[:, None] + offsets[get_hours(rows)])
        return build_prediction_table(values[:, 0], values[:, 1:], levels, rows.index)


class XGBoostPeer(BoosterPeer):
    name = "XGBoost"
    grid: ClassVar = {"max_depth": [2, 4, 6], "min_child_weight": [5, 50]}

    def build_regressor(self, **params):
        from xgboost import XGBRegressor

        return XGBRegressor(learning_rate=0.05, subsample=0.8, n_jobs=1, **params)

    def predict_rounds(self, regressor, x, round_count):
        return regressor.predict(x, iteration_range=(0, round_count))


class LightGBMPeer(BoosterPeer):
    name = "LightGBM"
    grid: ClassVar = {"num_leaves": [4, 15, 63], "min_child_samples": [5, 50]}

    def build_regressor(self, **params):
        from lightgbm import LGBMRegressor

        return LGBMRegressor(
            learning_rate=0.05, subsample=0.8, subsample_freq=1, n_jobs=1, verbose=-1, **params
        )

    def predict_rounds(self, regressor, x, round_count):
        return regressor.booster_.predict(x, num_iteration=round_count, num_threads=1)


@cache
def load_chronos_pipeline():
    from chronos import BaseChronosPipeline

    return BaseChronosPipeline.from_pretrained("amazon/chronos-2", device_map="cpu")


@dataclass(eq=False)
class ChronosPeer(Model):
    """Chronos-2 (Ansari et al. 2025), zero-shot on the log scale, with one series of sols for each hour.

    It predicts only sols after its observations.
    """

    target: str = "rh"
    name: ClassVar = "Chronos-2"

    def __post_init__(self):
        self.pipeline = load_chronos_pipeline()  # here, so that the threads of a backtest find it loaded

    def _fit(self, table, validation, measured):
        self.observations_ = measured

    def _predict(self, rows, observations, levels, impute_missing):
        known = self.observations_ if observations is None else observations
        hourly_means = pd.Series(known.y).groupby([get_hours(known.rows), known.sol]).mean().unstack()
        series = transform_humidity(hourly_means).reindex(columns=range(known.sol[0], known.sol[-1] + 1))
        lead = rows["sol"].to_numpy() - known.sol[-1]
        all_levels = np.r_[MEAN_LEVELS, np.clip(levels, *CHRONOS_LEVEL_RANGE)]
        distinct_levels, level_indices = np.unique(all_levels.round(6), return_inverse=True)
        quantiles, _ = self.pipeline.predict_quantiles(
            [series.to_numpy(np.float32)], int(lead.max()), quantile_levels=distinct_levels.tolist()
        )
        values = quantiles[0].numpy()[series.index.get_indexer(get_hours(rows)), lead - 1]
        values = inverse_transform_humidity(np.sort(values, axis=1)[:, level_indices].astype(float))
        mean_values, quantile_values = np.split(values, [len(MEAN_LEVELS)], axis=1)
        return build_prediction_table(mean_values.mean(axis=1), quantile_values, levels, rows.index)


PEER_CLASSES = {"chronos": ChronosPeer, "xgboost": XGBoostPeer, "lightgbm": LightGBMPeer}
