import numpy as np
import pytest

from marsrh.inspection.permutation import compute_permutation_importance


def test_compute_permutation_importance_is_twice_the_explained_variance():
    x = np.random.default_rng(1).normal(size=(20_000, 3))
    coefficients = np.array([3.0, 1.0, 0.0])
    masks = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 0]], bool)
    importance = compute_permutation_importance(lambda rows: rows @ coefficients, x, x @ coefficients, masks)
    assert importance == pytest.approx([18, 2, 0, 20, 18], rel=0.04)


def test_compute_permutation_importance_calls_model_once_for_small_table():
    x = np.random.default_rng(0).normal(size=(1000, 17))
    call_sizes = []

    def predict(rows):
        call_sizes.append(len(rows))
        return rows[:, 0]

    compute_permutation_importance(predict, x, x[:, 0], np.vstack([np.eye(17, dtype=bool)] * 2))
    assert call_sizes == [18 * 1000]
