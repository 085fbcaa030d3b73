import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from marsrh import InputError, compute_metrics
from marsrh.evaluation.metrics import compute_reliability

pytestmark = pytest.mark.filterwarnings("error")

INTERVAL_METRICS = {"pinball_p10", "pinball_p90", "coverage_80", "width_80", "crps"}


def find_undefined_metrics(**columns):
    result = compute_metrics(pd.DataFrame(columns)).iloc[0]
    return set(result.index[result.isna()])


def test_compute_metrics_agrees_with_scikit_learn_and_scipy(predictions):
    observed, point = predictions["observed"], predictions["prediction"]
    probability = stats.norm.sf(40, point, 2)
    result = compute_metrics(predictions.assign(probability_above_40=probability, crps=1.5))
    assert result.loc["vsn"].to_dict() == pytest.approx(
        {
            "rows": 2400,
            "mse": metrics.mean_squared_error(observed, point),
            "mae": metrics.mean_absolute_error(observed, point),
            "r": stats.pearsonr(observed, point).statistic,
            "r2": metrics.r2_score(observed, point),
            "pinball_p10": metrics.mean_pinball_loss(observed, predictions["p10"], alpha=0.1),
            "pinball_p90": metrics.mean_pinball_loss(observed, predictions["p90"], alpha=0.9),
            "coverage_80": observed.between(predictions["p10"], predictions["p90"]).mean(),
            "width_80": 5,
            "crps": 1.5,
            "bias": (point - observed).mean(),
            "brier_above_40": metrics.brier_score_loss(observed > 40, probability),
            "out_of_range": 0.07,
        }
    )


def test_compute_metrics_scores_every_central_interval(predictions):
    point = predictions["prediction"]
    result = compute_metrics(
        predictions.assign(**{"p2.5": point - 3.92, "p97.5": point + 3.92, "p30": point})
    )
    assert list(result.filter(like="coverage")) == ["coverage_80", "coverage_95"]
    assert result.loc["vsn", "coverage_95"] == pytest.approx(0.95, abs=0.01)


def test_compute_metrics_by_group_equals_the_metrics_of_each_subset(predictions):
    both = pd.concat([predictions, predictions.assign(model="a", prediction=predictions["p90"])])
    result = compute_metrics(both, by="lmst")
    assert list(result.index.unique("model")) == ["vsn", "a"]
    expected = compute_metrics(both.query("lmst == 5"))
    pd.testing.assert_frame_equal(result.xs(5, level="lmst"), expected)


@pytest.mark.parametrize(
    ("observed", "prediction", "expected"),
    [([1, 2], [1, 3], set()), ([1, 2, 3], [0.1] * 3, {"r"}), ([0.1] * 3, [1, 2, 3], {"r", "r2"})],
)
def test_compute_metrics_returns_nan_where_undefined(observed, prediction, expected):
    assert find_undefined_metrics(observed=observed, prediction=prediction) == INTERVAL_METRICS | expected


def test_compute_metrics_ignores_a_missing_observation():
    result = compute_metrics(pd.DataFrame({"observed": [1, np.nan], "prediction": [3, 9]}))
    assert list(result.iloc[0][["rows", "mse"]]) == [1, 4]


def test_compute_metrics_propagates_a_missing_prediction():
    undefined = find_undefined_metrics(
        observed=[1, 2], prediction=[1, np.nan], p10=[0, np.nan], p90=[2, np.nan]
    )
    assert undefined == INTERVAL_METRICS | {"mse", "mae", "r", "r2", "bias"}


def test_compute_metrics_covers_an_observation_on_the_bound():
    table = pd.DataFrame({"observed": [0], "prediction": [0], "p10": [0], "p90": [1]})
    assert compute_metrics(table)["coverage_80"].item() == 1


@pytest.mark.parametrize(
    ("table", "by", "message"),
    [
        ([1, 2], None, "must be a DataFrame"),
        (pd.DataFrame({"rh": [1], "prediction": [1]}), None, r"lacks the columns \['observed'\]"),
        (pd.DataFrame({"observed": [1], "prediction": [1]}), "year", r"lacks the columns \['year'\]"),
        (pd.DataFrame({"observed": ["1"], "prediction": [1]}), None, "'observed' must hold numbers"),
        (pd.DataFrame({"observed": [np.nan], "prediction": [1]}), None, "no row with a value"),
    ],
)
def test_compute_metrics_raises_on_invalid_input(table, by, message):
    with pytest.raises(InputError, match=message):
        compute_metrics(table, by=by)


def test_compute_reliability_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    probability = np.r_[0, 1, rng.random(500)]
    observed = 40 + (rng.random(502) < probability)
    table = pd.DataFrame({"model": "vsn", "observed": observed, "probability_above_40": probability})
    expected = calibration_curve(observed > 40, probability, n_bins=10, strategy="uniform")
    np.testing.assert_allclose(compute_reliability(table, "40")[["frequency", "probability"]].T, expected)
