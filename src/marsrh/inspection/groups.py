"""Groups of correlated features. A model can substitute one for another, so importance is read by group."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage

from ..data.columns import DIURNAL_FEATURES, SEASONAL_FEATURES, SOLAR_FEATURES

MIN_GROUP_CORRELATION = 0.7  # half of the variance is shared
MAX_CORRELATION_ROWS = 5_000
MAX_NAMED_FEATURES = 3  # in the name of a group


def group_features(features: pd.DataFrame) -> dict[str, list[str]]:
    """Group features into season, time of day, and clusters of the others.

    Parameters
    ----------
    features : DataFrame
        One column for each feature. NaN is allowed.

    Returns
    -------
    dict of str to list of str
        The features of each group. Clusters have a mean absolute rank correlation of 0.7 or more.
    """
    groups = {
        "season": [name for name in features if name in SEASONAL_FEATURES],
        "time of day": [name for name in features if name in DIURNAL_FEATURES],
    }
    sample = features.sample(min(len(features), MAX_CORRELATION_ROWS), random_state=0)
    sample = sample.drop(columns=list(SOLAR_FEATURES), errors="ignore")
    for _, cluster in sample.columns.to_series().groupby(_cluster_columns(sample), sort=False):
        name = " + ".join(cluster[:MAX_NAMED_FEATURES])
        if len(cluster) > MAX_NAMED_FEATURES:
            name += f" + {len(cluster) - MAX_NAMED_FEATURES} more"
        groups[f"column {name}" if name in groups else name] = list(cluster)
    return {name: members for name, members in groups.items() if members}


def build_feature_masks(feature_sets: Iterable[Sequence[str]], features: Sequence[str]) -> np.ndarray:
    """Return a Boolean array of shape (set_count, feature_count): whether each feature is in each set."""
    return np.array([np.isin(features, feature_set) for feature_set in feature_sets])


def _cluster_columns(columns: pd.DataFrame) -> np.ndarray:
    """Label the columns by average linkage of their absolute Spearman correlation."""
    column_count = columns.shape[1]
    if column_count < 2:
        return np.arange(column_count)
    ranks = columns.rank()
    standardized = ((ranks - ranks.mean()) / ranks.std()).fillna(0).to_numpy()
    correlation = standardized.T @ standardized / max(1, len(standardized) - 1)
    distance = 1 - np.abs(correlation[np.triu_indices(column_count, 1)])
    return fcluster(linkage(distance.clip(0), "average"), 1 - MIN_GROUP_CORRELATION, "distance")
