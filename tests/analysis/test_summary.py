import numpy as np
import pandas as pd
import pytest
from scipy import stats

from marsrh import InputError, KrigingModel, fill_gaps, read_table, summarize_table
from marsrh.analysis import statistics
from marsrh.analysis.summary import compute_summary
from marsrh.data.schema import add_solar_features


def get_values(summary, column="value"):
    return summary.set_index("statistic")[column].to_dict()


@pytest.fixture(scope="module")
def multi_year_table():
    """Simulated sols from MY 31 to 36 without gaps: a seasonal cycle, an offset for each year, and noise."""
    rng = np.random.default_rng(0)
    rows = add_solar_features(pd.DataFrame({"sol": np.arange(3624)}))
    year_offsets = rng.normal(0, 1, 6)[rows["mars_year"] - 31]
    rh = 30 + 10 * rows["ls_sin"] + year_offsets + rng.normal(0, 0.3, len(rows))
    return rows[["sol", "ls", "mars_year"]].assign(rh=rh, simulated=True)


@pytest.fixture(scope="module")
def multi_year_model(multi_year_table):
    return KrigingModel("linear").fit(multi_year_table)


def test_summarize_table_without_gaps_is_exact(hourly_table, hourly_model):
    summary = summarize_table(hourly_table, model=hourly_model, by="all", above=20, below=[5], draw_count=10)
    rh = hourly_table["rh"]
    expected = {
        "mean": rh.mean(),
        "peak": rh.max(),
        "minimum": rh.min(),
        "hours_above_20": (rh > 20).sum(),
        "hours_below_5": (rh < 5).sum(),
    }
    for column in ("value", "p10", "p90"):
        assert get_values(summary, column) == pytest.approx(expected, rel=1e-12)


def test_summarize_table_fills_absent_sols(hourly_table, hourly_model):
    table = hourly_table[hourly_table["sol"] % 4 != 1]
    summary = summarize_table(table, model=hourly_model, by="all", above=20, quantiles=(0.025, 0.975))
    assert get_values(summary)["hours_above_20"] == pytest.approx((hourly_table["rh"] > 20).sum(), rel=0.01)
    assert (summary["p2.5"] <= summary["p97.5"]).all()
    assert summary[["measured_share", "duration"]].drop_duplicates().to_numpy().tolist() == [[0.75, 1440]]
    assert summary["simulated"].all()


@pytest.mark.parametrize(
    ("window", "query"),
    [
        ({"lmst": (3, 6)}, "3 <= lmst < 6"),
        ({"lmst": (22, 6)}, "lmst >= 22 or lmst < 6"),
        ({"sols": (110, 119), "lmst": (0, 24)}, "110 <= sol <= 119"),
        ({"ls": (215, 225)}, "215 <= ls < 225"),
        ({"ls": (240, 215)}, "ls >= 240 or ls < 215"),
    ],
)
def test_summarize_table_window_selects_rows(hourly_table, hourly_model, window, query):
    summary = summarize_table(hourly_table, model=hourly_model, by="all", draw_count=10, **window)
    expected = add_solar_features(hourly_table).query(query)["rh"]
    assert get_values(summary)["mean"] == pytest.approx(expected.mean())
    assert summary["duration"][0] == len(expected)


