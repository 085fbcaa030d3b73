import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from marsrh import InputError, KrigingModel, estimate_trend
from marsrh.analysis.grouping import Grouping, Thresholds
from marsrh.analysis.record import Record
from marsrh.analysis.trend import fit_trends
from marsrh.data.cleaning import clean_table
from marsrh.data.schema import add_solar_features

SOLS_PER_YEAR = 668.6


def simulate_record(rng, sol_count=3624, slope=0.0, year_std=0.5):
    """Daily values whose annual mean rises by `slope` a year, three times as fast in the humid season."""
    rows = add_solar_features(pd.DataFrame({"sol": np.arange(sol_count)}))
    year_offsets = rng.normal(0, year_std, 20)[rows["mars_year"] - 31]
    weather = signal.lfilter([0.3], [1, -0.95], rng.normal(size=sol_count))
    shape = 1 + 0.5 * rows["ls_sin"]
    rh = shape / shape[:669].mean() * (20 + slope * rows["sol"] / SOLS_PER_YEAR + year_offsets) + weather
    return rows[["sol", "mars_year"]].assign(rh=rh, simulated=True)


def get_slope(trend, predictor="time", adjusted_for="none", statistic="mean"):
    return trend.set_index(["statistic", "predictor", "adjusted_for"]).loc[statistic, predictor, adjusted_for]


@pytest.fixture(scope="module")
def table():
    return simulate_record(np.random.default_rng(0), slope=1, year_std=0.1)


@pytest.fixture(scope="module")
def model(table):
    return KrigingModel("linear").fit(table)


@pytest.mark.parametrize("slope", [0, 1])
@pytest.mark.parametrize("sol_count", [2200, 3624])
def test_fit_trends_interval_covers_the_true_slope(slope, sol_count):
    rng = np.random.default_rng(sol_count + slope)
    record = Record.from_table(clean_table(simulate_record(rng, sol_count)))
    seasons = Grouping.from_keys(record, ("mars_year", "ls"), np.ones(sol_count, bool))
    is_covered = []
    for _ in range(60):
        draws = np.tile(simulate_record(rng, sol_count, slope)["rh"], (2, 1))
        means = seasons.compute_statistics(draws, Thresholds((), (), "sols"))["mean"]
        row = fit_trends(record, seasons, {"mean": means}, ()).iloc[0]
        is_covered.append(row["slope_low"] <= slope <= row["slope_high"])
    assert np.mean(is_covered) >= 0.88  # 2.5 standard errors below 0.95


def test_estimate_trend_of_whole_years_is_the_least_squares_slope(table, model):
    whole_years = table.query("32 <= mars_year <= 35")
    yearly = whole_years.groupby("mars_year")["rh"].agg(["mean", "max", lambda rh: (rh > 25).sum()])
    trend = estimate_trend(whole_years, model=model, above=25, draw_count=10)
    expected = [stats.linregress(yearly.index, values).slope for _, values in yearly.items()]
    assert trend["statistic"].tolist() == ["mean", "peak", "sols_above_25"]
    assert trend["slope"].tolist() == pytest.approx(expected, rel=0.03)
    assert set(trend["year_count"]) == {4}


def test_estimate_trend_uses_partial_years_without_seasonal_bias(table, model):
    row = get_slope(estimate_trend(table, model=model, draw_count=10))
    assert row["slope"] == pytest.approx(1, abs=0.15)
    assert row["year_count"] == 6
    assert not row["includes_zero"]


def test_estimate_trend_of_the_peak_skips_a_year_without_the_humid_season(table, model):
    assert get_slope(estimate_trend(table, model=model, draw_count=10), statistic="peak")["year_count"] == 5


def test_estimate_trend_includes_zero_without_a_trend(model):
    table = simulate_record(np.random.default_rng(1))
    assert get_slope(estimate_trend(table, model=model, draw_count=10))["includes_zero"]


def test_estimate_trend_does_not_count_a_year_without_measurements(table, model):
    assert get_slope(estimate_trend(table.query("mars_year != 33"), model=model))["year_count"] == 5


def test_estimate_trend_applies_the_window(table, model):
    humid = get_slope(estimate_trend(table, model=model, ls=(60, 120), draw_count=10))
    dry = get_slope(estimate_trend(table, model=model, ls=(240, 300), draw_count=10))
    assert humid["slope"] > 1.2
    assert dry["slope"] < 0.8


def test_estimate_trend_separates_an_independent_predictor_from_time(table, model):
    dust = signal.lfilter([0.15], [1, -0.99], np.random.default_rng(2).normal(size=len(table)))
    table = table.assign(rh=table["rh"] - 2 * dust, dust=np.where(table["sol"] % 3, np.nan, dust))
    trend = estimate_trend(table, model=model, predictors=["dust"], draw_count=10)
    dust_row = get_slope(trend, "dust", "time")
    assert dust_row["slope"] == pytest.approx(-2, abs=0.3)
    assert dust_row["is_separable"]
    assert not dust_row["includes_zero"]
    assert get_slope(trend, "time", "dust")["slope"] == pytest.approx(1, abs=0.2)


def test_estimate_trend_flags_a_predictor_that_follows_time(table, model):
    elevation = -4500 + 0.2 * table["sol"] + 10 * np.sin(table["sol"] / 70)
    trend = estimate_trend(table.assign(elevation_m=elevation), model=model, predictors="elevation_m")
    alone = get_slope(trend, "elevation_m")
    assert alone["slope"] == pytest.approx(1 / (0.2 * SOLS_PER_YEAR), rel=0.2)
    assert alone["correlation_with_time"] > 0.99
    assert not alone["is_separable"]
    assert get_slope(trend, "time", "elevation_m")["includes_zero"]


def test_estimate_trend_flags_a_predictor_that_follows_the_season(table, model):
    trend = estimate_trend(table, model=model, predictors=["sun_distance"], draw_count=10)
    assert not get_slope(trend, "sun_distance")["is_separable"]


def test_estimate_trend_raises_on_two_years(table):
    with pytest.raises(InputError, match="a trend needs most seasons in at least 3 Mars years"):
        estimate_trend(table[:1500])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("height", "is not a column"),
        ("rh", "is the target"),
        ("flat", "two different"),
        ("early", "must cover"),
    ],
)
def test_estimate_trend_raises_on_an_unusable_predictor(table, model, name, message):
    table = table.assign(flat=1.0, early=np.sin(table["sol"]).where(table["sol"] < 900))
    with pytest.raises(InputError, match=message):
        estimate_trend(table, model=model, predictors=[name], draw_count=10)
