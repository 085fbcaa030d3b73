"""Explanations of a simulated table whose drivers are known."""

import numpy as np
import pandas as pd
import pytest

from marsrh import InputError, KrigingModel, QuantileModel
from marsrh.inspection.explanation import explain_model

DRIVER_GROUPS = ["strong + duplicate", "left", "right", "weak"]
NOISE_GROUPS = ["season", "noise"]
FEATURES = ["strong", "duplicate", "left", "right", "weak", "noise", "ls_sin", "ls_cos"]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.uniform(-1, 1, (4000, 6)), columns=FEATURES[:6])
    x["duplicate"] = x["strong"] + 0.1 * x["duplicate"]
    rh = 45 + 20 * np.sin(2 * x["strong"]) + 16 * x["left"] * x["right"] + 5 * x["weak"]
    table = x.assign(sol=np.arange(4000), rh=rh + rng.normal(size=4000), simulated=True)
    table.loc[::50, "noise"] = np.nan
    return table


@pytest.fixture(scope="module")
def models(table):
    """One VSN for each of two seeds."""
    parameters = {"features": FEATURES, "hyperparameters": {"max_epochs": 12}}
    return [KrigingModel(random_state=seed, **parameters).fit(table[:3200]) for seed in range(2)]


@pytest.fixture(scope="module")
def explanations(models, table):
    return [explain_model(model, table[3200:], training=table[:2400]) for model in models]


@pytest.mark.parametrize("measure", ["weight", "permutation", "without"])
def test_explain_model_ranks_drivers_above_noise(explanations, measure):
    for explanation in explanations:
        importance = explanation.importance_by_group[measure]
        assert importance.idxmax() == "strong + duplicate"
        assert importance[DRIVER_GROUPS].min() > importance[NOISE_GROUPS].max()


def test_explain_model_gives_every_measure_a_spread(explanations):
    assert (explanations[0].importance_by_group.filter(like="_spread") > 0).all(axis=None)
    assert (explanations[0].responses["spread"] > 0).all()


def test_explain_model_weights_agree_across_seeds(explanations):
    first, second = (explanation.importance_by_group["weight"] for explanation in explanations)
    assert 0 < (first - second).abs().max() < 0.05


def test_explain_model_loco_importance_is_independent_of_seed(explanations):
    first, second = (explanation.importance_by_group["without"] for explanation in explanations)
    assert first.to_dict() == second.to_dict()


def test_explain_model_group_weight_is_sum_of_feature_weights(explanations):
    sums = explanations[0].importance.groupby("group")["weight"].sum()
    assert sums.to_dict() == pytest.approx(explanations[0].importance_by_group["weight"].to_dict())


def test_explain_model_weights_sum_to_one_in_every_bin(explanations):
    sums = explanations[0].weights_by_time.groupby(["by", "bin", "kind"])["weight"].sum()
    assert sums.to_numpy() == pytest.approx(1, abs=1e-5)


def test_explain_model_seasonal_weights_average_to_overall_weight(explanations):
    seasons = explanations[0].weights_by_time.query("by == 'season' and kind == 'group' and name == 'weak'")
    expected = explanations[0].importance_by_group["weight"]["weak"]
    assert np.average(seasons["weight"], weights=seasons["rows"]) == pytest.approx(expected)


def test_explain_model_importance_matches_analytic_value(explanations):
    weak_variance = 5**2 / 3
    total_variance = 400 * (0.5 - np.sin(4) / 8) + 16**2 / 9 + weak_variance + 1
    importance = explanations[0].importance.loc["weak"]
    assert importance["permutation"] == pytest.approx(2 * weak_variance, rel=0.2)
    assert importance["without"] == pytest.approx(100 * weak_variance / total_variance, rel=0.2)


def test_explain_model_loco_importance_is_small_for_replaceable_feature(explanations):
    group_importance = explanations[0].importance_by_group["without"]["strong + duplicate"]
    assert explanations[0].importance["without"]["strong"] < 0.05 * group_importance


def test_explain_model_computes_local_effects_of_four_leading_features(explanations):
    assert list(explanations[0].responses["feature"].unique()) == list(explanations[0].importance.index[:4])


def test_explain_model_accepts_single_row(models, table):
    explanation = explain_model(models[0], table[3200:3201])
    assert explanation.importance["weight"].sum() == pytest.approx(1, abs=1e-5)


def test_explain_model_raises_on_other_regressor(table):
    with pytest.raises(InputError, match="regressor='vsn'"):
        explain_model(QuantileModel("linear"), table)


def test_explain_model_raises_on_predictions_of_other_rows(models, table):
    with pytest.raises(InputError, match="predictions has 5 rows, but table has 9"):
        explain_model(models[0], table[:9], models[0].predict(table[:5]))
