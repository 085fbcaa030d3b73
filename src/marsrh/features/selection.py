"""Feature selection: exclusion rules, mutual information, clusters of near-duplicates, then pruning."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial import KDTree
from scipy.special import digamma

from ..data.cleaning import CleanTable, TableLike, clean_table
from ..data.columns import SEASONAL_FEATURES, SOLAR_FEATURES, list_candidate_features
from ..data.sampling import sample_row_indices
from ..data.splits import split_holdout
from ..data.variables import VARIABLES
from ..exceptions import InputError
from ..parallel import map_parallel
from .harmonics import has_seasonal_cycle
from .leakage import find_leaking_features

logger = logging.getLogger(__name__)

NEIGHBOR_COUNT = 9  # Abdelmoneim et al. (2024)
MIN_CLUSTER_CORRELATION = 0.98  # Abdelmoneim et al. (2024)
MAX_SELECTION_ROWS = 50_000  # more than the paper trained on
MAX_MISSING_FRACTION = 0.2  # of the training rows
MAX_LATER_MISSING_FRACTION = 0.5  # of the rows to predict
MAX_FEATURE_COUNT = 10  # after pruning, in addition to the solar features
MAX_PRUNING_CELLS = 400_000
MIN_PRUNING_ROWS = 2_000
PRUNING_ROUND_COUNT = 40
PRUNING_PARAMETERS = {
    "eta": 0.3,
    "max_depth": 5,
    "colsample_bynode": 0.5,
    "min_child_weight": 10,
    "max_bin": 32,
    "nthread": 1,
}
CONSTANT_REASON = "constant"
SHORT_RECORD_REASON = "only a clock in a record of under a year"
RMS_REASON = "day-to-day RMS"


@dataclass(frozen=True)
class FeatureSelection:
    """The features of a model, and the evidence for them.

    Attributes
    ----------
    names : list of str
        The selected features, in descending order of mutual information.
    scores : DataFrame or None
        The table of `select_features`. None if the caller named the features.
    pruning : DataFrame or None
        By feature: its `share` of a small booster's gain, whether it is `kept`, and `cut`, the smallest
        share of a kept non-solar feature. None if no pruning was needed.
    excluded : dict of str to str
        The reason for each column that was excluded for leakage or missing values.
    """

    names: list[str]
    scores: pd.DataFrame | None = None
    pruning: pd.DataFrame | None = None
    excluded: dict[str, str] = field(default_factory=dict)

    def format_exclusions(self) -> str:
        """Format `excluded` as "a, b (reason); c (reason)". The text is empty if nothing is excluded."""
        names_by_reason: dict[str, list[str]] = {}
        for name, reason in self.excluded.items():
            names_by_reason.setdefault(reason, []).append(name)
        return "; ".join(f"{', '.join(names)} ({reason})" for reason, names in names_by_reason.items())


def select_features(table: TableLike, *, target: str = "rh", threshold: float = 0.5) -> pd.DataFrame:
    """Rank the candidate features by mutual information with the target, on the training rows.

    Parameters
    ----------
    table : DataFrame
        Measurements and candidate features. The first 60 % of the measured rows are scored.
    target : str, default "rh"
        The column to predict.
    threshold : float, default 0.5
        The minimum `score` of a kept feature, from 0 to 1.

    Returns
    -------
    DataFrame
        Indexed by `feature`, best first: `information` (nats), `score` (relative to the best), `cluster`
        (shared by near-duplicates), `kept`, and the `reason` why a feature is not kept.
    """
    holdout = split_holdout(clean_table(table, target=target))
    later = [holdout.validation.rows]
    selection = select_model_features(holdout.train, threshold=threshold, prune=False, later=later)
    assert selection.scores is not None
    return selection.scores


def select_model_features(
    train: CleanTable,
    *,
    names: Sequence[str] | None = None,
    threshold: float,
    prune: bool,
    later: Sequence[pd.DataFrame] = (),
) -> FeatureSelection:
    """Select a model's features. The result depends on neither the random state nor the regressor.

    Parameters
    ----------
    train : CleanTable
        The training rows. Rows without a target are ignored.
    names : sequence of str, optional
        Features to validate and use instead of selecting, in any letter case.
    threshold : float
        The minimum normalised mutual information of a kept feature, from 0 to 1.
    prune : bool
        Whether to keep at most `MAX_FEATURE_COUNT` features in addition to the solar features, and to
        drop the seasonal ones from a record of under a year, where they would extrapolate its weather.
    later : sequence of DataFrame
        Rows to predict, such as validation rows or gaps. A column that is missing in most rows of any
        of them is excluded.

    Returns
    -------
    FeatureSelection
    """
    train = train.measured
    if names:
        return FeatureSelection(_validate_feature_names(train, names))
    if not isinstance(threshold, int | float | np.number) or not 0 <= threshold <= 1:
        raise InputError(f"threshold must be a number from 0 to 1, got {threshold!r}.")

    candidates = sorted(list_candidate_features(train.rows, train.target))
    sample = train[sample_row_indices(train.time, MAX_SELECTION_ROWS)]
    reasons = {name: _get_exclusion_reason(sample.rows[name], later) for name in candidates}
    reasons |= find_leaking_features(train)
    has_other_features = any(not reason and name not in SEASONAL_FEATURES for name, reason in reasons.items())
    if prune and has_other_features and not has_seasonal_cycle(train.time):
        reasons |= {name: SHORT_RECORD_REASON for name in candidates if name in SEASONAL_FEATURES}
    scores = _score_features(sample, reasons, threshold)

    kept = list(scores.index[scores["kept"]])
    pruning = None
    if prune and len(set(kept) - set(SOLAR_FEATURES)) > MAX_FEATURE_COUNT:
        pruning = _prune_features(train, kept)
        kept = [name for name in kept if pruning["kept"][name]]
    routine_reasons = ("", CONSTANT_REASON, RMS_REASON, SHORT_RECORD_REASON)
    excluded = {name: reason for name, reason in reasons.items() if reason not in routine_reasons}
    selection = FeatureSelection(kept, scores, pruning, excluded)
    if excluded:
        logger.warning("Excluded from the features: %s.", selection.format_exclusions())
    return selection


def _validate_feature_names(train: CleanTable, names: Sequence[str]) -> list[str]:
    """Return the distinct `names` as the table spells them."""
    if isinstance(names, str):
        raise InputError(f"features must be a list of column names, got the string {names!r}.")
    columns = [str(name) for name in train.rows.columns]
    spellings = {name.casefold(): name for name in columns}
    resolved = [name if name in columns else spellings.get(str(name).casefold(), name) for name in names]
    candidates = list_candidate_features(train.rows, train.target)
    for name in resolved:
        if name not in columns:
            problem = "is not a column of the table"
        elif train.rows[name].dtype.kind not in "fiu" or train.rows[name].isna().all():
            problem = f"has no numeric values in the {len(train):,} training rows"
        elif name not in candidates:
            problem = f"is a time, the target or an output column for target={train.target!r}"
        else:
            continue
        raise InputError(f"features contains {name!r}, which {problem}. Valid features: {candidates}.")
    return list(dict.fromkeys(resolved))


def _get_exclusion_reason(column: pd.Series, later: Sequence[pd.DataFrame]) -> str:
    """Return why `column` cannot be scored, or an empty string."""
    name = str(column.name)
    if (missing_fraction := column.isna().mean()) > MAX_MISSING_FRACTION:
        return f"missing in {missing_fraction:.0%} of the training rows"
    for rows in () if name in SOLAR_FEATURES else later:
        missing_fraction = rows[name].isna().mean() if name in rows else float(len(rows) > 0)
        if missing_fraction > MAX_LATER_MISSING_FRACTION:
            return f"missing in {missing_fraction:.0%} of the rows to predict"
    if column.min() == column.max():
        return CONSTANT_REASON
    if name in VARIABLES and VARIABLES[name].is_rms:
        return RMS_REASON
    return ""


def _score_features(train: CleanTable, reasons: dict[str, str], threshold: float) -> pd.DataFrame:
    """Build the table of `select_features`. Columns that have a reason are listed but not scored."""
    scores = pd.DataFrame({"reason": list(reasons.values())}, pd.Index(list(reasons), name="feature"))
    usable = scores.index[scores["reason"] == ""]
    information = compute_mutual_information(train.rows[usable].to_numpy(float), train.y)
    if not information.any():
        raise InputError(f"No column holds any information on '{train.target}' in the training rows.")
    scores["information"] = pd.Series(information, usable)
    scores["score"] = scores["information"] / information.max()
    scores = scores.sort_values("score", ascending=False, kind="stable")
    scores.loc[scores["score"] < threshold, "reason"] = "below the threshold"

    passed = scores.index[scores["reason"] == ""]
    cluster_codes, _ = pd.factorize(cluster_correlated_features(train.rows[passed]))
    cluster = pd.Series(cluster_codes + 1, passed, dtype="Int64")
    representative = passed.to_series().groupby(cluster).transform("first")
    duplicate_of = representative[representative != representative.index]
    scores.loc[duplicate_of.index, "reason"] = "near-duplicate of " + duplicate_of
    scores = scores.assign(cluster=cluster, kept=scores["reason"] == "")
    return scores[["information", "score", "cluster", "kept", "reason"]]


def compute_mutual_information(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Estimate mutual information by the first estimator of Kraskov, Stögbauer and Grassberger (2004).

    Parameters
    ----------
    x : ndarray of shape (row_count, feature_count)
        Each column is scored on the rows where it is not NaN.
    y : ndarray of shape (row_count,)

    Returns
    -------
    ndarray of shape (feature_count,)
        Mutual information with `y`, in nats.
    """
    x_noise, y_noise = np.random.default_rng(0).standard_normal((2, len(y)))
    y = _standardize_with_jitter(y, y_noise)
    order = np.argsort(y)
    y = y[order]

    def score_column(column_index: int) -> float:
        values = x[order, column_index]
        is_known = ~np.isnan(values)
        jittered = _standardize_with_jitter(values[is_known], x_noise[is_known])
        points = np.column_stack([jittered, y[is_known]])
        tree = KDTree(points, leafsize=16, balanced_tree=False, compact_nodes=False)
        points = points[tree.indices]  # queries in tree order have better cache locality
        distances, _ = tree.query(points, k=[NEIGHBOR_COUNT + 1], p=np.inf)
        marginals = sum(digamma(_count_neighbors(axis, distances[:, 0])).mean() for axis in points.T)
        return max(0.0, digamma(len(points)) + digamma(NEIGHBOR_COUNT) - marginals)

    return np.array(map_parallel(score_column, range(x.shape[1])))


