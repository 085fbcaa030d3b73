"""Figures of marsrh's tables. Each function is imported on first use.

Every `plot_*` function returns a `matplotlib.figure.Figure`, which displays in a notebook and has `savefig`.
None of them opens a file or changes Matplotlib's global state.
"""

from importlib import import_module
from typing import Any

_NAMES_BY_MODULE: dict[str, tuple[str, ...]] = {
    "measurements": ("plot_measurements",),
    "selection": ("plot_feature_selection", "plot_feature_pruning"),
    "predictions": ("plot_predictions", "plot_sols"),
    "backtest": ("plot_backtest", "plot_reliability", "plot_gap_validation"),
    "record": ("plot_record", "plot_record_map"),
    "summary": ("plot_summary", "plot_trend", "plot_anomaly_map"),
    "forecast": ("plot_forecast",),
    "metrics": ("plot_comparison", "plot_breakdown"),
    "explanation": (
        *("plot_selection_weights", "plot_weights_by_value", "plot_weights_by_time"),
        *("plot_importance", "plot_local_effects"),
    ),
}
_MODULE_BY_NAME = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'marsrh.plotting' has no attribute '{name}'")
    return getattr(import_module(f".{_MODULE_BY_NAME[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
