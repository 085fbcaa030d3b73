import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import norm
from sklearn.base import clone

from marsrh import ConvergenceError, InputError, KrigingModel, QuantileModel
from marsrh.data.cleaning import clean_table
from marsrh.models.stacking import build_kriging_model

QUANTILES = (0.025, 0.1, 0.25, 0.75, 0.9, 0.975)


def simulate_driven(row_count, seed, first_sol=0):
    """Four rows a sol. The feature `a` drives the humidity, whose noise is proportional to it."""
    rng = np.random.default_rng(seed)
    index = np.arange(row_count)
    a, b = rng.uniform(0, 1, (2, row_count))
    rh = (2 + 50 * a**2) * np.exp(0.15 * rng.normal(size=row_count))
    return pd.DataFrame({"sol": first_sol + index // 4, "lmst": 6.0 * (index % 4), "a": a, "b": b, "rh": rh})


def simulate_weather(sol_count, seed):
    """One row a sol of a first-order autoregression with coefficient 0.9 and standard deviation 3."""
    rng = np.random.default_rng(seed)
    anomaly = lfilter([3 * np.sqrt(1 - 0.9**2)], [1, -0.9], rng.normal(size=sol_count))
    return pd.DataFrame({"sol": np.arange(sol_count), "b": rng.uniform(size=sol_count), "anomaly": anomaly})


def fit_driven(table, regressor="linear", **parameters):
    return KrigingModel(regressor, features=["a", "b"], **parameters).fit(table)


@pytest.fixture(scope="module")
def driven_model():
    return fit_driven(simulate_driven(4000, 0), "xgboost")


@pytest.fixture(scope="module")
def weather_model():
    return KrigingModel("linear", target="anomaly", features=["b"]).fit(simulate_weather(3000, 0))


@pytest.fixture(scope="module")
def gap(weather_model):
    """Sixty sols to predict, and the measurements around them."""
    table = simulate_weather(3000, 0)
    return table[500:560], table.drop(range(500, 560))


@pytest.mark.parametrize("regressor", ["vsn", "mlp", "xgboost"])
def test_predict_is_calibrated_at_every_level(regressor):
    test = simulate_driven(2400, 2, first_sol=1000)
    predicted = fit_driven(simulate_driven(4000, 0), regressor).predict(test, quantiles=QUANTILES)
    coverages = [
        test["rh"].between(predicted[low], predicted[high])
        for low, high in (("p25", "p75"), ("p10", "p90"), ("p2.5", "p97.5"))
    ]
    assert np.mean(coverages, axis=1) == pytest.approx([0.5, 0.8, 0.95], abs=0.05)
    by_level = coverages[1].groupby(predicted["prediction"].clip(upper=59) // 20).mean()
    assert by_level.to_numpy() == pytest.approx(0.8, abs=0.1)


def test_predict_returns_ordered_quantiles_within_bounds(driven_model):
    predicted = driven_model.predict(simulate_driven(400, 1, 1000), quantiles=[1e-6, 0.1, 0.9, 1 - 1e-6])
    values = predicted[["p0.0001", "p10", "prediction", "p90", "p99.9999"]].to_numpy()
    assert (np.diff(values, prepend=0, append=100) >= 0).all()


def test_predict_keeps_the_index_and_treats_rows_independently(driven_model):
    table = simulate_driven(40, 1, 995).set_axis([f"row {index}" for index in range(40)])
    shuffled = table.sample(7, random_state=0)
    pd.testing.assert_frame_equal(
        driven_model.predict(shuffled), driven_model.predict(table).loc[shuffled.index]
    )


def test_predict_ignores_the_target_column(driven_model):
    table = simulate_driven(40, 1, 1000)
    pd.testing.assert_frame_equal(driven_model.predict(table), driven_model.predict(table.drop(columns="rh")))


def test_predict_flags_and_widens_an_out_of_range_feature(driven_model):
    edge, beyond = (
        driven_model.predict(simulate_driven(1, 1, 1000).assign(a=a)).iloc[0] for a in (0.01, -0.3)
    )
    assert beyond["out_of_range"] and not edge["out_of_range"]
    assert beyond["p90"] / beyond["p10"] > 1.1 * edge["p90"] / edge["p10"]


def test_predict_leaves_a_row_without_its_feature_missing(driven_model):
    assert driven_model.predict(simulate_driven(8, 1, 1000).assign(a=np.nan))["prediction"].isna().all()


def test_predict_widens_the_interval_of_an_imputed_feature(driven_model):
    test = simulate_driven(2000, 1, 1000).assign(a=np.nan)
    predicted = driven_model.predict(test, impute_missing=True)
    assert 0.65 < test["rh"].between(predicted["p10"], predicted["p90"]).mean() < 0.92


def test_predict_flags_and_widens_an_unmeasured_hour(real_data):
    table = pd.read_csv(real_data / "rems" / "hourly.csv").query("sol < 1500")[["sol", "lmst", "rh"]].dropna()
    afternoon = table[table["lmst"] == 14]
    predicted = KrigingModel("linear").fit(table[table["lmst"] == 5]).predict(afternoon)
    assert predicted["out_of_range"].all()
    assert ((predicted["p90"] - predicted["p10"]) > 30).all()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"b": lambda table: 100 * table["b"]}, "column 'b'.*factor of 100"),
        ({"mission": "perseverance"}, "fitted on curiosity.*perseverance"),
    ],
)
def test_predict_raises_on_unit_or_mission_mismatch(driven_model, columns, message):
    with pytest.raises(InputError, match=message):
        driven_model.predict(simulate_driven(100, 1).assign(**columns))


