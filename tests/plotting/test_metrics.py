import numpy as np
import pandas as pd
import pytest

from marsrh import compare_models
from marsrh.evaluation.breakdown import compute_breakdown
from marsrh.plotting import plot_breakdown, plot_comparison
from marsrh.plotting.metrics import plot_metric_panels

pytestmark = pytest.mark.filterwarnings("error")


def add_biased_model(predictions, name, bias):
    return pd.concat([predictions, predictions.assign(model=name, prediction=predictions["observed"] + bias)])


def test_plot_comparison_uses_log_scale_for_outlying_model(predictions, assert_fits_page):
    figure = plot_comparison(compare_models(add_biased_model(predictions, "$a^$ " + "long " * 20, 1e4)))
    assert [axes.get_xscale() for axes in figure.axes] == ["log", "symlog", "linear", "linear"]
    assert_fits_page(figure)


def test_plot_comparison_shows_regressor_weight_and_mse_alone(predictions, get_figure_text):
    comparison = compare_models(add_biased_model(predictions, "log climatology", 3))
    figure = plot_comparison(comparison.assign(regressor_weight=[0.05, np.nan], regressor_mse=[25, np.nan]))
    (marker,) = (line for line in figure.axes[0].lines if line.get_label() == "Regressor alone")
    assert list(marker.get_xdata()) == [25]
    assert "vsn\nregressor weight 5 %" in get_figure_text(figure)


def test_plot_comparison_shows_crps(predictions):
    assert list(plot_comparison(compare_models(predictions)).axes[2].lines[0].get_xdata()) == [1.25]


def test_plot_comparison_claims_no_interval_for_single_row(predictions, assert_fits_page):
    figure = plot_comparison(compare_models(predictions[:1]))
    assert figure.axes[0].get_title("left") == "(a) No interval"
    assert_fits_page(figure)


def test_plot_breakdown_shows_coverage_at_levels_that_any_model_predicts(predictions):
    high = predictions.assign(model="high", prediction=90.0, p10=-1.0, p90=200.0)
    low = predictions.assign(model="low", prediction=5.0, p10=-2.0, p90=-1.0)
    figure = plot_breakdown(compute_breakdown(pd.concat([high, low]), "rh"))
    high_line, low_line, _ = figure.axes[-1].lines
    assert [tick.get_text() for tick in figure.axes[-1].get_xticklabels()] == ["under\n20", "80\nand over"]
    np.testing.assert_equal([high_line.get_ydata(), low_line.get_ydata()], [[np.nan, 100], [0, np.nan]])
    assert figure.axes[0].get_ylabel() == "MSE (%²)"


def test_plot_breakdown_accepts_single_row(predictions, assert_fits_page):
    breakdown = compute_breakdown(predictions.drop(columns="lmst")[:1], "$x^$")
    assert_fits_page(plot_breakdown(breakdown, target="$x^$"))


def test_plot_metric_panels_draws_ratio_of_each_hour_bin(predictions):
    point = predictions["observed"] * np.where(predictions["lmst"] < 3, 1.2, 1)
    breakdown = compute_breakdown(predictions.assign(prediction=point, period="MY 33"), "rh")
    figure = plot_metric_panels(breakdown, [("hour", "ratio"), ("year", "mse")], "rh")
    assert figure.axes[0].lines[0].get_ydata() == pytest.approx([1.2] + [1] * 7)