def _standardize_with_jitter(values: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Standardise and break ties, because the estimator assumes distinct values."""
    return (values - values.mean()) / values.std() + 1e-9 * noise


def _count_neighbors(values: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """Count the values strictly within each value's radius, itself included, in ascending order of value."""
    order = np.argsort(values)
    values = values[order]
    radius = radius[order]
    # Rounding must not include the neighbour that lies exactly on the radius.
    radius = np.maximum(radius - 2 * np.spacing(np.abs(values) + radius), 0)
    stop = np.searchsorted(values, values + radius, "right")
    return stop - np.searchsorted(values, values - radius, "left")


def cluster_correlated_features(features: pd.DataFrame) -> np.ndarray:
    """Label the columns by complete linkage: within a cluster, every absolute correlation is 0.98 or more."""
    if features.shape[1] == 1:
        return np.ones(1, int)
    if features.isna().any(axis=None):
        correlation = features.corr().fillna(0).to_numpy()  # pairwise deletion, which is slower
    else:
        correlation = np.corrcoef(features, rowvar=False)
    distance = 1 - np.abs(correlation[np.triu_indices_from(correlation, 1)])
    return fcluster(linkage(distance.clip(0), "complete"), 1 - MIN_CLUSTER_CORRELATION, "distance")


def _prune_features(train: CleanTable, names: list[str]) -> pd.DataFrame:
    """Rank the features by their share of a small booster's gain, which includes interactions."""
    import xgboost

    sample = train[sample_row_indices(train.time, max(MIN_PRUNING_ROWS, MAX_PRUNING_CELLS // len(names)))]
    x = sample.rows[names].to_numpy(float)
    y = stabilize_target(sample.y)
    matrix = xgboost.QuantileDMatrix(x, y, max_bin=int(PRUNING_PARAMETERS["max_bin"]), nthread=1)
    booster = xgboost.train(PRUNING_PARAMETERS, matrix, PRUNING_ROUND_COUNT)
    gain_by_id = booster.get_score(importance_type="total_gain")
    gain = np.array([gain_by_id.get(f"f{index}", 0) for index in range(len(names))])
    share = pd.Series(gain / (gain.sum() or 1), pd.Index(names, name="feature"))
    largest = share.drop(list(SOLAR_FEATURES), errors="ignore").nlargest(MAX_FEATURE_COUNT)
    is_kept = share.index.isin([*SOLAR_FEATURES, *largest.index])
    pruning = pd.DataFrame({"share": share, "kept": is_kept, "cut": largest.min()})
    return pruning.sort_values("share", ascending=False, kind="stable")


def stabilize_target(y: np.ndarray) -> np.ndarray:
    """Standardise asinh(`y` / mean), on which neither humid peaks nor the noise of dry hours dominate."""
    z = np.arcsinh(y / (np.abs(y).mean() or 1))
    return (z - z.mean()) / (z.std() or 1)
