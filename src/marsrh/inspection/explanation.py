"""What a VSN uses: selection weights, importance and local effects, by group and by feature."""

from dataclasses import dataclass, fields
from functools import partial

import numpy as np
import pandas as pd

from ..data.cleaning import CleanTable, TableLike, clean_table
from ..data.columns import SOLAR_FEATURES
from ..data.sampling import sample_row_indices
from ..data.splits import assign_blocks
from ..evaluation.breakdown import assign_hours, assign_levels, assign_seasons
from ..exceptions import InputError
from ..features.perturbation import PredictFunction
from ..models.kriging import KrigingModel
from ..models.regression import RegressionModel
from ..models.transform import BoundedTransform
from ..parallel import limit_blas_threads
from ..regressors.ensemble import Ensemble
from .groups import build_feature_masks, group_features
from .local_effects import compute_ale
from .loco import build_design_matrix, compute_loco_importance, remove_interannual_trend
from .permutation import compute_permutation_importance
from .selection_weights import average_weights_by_level, get_selection_weights

MAX_PERTURBED_ROWS = 1_000  # for permutation importance and local effects
MAX_LOCO_ROWS = 4_000
MAX_WEIGHT_SPREAD_ROWS = 2_000
TOP_PREDICTION_ROWS = 100  # added to that sample, so that rare levels have a spread too
LOCO_FOLD_COUNT = 5
MAX_LOCAL_EFFECT_FEATURES = 4
HOURS_PER_BIN = 3

type Groupings = dict[str, pd.Categorical]


@dataclass(frozen=True)
class Explanation:
    """The result of `explain_model`. Each attribute is the artifact of that name in docs/explanations.md."""

    importance_by_group: pd.DataFrame
    importance: pd.DataFrame
    weights_by_group: pd.DataFrame
    weights_by_time: pd.DataFrame
    responses: pd.DataFrame
    target: str
    is_simulated: bool

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The DataFrames by name."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, pd.DataFrame)}


@limit_blas_threads()
def explain_model(
    model: RegressionModel,
    table: TableLike,
    predictions: pd.DataFrame | None = None,
    training: TableLike | None = None,
) -> Explanation:
    """Compute the selection weights, feature importance and local effects of a fitted VSN.

    Parameters
    ----------
    model : KrigingModel or QuantileModel
        A fitted model with `regressor="vsn"`.
    table : DataFrame
        The rows to explain, preferably held out. Rows without a target are ignored.
    predictions : DataFrame, optional
        The model's predictions of the measured rows in time order, if they are already computed.
    training : DataFrame, optional
        The rows that define the feature groups and the importance `without`. By default, `table`.

    Returns
    -------
    Explanation
        With the DataFrames `importance_by_group`, `importance`, `weights_by_group`, `weights_by_time` and
        `responses`.
    """
    if getattr(model, "regressor", None) != "vsn":
        raise InputError(f"model must have regressor='vsn', whose weights are explained, got {model!r}.")
    table = _get_measured_rows(table, model.target, "table")
    training = table if training is None else _get_measured_rows(training, model.target, "training")
    if predictions is None:
        predictions = model.predict(table, impute_missing=True)
    if len(predictions) != len(table):
        raise InputError(f"predictions has {len(predictions):,} rows, but table has {len(table):,} measured.")

    features = model.features_
    groups = group_features(model.parse_rows(training)[features])
    feature_sets = {("group", name): members for name, members in groups.items()}
    feature_sets |= {("feature", name): [name] for name in features}
    set_index = pd.MultiIndex.from_tuples(list(feature_sets), names=["kind", "name"])
    masks = pd.DataFrame(build_feature_masks(feature_sets.values(), features), set_index, features)

    by_bin = _summarize_weights(model, table, predictions, masks)
    by_bin = by_bin.join(_summarize_loco_importance(model, training, masks))
    overall = by_bin.loc["all"].droplevel("bin").drop(columns="rows")

    sample = table[sample_row_indices(table.time, MAX_PERTURBED_ROWS)]
    x = model.get_feature_matrix(sample)
    members = _build_member_predictors(model, sample)
    increases = [
        compute_permutation_importance(predict, x, sample.y, masks.to_numpy()) for predict in members
    ]
    by_member = pd.DataFrame(increases, columns=set_index)
    overall = overall.assign(permutation=by_member.mean(), permutation_spread=by_member.std())
    overall = overall.sort_values("weight", ascending=False, kind="stable")
    by_group = overall.loc["group"].rename_axis("group")
    by_feature = overall.loc["feature"].rename_axis("feature")

    # A solar feature cannot vary without the others of its group.
    ranked = [name for name in by_feature.index if name not in SOLAR_FEATURES] or list(by_feature.index)
    curves = {
        name: compute_ale(members, x, features.index(name)) for name in ranked[:MAX_LOCAL_EFFECT_FEATURES]
    }
    group_by_feature = {feature: name for name, members in groups.items() for feature in members}
    return Explanation(
        importance_by_group=by_group.assign(features=pd.Series(groups).str.join(", ")),
        importance=by_feature.assign(group=pd.Series(group_by_feature)),
        weights_by_group=average_weights_by_level(predictions, model.target),
        weights_by_time=by_bin.drop(index="all", level="by").reset_index(),
        responses=pd.concat(curves, names=["feature"]).reset_index(0).reset_index(drop=True),
        target=model.target,
        is_simulated=table.is_simulated or model.is_simulated_,
    )


