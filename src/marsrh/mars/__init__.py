"""Missions, Mars time, the sun and water: pure functions on arrays. Those of water are public."""

from .ground import brine_possible, frost_margin, ground_humidity, water_activity
from .humidity import (
    frost_point,
    liquid_saturation_pressure,
    mixing_ratio,
    relative_humidity,
    saturation_pressure,
    vapour_pressure,
)

__all__ = [
    "brine_possible",
    "frost_margin",
    "frost_point",
    "ground_humidity",
    "liquid_saturation_pressure",
    "mixing_ratio",
    "relative_humidity",
    "saturation_pressure",
    "vapour_pressure",
    "water_activity",
]
