import itertools

import numpy as np
import pandas as pd
import pytest

from marsrh import InputError, KrigingModel, compute_metrics, plotting, run_backtest
from marsrh.evaluation.backtest import build_baselines, compute_backtest
from marsrh.evaluation.gap_validation import fill_and_validate_gaps
from marsrh.plotting.backtest_text import (
    format_backtest_finding,
    format_backtest_groups,
    format_backtest_tables,
    format_gap_validation,
)


@pytest.fixture(scope="module")
def table():
    sol = np.arange(200)
    rh = 30 + 8 * np.sin(sol / 12) + np.random.default_rng(0).normal(size=200)
    return pd.DataFrame({"sol": sol, "rh": np.where(sol % 50 == 20, np.nan, rh), "simulated": True})


@pytest.fixture(scope="module")
def forecast_result(table):
    return compute_backtest(build_baselines("rh", 10), table, horizon=10, above=[30])


@pytest.fixture(scope="module")
def gap_result(table):
    return fill_and_validate_gaps(table, model=KrigingModel("linear"))


def test_plot_backtest_draws_the_mse_of_each_period(table):
    predictions = run_backtest(build_baselines("rh"), table)
    figure = plotting.plot_backtest(predictions)
    expected = compute_metrics(predictions, by="period")["mse"]
    assert list(figure.axes[0].lines[0].get_ydata()) == pytest.approx(list(expected))
    assert "simulated data" in [text.get_text() for text in figure.texts]


def test_plot_backtest_draws_the_crps_of_each_lead(forecast_result):
    predictions = forecast_result.predictions
    line = plotting.plot_backtest(predictions).axes[0].lines[1]
    expected = predictions.query("model == 'persistence'").groupby("lead_sols")["crps"].mean()
    np.testing.assert_allclose(line.get_xydata(), expected.reset_index())


def test_plot_reliability_draws_frequency_against_probability():
    columns = {"observed": [0, 0, 0, 50, 50], "probability_above_40": [0.5, 0.5, 0.5, 0.5, 1]}
    figure = plotting.plot_reliability(pd.DataFrame({"model": "vsn", **columns}))
    assert figure.axes[0].lines[1].get_xydata().tolist() == [[0.5, 0.25], [1, 1]]


def test_plot_reliability_raises_without_a_threshold(forecast_result):
    with pytest.raises(InputError, match="Pass `above`"):
        plotting.plot_reliability(forecast_result.predictions.drop(columns="probability_above_30"))


def test_plot_gap_validation_separates_the_intervals(gap_result):
    scores = gap_result.scores.assign(mse_low=0.0, mse_high=1.0)
    collections = plotting.plot_gap_validation(scores).axes[0].collections
    positions = sorted(segment[0, 0] for lines in collections for segment in lines.get_segments())
    assert len(positions) == 9 and min(b - a for a, b in itertools.pairwise(positions)) > 0.1


def test_format_backtest_finding_leads_with_the_result_and_its_unit(forecast_result):
    assert "%²" in format_backtest_finding(forecast_result).partition(". ")[0]


def test_format_backtest_groups_has_a_line_for_each_bin_of_leads(forecast_result):
    lines = format_backtest_groups(forecast_result, "persistence")
    assert [line.partition(":")[0] for line in lines[1:]] == ["Leads of 1 to 7 sols", "Leads of 8 to 10 sols"]


def test_format_backtest_tables_fits_a_terminal(forecast_result):
    text = format_backtest_tables(forecast_result)
    assert max(map(len, text.splitlines())) <= 100
    assert "quarters of simulated data" in text and "Brier > 30" in text and "nan" not in text


def test_format_gap_validation_leads_with_the_weighted_score(gap_result):
    messages = format_gap_validation(gap_result)
    assert (
        f"weighted to this table's gaps: MSE {gap_result.metrics['gap_weighted_fill_mse']:#.3g} %²"
        in messages[0]
    )
    assert "60-sol blocks: not checked" in messages[-1]