def test_predict_raises_on_hourly_rows_for_a_daily_model(weather_model):
    with pytest.raises(InputError, match="fitted on daily data"):
        weather_model.predict(simulate_driven(8, 1))


@pytest.mark.parametrize("quantiles", [[10, 90], [0], ["median"], [np.nan]])
def test_predict_raises_on_invalid_quantiles(driven_model, quantiles):
    with pytest.raises(InputError, match="quantiles must"):
        driven_model.predict(simulate_driven(8, 1), quantiles=quantiles)


def test_predict_raises_before_fit():
    with pytest.raises(InputError, match="not fitted"):
        KrigingModel().predict(simulate_driven(8, 1))


def test_predict_in_a_gap_matches_the_autoregression(weather_model, gap):
    rows, observations = gap
    predicted = weather_model.predict(rows, observations=observations)
    stds = (predicted["p90"] - predicted["p10"]).to_numpy() / (2 * norm.ppf(0.9))
    assert stds[[0, 4, 30]] == pytest.approx(3 * np.sqrt(1 - 0.81 ** np.array([1, 5, 30])), rel=0.25)
    assert predicted["prediction"].iloc[0] == pytest.approx(0.9 * observations["anomaly"][499], abs=0.7)


def test_predict_learns_a_later_level_from_observations(weather_model):
    later = simulate_weather(6000, 1)[3000:].eval("anomaly = anomaly + 40")
    predicted = weather_model.predict(later[-100:], observations=later[:-100])
    assert predicted["prediction"].mean() == pytest.approx(40, abs=3)


def test_predict_years_ahead_widens_the_interval_but_keeps_the_mean():
    table = simulate_weather(1500, 0).assign(vmr_ppm=np.random.default_rng(0).lognormal(3, 1, 1500))
    model = KrigingModel("linear", target="vmr_ppm", features=["b"]).fit(table)
    near, far = (model.predict(table[:600].eval(f"sol = sol + {sols}")).mean() for sols in (1500, 4500))
    assert far["prediction"] == pytest.approx(near["prediction"], rel=0.1)
    assert far["p90"] > 2 * near["p90"]


def test_fit_accepts_an_exact_predictor_of_a_large_target():
    table = simulate_driven(60, 0).eval("count = 1e6 + 3 * a")
    predicted = fit_driven(table, target="count").predict(table)
    assert predicted["prediction"].to_numpy() == pytest.approx(table["count"], abs=3)


def test_sample_agrees_with_predict(weather_model, gap):
    rows, observations = gap
    draws = weather_model.sample(rows, observations=observations, draw_count=3000)
    predicted = weather_model.predict(rows, observations=observations)
    assert draws.dims == ("draw", "row")
    assert draws.mean("draw").to_numpy() == pytest.approx(predicted["prediction"], abs=0.25)
    assert draws.quantile(0.9, "draw").to_numpy() == pytest.approx(predicted["p90"], abs=0.4)


def test_sample_keeps_the_autocorrelation(weather_model, gap):
    draws = weather_model.sample(gap[0][::-1], observations=gap[1], draw_count=2000).to_numpy()
    assert np.corrcoef(draws[:, [28, 29, 33]].T)[0, 1:] == pytest.approx([0.9, 0.9**5], abs=0.1)


def test_sample_equals_the_observations(weather_model, gap):
    observations = gap[1]
    assert (
        weather_model.sample(observations[:5], observations=observations)
        == observations["anomaly"][:5].to_numpy()
    ).all()


def test_sample_extends_the_draws_of_the_same_seed(weather_model, gap):
    few, many = (weather_model.sample(gap[0], observations=gap[1], draw_count=count) for count in (3, 9))
    assert few.to_numpy() == pytest.approx(many[:3].to_numpy())


def test_predict_components_sum_to_the_median(driven_model):
    table = simulate_driven(40, 1, 1000)
    median = driven_model.predict(table, quantiles=[0.5])["p50"]
    assert driven_model.predict_components(table).sum(axis=1).to_numpy() == pytest.approx(median)