@pytest.mark.parametrize("hour_key", ["lmst", "ltst"])
def test_summarize_table_composite_agrees_with_pandas(hourly_table, hourly_model, hour_key):
    summary = summarize_table(hourly_table, model=hourly_model, by=["ls", hour_key], draw_count=10)
    rows = add_solar_features(hourly_table)
    expected = rows.groupby([rows["ls"] // 15 * 15, rows[hour_key] // 1])["rh"].mean()
    means = summary.query("statistic == 'mean'").set_index(["ls", hour_key])["value"]
    assert means.to_dict() == pytest.approx(expected.to_dict())


def test_summarize_table_counts_only_measured_seasons(multi_year_table, linear_model, caplog):
    winters = multi_year_table.query("60 <= ls < 135")
    summary = summarize_table(winters, model=linear_model, by="all", above=0, draw_count=10)
    assert get_values(summary)["sols_above_0"] == len(winters)
    assert set(summary["ls_covered"]) == {"60 to 135"}
    assert "Only Ls 60 to 135 was measured" in caplog.text


def test_summarize_table_gives_the_share_of_a_partial_year(multi_year_table, multi_year_model):
    summary = summarize_table(multi_year_table, model=multi_year_model, draw_count=10)
    shares = summary.query("statistic == 'mean'")["year_share"]
    expected = (multi_year_table.groupby("mars_year").size() / 668.6).clip(upper=1)
    assert shares.to_numpy() == pytest.approx(expected, abs=0.002)
    assert (shares[1:-1] == 1).all()


def test_summarize_table_gain_scales_measurements_too(hourly_table, hourly_model):
    summary = summarize_table(hourly_table, model=hourly_model, by="all", gain_uncertainty=0.1)
    mean = summary.iloc[0][["value", "p10", "p90"]].to_numpy(float) / hourly_table["rh"].mean()
    assert mean == pytest.approx([1, 1 - 0.128, 1 + 0.128], abs=0.006)
    assert set(summary["interval_includes"]) == {"gaps, sensor gain (10 %)"}


def test_summarize_table_anomaly_is_a_prediction_interval_from_the_other_years(
    multi_year_table, multi_year_model
):
    table = multi_year_table.assign(
        rh=multi_year_table["rh"] - 8 * multi_year_table["sol"].between(2075, 2170)
    )
    summary = summarize_table(table, model=multi_year_model, by="all", sols=(2075, 2170), anomaly=True)
    means = {
        shift: table["rh"][table["sol"].between(2075 + shift, 2170 + shift)].mean()
        for shift in (0, -2006, -1337, -669, 669, 1337)
    }
    own_mean, *other_means = means.values()
    scale = np.std(other_means, ddof=1) * np.sqrt(1 + 1 / 5)
    expected = own_mean - np.mean(other_means) + scale * stats.t(4).ppf([0.5, 0.1, 0.9])
    row = summary.set_index("statistic").loc["mean_anomaly"]
    assert row[["value", "p10", "p90"]].tolist() == pytest.approx(expected, abs=0.03)
    assert row["reference_year_count"] == 5
    assert row["interval_includes"] == "gaps, scatter of the other years"


def test_summarize_table_anomaly_of_a_whole_year_skips_partial_years(multi_year_table, multi_year_model):
    summary = summarize_table(multi_year_table, model=multi_year_model, anomaly=True, above=35, draw_count=10)
    anomalies = summary.query("statistic == 'mean_anomaly'").set_index("mars_year")
    means = multi_year_table.groupby("mars_year")["rh"].mean()
    assert anomalies["value"][33] == pytest.approx(means[33] - means[[32, 34, 35]].mean(), abs=0.03)
    assert anomalies["reference_year_count"].tolist() == [4, 3, 3, 3, 3, 4]
    assert {"peak_anomaly", "sols_above_35_anomaly"} < set(summary["statistic"])


def test_summarize_table_anomaly_has_no_interval_from_one_other_year(multi_year_table, multi_year_model):
    table = multi_year_table[:1000]
    summary = summarize_table(table, model=multi_year_model, by="all", sols=(10, 50), anomaly=True)
    row = summary.set_index("statistic").loc["mean_anomaly"]
    assert np.isfinite(row["value"])
    assert row[["p10", "p90"]].isna().all()


def test_summarize_table_does_not_fill_hours_below_the_detection_limit(frost_table, linear_model):
    table = frost_table[frost_table["sol"] % 10 != 5]
    summary = summarize_table(
        table, model=linear_model, target="rh_ground", above=100, by="all", draw_count=20
    )
    assert get_values(summary)["hours_above_100"] == pytest.approx(120, abs=2)
    assert summary["measured_share"].tolist() == pytest.approx([0.9] * 3)


def test_compute_anomaly_map_is_what_the_season_does_not_explain(multi_year_table, multi_year_model):
    sol = multi_year_table["sol"]
    rh = 30 + 10 * np.sin(np.radians(multi_year_table["ls"])) + 5 * (sol == 900)
    result = compute_summary(multi_year_table.assign(rh=rh), model=multi_year_model, draw_count=10)
    anomalies = result.compute_anomaly_map()["anomaly"]
    assert anomalies[900] == pytest.approx(5, abs=0.2)
    assert anomalies.drop(900).abs().max() < 0.2


def test_summarize_table_raises_above_the_memory_limit(hourly_table, hourly_model, monkeypatch):
    monkeypatch.setattr(statistics, "MAX_STATISTIC_VALUES", 1000)
    with pytest.raises(InputError, match="Groups x statistics x draws is 576,000"):
        summarize_table(hourly_table, model=hourly_model, by="hour")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "hour"}, "no hours"),
        ({"lmst": (3, 6)}, "no hours"),
        ({"by": "week"}, "by must be one of"),
        ({"by": ["all", "year"]}, "cannot be combined"),
        ({"target": "y"}, "no column 'y'"),
        ({"sols": (700, 800)}, "outside the sols"),
        ({"sols": (9, 3)}, "must not end before"),
        ({"ls": (60, 400)}, "ls must lie from 0 to 360"),
        ({"ls": (60, 60)}, "is empty"),
        ({"ls": "60-135"}, "ls must be a pair"),
        ({"above": [40, np.nan]}, "above must be finite"),
        ({"gain_uncertainty": 10}, "must be a fraction"),
        ({"draw_count": 1}, "draw_count must be an integer from 10"),
        ({"anomaly": True, "by": "sol"}, "anomaly needs the same Ls in another Mars year"),
    ],
)
def test_summarize_table_raises_on_invalid_arguments(daily_table, options, message):
    with pytest.raises(InputError, match=message):
        summarize_table(daily_table, **options)


