import numpy as np
import pandas as pd
import pytest

from marsrh.plotting import plot_feature_pruning, plot_feature_selection

pytestmark = pytest.mark.filterwarnings("error")


def get_bar_lengths(axes):
    return {bars.get_label(): bars.get_paths()[0].vertices[1, 0] for bars in axes.collections}


def test_plot_feature_selection_distinguishes_near_duplicates(get_figure_text):
    columns = {
        "score": [1, 0.9, 0.2, np.nan],
        "cluster": [1, 1, None, None],
        "kept": [True, False, False, False],
    }
    figure = plot_feature_selection(pd.DataFrame(columns, list("abcd")), threshold=0.5)
    assert get_bar_lengths(figure.axes[0]) == {"Kept": 1, "In a kept feature's cluster": 0.9, "Dropped": 0.2}
    assert "1 of 4 features kept; 1 excluded before scoring" in get_figure_text(figure)


def test_plot_feature_pruning_shows_cutoff_and_solar_features_below_it():
    columns = {"share": [0.9, 0.004, 0.001], "kept": [True, False, True], "cut": 0.01}
    (axes,) = plot_feature_pruning(pd.DataFrame(columns, ["tsurf", "ps", "ls"])).axes
    assert get_bar_lengths(axes) == pytest.approx(
        {"Kept": 90, "Dropped": 0.4, "Kept, as a solar feature": 0.1}
    )
    assert axes.lines[0].get_xdata()[0] == 1


@pytest.mark.parametrize("plot", [plot_feature_selection, plot_feature_pruning])
def test_plot_shows_leading_and_kept_of_500_features(plot, get_figure_text, assert_fits_page):
    names = [f"$_{index}^$ <i>" for index in range(500)]
    scores = 1 / np.arange(1, 501)
    features = pd.DataFrame(
        {"score": scores, "share": scores, "cluster": 0, "cut": 0.01, "kept": False}, names
    )
    features.loc[[names[0], names[-1]], "kept"] = True
    figure = plot(features)
    assert [tick.get_text() for tick in figure.axes[0].get_yticklabels()] == [*names[:39], names[-1]]
    assert "2 of 500 features kept, 40 shown" in get_figure_text(figure)
    assert_fits_page(figure)
