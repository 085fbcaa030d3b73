import numpy as np
import pandas as pd
import pytest

from marsrh.inspection.groups import build_feature_masks, group_features

pytestmark = pytest.mark.filterwarnings("error")


def test_group_features_clusters_by_absolute_rank_correlation():
    a, b, c = np.random.default_rng(0).normal(size=(3, 500))
    columns = {"a": a, "ls_sin": a, "b": b, "inverse": -np.exp(3 * a), "noisy": a + 2 * c, "sza": b, "ls": c}
    features = pd.DataFrame(columns).mask(lambda table: table == b[0])
    assert group_features(features) == {
        "season": ["ls_sin", "ls"],
        "time of day": ["sza"],
        "a + inverse": ["a", "inverse"],
        "b": ["b"],
        "noisy": ["noisy"],
    }


def test_group_features_renames_column_that_has_reserved_group_name():
    features = pd.DataFrame({"ls": [1.0, 2.0], "season": [3.0, 4.0]})
    assert group_features(features) == {"season": ["ls"], "column season": ["season"]}


def test_group_features_accepts_single_row():
    assert group_features(pd.DataFrame({"ls": [1.0]})) == {"season": ["ls"]}
    assert group_features(pd.DataFrame({"a": [1.0], "b": [2.0]})) == {"a": ["a"], "b": ["b"]}


def test_group_features_names_at_most_three_features():
    assert list(group_features(pd.DataFrame(dict.fromkeys("abcde", range(9))))) == ["a + b + c + 2 more"]


def test_build_feature_masks_marks_members():
    masks = build_feature_masks([["c", "a"], ["b"]], ["a", "b", "c"])
    assert masks.tolist() == [[True, False, True], [False, True, False]]
