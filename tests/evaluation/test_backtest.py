import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, mean_squared_error

from marsrh import (
    ClimatologyBaseline,
    InputError,
    KrigingModel,
    QuantileModel,
    compare_models,
    compute_metrics,
    run_backtest,
)
from marsrh.data.cleaning import clean_table
from marsrh.evaluation import forecasts
from marsrh.evaluation.backtest import build_baselines, compute_backtest
from marsrh.evaluation.forecasts import build_peak_table

FORECAST_COLUMNS = ["model", "origin_sol", "sol", "prediction", "p10", "p90"]


def build_models(horizon=None, model_class=KrigingModel):
    return {"linear": model_class("linear"), **build_baselines("rh", horizon)}


@pytest.fixture(autouse=True)
def few_origins(monkeypatch):
    monkeypatch.setattr(forecasts, "MAX_ORIGIN_COUNT", 4)


@pytest.fixture(scope="module")
def early_result(hourly_record):
    """The years before the test rows of `train`."""
    return compute_backtest(build_models(), hourly_record.query("sol < 2938"))


@pytest.fixture(scope="module")
def forecast_result(hourly_record):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(forecasts, "MAX_ORIGIN_COUNT", 8)
        return compute_backtest(build_models(9), hourly_record.query("sol < 700"), horizon=9, above=[20])


def test_run_backtest_model_beats_the_climatology_on_the_hourly_record(early_result):
    scores = early_result.comparison[["mse", "crps"]]
    assert (scores.loc["linear"] < scores.loc["log climatology"]).all()


def test_run_backtest_intervals_hold_at_every_hour(early_result):
    hours = early_result.breakdown.query("model == 'linear' and by == 'hour'")
    assert hours["coverage_80"].between(0.7, 0.93).all()
    assert hours["ratio"].between(0.9, 1.1).all()


def test_compute_backtest_gives_intervals_by_year(early_result):
    years = early_result.breakdown.query("by == 'year'").set_index(["group", "model"])
    expected = compare_models(early_result.predictions.query("period == 34"))
    columns = ["mse", "mse_low", "mse_high", "difference_low", "crps"]
    pd.testing.assert_frame_equal(years.loc["34", columns], expected[columns])


def test_compute_run_metrics_names_each_group(early_result):
    rows = early_result.predictions.query("model == 'linear'")
    result = early_result.compute_run_metrics("linear")
    is_covered = rows["observed"].between(rows["p10"], rows["p90"])
    assert result["backtest_mse"] == pytest.approx(mean_squared_error(rows["observed"], rows["prediction"]))
    assert result["backtest_crps"] == pytest.approx(rows["crps"].mean())
    assert result["backtest_year_34_coverage_80"] == pytest.approx(is_covered[rows["period"] == 34].mean())
    assert result["backtest_hour_3_coverage_80"] == pytest.approx(is_covered[rows["lmst"] // 3 == 1].mean())


def test_run_backtest_predicts_no_period_from_itself(daily_table):
    changed_table = daily_table.assign(rh=daily_table["rh"] + 5 * (daily_table["sol"] >= 300))
    first, changed = (run_backtest(build_models(), table) for table in (daily_table, changed_table))
    is_changed = first["prediction"] != changed["prediction"]
    assert set(first["period"][is_changed]) == {4}
    assert first["simulated"].all()


def test_run_backtest_baseline_equals_its_own_fit_and_predict(daily_table):
    predictions = run_backtest({"baseline": ClimatologyBaseline()}, daily_table, quantiles=[0.5])
    expected = (
        ClimatologyBaseline().fit(daily_table[:450]).predict(daily_table[450:], quantiles=[0.1, 0.5, 0.9])
    )
    np.testing.assert_allclose(predictions.query("period == 4")[expected.columns], expected)


@pytest.mark.parametrize("model_class", [KrigingModel, QuantileModel])
def test_run_backtest_forecasts_ignore_everything_after_the_origin(daily_table, model_class):
    models = build_models(30, model_class)
    first = run_backtest(models, daily_table, horizon=30)
    origin = np.unique(first["origin_sol"])[-3]
    daily_table.loc[daily_table["sol"] > origin, ["rh", "u"]] += 1
    changed = run_backtest(models, daily_table, horizon=30)
    is_early = first["origin_sol"] <= origin
    pd.testing.assert_frame_equal(
        first.loc[is_early, FORECAST_COLUMNS], changed.loc[is_early, FORECAST_COLUMNS]
    )
    is_changed = (first["prediction"] != changed["prediction"])[~is_early]
    assert is_changed.groupby(first["model"]).all().all()  # baselines get the latest data too


def test_run_backtest_leads_run_from_one_to_the_horizon(daily_table):
    predictions = run_backtest(build_baselines("rh", 5), daily_table, horizon=5)
    assert set(predictions["lead_sols"]) == {1, 2, 3, 4, 5}
    assert predictions["origin_sol"].min() == 299
    persistence = predictions.query("model == 'persistence'")
    assert list(persistence["prediction"]) == list(daily_table["rh"][persistence["origin_sol"]])


def test_compute_backtest_scores_the_true_peak_of_each_sol(forecast_result, hourly_record):
    peaks = forecast_result.peak_predictions
    assert list(peaks["observed"]) == list(hourly_record.groupby("sol")["rh"].max()[peaks["sol"]])
    assert compute_metrics(peaks)["rows"].nunique() == 1 and peaks["model"].nunique() == 3


def test_compute_backtest_peak_exceeds_every_hourly_mean(forecast_result):
    keys = ["origin_sol", "sol"]
    hourly_maximum = forecast_result.predictions.query("model == 'linear'").groupby(keys)["prediction"].max()
    peaks = forecast_result.peak_predictions.query("model == 'linear'").set_index(keys)["prediction"]
    assert (peaks / hourly_maximum).dropna().between(0.97, 1.6).all()


def test_compute_run_metrics_has_brier_scores_by_lead(forecast_result):
    peaks = forecast_result.peak_predictions.query("model == 'linear' and lead_sols <= 7")
    expected = brier_score_loss(peaks["observed"] > 20, peaks["probability_above_20"])
    result = forecast_result.compute_run_metrics("linear")
    assert result["backtest_peak_lead_1_brier_above_20"] == pytest.approx(expected)
    assert {"backtest_brier_above_20", "backtest_lead_8_crps", "backtest_peak_coverage_80"} < set(result)


def test_build_peak_table_omits_incomplete_sols():
    table = pd.DataFrame({"sol": [1, 1, 2, 3, 3], "lmst": [4.0, 14, 14, 4, 14], "rh": [30.0, 2, 3, 1, 20]})
    peaks = build_peak_table(clean_table(table))
    assert peaks.rows[["sol", "rh"]].to_numpy().tolist() == [[1, 30], [3, 20]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"horizon": 0}, "horizon must be an integer from 1 to 669, got 0"),
        ({"horizon": 2}, "horizon=2 is too short"),
        ({"above": ["high"]}, "above must be finite numbers"),
        ({"quantiles": [10]}, "quantiles must lie strictly between 0 and 1"),
    ],
)
def test_run_backtest_raises_on_invalid_arguments(daily_table, arguments, message):
    with pytest.raises(InputError, match=message):
        run_backtest(build_models(), daily_table[::3], **arguments)


def test_run_backtest_raises_on_a_short_table(daily_table):
    with pytest.raises(InputError, match="too short for a backtest"):
        run_backtest(build_models(), daily_table[:60])
