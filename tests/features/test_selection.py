import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import mutual_info_regression

from marsrh import InputError, select_features
from marsrh.data.cleaning import clean_table
from marsrh.data.columns import SOLAR_FEATURES
from marsrh.data.splits import split_holdout
from marsrh.features.selection import (
    MAX_FEATURE_COUNT,
    cluster_correlated_features,
    compute_mutual_information,
    select_model_features,
)

DRIVERS = ["strong", "left", "right", "weak"]
NOISE = [f"n{number}" for number in range(40)]


@pytest.fixture(scope="module")
def rows():
    """A simulated table whose drivers are known."""
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.uniform(-1, 1, (3000, 44)), columns=DRIVERS + NOISE)
    y = x.eval("45 + 20 * sin(2 * strong) + 16 * left * right + 5 * weak") + rng.normal(size=3000)
    return x.assign(sol=np.arange(3000), y=y)


def select(rows, **options):
    return select_model_features(clean_table(rows, target="y"), **{"threshold": 0, "prune": True} | options)


def test_compute_mutual_information_matches_scikit_learn():
    y, noise = np.random.default_rng(0).normal(size=(2, 4000))
    x = np.column_stack([0.8 * y + 0.6 * noise, np.sin(3 * y) + 0.1 * noise, 1e6 * noise])
    expected = mutual_info_regression(x, y, n_neighbors=9, random_state=0)
    assert compute_mutual_information(x, y) == pytest.approx(expected, abs=1e-5)


def test_compute_mutual_information_matches_gaussian_formula():
    y, noise = np.random.default_rng(0).normal(size=(2, 4000))
    information = compute_mutual_information((0.8 * y + 0.6 * noise)[:, None], y)
    assert information.item() == pytest.approx(-0.5 * np.log(1 - 0.8**2), abs=0.03)


def test_select_features_matches_scikit_learn_on_real_ties(real_data):
    table = clean_table(pd.read_csv(real_data / "rems" / "hourly.csv"))
    scores = select_features(table)
    train = split_holdout(table).train
    expected = mutual_info_regression(train.rows[scores.index], train.y, n_neighbors=9, random_state=0)
    assert scores["score"].to_numpy() == pytest.approx(expected / expected.max(), abs=0.01)
    assert not scores.loc["ls", "kept"]


def test_select_features_gives_each_dropped_column_a_reason():
    x, noise, other = np.random.default_rng(0).normal(size=(3, 1000))
    table = pd.DataFrame({"sol": range(1000), "y": 9 + x + 0.15 * other, "x": x, "twin": x + 0.17 * noise})
    table = table.assign(
        noise=noise, flat=1.0, sparse=np.where(noise > 0, x, np.nan), y_uncertainty=x, rmst=x + 9
    )
    reasons = (
        select_features(table, target="y")["reason"].drop(list(SOLAR_FEATURES), errors="ignore").to_dict()
    )
    assert reasons.pop("sparse").startswith("missing in")
    assert reasons == {
        "x": "",
        "twin": "near-duplicate of x",
        "noise": "below the threshold",
        "flat": "constant",
        "rmst": "day-to-day RMS",
    }


@pytest.mark.parametrize("threshold", [-0.1, 1.5, float("nan"), "high"])
def test_select_features_raises_on_invalid_threshold(small_table, threshold):
    with pytest.raises(InputError, match="threshold must be"):
        select_features(small_table, threshold=threshold)


def test_cluster_correlated_features_does_not_chain():
    noise = np.random.default_rng(0).normal(size=(500, 2))
    u, v = np.linalg.qr(noise - noise.mean(axis=0)).Q.T
    angles = np.radians([0, 188, 18])  # the cosine of 18 degrees is 0.95
    a, b, c = cluster_correlated_features(
        pd.DataFrame(np.outer(u, np.cos(angles)) + np.outer(v, np.sin(angles)))
    )
    assert a == b != c


def test_select_model_features_applies_threshold(rows):
    assert select(rows.drop(columns=NOISE[5:]), threshold=0.5, prune=False).names == ["strong"]


def test_select_model_features_keeps_interactions_and_prunes_noise(rows):
    selection = select(rows)
    assert set(selection.pruning.index[:4]) == set(DRIVERS) < set(selection.names)
    assert len(set(selection.names) - set(SOLAR_FEATURES)) == MAX_FEATURE_COUNT
    assert "ls_cos" in selection.names


def test_select_model_features_excludes_column_missing_from_later_rows(rows):
    rows = rows.drop(columns=NOISE)
    selection = select(rows, later=[rows, rows[:0], rows.assign(weak=np.nan)])
    assert "weak" not in selection.names
    assert selection.excluded == {"weak": "missing in 100% of the rows to predict"}


def test_select_model_features_logs_exclusions_once(rows, caplog):
    select(rows.drop(columns=NOISE).assign(copy=rows.y, twice=2 * rows.y, flat=1.0))
    assert caplog.text.count("Excluded from the features: copy, twice (leaks y).") == 1


def test_select_model_features_uses_names_in_any_case_despite_leakage(rows):
    assert select(rows.assign(copy=rows.y), names=("Weak", "ls", "copy", "weak")).names == [
        "weak",
        "ls",
        "copy",
    ]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("y", "the target"),
        ("y_uncertainty", "output column"),
        ("absent", "not a column"),
        ("empty", "no numeric"),
    ],
)
def test_select_model_features_raises_on_invalid_name(rows, name, message):
    with pytest.raises(InputError, match=f"'{name}', which .*{message}"):
        select(rows.assign(y_uncertainty=1.0, empty=np.nan), names=[name])
