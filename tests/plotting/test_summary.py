import itertools

import numpy as np
import pandas as pd
import pytest

from marsrh import InputError
from marsrh.plotting import plot_anomaly_map, plot_summary, plot_trend
from marsrh.plotting.style import render_figure

pytestmark = pytest.mark.filterwarnings("error")

KEY_VALUES = {
    "mars_year": [33, 34],
    "ls": range(0, 360, 15),
    "sol": range(900),
    "lmst": range(24),
    "ltst": [3, 4],
}


def build_summary(**columns):
    summary = pd.DataFrame({"statistic": "mean", "measured_share": 1.0} | columns)
    return summary.assign(p10=summary["value"] - 1, p90=summary["value"] + 1)


@pytest.fixture
def years():
    return build_summary(
        mars_year=[31, 32, 33, 34], value=[50.0, 4, 5, 6], measured_share=0.22, year_share=[0.5, 1, 1, 1]
    )


@pytest.fixture
def trend():
    terms = {
        "predictor": ["time", "elevation_m", "elevation_m", "time"],
        "adjusted_for": ["none", "none", "time", "elevation_m"],
        "is_separable": [True, False, False, False],
    }
    slopes = {"slope": 1.0, "slope_low": 0.5, "slope_high": 1.5, "year_count": 4, "includes_zero": False}
    return pd.DataFrame({"statistic": "mean"} | terms | slopes)


def test_plot_trend_draws_the_line_through_the_whole_years(trend, years):
    (axes,) = plot_trend(trend[:1], years).axes
    assert axes.lines[-1].get_xydata().tolist() == [[31, 3], [32, 4], [33, 5], [34, 6]]
    assert axes.get_title("left") == (
        "Trend: 1.00 percentage points per Mars year (95 % interval 0.500 to 1.50, excludes zero; 4 years)"
    )


def test_plot_trend_gives_the_measured_share_of_the_whole_year(trend, years):
    labels = [tick.get_text() for tick in plot_trend(trend[:1], years).axes[0].get_xticklabels()]
    assert labels[:2] == ["31\n11 %", "32\n22 %"]


def test_plot_trend_says_when_there_are_too_few_years(trend, years):
    assert "Too few" in plot_trend(trend[:0], years[:1], target="$x^$").axes[0].get_title("left")


def test_plot_trend_has_a_panel_for_each_predictor(trend):
    time, elevation = plot_trend(trend).axes
    assert [tick.get_text() for tick in time.get_yticklabels()] == ["alone", "beside elevation_m"]
    assert elevation.get_title("left").endswith("not separable")
    assert elevation.get_xlabel() == "percentage points per m"


def test_plot_trend_raises_on_a_summary(years):
    with pytest.raises(InputError, match="result of estimate_trend"):
        plot_trend(years)


def test_plot_summary_draws_seasons_at_their_centres_with_breaks():
    seasons = build_summary(mars_year=33, ls=[45, 0, 15], value=[3.0, 1, 2], measured_share=[1, 0.1, 1])
    line, open_points = plot_summary(seasons).axes[0].lines
    np.testing.assert_equal(line.get_xydata(), [[7.5, 1], [22.5, 2], [np.nan, np.nan], [52.5, 3]])
    assert open_points.get_xydata().tolist() == [[7.5, 1]]


def test_plot_summary_maps_a_composite_cell_by_cell():
    ls, lmst = np.array(list(itertools.product(range(0, 360, 15), range(24)))).T
    (image,) = plot_summary(build_summary(ls=ls, lmst=lmst, value=ls + lmst / 100)).axes[0].images
    assert image.get_extent() == [0, 360, 0, 24]
    assert image.get_array()[5, 6] == 90.05


@pytest.mark.parametrize(
    "keys", [(), ("mars_year",), ("sol",), ("sol", "ltst"), ("mars_year", "ls", "lmst")], ids=str
)
def test_plot_summary_has_a_panel_for_each_statistic_of_any_grouping(keys):
    statistics = ["mean", "hours_above_40", "peak_anomaly"]
    rows = itertools.product(statistics, *(KEY_VALUES[key] for key in keys))
    columns = pd.DataFrame(rows, columns=["statistic", *keys])
    figure = plot_summary(build_summary(**columns, value=2.0))
    titles = [axes.get_title("left") for axes in figure.axes[:3]]
    assert titles == ["Mean of rh", "Hours above 40 %", "Peak of rh, anomaly"]
    figure.draw_without_rendering()


def test_plot_anomaly_map_locates_each_cell_and_centres_zero():
    cells = pd.DataFrame({"sol": [10, 10, 12], "lmst": [0, 5, 5], "anomaly": [np.nan, 4, -1]})
    (image,) = plot_anomaly_map(cells).axes[0].images
    assert image.get_array().count() == 2
    assert image.get_array()[5, [0, 2]].tolist() == [4, -1]
    assert image.norm(0) == 0.5


@pytest.mark.parametrize(("sol_count", "anomaly"), [(1, np.nan), (5000, 0.0)])
def test_plot_anomaly_map_renders_degenerate_tables_compactly(sol_count, anomaly):
    sol, lmst = np.divmod(np.arange(24 * sol_count), 24)
    hourly = pd.DataFrame({"sol": sol, "lmst": lmst, "anomaly": anomaly})
    for cells in (hourly, hourly[::24].drop(columns="lmst")):
        assert 0 < len(render_figure(plot_anomaly_map(cells)).pdf) < 200_000
