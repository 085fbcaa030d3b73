import pytest

from marsrh import KrigingModel
from marsrh.tuning.cross_validation import select_tuning_rows
from marsrh.tuning.identity import compute_study_identity
from marsrh.tuning.space import build_search_spaces


def compute_identity(table, sampler="grid", **params):
    model = KrigingModel("xgboost", **{"features": ["t", "ls"]} | params)
    return compute_study_identity(
        *select_tuning_rows(model, table), model, build_search_spaces([model]), sampler
    )


def list_differences(first, second):
    return [aspect for aspect in first if first[aspect] != second[aspect]]


@pytest.mark.parametrize(
    ("aspect", "params"),
    [
        ("seed", {"random_state": 1}),
        ("loss", {"loss": "mae"}),
        ("recipe", {"balance": True}),
        ("space", {"hyperparameters": {"eta": 0.5}}),
        ("sampler", {"sampler": "tpe"}),
        ("features", {"features": ["t", "sza"]}),
    ],
)
def test_identity_depends_on_each_parameter(linear_table, aspect, params):
    assert list_differences(compute_identity(linear_table), compute_identity(linear_table, **params)) == [
        aspect
    ]


def test_identity_depends_on_the_last_validation_cell(linear_table):
    expected = compute_identity(linear_table)
    linear_table.loc[399, "t"] += 1e-9
    assert list_differences(expected, compute_identity(linear_table)) == ["data"]


def test_identity_ignores_test_rows_unused_columns_and_order(linear_table):
    changed = linear_table.assign(other=1.0, t=linear_table["t"].where(linear_table["sol"] < 40))
    assert compute_identity(changed.iloc[::-1, ::-1]) == compute_identity(linear_table)


def test_identity_depends_on_the_mission(linear_table):
    assert compute_identity(linear_table.assign(mission="curiosity")) == compute_identity(linear_table)
    assert compute_identity(linear_table.assign(mission="insight")) != compute_identity(linear_table)
