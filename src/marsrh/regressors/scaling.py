"""Standardisation of features and target, which wraps a regressor and is not part of it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..features.outliers import clip_outliers
from .base import Dataset

CLIP_MARGIN_STD = 1.5  # how far beyond the training range a clipped input may lie


@dataclass(frozen=True)
class Scaler:
    """The mean, standard deviation and range of each training feature, and the target's mean and std."""

    mean: np.ndarray
    std: np.ndarray
    low: np.ndarray
    high: np.ndarray
    clip_inputs: bool
    target_mean: float
    target_std: float

    @classmethod
    def fit(cls, train: Dataset, clip_inputs: bool) -> Self:
        """Estimate the statistics. With `clip_inputs`, outliers in the features do not affect them."""
        x = clip_outliers(train.x) if clip_inputs else train.x
        low = x.min(axis=0)
        high = x.max(axis=0)
        std = np.where(high > low, x.std(axis=0), 1)
        return cls(x.mean(axis=0), std, low, high, clip_inputs, train.y.mean(), train.y.std() or 1.0)

    def transform_features(self, x: np.ndarray) -> np.ndarray:
        """Return standardised features as float32."""
        if self.clip_inputs:
            x = np.clip(x, self.low - CLIP_MARGIN_STD * self.std, self.high + CLIP_MARGIN_STD * self.std)
        return ((x - self.mean) / self.std).astype(np.float32)

    def transform_dataset(self, dataset: Dataset) -> Dataset:
        """Return standardised features and target."""
        return Dataset(self.transform_features(dataset.x), (dataset.y - self.target_mean) / self.target_std)

    def inverse_transform_target(self, values: np.ndarray) -> np.ndarray:
        """Return standardised predictions in the target's unit."""
        return values.astype(float) * self.target_std + self.target_mean