def test_summarize_table_raises_on_few_measurements(daily_table, daily_model):
    with pytest.raises(InputError, match="has 40 values, and posterior draws need"):
        summarize_table(daily_table[:40], model=daily_model)


def test_summarize_table_raises_on_the_anomaly_of_several_years(multi_year_table):
    with pytest.raises(InputError, match="a group spans 3,623 sols"):
        summarize_table(multi_year_table, by="all", anomaly=True)


def test_summarize_table_raises_on_the_gain_of_frost_margin(frost_table):
    with pytest.raises(InputError, match="not proportional"):
        summarize_table(frost_table, target="frost_margin", gain_uncertainty=0.1)


def test_summarize_table_counts_hours_in_masked_runs_of_the_real_record(real_data, linear_model):
    table = pd.read_csv(real_data / "rems" / "hourly.csv")
    is_masked = (table["sol"].diff() > 5).cumsum() % 3 == 1
    masked_table = table.assign(rh=table["rh"].mask(is_masked))
    summary = summarize_table(masked_table, model=linear_model, by="hour", above=(20, 40), draw_count=30)
    hours = summary.pivot(index=["sol", "lmst"], columns="statistic", values="value")
    assert len(hours) == 24 * (3624 - 8)
    rows = table.dropna().join(hours, on=["sol", "lmst"])
    measured = rows[~is_masked[rows.index]]
    masked = rows[is_masked[rows.index]]
    assert measured["mean"].to_numpy() == pytest.approx(measured["rh"], rel=1e-6)
    assert masked["hours_above_20"].sum() == pytest.approx((masked["rh"] > 20).sum(), rel=0.2)
    assert masked["hours_above_40"].sum() == pytest.approx((masked["rh"] > 40).sum(), rel=0.6)


@pytest.mark.parametrize(
    ("name", "options", "expected", "tolerance"),
    [
        ("humid_nights", {"above": 60}, {"peak": 64.57, "sols_above_60": 2}, 0.01),
        ("fill_value_minus_9_99", {"target": "leg_temp"}, {"mean": 215}, 0.02),
        ("fill_value_minus_1_declared", {"target": "opacity"}, {"mean": 0.82}, 0.05),
        ("sensor_stuck_four_sols", {"above": 20}, {"hours_above_20": 100}, 0.2),
        ("night_hours_only", {"above": 10}, {"hours_above_10": 2037}, 0.25),
    ],
)
def test_summarize_table_gives_the_known_result_of_a_case(
    cases, linear_model, name, options, expected, tolerance
):
    table = read_table(cases / f"{name}.csv", target=options.get("target", "rh"))
    values = get_values(summarize_table(table, model=linear_model, by="all", draw_count=50, **options))
    assert {statistic: values[statistic] for statistic in expected} == pytest.approx(expected, rel=tolerance)


def test_summarize_table_of_nights_has_the_totals_of_that_window_of_all_hours(cases, linear_model, caplog):
    nights = read_table(cases / "night_hours_only.csv")
    options = {"model": linear_model, "by": "all", "above": 10, "draw_count": 50}
    summary = summarize_table(nights, **options)
    expected = summarize_table(read_table(cases / "all_hours.csv"), lmst=(22, 7), **options)
    for statistic in ("mean", "hours_above_10"):
        assert get_values(summary)[statistic] == pytest.approx(get_values(expected)[statistic], rel=0.05)
    assert set(summary["lmst_covered"]) == {"22 to 7"}
    assert "Only LMST 22 to 7 h was measured" in caplog.text


@pytest.mark.parametrize("target", ["rh_filled", "rh"])
def test_summarize_table_does_not_count_filled_values_as_measured(cases, linear_model, target):
    table = pd.read_csv(cases / "half_missing.csv")
    filled = fill_gaps(table, model=linear_model)
    if target == "rh":
        filled = filled[["sol", "lmst", "t", "is_filled"]].assign(rh=filled["rh_filled"])
    summary = summarize_table(filled, model=linear_model, target=target, by="all", draw_count=20)
    assert summary["measured_share"][0] == pytest.approx(table["rh"].notna().mean())
    assert summary["p10"][0] < summary["p90"][0]
