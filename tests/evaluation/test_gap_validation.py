import numpy as np
import pandas as pd
import pytest

from marsrh import InputError, KrigingModel, cross_validate_gaps, fill_gaps
from marsrh.data.cleaning import clean_table
from marsrh.evaluation.gap_validation import (
    GAP_SOLS,
    compute_gap_scores,
    compute_gap_shares,
    fill_and_validate_gaps,
)

PREDICTED_COLUMNS = ["prediction", "p10", "p90"]


def build_model(features=("u",)):
    return KrigingModel("linear", features=list(features))


@pytest.fixture(scope="module")
def nightly_scores(nightly_record):
    model = build_model(["ls_sin", "ls_cos", "tsurf_min"])
    predictions = cross_validate_gaps(model, nightly_record, gap_sols=[1, 5, 60])
    scores = compute_gap_scores(predictions, pd.Series([0, 0.6, 0.2, 0, 0], GAP_SOLS))
    return scores.set_index(["method", "gap"])


@pytest.mark.parametrize("is_fitted", [False, True])
def test_cross_validate_gaps_never_uses_held_out_values(daily_table, is_fitted):
    def predict_gaps(table):
        return cross_validate_gaps(
            build_model().fit(table) if is_fitted else build_model(), table, gap_sols=[60]
        )

    first = predict_gaps(daily_table)
    daily_table["rh"] += 40 * daily_table["sol"].isin(first["sol"])
    changed = predict_gaps(daily_table)
    pd.testing.assert_frame_equal(first[PREDICTED_COLUMNS], changed[PREDICTED_COLUMNS], check_exact=True)
    assert (compute_gap_scores(changed)["mse"] > 1000).all()


def test_cross_validate_gaps_never_fills_a_row_from_its_own_value(daily_table):
    first = cross_validate_gaps(build_model(), daily_table)
    is_changed = first["sol"] == first["sol"][30]
    daily_table.loc[first["sol"][30], "rh"] += 15
    changed = cross_validate_gaps(build_model(), daily_table)
    assert set(first["gap_sols"][is_changed]) == {1, 5, 20, 60}
    pd.testing.assert_frame_equal(*(table.loc[is_changed, PREDICTED_COLUMNS] for table in (first, changed)))


@pytest.mark.parametrize(("sol_count", "expected"), [(78, {1, 5}), (150, {1, 5, 20})])
def test_cross_validate_gaps_skips_lengths_that_do_not_fit(daily_table, sol_count, expected):
    assert set(cross_validate_gaps(build_model(), daily_table[:sol_count])["gap_sols"]) == expected


def test_cross_validate_gaps_raises_on_a_short_table(daily_table):
    with pytest.raises(InputError, match="too short for gap_sols"):
        cross_validate_gaps(build_model(), daily_table[:52])


@pytest.mark.parametrize("gap_sols", [[-1], [1.5], ["long"]])
def test_cross_validate_gaps_raises_on_invalid_length(daily_table, gap_sols):
    with pytest.raises(InputError, match="gap_sols must be an integer"):
        cross_validate_gaps(build_model(), daily_table, gap_sols=gap_sols)


def test_cross_validate_gaps_fill_beats_both_references_on_measurements(nightly_scores):
    assert nightly_scores.xs("5 sols", level="gap")["mse"].idxmin() == "fill"
    assert 0.72 < nightly_scores.loc[("fill", "5 sols"), "coverage_80"] < 0.88
    assert nightly_scores.eval("mse_low < mse < mse_high").all()


def test_compute_gap_scores_weights_the_lengths_by_their_shares(nightly_scores):
    mse = nightly_scores.loc["fill", "mse"]
    assert mse["weighted"] == pytest.approx(0.75 * mse["1 sol"] + 0.25 * mse["5 sols"])


def test_compute_gap_shares_counts_rows_by_the_length_of_their_gap():
    rows = pd.DataFrame({"sol": np.arange(400).repeat(24), "lmst": np.tile(np.arange(24.0), 400)})
    is_filled = rows.eval("(sol == 3 and lmst == 5) or sol == 9 or 20 <= sol < 26 or 100 <= sol < 300")
    shares = compute_gap_shares(clean_table(rows), is_filled.to_numpy(), rows["sol"].to_numpy() == 20)
    assert list(shares * is_filled.sum()) == pytest.approx([1, 24, 120, 0, 0])


def test_fill_and_validate_gaps_returns_the_table_of_fill_gaps(daily_table):
    daily_table.loc[[50, *range(200, 300)], "rh"] = np.nan
    result = fill_and_validate_gaps(daily_table, model=build_model())
    pd.testing.assert_frame_equal(result.fill.table, fill_gaps(daily_table, model=build_model()))
    assert result.metrics["rows_not_checked"] == 100
    assert result.metrics["gap_weighted_fill_mse"] == pytest.approx(result.metrics["gap_1_fill_mse"])


def test_fill_and_validate_gaps_fills_a_table_too_short_to_validate(daily_table):
    daily_table.loc[10, "rh"] = np.nan
    result = fill_and_validate_gaps(daily_table[:53], model=build_model())
    assert result.scores.empty and result.metrics == {"rows_not_checked": 1}
