"""The reader and the prediction code of format 1, which release 0.1.0 wrote."""

import numpy as np

from ..data.variables import get_bounds
from ..features.harmonics import HarmonicClimatology
from ..features.preprocessing import PHASE_BIN_COUNT, FeaturePreprocessor
from ..models.quantile import QuantileModel
from ..models.quantiles import interpolate_quantiles
from ..models.regression import RegressionModel
from .container import Document
from .legacy import LegacyModel, decode_shared_fields


class Format1Model(LegacyModel):
    """Quantile regression with conformal margins by predicted level, times an interannual factor."""

    is_square_root_: bool  # the regressor and the margins are on the square root of the target
    margin_knots_: np.ndarray  # predicted levels
    lower_margins_: np.ndarray
    upper_margins_: np.ndarray
    factor_sols_: np.ndarray
    factors_: np.ndarray

    def _inverse_transform(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.clip(0) ** 2 if self.is_square_root_ else outputs

    def _compute_distribution(
        self, outputs: np.ndarray, x: np.ndarray, time: np.ndarray, levels: tuple[float, ...]
    ) -> tuple[np.ndarray, np.ndarray]:
        factor = np.interp(time // 1, self.factor_sols_, self.factors_)
        point = self._inverse_transform(outputs[:, 0]) * factor
        if not levels:
            return point, outputs[:, :0]
        center, p10, p90 = outputs.T
        widening = 1.5 - 0.5 * np.exp(-self.preprocessor_.compute_excess(x).max(axis=1))
        below = (center - p10 + np.interp(center, self.margin_knots_, self.lower_margins_)).clip(0)
        above = (p90 - center + np.interp(center, self.margin_knots_, self.upper_margins_)).clip(0)
        known = np.column_stack([center - below * widening, center, center + above * widening])
        values = interpolate_quantiles([0.1, 0.5, 0.9], known, [0.1, 0.9, *levels])
        values = self._inverse_transform(values) * factor[:, None]
        # Format 1 did not bound P10 and P90, so only the extrapolation beyond them is bounded.
        low, high = get_bounds(self.target)
        return point, values[:, 2:].clip(np.minimum(low, values[:, :1]), np.maximum(high, values[:, 1:2]))


def decode_model(document: Document) -> RegressionModel:
    """Build the model of a format 1 document."""
    stored = document["ensemble"]
    model: RegressionModel
    if (calibration := stored["calibration"]) is None:
        model = decode_shared_fields(QuantileModel, document)
    else:
        model = decode_shared_fields(Format1Model, document)
        interannual = stored["level"] or {"sol": np.zeros(1), "factor": np.ones(1)}
        model.is_square_root_ = stored["root"]
        model.margin_knots_ = calibration["level"]
        model.lower_margins_ = calibration["down"]
        model.upper_margins_ = calibration["up"]
        model.factor_sols_ = interannual["sol"]
        model.factors_ = interannual["factor"]
    model.preprocessor_ = _decode_preprocessor(stored["seen"])
    return model


def _decode_preprocessor(stored: Document) -> FeaturePreprocessor:
    """Format 1 imputed the mean, and recorded neither its hours and seasons nor any sensitivities."""
    feature_count = len(stored["mean"])
    return FeaturePreprocessor(
        low=stored["low"],
        high=stored["high"],
        std=stored["deviation"],
        valid_low=np.full(feature_count, -np.inf),
        valid_high=np.full(feature_count, np.inf),
        climatology=HarmonicClimatology(stored["mean"][:, None, None]),
        hour_novelty=np.zeros(PHASE_BIN_COUNT),
        season_novelty=np.zeros(PHASE_BIN_COUNT),
        permutation_sensitivity=np.zeros(feature_count),
        imputation_sensitivity=np.zeros(feature_count),
    )
