import pytest

from marsrh import InputError
from marsrh.plotting import plot_measurements

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def table(predictions):
    return predictions[["sol", "lmst"]].assign(rh=predictions["observed"])


def test_plot_measurements_counts_every_row_in_each_panel(table):
    counts = [axes.images[0].get_array().sum() for axes in plot_measurements(table).axes[:3]]
    assert counts == [len(table)] * 3


def test_plot_measurements_draws_hourly_mean(table):
    mean_line = plot_measurements(table).axes[0].lines[0]
    assert mean_line.get_ydata() == pytest.approx(table.groupby("lmst")["rh"].mean())


def test_plot_measurements_assumes_no_uncertainty_for_other_target(table, get_figure_text, assert_fits_page):
    figure = plot_measurements(table.rename(columns={"rh": "$x^$ <b>"}), target="$x^$ <b>")
    assert "assumed" not in get_figure_text(figure)
    assert_fits_page(figure)


def test_plot_measurements_accepts_single_row(table, assert_fits_page):
    assert_fits_page(plot_measurements(table.drop(columns="lmst")[:1]))


def test_plot_measurements_raises_without_measurements(table):
    with pytest.raises(InputError, match="no row with a value of 'rh'"):
        plot_measurements(table.drop(columns="rh"))
