"""The bounded, variance-stabilising transform of the target."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from ..data.quality import is_in_other_unit
from ..data.variables import VARIABLES, get_bounds
from .hour_basis import get_hours

LEVEL_GROUP_COUNT = 10
OFFSET_GRID = np.geomspace(0.01, 100, 17)  # in multiples of the target's 90th percentile above its bound


@dataclass(frozen=True)
class BoundedTransform:
    """z = log(y - low + low_offset) - log(high - y + high_offset), a logit that is finite at the bounds.

    Without an upper bound it is a logarithm, and without a lower one the identity. Large offsets make it
    linear. Values beyond the bounds, such as sensor noise below zero, are taken at the bound.
    """

    low: float
    high: float
    low_offset: float = 1.0
    high_offset: float = 1.0

    @classmethod
    def fit(cls, time: np.ndarray, y: np.ndarray, target: str) -> Self:
        """Choose the offsets that make the changes between rows of one hour equally large at all levels."""
        low, high = _get_target_bounds(y, target)
        if np.isinf(low):
            return cls(low, high)
        y = y.clip(low)
        offsets = OFFSET_GRID * (np.quantile(y - low, 0.9) or np.max(y - low) or 1)
        levels, changes = _compute_changes_by_level(time, y)
        if len(levels) < 3:  # too few to determine a curve, as for a flag
            return cls(low, high, offsets[-1], offsets[-1])
        slopes = 1 / (levels - low + offsets[:, None, None]) + 1 / (high - levels + offsets[:, None])
        unevenness = np.log(slopes * changes).var(axis=-1)
        low_index, high_index = np.unravel_index(unevenness.argmin(), unevenness.shape)
        return cls(low, high, float(offsets[low_index]), float(offsets[high_index]))

    def transform(self, y: np.ndarray) -> np.ndarray:
        y = y.clip(self.low, self.high)
        if np.isinf(self.low):
            return y
        z = np.log(y - self.low + self.low_offset)
        return z if np.isinf(self.high) else z - np.log(self.high - y + self.high_offset)

    def inverse_transform(self, z: np.ndarray) -> np.ndarray:
        if np.isinf(self.low):
            return z.clip(max=self.high)
        width = self.high - self.low + self.low_offset + self.high_offset
        y = np.exp(z) if np.isinf(width) else width * expit(z)
        y += self.low - self.low_offset
        return y.clip(self.low, self.high, out=y)


def _get_target_bounds(y: np.ndarray, target: str) -> tuple[float, float]:
    """The registry's bounds. An unknown column is bounded at 0 if it is never negative."""
    low, high = get_bounds(target)
    is_unknown = np.isinf(low) and target not in VARIABLES
    if is_unknown or is_in_other_unit(y, target):
        return 0.0 if y.min() >= 0 else -np.inf, np.inf
    return float(low), float(max(high, y.max()))


def _compute_changes_by_level(time: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(2, groups): the median level and the winsorised mean change of successive rows of one hour."""
    hours = get_hours(time)
    order = np.lexsort((time, hours))
    pairs = np.column_stack([y[order][1:], y[order][:-1]])[np.diff(hours[order]) == 0]
    summaries = []
    for group in np.array_split(pairs[np.argsort(pairs.sum(axis=1), kind="stable")], LEVEL_GROUP_COUNT):
        changes = np.abs(group[:, 0] - group[:, 1])
        if len(group) and (limit := np.quantile(changes, 0.9, method="lower")):
            summaries.append((np.median(group), changes.clip(max=limit).mean()))
    return np.reshape(summaries, (-1, 2)).T
