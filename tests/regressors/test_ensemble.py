import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, QuantileRegressor

from marsrh.exceptions import ConvergenceError
from marsrh.regressors.config import DEFAULT_HYPERPARAMETERS, RegressorConfig
from marsrh.regressors.ensemble import fit_ensemble

THREE_FITS = [("mse",), ("p10",), ("p90",)]


def generate_dataset(row_count, seed):
    """The noise is proportional to the target, and the second feature is irrelevant."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 1, (row_count, 2))
    return x, (2 + 60 * x[:, 0] ** 2) * np.exp(0.15 * rng.normal(size=row_count))


def build_config(name, clip_inputs=False, **hyperparameters):
    return RegressorConfig(name, DEFAULT_HYPERPARAMETERS[name] | hyperparameters, clip_inputs=clip_inputs)


def test_fit_ensemble_linear_matches_scikit_learn():
    x, y = generate_dataset(600, 0)
    point, p10, p90 = fit_ensemble(build_config("linear"), x, y, losses=THREE_FITS).predict(x).values.T
    assert point == pytest.approx(LinearRegression().fit(x, y).predict(x), abs=1e-4)
    assert p10 == pytest.approx(QuantileRegressor(quantile=0.1, alpha=0).fit(x, y).predict(x), abs=0.4)
    assert p90 == pytest.approx(QuantileRegressor(quantile=0.9, alpha=0).fit(x, y).predict(x), abs=0.4)


@pytest.mark.parametrize("name", ["vsn", "mlp", "xgboost"])
def test_fit_ensemble_learns_quantiles(name):
    config = build_config(name) if name == "xgboost" else build_config(name, max_epochs=15)
    ensemble = fit_ensemble(
        config, *generate_dataset(6750, 0), losses=THREE_FITS, validation_set=generate_dataset(2250, 1)
    )
    x, y = generate_dataset(3000, 2)
    _, p10, p90 = ensemble.predict(x).values.T
    assert np.mean(y < p10) == pytest.approx(0.1, abs=0.07)
    assert np.mean(y > p90) == pytest.approx(0.1, abs=0.07)


def test_fit_ensemble_runs_given_iteration_counts():
    ensemble = fit_ensemble(
        build_config("xgboost"), *generate_dataset(200, 0), losses=THREE_FITS, iteration_counts=[2, 3, 4]
    )
    lengths = {name: len(curve) for name, curve in ensemble.history.items()}
    assert lengths == {"train_loss": 2, "train_loss_p10": 3, "train_loss_p90": 4}


@pytest.mark.parametrize("outlier", [-1e9, 30])
def test_fit_ensemble_with_clipping_is_robust_to_feature_outlier(outlier):
    x, y = generate_dataset(300, 0)
    corrupted = x.copy()
    corrupted[7, 0] = outlier
    expected, actual = (
        fit_ensemble(build_config("linear", clip_inputs=True), features, y).predict_point(x)
        for features in (x, corrupted)
    )
    assert actual == pytest.approx(expected, abs=0.12 * y.std())


def test_fit_ensemble_raises_on_divergence():
    with pytest.raises(ConvergenceError, match=r"not finite.*learning_rate"):
        fit_ensemble(build_config("mlp", learning_rate=1e30), *generate_dataset(6000, 0))


def test_predict_is_mean_of_split_members():
    x, y = generate_dataset(1000, 0)
    ensemble = fit_ensemble(build_config("vsn", members=2, max_epochs=1), x, y)
    first, second = (member.predict_point(x) for member in ensemble.split_members())
    assert not np.allclose(first, second)
    assert ensemble.predict(x).values[:, 0] == pytest.approx((first + second) / 2)


def test_predict_does_not_depend_on_other_rows():
    x, y = generate_dataset(3000, 0)
    ensemble = fit_ensemble(build_config("vsn", max_epochs=1), x, y)
    x[0] = 1e3
    assert np.array_equal(ensemble.predict_point(x)[5:8], ensemble.predict_point(x[5:8]))
