import numpy as np
import pandas as pd
import pytest

from marsrh import InputError, KrigingModel, compute_forecast
from marsrh.analysis.forecast import build_forecast


def test_compute_forecast_has_a_row_for_each_sol_after_the_last_measurement(hourly_table, hourly_model):
    table = hourly_table.assign(rh=hourly_table["rh"].mask(hourly_table["sol"] > 149))
    forecast = compute_forecast(table, model=hourly_model, horizon=15, above=40)
    expected_columns = [
        "sol",
        "peak",
        "peak_p10",
        "peak_p90",
        "peak_lmst",
        "probability_above_40",
        "simulated",
    ]
    assert list(forecast) == expected_columns
    assert forecast["sol"].tolist() == list(range(150, 165))


def test_compute_forecast_gives_the_extremes_and_their_times(hourly_table, hourly_model):
    forecast = compute_forecast(hourly_table, model=hourly_model, horizon=3, above=(20, 60), below=5)
    expected = hourly_table.groupby("sol")["rh"].agg(["max", "min"]).mean()
    assert forecast[["peak", "minimum"]].mean().tolist() == pytest.approx(expected.tolist(), rel=0.05)
    assert forecast[["peak_lmst", "minimum_lmst"]].to_numpy().tolist() == [[5, 17]] * 3
    assert forecast.filter(like="probability").to_numpy().tolist() == [[1, 0, 1]] * 3


def test_compute_forecast_of_a_daily_table_agrees_with_predict(daily_table, daily_model):
    table = daily_table.assign(rh=daily_table["rh"].mask(daily_table["sol"] >= 590))
    expected = daily_model.predict(table[590:], observations=table, quantiles=(0.25, 0.75))
    threshold = expected["p75"].iloc[0]
    forecast = compute_forecast(
        table, model=daily_model, horizon=10, above=threshold, quantiles=(0.25, 0.75), draw_count=4000
    )
    actual = forecast[["peak", "peak_p25", "peak_p75"]]
    np.testing.assert_allclose(actual, expected[["prediction", "p25", "p75"]], atol=0.3)
    assert forecast.filter(like="probability").iloc[0, 0] == pytest.approx(0.25, abs=0.03)


def test_compute_forecast_follows_the_latest_measurements(daily_table, daily_model):
    humid_table = daily_table.assign(rh=daily_table["rh"] + 5 * (daily_table["sol"] >= 590))
    usual, humid = (
        compute_forecast(table, model=daily_model)["peak"] for table in (daily_table, humid_table)
    )
    assert (humid - usual)[0] == pytest.approx(5, abs=2)


def test_compute_forecast_does_not_fit_a_fitted_model(hourly_table, hourly_model, monkeypatch):
    monkeypatch.setattr(KrigingModel, "fit", lambda *_: pytest.fail("fit was called"))
    assert len(compute_forecast(hourly_table[-48:], model=hourly_model)) == 30


def test_compute_forecast_uses_only_the_measured_hours(hourly_table, linear_model, caplog):
    forecast = compute_forecast(hourly_table.query("12 <= lmst < 18"), model=linear_model, horizon=2)
    assert forecast["peak_lmst"].tolist() == [12, 12]
    assert set(forecast["lmst_covered"]) == {"12 to 18"}
    assert "Only LMST 12 to 18 h was measured" in caplog.text


def test_compute_forecast_takes_features_from_mcd():
    rng = np.random.default_rng(0)
    temperature = rng.normal(200, 3, 300)
    rh = 30 - 2 * (temperature - 200) + rng.normal(0, 0.5, 300)
    table = pd.DataFrame({"sol": np.arange(300), "rh": rh, "t": temperature, "simulated": True})
    model = KrigingModel("linear", features=["t"]).fit(table)
    climate = pd.DataFrame({"sol": np.arange(295, 310), "t": np.linspace(195.5, 196.5, 15)})
    with_mcd = compute_forecast(table, model=model, horizon=3, mcd=climate).mean()
    without_mcd = compute_forecast(table, model=model, horizon=3).mean()
    assert [with_mcd["peak"], without_mcd["peak"]] == pytest.approx([38, 30], abs=2)
    assert without_mcd["peak_p90"] - without_mcd["peak_p10"] == pytest.approx(2.56 * 6, rel=0.3)
    assert with_mcd["peak_p90"] - with_mcd["peak_p10"] < 4


def test_compute_forecast_finds_frost_only_in_humid_hours(frost_table, linear_model):
    forecast = compute_forecast(frost_table, model=linear_model, target="frost_margin", below=0, horizon=3)
    assert (forecast["probability_below_0"] > 0.9).all()
    assert forecast["minimum_lmst"].isin([3, 4]).all()
    assert (forecast["peak_lmst"] < 6).all()


def test_build_forecast_probability_over_the_horizon_lies_within_its_bounds(daily_table, daily_model):
    result = build_forecast(daily_table, model=daily_model, above=40)
    by_sol = result.table["probability_above_40"]
    assert by_sol.max() < result.horizon_probabilities["probability_above_40"] < by_sol.sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 0}, "horizon must be"),
        ({"horizon": 2.5}, "horizon must be"),
        ({"below": "x"}, "below must be"),
    ],
)
def test_compute_forecast_raises_on_invalid_arguments(daily_table, options, message):
    with pytest.raises(InputError, match=message):
        compute_forecast(daily_table, **options)


def test_compute_forecast_raises_without_measurements(daily_table, daily_model):
    with pytest.raises(InputError, match="no measurement of 'rh'"):
        compute_forecast(daily_table.assign(rh=np.nan), model=daily_model)


def test_compute_forecast_covers_the_hours_that_a_fitted_model_knows(hourly_table, hourly_model):
    forecast = compute_forecast(hourly_table[-6:], model=hourly_model, horizon=2)
    assert forecast["peak_lmst"].tolist() == [5, 5]


def test_compute_forecast_peak_is_that_of_the_tables_sampling_rate(linear_model):
    sol, sample = np.divmod(np.arange(20 * 240), 240)
    rh = np.random.default_rng(0).normal(30, 2, len(sol))
    table = pd.DataFrame({"sol": sol, "lmst": sample / 10, "rh": rh, "simulated": True})
    forecast = compute_forecast(table, model=linear_model, horizon=2)
    assert forecast["peak"].mean() == pytest.approx(table.groupby("sol")["rh"].max().mean(), abs=0.8)
