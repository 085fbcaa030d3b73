import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from marsrh import InputError, compare_models
from marsrh.evaluation.comparison import classify_difference

pytestmark = pytest.mark.filterwarnings("error")

DIFFERENCE_COLUMNS = ["difference", "difference_low", "difference_high"]


def build_predictions(**errors_by_model):
    """Models with the given errors, on one row a sol."""
    return pd.concat(
        pd.DataFrame({"model": name, "sol": np.arange(len(errors)), "observed": 0.0, "prediction": errors})
        for name, errors in errors_by_model.items()
    )


def test_compare_models_gives_the_t_interval_for_independent_errors():
    errors = np.random.default_rng(0).normal(size=2000)
    expected = stats.ttest_1samp(errors**2, 0).confidence_interval()
    row = compare_models(build_predictions(vsn=errors)).loc["vsn"]
    assert [row["mse_low"], row["mse_high"]] == pytest.approx(list(expected), abs=0.01)


def test_compare_models_intervals_cover_autocorrelated_errors():
    noise = np.random.default_rng(0).normal(size=(20, 2, 800))
    errors = signal.lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], noise)[..., 100:]  # both have an MSE of 1
    rows = pd.DataFrame(compare_models(build_predictions(vsn=a, mlp=b)).loc["mlp"] for a, b in errors)
    # A bootstrap of single sols would cover the truth about half the time.
    assert ((rows["difference_low"] < 0) & (rows["difference_high"] > 0)).mean() >= 0.85
    assert ((rows["mse_low"] < 1) & (rows["mse_high"] > 1)).mean() >= 0.85


def test_compare_models_pairs_rows_whatever_their_order():
    errors = np.random.default_rng(0).normal(size=300)
    predictions = build_predictions(mlp=np.sqrt(errors**2 + 0.01), vsn=errors).sample(frac=1, random_state=0)
    assert list(compare_models(predictions).loc["mlp", DIFFERENCE_COLUMNS]) == pytest.approx([0.01] * 3)


def test_compare_models_is_deterministic(predictions):
    pd.testing.assert_frame_equal(compare_models(predictions), compare_models(predictions), check_exact=True)


def test_compare_models_takes_the_first_model_as_reference_without_a_vsn():
    comparison = compare_models(build_predictions(mlp=[2.0], linear=[1.0]))
    assert list(comparison["difference"]) == [0, -3]


def test_compare_models_raises_on_unknown_reference(predictions):
    with pytest.raises(InputError, match=r"reference must be one of \['vsn'\], got 'mlp'"):
        compare_models(predictions, reference="mlp")


def test_compare_models_gives_no_interval_for_few_blocks():
    comparison = compare_models(build_predictions(vsn=np.arange(12.0)))
    assert comparison.filter(regex="_(low|high)$").isna().all(axis=None)


def test_compare_models_pairs_a_model_on_the_rows_that_it_has():
    errors = np.random.default_rng(0).normal(size=300) + 10 * (np.arange(300) < 20)
    predictions = build_predictions(vsn=errors, partial=np.sqrt(errors**2 + 2))
    row = compare_models(predictions.query("model == 'vsn' or sol >= 20")).loc["partial"]
    assert list(row[["rows", *DIFFERENCE_COLUMNS]]) == pytest.approx([280, 2, 2, 2])
    assert row["mse"] == pytest.approx(np.mean(errors[20:] ** 2) + 2)


def test_compare_models_propagates_a_missing_prediction():
    comparison = compare_models(build_predictions(vsn=np.ones(300), mlp=np.r_[np.nan, np.ones(299)]))
    assert comparison.loc["mlp", ["mse", *DIFFERENCE_COLUMNS]].isna().all()


@pytest.mark.parametrize(
    ("sol_count", "excess", "min_difference", "expected"),
    [
        (300, 2, 0, "lower"),
        (300, -2, 0, "higher"),
        (300, np.resize([-8, 8.1], 300), 0, "unclear"),
        (300, 2, 3, "unclear"),
        (12, 200, 0, None),
    ],
)
def test_classify_difference_follows_the_interval(sol_count, excess, min_difference, expected):
    errors = np.full(sol_count, 3.0)
    comparison = compare_models(build_predictions(vsn=errors, other=np.sqrt(errors**2 + excess)))
    assert classify_difference(comparison.loc["other"], min_difference) == expected
