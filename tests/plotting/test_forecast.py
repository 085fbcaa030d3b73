import pandas as pd
import pytest

from marsrh.plotting import plot_forecast

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def forecast():
    peaks = {"peak": [30, 35], "peak_p10": [20, 22], "peak_p90": [41, 47], "peak_lmst": [5, 6]}
    return pd.DataFrame({"sol": [10, 11], **peaks, "probability_above_40": [0.125, 0.25]})


def test_plot_forecast_shows_peaks_probabilities_and_times(forecast):
    peaks, probabilities, times = plot_forecast(forecast).axes
    assert peaks.lines[0].get_xydata().tolist() == [[10, 30], [11, 35]]
    assert peaks.collections[0].get_segments()[1].tolist() == [[11, 22], [11, 47]]
    assert list(probabilities.lines[0].get_ydata()) == [12.5, 25]
    assert probabilities.lines[0].get_label() == "Probability above 40 %"
    assert list(times.lines[0].get_ydata()) == [5, 6]


def test_plot_forecast_of_a_daily_table_without_thresholds_has_one_panel(forecast):
    assert len(plot_forecast(forecast.drop(columns=["peak_lmst", "probability_above_40"])).axes) == 1
