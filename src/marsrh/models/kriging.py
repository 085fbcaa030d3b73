"""The recipe `best`: regression kriging with a Gaussian copula. docs/method.md states the model."""

from collections.abc import Callable
from copy import copy, replace
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..data.cleaning import CleanTable, TableLike, clean_table
from ..data.columns import SEASONAL_FEATURES
from ..data.sampling import sample_block_and_random_indices
from ..data.splits import assign_blocks
from ..exceptions import InputError
from ..features.harmonics import has_seasonal_cycle
from ..features.outliers import clip_outliers
from ..features.preprocessing import FeaturePreprocessor
from ..parallel import limit_blas_threads, map_parallel, map_row_blocks
from ..regressors.balancing import compute_bin_edges
from ..regressors.config import DEFAULT_HYPERPARAMETERS, RegressorConfig
from ..regressors.ensemble import Ensemble, derive_seed, fit_ensemble
from .base import build_prediction_table
from .calibration import Calibration
from .gaussian_process import find_neighbors
from .likelihood import fit_gaussian_process
from .location import (
    Location,
    Series,
    build_forecast_trials,
    build_gap_trials,
    estimate_interannual_change,
    fit_climatology,
    merge_series,
)
from .posterior import Posterior, ResidualModel
from .regression import RegressionModel, RegressionProblem, RegressorResult
from .residual_distribution import ResidualDistribution
from .transform import BoundedTransform

if TYPE_CHECKING:
    import xarray as xr

MAX_TRAINING_ROWS = 40_000
COMPONENT_NAMES = ["climatology", "regressor", "trend", "process"]