@pytest.mark.parametrize(("loss", "expected"), [("mae", 10 * np.log(2)), ("mse", 10)])
def test_loss_selects_median_or_mean(loss, expected):
    table = simulate_driven(6000, 0).assign(rh=np.random.default_rng(0).exponential(10, 6000))
    predicted = fit_driven(table, loss=loss).predict(simulate_driven(2000, 1, 1500))
    assert predicted["prediction"].mean() == pytest.approx(expected, rel=0.07)


def test_fit_gives_an_informative_regressor_full_weight(driven_model):
    assert driven_model.regressor_weight_ > 0.9


def test_fit_gives_an_overfitted_regressor_no_weight():
    table = simulate_driven(800, 0).assign(rh=np.random.default_rng(5).uniform(5, 20, 800))
    hyperparameters = {"eta": 1, "max_depth": 12, "min_child_weight": 0, "subsample": 1}
    model = fit_driven(table, "xgboost", hyperparameters=hyperparameters)
    assert model.regressor_weight_ < 0.15
    assert abs(model.validation_predictions_["prediction"].corr(table["rh"])) < 0.15


def test_fit_follows_a_trend_of_the_nights_alone():
    table = simulate_driven(12_800, 0)
    table["rh"] *= np.where(table["lmst"] == 0, 0.5 + table["sol"] / 6000, 1)
    later = table[12_000:]
    predicted = fit_driven(table[:12_000], "xgboost").predict(later)
    ratios = (predicted["prediction"] / later["rh"]).groupby(later["lmst"]).median()
    assert ratios.to_numpy() == pytest.approx(1, abs=0.1)  # the first year's nights would give 0.55


def test_fit_takes_no_trend_from_a_short_record():
    table = simulate_weather(200, 0).eval("anomaly = anomaly + sol / 20").drop(columns="b")
    components = (
        KrigingModel("linear", target="anomaly").fit(table).predict_components(pd.DataFrame({"sol": [260]}))
    )
    assert not components[["regressor", "trend"]].any(axis=None)


def test_fit_is_robust_to_one_bad_cell():
    table = simulate_driven(2000, 0).eval("pressure = 700 + rh").drop(columns="rh")
    spoiled = table.assign(pressure=table["pressure"].mask(table.index == 1500, 1900))
    later = simulate_driven(400, 1, 500)
    clean, robust = (
        fit_driven(rows, target="pressure").predict(later)["prediction"] for rows in (table, spoiled)
    )
    assert np.abs(robust - clean).mean() < 0.1 * clean.std()


def test_fit_keeps_rare_negative_values_of_an_unbounded_target():
    table = (
        simulate_weather(1500, 0)
        .rename(columns={"anomaly": "frost_margin"})
        .eval("frost_margin = frost_margin + 7")
    )
    assert 0 < (table["frost_margin"] < 0).mean() < 0.02
    model = KrigingModel("linear", target="frost_margin").fit(table)
    assert 0.002 < (model.sample(simulate_weather(2000, 1)[1500:]) < 0).mean() < 0.05


def test_fit_raises_on_a_loss_that_is_not_finite():
    with pytest.raises(ConvergenceError, match="not finite"):
        fit_driven(simulate_driven(4000, 0), "mlp", hyperparameters={"learning_rate": 1e30})


@pytest.mark.parametrize(
    "parameters",
    [{"regressor": "forest"}, {"loss": "huber"}, {"random_state": -1}, {"threshold": 2}, {"features": "a"}],
)
def test_fit_raises_on_an_invalid_parameter(parameters):
    with pytest.raises(InputError, match=f"{next(iter(parameters))} must be"):
        KrigingModel(**parameters).fit(simulate_driven(400, 0))


def test_fit_raises_on_too_few_measurements():
    with pytest.raises(InputError, match="too few measurements"):
        fit_driven(simulate_driven(40, 0))


def test_refit_learns_from_the_last_rows():
    table = simulate_driven(4000, 0)
    table.loc[3200:, "rh"] *= 1.4
    before = fit_driven(table[:3200])
    later = simulate_driven(400, 1, 1000)
    assert (
        before.refit(table).predict(later)["prediction"].mean()
        > 1.15 * before.predict(later)["prediction"].mean()
    )


def test_scikit_learn_clone_copies_only_the_parameters(driven_model):
    copy = clone(driven_model)
    assert copy.get_params() == driven_model.get_params()
    assert not copy.is_fitted


def test_build_kriging_model_conditions_a_quantile_model():
    table = simulate_weather(1500, 0)
    table["anomaly"] += 20 * table["b"]
    is_gap = table["sol"] % 10 == 0
    measured = clean_table(table[~is_gap], target="anomaly")
    stored = QuantileModel("linear", target="anomaly", features=["b"]).fit(measured)
    errors = (
        build_kriging_model(stored, measured).predict(table[is_gap])["prediction"] - table["anomaly"][is_gap]
    )
    assert errors.std() < 1.5  # 3 without the process, and 5.8 without the regressor
