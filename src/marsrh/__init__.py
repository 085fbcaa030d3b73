"""Relative humidity on Mars, learned from climate variables. Each name is imported on first use."""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

_NAMES_BY_MODULE = {
    "exceptions": ("InputError", "DownloadError", "TrackingError", "ConvergenceError"),
    "data.validation": ("validate_table",),
    "data.time_grid": ("add_time_grid",),
    "io.reading": ("read_table",),
    "io.writing": ("write_table",),
    "sources.preparation": ("prepare_table",),
    "features.selection": ("select_features",),
    "regressors.estimator": ("VSNRegressor",),
    "models.kriging": ("KrigingModel",),
    "models.quantile": ("QuantileModel",),
    "models.baselines": ("ClimatologyBaseline",),
    "serialization.storage": ("save_model", "load_model"),
    "analysis.gap_filling": ("fill_gaps",),
    "analysis.summary": ("summarize_table",),
    "analysis.trend": ("estimate_trend",),
    "analysis.forecast": ("compute_forecast",),
    "evaluation.metrics": ("compute_metrics",),
    "evaluation.comparison": ("compare_models",),
    "evaluation.backtest": ("run_backtest",),
    "evaluation.gap_validation": ("cross_validate_gaps",),
    "inspection.explanation": ("explain_model",),
    "commands.api": (
        *("prepare", "select", "train", "tune", "backtest"),
        *("evaluate", "predict", "fill", "summary", "forecast"),
    ),
}
_MODULE_BY_NAME = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
_SUBPACKAGES = ("mars", "plotting")
__all__ = [*_MODULE_BY_NAME, *_SUBPACKAGES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f".{name}", __name__)
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'marsrh' has no attribute '{name}'")
    return getattr(import_module(f".{_MODULE_BY_NAME[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
