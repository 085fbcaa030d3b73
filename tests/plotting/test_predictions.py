import numpy as np
import pandas as pd
import pytest

from marsrh import InputError
from marsrh.plotting import plot_predictions, plot_sols

pytestmark = pytest.mark.filterwarnings("error")


def test_plot_predictions_counts_every_row_in_its_bin(predictions):
    (image,) = plot_predictions(predictions.assign(prediction=5.0)).axes[0].images
    counts = image.get_array().filled(0).sum(axis=1)
    edges = np.linspace(*image.get_extent()[2:], len(counts) + 1)
    assert list(counts) == list(np.histogram(np.full(len(predictions), 5.0), edges)[0])


def test_plot_predictions_labels_assumed_uncertainty(predictions, get_figure_text):
    assert "assumed 20 %" in get_figure_text(plot_predictions(predictions))


def test_plot_predictions_draws_instrument_uncertainty(predictions, get_figure_text):
    figure = plot_predictions(predictions.assign(rh_uncertainty=3.0))
    observed, bound = figure.axes[0].collections[0].get_paths()[0].vertices.T
    assert np.abs(bound - observed) == pytest.approx(3)
    assert "assumed" not in get_figure_text(figure)


def test_plot_predictions_clips_outliers_to_axis_and_counts_them(predictions, get_figure_text):
    predictions.loc[predictions["sol"] == 70, "prediction"] = -1e5
    figure = plot_predictions(predictions)
    assert figure.axes[0].get_ylim()[0] > -60
    assert figure.axes[0].images[0].get_array().sum() == len(predictions)
    assert "24 off the scale" in get_figure_text(figure)


def test_plot_predictions_shows_metrics_of_requested_model(predictions, get_figure_text):
    biased = predictions.assign(model="biased", prediction=predictions["observed"] + 3)
    text = get_figure_text(plot_predictions(pd.concat([predictions, biased]), model="biased"))
    assert "biased, 2,400 rows\nMSE (%²) 9.00, MAE (%) 3.00, CRPS (%) 1.25" in text


def test_plot_predictions_raises_on_unknown_model(predictions):
    with pytest.raises(InputError, match=r"model must be one of \['vsn'\], got 'mlp'"):
        plot_predictions(predictions, model="mlp")


@pytest.mark.parametrize("plot", [plot_predictions, plot_sols])
def test_plot_accepts_table_joined_with_point_prediction(predictions, plot, get_figure_text):
    joined = predictions[["sol", "lmst", "prediction"]].assign(rh=predictions["observed"], simulated=True)
    assert "simulated data" in get_figure_text(plot(joined))


@pytest.mark.parametrize("plot", [plot_predictions, plot_sols])
def test_plot_accepts_single_row_with_dollar_signs_in_names(predictions, plot, assert_fits_page):
    assert_fits_page(plot(predictions.drop(columns="lmst")[:1].assign(model="$a^$"), target="$x^$ <b>"))


def test_plot_sols_ignores_partly_observed_sol(predictions, get_figure_text):
    is_observed = (predictions["sol"] != 70) | predictions["lmst"].between(14, 18)
    text = get_figure_text(plot_sols(predictions[is_observed]))
    assert "Most humid: sol 350," in text
    assert "Driest: sol 0," in text


def test_plot_sols_draws_requested_sols_in_order(predictions):
    figure = plot_sols(predictions, sols=[70, 7, 693])
    for axes, sol in zip(figure.axes, [70, 7, 693], strict=True):
        assert f"sol {sol}," in axes.get_title("left")
        assert axes.lines[0].get_ydata() == pytest.approx(predictions["observed"][predictions["sol"] == sol])


def test_plot_sols_draws_requested_sol_without_measurements(predictions):
    (axes,) = plot_sols(predictions.assign(observed=np.nan), sols=70).axes
    assert axes.lines[1].get_ydata() == pytest.approx(predictions.query("sol == 70")["prediction"])


@pytest.mark.parametrize(
    ("sols", "message"),
    [([7, 8], "contains 8, .* from 0 to 693"), ([], "1 to 12"), ("7,14", "contains '7,14'")],
)
def test_plot_sols_raises_on_invalid_sols(predictions, sols, message):
    with pytest.raises(InputError, match=message):
        plot_sols(predictions, sols=sols)


def test_plot_sols_shows_60_sols_of_daily_table_with_line_break_at_gap(get_figure_text):
    sol = np.delete(np.arange(240), range(190, 194))
    figure = plot_sols(pd.DataFrame({"sol": sol, "observed": sol / 3, "prediction": sol / 3}))
    assert "Most humid: sols 180 to 239" in get_figure_text(figure)
    assert "Driest: sols 0 to 59" in get_figure_text(figure)
    assert np.isnan(figure.axes[0].lines[1].get_ydata()).sum() == 1


def test_plot_sols_averages_dense_rows_to_five_minutes():
    lmst = np.arange(2880) / 120
    (axes,) = plot_sols(pd.DataFrame({"sol": 5, "lmst": lmst, "observed": lmst, "prediction": lmst})).axes
    assert len(axes.lines[0].get_xdata()) == 288
    assert "5 min means" in axes.get_title("left")
