import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, mean_squared_error

import marsrh
from marsrh.evaluation import forecasts

SCORES = ("mse", "mae", "r", "r2", "pinball_p10", "pinball_p90", "coverage_80", "width_80", "crps")


def find_child_metrics(client, run_id):
    (child,) = client.search_runs(["0"], f"tags.mlflow.parentRunId = '{run_id}'")
    return child.data.metrics


def list_figures(client, run_id):
    return {file.path.removeprefix("figures/") for file in client.list_artifacts(run_id, "figures")}


def test_backtest_logs_the_scores_of_its_output(store, small_table):
    run_id, comparison = marsrh.backtest(data=small_table, model="linear", output="out.csv")
    output = pd.read_csv("out.csv").query("model == 'linear'")
    metrics = find_child_metrics(store, run_id)
    assert {f"backtest_{score}" for score in (*SCORES, "out_of_range", "year_34_mse")} < set(metrics)
    assert metrics["backtest_mse"] == pytest.approx(
        mean_squared_error(output["observed"], output["prediction"])
    )
    parent = store.get_run(run_id).data
    assert parent.metrics["baseline_backtest_mse"] == pytest.approx(comparison.loc["log climatology", "mse"])
    assert "- Year 34: MSE " in parent.tags["mlflow.note.content"]
    years = pd.read_csv(store.download_artifacts(run_id, "backtest.csv")).query("by == 'year'")
    assert years.eval("mse_low < mse < mse_high").all() and years["simulated"].all()
    assert list_figures(store, run_id) == {"backtest.png", "backtest.pdf"}


def test_backtest_with_a_horizon_logs_scores_by_lead(store, real_data, monkeypatch):
    monkeypatch.setattr(forecasts, "MAX_ORIGIN_COUNT", 4)
    table = pd.read_csv(real_data / "rems" / "hourly.csv").query("sol < 700")
    run_id, comparison = marsrh.backtest(
        data=table, model="linear", horizon=30, above=20, output="out.parquet"
    )
    assert list(comparison.index) == ["linear", "log climatology", "persistence"]
    output = pd.read_parquet("out.parquet").query("model == 'linear'")
    metrics = find_child_metrics(store, run_id)
    expected = brier_score_loss(output["observed"] > 20, output["probability_above_20"])
    assert metrics["backtest_brier_above_20"] == pytest.approx(expected)
    assert {"backtest_lead_1_crps", "backtest_peak_coverage_80"} < set(metrics)
    assert {"reliability.png", "peak_backtest.png", "peak_reliability.png"} < list_figures(store, run_id)
