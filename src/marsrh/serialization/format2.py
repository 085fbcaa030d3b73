"""The reader and the prediction code of format 2, which release 0.2.0 wrote."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ..features.harmonics import HarmonicClimatology, build_linear_spline_basis, find_periodic_knots
from ..features.preprocessing import FeaturePreprocessor
from ..models.baselines import ClimatologyBaseline
from ..models.quantile import QuantileModel
from ..models.quantiles import interpolate_quantiles
from ..models.regression import RegressionModel
from .container import Document
from .legacy import LegacyModel, decode_shared_fields

# The normal scores at which format 2 tabulates standardised errors, and their quadrature weights.
_POSITIVE_NODES = np.array([0.4, 0.85, 1.2815515655, 1.6, 2, 2.5, 3])
NORMAL_SCORE_NODES = np.r_[-_POSITIVE_NODES[::-1], 0, _POSITIVE_NODES]
_NODE_MASSES = np.exp(-(NORMAL_SCORE_NODES**2) / 2) * np.gradient(NORMAL_SCORE_NODES)
QUADRATURE_WEIGHTS = _NODE_MASSES / _NODE_MASSES.sum()


@dataclass(frozen=True)
class PosteriorGrid:
    """The precomputed mean and standard deviation of the residual process, each (sol_count, hour_count)."""

    sols: np.ndarray
    mean: np.ndarray
    std: np.ndarray

    def interpolate(self, time: np.ndarray) -> list[np.ndarray]:
        """Return the mean and the std at `time`: bilinear, and constant beyond the first and last sol."""
        position = np.interp(time // 1, self.sols, np.arange(len(self.sols)))
        earlier = position.astype(int)
        later = np.minimum(earlier + 1, len(self.sols) - 1)
        later_weight = position - earlier
        hours = find_periodic_knots(time, self.mean.shape[1])

        def interpolate_hours(grid: np.ndarray, sols: np.ndarray) -> np.ndarray:
            return (1 - hours.weight) * grid[sols, hours.before] + hours.weight * grid[sols, hours.after]

        return [
            (1 - later_weight) * interpolate_hours(grid, earlier)
            + later_weight * interpolate_hours(grid, later)
            for grid in (self.mean, self.std)
        ]


class Format2Model(LegacyModel):
    """Regression kriging on the scale asinh(y / scale), with a stored posterior and calibration tables."""

    transform_scale_: float | None  # None for the identity
    upper_bound_: float | None
    climatology_: HarmonicClimatology
    posterior_: PosteriorGrid
    hourly_residual_scale_: np.ndarray
    level_knots_: np.ndarray  # predicted levels, at which the next two are tabulated
    std_factors_: np.ndarray
    standardized_error_quantiles_: np.ndarray

    def _inverse_transform(self, outputs: np.ndarray) -> np.ndarray:
        if self.transform_scale_ is None:
            return outputs
        return (self.transform_scale_ * np.sinh(outputs.clip(0, 50))).clip(0, self.upper_bound_)

    def _compute_distribution(
        self, outputs: np.ndarray, x: np.ndarray, time: np.ndarray, levels: tuple[float, ...]
    ) -> tuple[np.ndarray, np.ndarray]:
        weight = self.regressor_weight_
        hour_knots = np.arange(len(self.hourly_residual_scale_)) / len(self.hourly_residual_scale_)
        residual_scale = np.interp(time % 1, hour_knots, self.hourly_residual_scale_, period=1)
        residual_mean, residual_std = self.posterior_.interpolate(time)
        prior_mean = weight * outputs[:, 0] + (1 - weight) * self.climatology_.predict(time)
        mean = prior_mean + residual_scale * residual_mean
        basis = build_linear_spline_basis(mean, self.level_knots_)
        calibrated_std = residual_scale * residual_std * (basis @ self.std_factors_)
        std = np.hypot(calibrated_std, self.preprocessor_.compute_extrapolation_std(x, time))
        nodes = mean[:, None] + std[:, None] * (basis @ self.standardized_error_quantiles_)

        values = self._inverse_transform(nodes)
        point = values @ QUADRATURE_WEIGHTS if self.loss == "mse" else values[:, len(_POSITIVE_NODES)]
        quantiles = self._inverse_transform(interpolate_quantiles(ndtr(NORMAL_SCORE_NODES), nodes, levels))
        # Format 2 widened the 80 % interval where necessary to contain the point prediction.
        quantiles = np.where(np.less_equal(levels, 0.1), np.minimum(quantiles, point[:, None]), quantiles)
        quantiles = np.where(np.greater_equal(levels, 0.9), np.maximum(quantiles, point[:, None]), quantiles)
        return point, quantiles


def decode_model(document: Document) -> RegressionModel:
    """Build the model of a format 2 document."""
    model: RegressionModel
    if (stored := document["correction"]) is None:
        model = decode_shared_fields(QuantileModel, document)
    else:
        model = decode_shared_fields(Format2Model, document)
        posterior = stored["outlook"]
        model.transform_scale_ = stored["transform"]["knee"]
        model.upper_bound_ = stored["transform"]["ceiling"]
        model.climatology_ = HarmonicClimatology(stored["usual"]["coefficients"])
        model.regressor_weight_ = stored["trust"]
        model.posterior_ = PosteriorGrid(posterior["sols"], posterior["mean"], posterior["deviation"])
        model.hourly_residual_scale_ = stored["errors"]["size"]
        model.level_knots_ = stored["errors"]["levels"]
        model.std_factors_ = stored["errors"]["level_widths"]
        model.standardized_error_quantiles_ = stored["errors"]["shapes"]
    if model.regressor == "vsn":
        # Release 0.2.0 predicted from the lookup table even where it is inaccurate.
        for member in model.ensemble_.members:
            for parameters in member.parameters:
                parameters["max_table_error"] = np.array(np.inf)
    model.preprocessor_ = _decode_preprocessor(document["inputs"])
    if document["yardstick"]:
        model.baseline_ = _decode_baseline(document["yardstick"], model)
    return model


def _decode_preprocessor(stored: Document) -> FeaturePreprocessor:
    return FeaturePreprocessor(
        low=stored["low"],
        high=stored["high"],
        std=stored["deviation"],
        valid_low=stored["possible"][0],
        valid_high=stored["possible"][1],
        climatology=HarmonicClimatology(stored["usual"]["coefficients"]),
        hour_novelty=stored["strangeness"][0],
        season_novelty=stored["strangeness"][1],
        permutation_sensitivity=stored["effect"],
        imputation_sensitivity=stored["reliance"],
        novel_hour_std=float(stored["swings"][0]),
        novel_season_std=float(stored["swings"][1]),
    )


def _decode_baseline(stored: Document, model: RegressionModel) -> ClimatologyBaseline:
    baseline = ClimatologyBaseline(model.target)
    baseline.log_offset_ = float(stored["shift"])
    baseline.coefficients_ = stored["coefficients"]
    baseline.mean_offsets_ = stored["moves"][:, 0]
    baseline.error_levels_ = np.array([0.1, 0.9])
    baseline.error_quantiles_ = stored["moves"][:, 1:]
    baseline.upper_bound_ = np.inf
    baseline.mission_ = model.mission_
    baseline.is_hourly_ = model.is_hourly_
    baseline.is_simulated_ = model.is_simulated_
    baseline.training_sols_ = model.training_sols_
    return baseline
