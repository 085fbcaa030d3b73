import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from marsrh import QuantileModel
from marsrh.data.cleaning import clean_table
from marsrh.data.splits import split_holdout
from marsrh.regressors.config import DEFAULT_HYPERPARAMETERS


def generate_table(row_count):
    """Four rows a sol. The noise is proportional to `rh`."""
    rng = np.random.default_rng(0)
    index = np.arange(row_count)
    a, b = rng.uniform(0, 1, (2, row_count))
    rh = (2 + 60 * a**2) * np.exp(0.15 * rng.normal(size=row_count))
    return pd.DataFrame({"sol": 9 + index // 4, "lmst": 6.0 * (index % 4), "a": a, "b": b, "rh": rh})


def fit_model(table, regressor="linear", **params):
    return QuantileModel(regressor, features=["a", "b"], balance=False, **params).fit(table)


@pytest.fixture(scope="module")
def table():
    return generate_table(800)


@pytest.mark.parametrize(("loss", "expected"), [("mae", np.log(2)), ("mse", 1)])
def test_fit_loss_selects_median_or_mean(loss, expected):
    table = generate_table(6000).assign(rh=2 * np.random.default_rng(0).exponential(size=6000))
    assert fit_model(table, loss=loss).predict(table)["prediction"].mean() == pytest.approx(
        2 * expected, abs=0.1
    )


def test_fit_is_robust_to_feature_outlier(table):
    corrupted = table.assign(a=table["a"].mask(table.index == 7, 37.3))
    expected, actual = (fit_model(rows).predict(table)["prediction"] for rows in (table, corrupted))
    assert actual.to_numpy() == pytest.approx(expected, abs=0.5)


def test_fit_xgboost_leaves_no_rows_at_initial_quantile(real_data):
    holdout = split_holdout(clean_table(pd.read_csv(real_data / "rems" / "hourly.csv")))
    model = QuantileModel(
        "xgboost",
        features=["t", "tsurf", "sza", "ltst_cos"],
        hyperparameters=DEFAULT_HYPERPARAMETERS["xgboost"],
    )
    p90 = model.fit(holdout.train, validation=holdout.validation).validation_predictions_["p90"]
    assert p90[holdout.validation.rows["lmst"].between(11, 17)].max() < 10
    assert (p90 > 60).mean() < 0.02


def test_predict_stays_within_physical_bounds(table):
    predictions = fit_model(table).predict(table[:2].assign(a=[0, 1.9]), quantiles=(0.01, 0.99))
    assert list(predictions["prediction"]) == [0, 100]
    assert predictions.loc[0, "p1"] == 0
    assert predictions.loc[1, "p99"] == 100


def test_predict_does_not_bound_target_without_bounds(table):
    rows = table.assign(anomaly=table["rh"] - 50).drop(columns="rh")
    predictions = fit_model(rows, target="anomaly").predict(rows)
    assert predictions["prediction"].mean() == pytest.approx(rows["anomaly"].mean(), abs=1)


def test_predict_gives_any_quantile_of_normal_errors():
    table = generate_table(8000)
    table["rh"] = 40 + 20 * table["a"] + np.random.default_rng(1).normal(0, 3, len(table))
    levels = (0.025, 0.25, 0.5, 0.975)
    predictions = fit_model(table).predict(table[:1].assign(a=0.5, b=0.5), quantiles=levels)
    assert list(predictions.loc[0, ["p2.5", "p25", "p50", "p97.5"]]) == pytest.approx(
        norm.ppf(levels, 50, 3), abs=0.3
    )


@pytest.mark.parametrize("loss", ["mse", "mae"])
def test_predict_quantiles_do_not_cross(table, loss):
    rows = table.assign(a=np.linspace(-0.5, 1.5, len(table)))
    predictions = fit_model(table, loss=loss).predict(rows, quantiles=np.arange(1, 20) / 20)
    assert (np.diff(predictions.filter(regex=r"^p\d")) >= 0).all()


def test_predict_median_is_prediction_under_mae(table):
    predictions = fit_model(table, loss="mae").predict(table.query("a > 0.5"), quantiles=[0.5])
    assert predictions["p50"].to_numpy() == pytest.approx(predictions["prediction"])


@pytest.mark.parametrize("regressor", ["xgboost", "linear"])
def test_refit_learns_from_last_rows_and_leaves_original(regressor):
    table = generate_table(4000)
    table.loc[3200:, "rh"] *= 1.4
    original = fit_model(table[:3200], regressor)
    refitted = original.refit(table)
    original_mean, refitted_mean = (
        model.predict(table[3600:])["prediction"].mean() for model in (original, refitted)
    )
    assert refitted_mean > 1.05 * original_mean
    assert refitted.training_sols_[-1] == table["sol"].max()


def test_fit_regressor_reproduces_point_prediction_of_fit(table):
    model = fit_model(table, "xgboost")
    problem = model.prepare_regression(table)
    indices = np.arange(len(table))
    ensemble = model.fit_regressor(problem, indices[:600], indices[600:])
    actual = problem.inverse_transform(ensemble.predict_point(problem.x), indices)
    assert actual == pytest.approx(model.predict(table)["prediction"].to_numpy())
