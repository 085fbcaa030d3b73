"""The selection weights of a VSN, as `predict` returns them."""

import pandas as pd

from ..evaluation.breakdown import assign_levels

WEIGHT_PREFIX = "weight_"


def get_selection_weights(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the columns `weight_<feature>` under the features' names. Other regressors have none."""
    columns = [name for name in predictions if str(name).startswith(WEIGHT_PREFIX)]
    return predictions[columns].rename(columns=lambda name: name.removeprefix(WEIGHT_PREFIX))


def average_weights_by_level(predictions: pd.DataFrame, target: str) -> pd.DataFrame:
    """Return `rows` and the mean of each `weight_<feature>`, indexed by `group`, the predicted level."""
    point = predictions["prediction"].to_numpy(float)
    weights = get_selection_weights(predictions).add_prefix(WEIGHT_PREFIX)
    by_level = weights.groupby(assign_levels(point, point, target), observed=True)
    means = by_level.mean()
    means.insert(0, "rows", by_level.size())
    return means.set_axis(pd.Index(means.index.astype(str), name="group"))
