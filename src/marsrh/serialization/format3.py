"""The schema of format 3, which this release writes.

The keys on the left are the format, as are the names of a regressor's parameter arrays. A change to them, or
to what a prediction computes from their values, needs a new format and a reader for this one.
"""

from copy import copy

from ..exceptions import InputError
from ..features.harmonics import HarmonicClimatology
from ..features.preprocessing import FeaturePreprocessor
from ..models.base import Model
from ..models.baselines import ClimatologyBaseline
from ..models.calibration import Calibration
from ..models.gaussian_process import GaussianProcess
from ..models.kriging import KrigingModel
from ..models.location import Location, Series
from ..models.posterior import ResidualModel
from ..models.quantile import QuantileModel
from ..models.regression import RegressionModel
from ..models.residual_distribution import ResidualDistribution
from ..models.transform import BoundedTransform
from ..regressors.ensemble import Ensemble, Member
from ..regressors.scaling import Scaler
from .container import Document
from .schema import Schema

_SCALER = Schema(
    Scaler,
    {
        "feature_mean": "mean",
        "feature_std": "std",
        "feature_min": "low",
        "feature_max": "high",
        "clip_features": "clip_inputs",
        "target_mean": "target_mean",
        "target_std": "target_std",
    },
)
_MEMBER = Schema(Member, {"type": "name", "standardization": ("scaler", _SCALER), "fits": "parameters"})
_ENSEMBLE = Schema(Ensemble, {"type": "name", "members": ("members", _MEMBER), "loss_curves": "history"})
_PREPROCESSOR = Schema(
    FeaturePreprocessor,
    {
        "training_min": "low",
        "training_max": "high",
        "training_std": "std",
        "valid_min": "valid_low",
        "valid_max": "valid_high",
        "imputation": ("climatology", Schema(HarmonicClimatology, {"harmonics_by_hour": "coefficients"})),
        "novelty_by_hour": "hour_novelty",
        "novelty_by_season": "season_novelty",
        "permutation_rms": "permutation_sensitivity",
        "imputation_rms": "imputation_sensitivity",
        "unobserved_hour_std": "novel_hour_std",
        "unobserved_season_std": "novel_season_std",
    },
)
_PROVENANCE = {
    "mission": "mission_",
    "hourly": "is_hourly_",
    "simulated": "is_simulated_",
    "training_sols": "training_sols_",
}
_BASELINE = Schema(
    ClimatologyBaseline,
    {"target": "target"},
    {
        **_PROVENANCE,
        "log_offset": "log_offset_",
        "harmonics_by_hour": "coefficients_",
        "mean_offset_by_hour": "mean_offsets_",
        "error_levels": "error_levels_",
        "error_quantiles_by_hour": "error_quantiles_",
        "upper_bound": "upper_bound_",
    },
)
_REGRESSION_ARGUMENTS = {
    "regressor": "regressor",
    "target": "target",
    "requested_features": "features",
    "loss": "loss",
    "seed": "random_state",
    "selection_threshold": "threshold",
    "balance": "balance",
    "hyperparameters": "hyperparameters",
}
_REGRESSION_ATTRIBUTES: dict[str, str | tuple[str, Schema]] = {
    **_PROVENANCE,
    "features": "features_",
    "preprocessing": ("preprocessor_", _PREPROCESSOR),
    "ensemble": ("ensemble_", _ENSEMBLE),
    "regressor_weight": "regressor_weight_",
    "baseline": ("baseline_", _BASELINE),
}
_TRANSFORM = Schema(
    BoundedTransform,
    {
        "lower_bound": "low",
        "upper_bound": "high",
        "lower_offset": "low_offset",
        "upper_offset": "high_offset",
    },
)
_CALIBRATION = Schema(Calibration, {"in_gaps": "gap_factors", "in_forecasts": "forecast_factors"})
_LOCATION = Schema(
    Location,
    {"regressor_weight": "regressor_weight", "trend_by_hour": "slopes"},
)
_DISTRIBUTION = Schema(
    ResidualDistribution,
    {
        "level_mean_by_hour": "location_means",
        "level_std_by_hour": "location_stds",
        "level_knots": "level_knots",
        "quantiles_by_hour_and_level": "quantiles",
    },
)
_PROCESS = Schema(
    GaussianProcess,
    {
        "length_scale_sols": "length_scales",
        "component_by_term": "components",
        "loadings_by_hour": "loadings",
        "noise_variance_by_hour": "noise_variances",
    },
)
_RESIDUAL_MODEL = Schema(
    ResidualModel,
    {
        "target_transform": ("transform", _TRANSFORM),
        "location": ("location", _LOCATION),
        "residual_distribution": ("distribution", _DISTRIBUTION),
        "gaussian_process": ("process", _PROCESS),
        "std_factor_by_distance": ("calibration", _CALIBRATION),
    },
)
_OBSERVATIONS = Schema(
    Series,
    {
        "time_sols": "time",
        "ls_degrees": "ls",
        "regressor_output": "regressor_output",
        "transformed_target": "z",
    },
)
_SCHEMAS_BY_METHOD = {
    "regression_kriging": Schema(
        KrigingModel,
        _REGRESSION_ARGUMENTS,
        {
            **_REGRESSION_ATTRIBUTES,
            "residuals": ("residual_model_", _RESIDUAL_MODEL),
            "observations": ("observations_", _OBSERVATIONS),
            "smearing_residuals": "smearing_residuals_",
        },
    ),
    "log_climatology": _BASELINE,
    "quantile_regression": Schema(
        QuantileModel, _REGRESSION_ARGUMENTS, {**_REGRESSION_ATTRIBUTES, "target_bounds": "bounds_"}
    ),
}


def encode_model(model: Model) -> Document:
    """Return the document of a fitted model."""
    if isinstance(model, RegressionModel):
        # Defaults are stored as values, because a later release can have others.
        model = copy(model).set_params(
            features=None if model.features is None else list(model.features),
            threshold=model.get_threshold(),
            balance=model.get_balance(),
            hyperparameters=model.get_hyperparameters(),
        )
    for method, schema in _SCHEMAS_BY_METHOD.items():
        if type(model) is schema.cls:
            return {"method": method, **schema.encode(model)}
    class_names = ", ".join(schema.cls.__name__ for schema in _SCHEMAS_BY_METHOD.values())
    raise InputError(f"model is a {type(model).__name__}, and only these can be saved: {class_names}.")


def decode_model(document: Document) -> Model:
    """Build the model of a format 3 document."""
    model = _SCHEMAS_BY_METHOD[document["method"]].decode(document)
    if isinstance(model, RegressionModel):
        model.selection_ = None
    return model