@dataclass(eq=False)
class KrigingModel(RegressionModel):
    """Regression kriging: a climatology, a regressor and a trend, and a Gaussian process of their residuals.

    Near measurements the process knows the weather, and fills gaps. Far from them the model forecasts. The
    regressor and the trend count only as far as they improved on the climatology in past forecasts.

    Parameters
    ----------
    regressor : {"vsn", "linear", "mlp", "xgboost"}, default "vsn"
    target : str, default "rh"
        The column to predict.
    features : sequence of str, optional
        By default they are selected from the table's columns.
    loss : {"mse", "mae"}, default "mse"
        The prediction is the mean for "mse", and the median for "mae".
    random_state : int, default 0
    threshold : float, default 0
        The minimum normalised mutual information of a selected feature.
    balance : bool, default False
        Whether to train the regressor on equally many rows from each of five bins of the target.
    hyperparameters : mapping, optional
        Overrides of the regressor's defaults, such as ``{"learning_rate": 0.003}``.

    Attributes
    ----------
    features_ : list of str
    regressor_weight_ : float
        From 0, for the climatology alone, to 1.
    """

    recipe = "best"
    default_threshold = 0.0
    default_balance = False
    default_hyperparameters = DEFAULT_HYPERPARAMETERS
    prunes_features = True
    loss_scale = "the transformed, detrended and standardised target"

    def _fit_recipe(self, measured: CleanTable, train_row_count: int) -> None:
        validation = measured[train_row_count:]
        indices = sample_training_rows(measured)
        measured = measured[indices]

        # 1. The bounded transform, and the regressor's inputs and target.
        transform, preprocessor, problem = _prepare_problem(measured, self.features_)

        # 2. One regressor for each block of sols, which it does not see. The last block is the validation
        # rows. The last two regressors see no later rows either, so their outputs are true forecasts.
        blocks = _assign_training_blocks(measured.sol, int(np.searchsorted(indices, train_row_count)))
        first_forecast_block = max(1, blocks[-1] - 1)

        def fit_without(block: int) -> Ensemble:
            is_seen = blocks < block if block >= first_forecast_block else blocks != block
            return self.fit_regressor(
                problem, np.flatnonzero(is_seen), np.flatnonzero(blocks == block), block
            )

        # All at once, so that they finish together on any number of cores.
        ensembles = map_parallel(fit_without, range(blocks[-1] + 1), blocks[-1] + 1)
        outputs = np.array(map_parallel(lambda ensemble: ensemble.predict_point(problem.x), ensembles))
        self.ensemble_ = replace(ensembles[-1], members=[m for each in ensembles for m in each.members])

        # 3. The location, the residual distribution and the process, from the out-of-sample outputs.
        series = build_series(measured.rows, measured.time, outputs[blocks, np.arange(len(blocks))])
        series = replace(series, z=transform.transform(measured.y))
        outputs_by_cutoff = {
            int(np.searchsorted(blocks, block)): outputs[block]
            for block in range(first_forecast_block, len(outputs))
        }
        if set(self.features_) <= set(SEASONAL_FEATURES) and not has_seasonal_cycle(measured.time):
            outputs_by_cutoff = {}  # the regressor has only a clock, so it gets no weight
        self._fit_residual_model(transform, series, outputs_by_cutoff)

        # 4. What predictions need besides: the rows to condition on, and the error of extrapolation.
        self.observations_ = replace(series, regressor_output=outputs.mean(axis=0))
        self.preprocessor_ = preprocessor.fit_sensitivities(
            lambda x: self.regressor_weight_ * ensembles[-1].predict_point(x),
            problem.x,
            problem.y,
            problem.time,
        )
        self.smearing_residuals_ = np.quantile(
            problem.y - series.regressor_output, (np.arange(20) + 0.5) / 20
        )
        train_series = replace(series, regressor_output=outputs[-1])[blocks < blocks[-1]]
        self._validation_state = validation, ensembles[-1], train_series

    def _fit_residual_model(
        self, transform: BoundedTransform, series: Series, outputs_by_cutoff: dict[int, np.ndarray]
    ) -> None:
        forecasts = build_forecast_trials(series, outputs_by_cutoff)
        location = Location.fit(forecasts)
        locations = location.predict(fit_climatology(series), series)
        distribution = ResidualDistribution.fit(series.time, locations, series.z)
        process = fit_gaussian_process(
            series.time, distribution.compute_scores(series.time, locations, series.z)
        )
        calibration = Calibration.fit(location, distribution, process, build_gap_trials(series), forecasts)
        self.residual_model_ = ResidualModel(transform, location, distribution, process, calibration)
        self.regressor_weight_ = location.regressor_weight

    def fit_regressor(
        self,
        problem: RegressionProblem,
        train_indices: np.ndarray,
        validation_indices: np.ndarray,
        block: int = 0,
    ) -> Ensemble:
        config = RegressorConfig(
            self.regressor,
            self.get_hyperparameters(),
            derive_seed(self.random_state, block),
            clip_inputs=True,
            average_parameters=True,
            guide_selection_weights=True,
            limit_epoch_rows=True,
            balance_bin_edges=compute_bin_edges(problem.y, "") if self.get_balance() else None,
        )
        validation_set = problem.x[validation_indices], problem.y[validation_indices]
        x, y = problem.x[train_indices], problem.y[train_indices]
        return fit_ensemble(config, x, y, losses=[(self.loss,)], validation_set=validation_set)

    def prepare_regression(self, table: TableLike) -> RegressionProblem:
        self.validate_parameters()
        table = clean_table(table, target=self.target)
        features = self.select_features(*self._split_training_rows(table)).names
        return _prepare_problem(table.measured[sample_training_rows(table.measured)], features)[2]

    def condition(self, table: TableLike, *, observations: TableLike | None = None) -> Posterior:
        """Return the distribution of the target at the rows of `table`, given `observations`."""
        rows = self.parse_rows(table)
        return self._condition(
            rows, self._apply_regressor(rows, keep_weights=False), self.parse_observations(observations)
        )

    def sample(
        self,
        table: TableLike,
        *,
        observations: TableLike | None = None,
        draw_count: int = 200,
        random_state: int = 0,
    ) -> xr.DataArray:
        """Draw the target jointly at the rows of a table, with the scatter, memory and skew of the record.

        Parameters
        ----------
        table : DataFrame
            The time and the model's features. A missing feature takes its climatological value.
        observations : DataFrame, optional
            Measurements to condition on; by default, the training rows. At their times, draws equal them.
        draw_count : int, default 200
        random_state : int, default 0

        Returns
        -------
        DataArray
            With the dimensions (draw, row), in the target's unit. The coordinate `row` is the table's index.
        """
        import xarray as xr

        for name, value, minimum in (("draw_count", draw_count, 1), ("random_state", random_state, 0)):
            if not (isinstance(value, Integral) and value >= minimum):
                raise InputError(f"{name} must be an integer of {minimum} or more, got {value!r}.")
        rows = self.parse_rows(table)
        measured = self.parse_observations(observations)
        posterior = self._condition(rows, self._apply_regressor(rows, keep_weights=False), measured)
        draws = np.hstack(list(posterior.iterate_draws(draw_count, random_state)))
        if measured is None:
            known_time = self.observations_.time
            known_y = self.residual_model_.transform.inverse_transform(self.observations_.z)
        else:
            known_time, known_y = self.get_model_time(measured.rows), measured.y
        is_observed = np.isin(posterior.rows.time, known_time)
        draws[is_observed] = known_y[np.searchsorted(known_time, posterior.rows.time[is_observed]), None]
        return xr.DataArray(draws.T, {"row": rows.index.to_numpy()}, ("draw", "row"), name=self.target)

    def predict_components(self, table: TableLike) -> pd.DataFrame:
        """Return what each term contributes to the median prediction.

        Parameters
        ----------
        table : DataFrame
            The time and the model's features.

        Returns
        -------
        DataFrame
            In the target's unit, with the index of `table`. `climatology` is its prediction alone.
            `regressor`, `trend` and `process` are the changes as each is added, so a row sums to the median.
        """
        rows = self.parse_rows(table)
        terms = self._condition(rows, self._apply_regressor(rows, keep_weights=False), None).compute_terms()
        partial_sums = self.residual_model_.transform.inverse_transform(terms.cumsum(axis=1))
        return pd.DataFrame(np.diff(partial_sums, prepend=0), rows.index, COMPONENT_NAMES)

    def predict_regressor(self, table: TableLike) -> pd.Series:
        rows = self.parse_rows(table)
        outputs = self._apply_regressor(rows, keep_weights=False).values[:, :1]
        # Duan's (1983) smearing estimate of the mean.
        residuals = self.smearing_residuals_ if self.loss == "mse" else np.zeros(1)
        values = self.residual_model_.transform.inverse_transform(outputs + residuals)
        return pd.Series(values.mean(axis=1), rows.index, name="prediction")

    def build_output_function(self, table: TableLike) -> Callable[[np.ndarray], np.ndarray]:
        return self.condition(table).build_output_function()

    @property
    def validation_predictions_(self) -> pd.DataFrame:  # type: ignore[override]
        """A forecast of the validation rows from the training rows, by the regressor that saw only those."""
        model = copy(self)
        validation, model.ensemble_, model.observations_ = self._validation_state
        return model.predict(validation, impute_missing=True)

    def _predict(
        self,
        rows: pd.DataFrame,
        observations: CleanTable | None,
        levels: tuple[float, ...],
        impute_missing: bool,
    ) -> pd.DataFrame:
        result = self._apply_regressor(rows)
        posterior = self._condition(rows, result, observations)
        predictions = build_prediction_table(
            posterior.point, posterior.compute_quantiles(levels), levels, rows.index
        )
        return self._add_regressor_columns(predictions, result, impute_missing)

    @limit_blas_threads()
    def _condition(
        self, rows: pd.DataFrame, result: RegressorResult, measured: CleanTable | None
    ) -> Posterior:
        """The process sees only `measured`. The climatology also keeps the training rows of other sols."""
        observations = record = self.observations_
        time = self.get_model_time(rows)
        if measured is not None:
            # Of a large record, the rows around those to predict and a sample of the others suffice.
            is_used = find_neighbors(self.get_model_time(measured.rows), np.sort(time))
            is_used[sample_training_rows(measured)] = True
            measured = measured[is_used]
            outputs = self._apply_regressor(measured.rows, keep_weights=False).values[:, 0]
            observations = build_series(measured.rows, self.get_model_time(measured.rows), outputs)
            observations = replace(observations, z=self.residual_model_.transform.transform(measured.y))
            record = merge_series(record, observations)
        features = rows[self.features_]
        (extrapolation_std,) = map_row_blocks(
            lambda block: [
                self.preprocessor_.compute_extrapolation_std(
                    features.iloc[block].to_numpy(float), time[block]
                )
            ],
            len(rows),
        )
        return Posterior(
            model=self.residual_model_,
            loss=self.loss,
            climatology=fit_climatology(
                record[sample_block_and_random_indices(record.time, MAX_TRAINING_ROWS)]
            ),
            record_range=(record.time[0], record.time[-1]),
            observations=observations,
            rows=build_series(rows, time, result.values[:, 0]),
            extrapolation_std=extrapolation_std,
            out_of_range=result.out_of_range,
            is_imputed=result.is_imputed,
        )


