import numpy as np
import pandas as pd
import pytest

from marsrh import InputError
from marsrh.data.cleaning import clean_table
from marsrh.data.splits import (
    assign_folds,
    generate_rolling_origin_splits,
    has_sufficient_observations,
    split_holdout,
    split_validation,
)


def make_table(sols, rows_per_sol=2):
    sol = np.repeat(sols, rows_per_sol)
    lmst = pd.Series(sol).groupby(sol).cumcount() * 19 % 24 + 0.99
    return clean_table(
        pd.DataFrame({"sol": sol, "lmst": lmst, "rh": 5 + np.arange(len(sol)) % 30}), source="my.csv"
    )


@pytest.mark.parametrize("seed", range(10))
def test_split_holdout_keeps_sols_whole_near_60_20_20(seed):
    table = make_table(np.arange(80), np.random.default_rng(seed).integers(2, 25, 80))
    holdout = split_holdout(table)
    assert holdout.train.sol.max() < holdout.validation.sol.min()
    assert holdout.validation.sol.max() < holdout.test.sol.min()
    assert len(holdout.train) + len(holdout.validation) + len(holdout.test) == len(table)
    assert [len(holdout.train), len(holdout.test)] == pytest.approx(
        [0.6 * len(table), 0.2 * len(table)], abs=12
    )


def test_split_holdout_matches_published_test_rows(real_data):
    table = clean_table(pd.read_csv(real_data / "rems/hourly.csv").sample(frac=1, random_state=0))
    assert len(table.measured) == 19_717
    assert split_holdout(table).test.sol[0] == 2938


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"sol": range(20), "rh": np.arange(20.0)}, "has too few rows: column 'rh' has 20"),
        ({"sol": range(99), "rh": 7.0}, "constant"),
        ({"sol": range(99)}, "has no column 'rh'"),
    ],
)
def test_split_holdout_raises_on_insufficient_table(columns, message):
    with pytest.raises(InputError, match=message):
        split_holdout(clean_table(pd.DataFrame(columns)))


def test_split_validation_holds_out_last_quarter():
    train, validation = split_validation(make_table(np.arange(100)))
    assert (train.sol.max(), validation.sol.min(), validation.sol.max()) == (74, 75, 99)


def test_assign_folds_keeps_sols_whole():
    sol = np.repeat(np.arange(60), np.random.default_rng(0).integers(2, 25, 60))
    assert pd.Series(assign_folds(sol, 5)).groupby(sol).nunique().max() == 1


def test_assign_folds_raises_on_too_few_sols():
    with pytest.raises(InputError, match="3 sols are too few"):
        assign_folds(np.arange(3), 5)


@pytest.mark.parametrize(
    ("sol_count", "rows_per_sol", "expected"), [(5, 10, True), (4, 20, False), (49, 1, False)]
)
def test_has_sufficient_observations_requires_rows_and_sols(sol_count, rows_per_sol, expected):
    assert has_sufficient_observations(make_table(np.arange(sol_count), rows_per_sol)) is expected


def test_generate_rolling_origin_splits_predicts_each_year_from_third():
    splits = generate_rolling_origin_splits(make_table(np.arange(9, 3625)))
    assert {split.period: split.test.sol.min() for split in splits} == {
        33: 1019,
        34: 1688,
        35: 2357,
        36: 3025,
    }
    for split in splits:
        assert split.train.sol.tolist() == list(np.arange(9, split.test.sol.min()).repeat(2))


def test_generate_rolling_origin_splits_uses_quarters_of_short_record():
    splits = generate_rolling_origin_splits(make_table(np.arange(400)))
    assert [split.test.sol[[0, -1]].tolist() for split in splits] == [[200, 299], [300, 399]]


@pytest.mark.parametrize("sol_count", [0, 20])
def test_generate_rolling_origin_splits_raises_on_short_record(sol_count):
    with pytest.raises(InputError, match=r"my\.csv is too short"):
        generate_rolling_origin_splits(make_table(np.arange(sol_count)))
