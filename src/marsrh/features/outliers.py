"""Winsorisation of isolated extreme values, so that they do not affect a fit. No table is changed."""

import numpy as np

# The trimmed range omits this fraction of a column's values at each end, and at least this count.
TRIM_FRACTION = 0.002
MIN_TRIM_COUNT = 2


def compute_inlier_range(values: np.ndarray) -> tuple[float, float]:
    """Compute the range of one variable without its outliers.

    An outlier lies beyond the trimmed range by more than that range's width, which is Tukey's fence with
    a wider core. If the trimmed range is a single value, as for a rare event, nothing is an outlier.

    Parameters
    ----------
    values : ndarray of shape (row_count,)
        NaN is ignored. At least one value must be a number.

    Returns
    -------
    low, high : float
    """
    values = values[~np.isnan(values)]
    trim_count = max(MIN_TRIM_COUNT, int(TRIM_FRACTION * len(values)))
    if len(values) >= 10 * trim_count:
        ranks = [trim_count, len(values) - 1 - trim_count]
        lower, upper = np.partition(values, ranks)[ranks]
        if width := upper - lower:
            values = values[(values >= lower - width) & (values <= upper + width)]
    return values.min(), values.max()


def clip_outliers(x: np.ndarray) -> np.ndarray:
    """Return `x`, of shape (row_count, feature_count), with each column clipped to its inlier range."""
    low, high = np.transpose([compute_inlier_range(column) for column in x.T])
    return x.clip(low, high)