def sample_training_rows(measured: CleanTable) -> np.ndarray:
    return sample_block_and_random_indices(measured.time, MAX_TRAINING_ROWS)


def _prepare_problem(
    measured: CleanTable, features: list[str]
) -> tuple[BoundedTransform, FeaturePreprocessor, RegressionProblem]:
    """The regressor learns the transformed target without the climatology's change from year to year."""
    x = measured.rows[features].to_numpy(float)
    preprocessor = FeaturePreprocessor.fit(x, measured.time, features)
    transform = BoundedTransform.fit(measured.time, measured.y, measured.target)
    z = clip_outliers(transform.transform(measured.y)[:, None])[:, 0]
    change = estimate_interannual_change(measured.time, measured.rows["ls"].to_numpy(), z)
    problem = RegressionProblem(
        features=features,
        x=preprocessor.transform(x, measured.time).values,
        y=z - change,
        time=measured.time,
        observed=measured.y,
        inverse_transform=partial(_restore_target, transform, change),
    )
    return transform, preprocessor, problem


def _restore_target(
    transform: BoundedTransform, change: np.ndarray, outputs: np.ndarray, indices: np.ndarray
) -> np.ndarray:
    return transform.inverse_transform(outputs + change[indices])


def _assign_training_blocks(sol: np.ndarray, train_row_count: int) -> np.ndarray:
    """Up to three blocks of whole sols of training rows, and one of the validation rows, numbered from 0."""
    blocks = np.unique(assign_blocks(sol[:train_row_count], [1 / 3, 2 / 3]), return_inverse=True)[1]
    return np.r_[blocks, np.full(len(sol) - train_row_count, blocks[-1] + 1)]


def build_series(rows: pd.DataFrame, time: np.ndarray, outputs: np.ndarray) -> Series:
    return Series(time, rows["ls"].to_numpy(float), outputs, np.full(len(rows), np.nan))