def _get_measured_rows(table: TableLike, target: str, parameter: str) -> CleanTable:
    measured = clean_table(table, target=target, source=parameter).measured
    if not len(measured):
        raise InputError(f"{parameter} has no row with a value of '{target}'.")
    return measured


def _build_member_predictors(model: RegressionModel, table: CleanTable) -> list[PredictFunction]:
    """For each member, the function that predicts the target from stacked copies of the rows of `table`."""
    convert_output: PredictFunction
    if isinstance(model, KrigingModel):  # the regressor alone, because its weight in the model may be 0
        convert_output = model.residual_model_.transform.inverse_transform
    else:
        convert_output = model.build_output_function(table)

    def predict(member: Ensemble, x: np.ndarray) -> np.ndarray:
        return convert_output(member.predict_point(x).reshape(-1, len(table))).ravel()

    return [partial(predict, member) for member in model.ensemble_.split_members()]


def _summarize_weights(
    model: RegressionModel, table: CleanTable, predictions: pd.DataFrame, masks: pd.DataFrame
) -> pd.DataFrame:
    """Mean weight over all rows in each bin, and its standard deviation across members on a sample."""
    point = predictions["prediction"].to_numpy(float)
    groupings = _assign_time_bins(table) | {"predicted": assign_levels(point, point, model.target)}
    weights = get_selection_weights(predictions)[masks.columns].to_numpy(float)
    summary = _average_by_bin(weights @ masks.to_numpy().T, groupings, masks.index)

    indices = sample_row_indices(table.time, MAX_WEIGHT_SPREAD_ROWS)
    indices = np.union1d(indices, np.argsort(point)[-TOP_PREDICTION_ROWS:])
    x = model.get_feature_matrix(table[indices])
    sample_groupings = _select_rows(groupings, indices)
    member_means = []
    for member in model.ensemble_.split_members():
        member_weights = member.predict(x).selection_weights @ masks.to_numpy(float).T
        member_means.append(_average_by_bin(member_weights, sample_groupings, masks.index)["mean"])
    spread = pd.concat(member_means, axis=1).std(axis=1)
    return summary.rename(columns={"mean": "weight"}).assign(weight_spread=spread)


def _summarize_loco_importance(
    model: RegressionModel, table: CleanTable, masks: pd.DataFrame
) -> pd.DataFrame:
    """Mean error increase in each bin, and its standard error across folds."""
    sample = table[sample_row_indices(table.time, MAX_LOCO_ROWS)]
    design = build_design_matrix(model.get_feature_matrix(sample))
    transform = BoundedTransform.fit(sample.time, sample.y, sample.target)
    y = remove_interannual_trend(design, transform.transform(sample.y), sample.time)
    folds = assign_blocks(sample.sol, np.arange(1, LOCO_FOLD_COUNT) / LOCO_FOLD_COUNT)
    increase = compute_loco_importance(design, y, folds, masks.to_numpy())
    groupings = _assign_time_bins(sample)
    fold_means = [
        _average_by_bin(increase[folds == fold], _select_rows(groupings, folds == fold), masks.index)["mean"]
        for fold in np.unique(folds)
    ]
    summary = _average_by_bin(increase, groupings, masks.index)["mean"].to_frame("without")
    return summary.assign(without_spread=pd.concat(fold_means, axis=1).sem(axis=1))


def _assign_time_bins(table: CleanTable) -> Groupings:
    groupings = {"all": pd.Categorical.from_codes(np.zeros(len(table), int), ["all"])}
    if table.is_hourly:
        groupings["hour"] = assign_hours(table.rows, HOURS_PER_BIN)
    return groupings | {"season": assign_seasons(table.rows)}


def _select_rows(groupings: Groupings, selection: np.ndarray) -> Groupings:
    return {by: bins[selection] for by, bins in groupings.items()}


def _average_by_bin(values: np.ndarray, groupings: Groupings, set_index: pd.Index) -> pd.DataFrame:
    """Return `rows` and `mean` of `values`, (rows, sets), indexed by `by`, `bin`, `kind` and `name`."""
    keys = []
    row_counts = []
    means = []
    for by, bins in groupings.items():
        for code in np.unique(bins.codes):
            in_bin = values[bins.codes == code]
            keys += [(by, bins.categories[code], *name) for name in set_index]
            row_counts.append(len(in_bin))
            means.append(in_bin.mean(axis=0))
    index = pd.MultiIndex.from_tuples(keys, names=["by", "bin", *set_index.names])
    return pd.DataFrame({"rows": np.repeat(row_counts, len(set_index)), "mean": np.concatenate(means)}, index)
