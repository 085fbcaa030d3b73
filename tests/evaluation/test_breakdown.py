import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from marsrh.evaluation.breakdown import assign_lead_bins, compute_breakdown

pytestmark = pytest.mark.filterwarnings("error")


def test_compute_breakdown_groups_add_up_to_the_whole(predictions):
    assert predictions["observed"].max() > 100 and predictions["prediction"].min() < 0
    breakdown = compute_breakdown(predictions, "rh")
    assert set(breakdown["by"]) == {"predicted", "measured", "season", "hour", "mars_year", "out_of_range"}
    expected = metrics.mean_squared_error(predictions["observed"], predictions["prediction"])
    for _, groups in breakdown.groupby("by"):
        assert groups["rows"].sum() == len(predictions)
        assert np.average(groups["mse"], weights=groups["rows"]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("by", "group", "query"),
    [
        ("predicted", "20 to 40", "20 <= prediction < 40"),
        ("measured", "80 and over", "observed >= 80"),
        ("season", "90 to 120", "90 <= ls < 120"),
        ("hour", "5", "lmst == 5"),
        ("mars_year", "34", "sol >= 669"),
        ("out_of_range", "yes", "sol > 650"),
    ],
)
def test_compute_breakdown_group_holds_the_rows_of_its_label(predictions, by, group, query):
    rows = predictions.query(query)
    result = compute_breakdown(predictions, "rh").set_index(["by", "group"]).loc[by, group]
    assert list(result[["rows", "bias"]]) == pytest.approx(
        [len(rows), rows.eval("prediction - observed").mean()]
    )


def test_compute_breakdown_confines_a_missing_prediction_to_its_group(predictions):
    predictions.loc[500, "prediction"] = np.nan
    hours = compute_breakdown(predictions, "rh").query("by == 'hour'")
    assert list(hours["group"][hours["mse"].isna()]) == ["0"]


def test_compute_breakdown_bins_another_target_on_its_own_range(predictions):
    pressure = np.linspace(700, 950, len(predictions))
    daily = predictions.drop(columns=["lmst", "p10", "p90"]).assign(observed=pressure, prediction=pressure)
    breakdown = compute_breakdown(daily, "ps")
    expected = ["under 750", "750 to 800", "800 to 850", "850 to 900", "900 and over"]
    assert list(breakdown.query("by == 'measured'")["group"]) == expected
    assert "hour" not in set(breakdown["by"])


def test_compute_breakdown_groups_a_backtest_by_period_and_three_hours(predictions):
    predictions["period"] = np.where(predictions["sol"] < 90, 9, 10)
    breakdown = compute_breakdown(predictions, "rh")
    assert list(breakdown["by"].unique()) == ["year", "hour", "predicted"]
    assert list(breakdown["group"][:2]) == ["9", "10"]
    night = predictions.query("3 <= lmst < 6")
    losses = [metrics.mean_pinball_loss(night["observed"], night[f"p{n}"], alpha=n / 100) for n in (10, 90)]
    expected = [np.mean(losses), np.median(night["prediction"] / night["observed"])]
    assert list(breakdown.set_index("group").loc["3 to 6", ["pinball", "ratio"]]) == pytest.approx(expected)


def test_assign_lead_bins_ends_at_the_longest_lead():
    assert list(assign_lead_bins(pd.Series([1, 7, 8, 20]))) == ["1 to 7", "1 to 7", "8 to 20", "8 to 20"]
