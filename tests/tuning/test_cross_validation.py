import numpy as np
import pandas as pd
import pytest

from marsrh import InputError, KrigingModel, QuantileModel
from marsrh.data.splits import assign_folds
from marsrh.evaluation.holdout import run_holdout
from marsrh.sources.simulator import simulate
from marsrh.tuning.cross_validation import build_tuning_data, score_fold, select_tuning_rows, split_fold


@pytest.mark.parametrize("seed", range(5))
def test_split_fold_scores_each_row_once_and_gives_each_sol_one_role(seed):
    sol = np.sort(np.random.default_rng(seed).integers(40, size=300))
    splits = [split_fold(assign_folds(sol, 5), fold) for fold in range(5)]
    assert np.concatenate([scored for *_, scored in splits]).tolist() == list(range(300))
    for split in splits:
        assert sorted(value for indices in split for value in set(sol[indices])) == sorted(set(sol))


def test_score_fold_is_the_held_out_mse_of_least_squares(linear_table):
    model = QuantileModel("linear", features=["t"], balance=False)
    data = build_tuning_data(model, *select_tuning_rows(model, linear_table))
    train = linear_table.query("sol < 8 or 24 <= sol < 40")
    scored = linear_table.query("16 <= sol < 24")
    errors = np.polyval(np.polyfit(train["t"], train["rh"], 1), scored["t"]) - scored["rh"]
    assert score_fold(data, model, 2).mse == pytest.approx(np.mean(errors**2), rel=1e-3)


@pytest.mark.parametrize("features", [["t"], None])
def test_select_tuning_rows_ignores_test_rows(linear_table, features):
    is_test = linear_table["sol"] >= 40
    changed = linear_table.assign(rh=linear_table["rh"].mask(is_test, 60 - linear_table["rh"]))
    changed["t"] = changed["t"].mask(is_test)
    model = KrigingModel("linear", features=features)
    rows, selected = select_tuning_rows(model, linear_table)
    changed_rows, changed_selected = select_tuning_rows(model, changed)
    pd.testing.assert_frame_equal(rows.rows, changed_rows.rows)
    assert selected == changed_selected
    assert rows.sol.max() == 39


def test_select_tuning_rows_selects_the_features_that_train_uses():
    table = simulate(samples=2000).iloc[::2]
    _, features = select_tuning_rows(KrigingModel("linear"), table)
    assert features == run_holdout({"linear": KrigingModel("linear")}, table).selection.names


def test_build_tuning_data_assigns_folds_to_the_sampled_rows(linear_table, monkeypatch):
    monkeypatch.setattr("marsrh.models.kriging.MAX_TRAINING_ROWS", 200)
    model = KrigingModel("linear", features=["t"])
    data = build_tuning_data(model, *select_tuning_rows(model, linear_table))
    assert len(data.folds) == len(data.problem.y) < 400


def test_build_tuning_data_raises_on_too_few_sols(linear_table):
    model = KrigingModel("linear", features=["t"])
    with pytest.raises(InputError, match="5"):
        build_tuning_data(model, *select_tuning_rows(model, linear_table.head(50)))
