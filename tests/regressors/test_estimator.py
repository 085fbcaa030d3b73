import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from marsrh import InputError, VSNRegressor


def generate_dataset(row_count, seed):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(row_count, 3)), columns=["a", "b", "noise"])
    return x, 500 + 100 * (x["a"] * x["b"] + 0.2 * rng.normal(size=row_count))


@pytest.fixture(scope="module")
def estimator():
    return VSNRegressor(random_state=0).fit(*generate_dataset(5000, 0))


def test_vsn_regressor_passes_scikit_learn_checks():
    check_estimator(
        VSNRegressor(encoding_size=4, learning_rate=0.03, batch_size=16, max_epochs=8, random_state=0)
    )


def test_fit_learns_interaction(estimator):
    assert estimator.score(*generate_dataset(2000, 1)) > 0.9


def test_predict_interval_contains_prediction_and_80_percent_of_rows(estimator):
    x, y = generate_dataset(2000, 1)
    p10, p90 = estimator.predict_interval(x).T
    point = estimator.predict(x)
    assert ((p10 <= point) & (point <= p90)).all()
    assert np.mean((p10 <= y) & (y <= p90)) == pytest.approx(0.8, abs=0.05)


def test_selection_weights_sum_to_one_and_rank_noise_last(estimator):
    weights = estimator.selection_weights(generate_dataset(2000, 1)[0])
    assert weights.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert weights.mean(axis=0).argmin() == 2


def test_fit_runs_every_epoch_without_early_stopping():
    estimator = VSNRegressor(max_epochs=3, patience=None).fit(*generate_dataset(1000, 0))
    assert {name: len(curve) for name, curve in estimator.losses_.items()} == {"train_loss": 3}


def test_fit_is_determined_by_random_state():
    x, y = generate_dataset(1000, 0)
    first, repeated, other = (
        VSNRegressor(max_epochs=3, members=2, random_state=seed).fit(x, y).predict(x) for seed in (1, 1, 2)
    )
    assert np.array_equal(first, repeated)
    assert not np.allclose(first, other)


@pytest.mark.parametrize(
    "params", [{"dropout": 1}, {"loss": "huber"}, {"encoding_size": 2.5}, {"patience": 0}]
)
def test_fit_names_invalid_parameter(params):
    with pytest.raises(InputError, match=next(iter(params))):
        VSNRegressor(**params).fit(*generate_dataset(100, 0))
