import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from marsrh import InputError, KrigingModel, QuantileModel, read_table
from marsrh.evaluation.comparison import classify_difference
from marsrh.evaluation.holdout import evaluate_models, run_holdout
from marsrh.plotting.wording import format_finding, format_solar_ablation

SCORES = ("mse", "mae", "r", "r2", "pinball_p10", "pinball_p90", "coverage_80", "width_80")


def run_linear_holdout(table, model_class=KrigingModel, refit=False, **params):
    return run_holdout({"linear": model_class("linear", **params)}, table, refit=refit)


@pytest.fixture(scope="module")
def hourly_result(hourly_record):
    return run_linear_holdout(hourly_record)


@pytest.fixture(scope="module")
def hourly_models(hourly_result):
    return {"linear": hourly_result.evaluations["linear"].model}


def test_run_holdout_scores_the_last_fifth(hourly_result):
    expected = {
        "rows_train": 11_825,
        "rows_val": 3_938,
        "rows_test": 3_954,
        "rows_left_out_empty_target": 419,
    }
    assert expected.items() <= hourly_result.metrics.items()
    assert list(hourly_result.comparison.index) == [
        "linear",
        "linear, solar features only",
        "log climatology",
    ]
    assert hourly_result.comparison.loc["linear", "r2"] > 0.6


def test_run_holdout_metrics_are_those_of_the_predictions(hourly_result):
    evaluation = hourly_result.evaluations["linear"]
    expected = metrics.mean_squared_error(hourly_result.scored.y, evaluation.predictions["prediction"])
    assert evaluation.metrics["test_mse"] == pytest.approx(expected)
    assert evaluation.metrics["test_crps"] == pytest.approx(hourly_result.comparison.loc["linear", "crps"])
    assert {f"{part}_{score}" for part in ("val", "test") for score in SCORES} < set(evaluation.metrics)


def test_run_holdout_gives_the_weight_and_the_score_of_the_regressor_alone(hourly_result):
    evaluation = hourly_result.evaluations["linear"]
    alone = evaluation.model.predict_regressor(hourly_result.scored)
    expected = [evaluation.model.regressor_weight_, metrics.mean_squared_error(hourly_result.scored.y, alone)]
    row = hourly_result.comparison.loc["linear"]
    assert [row["regressor_weight"], row["regressor_mse"]] == pytest.approx(expected)
    assert [evaluation.metrics["learner_share"], evaluation.metrics["test_regressor_mse"]] == pytest.approx(
        expected
    )
    assert row["regressor_mse"] > row["mse"]


@pytest.mark.parametrize("model_class", [KrigingModel, QuantileModel])
def test_run_holdout_predictions_ignore_the_test_target_and_the_row_order(daily_table, model_class):
    first = run_linear_holdout(daily_table, model_class).evaluations["linear"]
    is_test = daily_table["sol"] >= first.scored.sol[0]
    daily_table.loc[is_test, "rh"] = (
        50 + np.random.default_rng(0).permutation(daily_table["rh"][is_test]) / 10
    )
    second = run_linear_holdout(daily_table.sample(frac=1, random_state=0), model_class).evaluations["linear"]
    assert second.metrics["test_mse"] > first.metrics["test_mse"]
    assert second.metrics["val_mse"] == first.metrics["val_mse"]
    columns = ["prediction", "p10", "p90"]
    np.testing.assert_array_equal(second.predictions[columns], first.predictions[columns])


def test_run_holdout_refit_keeps_the_scores_of_the_first_fit(daily_table):
    result = run_linear_holdout(daily_table, refit=True)
    evaluation = result.evaluations["linear"]
    assert [evaluation.model.training_sols_[-1], evaluation.final_model.training_sols_[-1]] == [479, 599]
    pd.testing.assert_frame_equal(result.comparison, run_linear_holdout(daily_table).comparison)


def test_run_holdout_reports_each_model_once(daily_table):
    models = {"mean": QuantileModel("linear"), "median": QuantileModel("linear", loss="mae")}
    reported = []
    result = run_holdout(models, daily_table, on_evaluation=reported.append)
    assert {evaluation.name: evaluation.metrics for evaluation in reported} == {
        name: evaluation.metrics for name, evaluation in result.evaluations.items()
    }
    assert len(reported) == 2 and not models["mean"].is_fitted


def test_run_holdout_accepts_the_smallest_documented_table():
    lmst = np.tile(np.arange(10.0), 5)
    rh = 20 + lmst + np.random.default_rng(0).normal(size=50)
    table = pd.DataFrame({"sol": np.arange(100, 105).repeat(10), "lmst": lmst, "rh": rh})
    assert run_linear_holdout(table).comparison["mse"].notna().all()


def test_run_holdout_scores_rows_with_a_missing_feature(daily_table):
    daily_table.loc[[5, 400, 590], "u"] = np.nan
    result = run_linear_holdout(daily_table, features=["u"])
    assert result.comparison.loc["linear", "rows"] == 120
    assert result.evaluations["linear"].metrics["imputed_test_row_count"] == 1


def test_run_holdout_finds_the_gain_of_a_real_feature(daily_table):
    result = run_linear_holdout(daily_table, features=["u"])
    assert result.metrics["solar_features_test_mse"] > 1.5 * result.comparison.loc["linear", "mse"]


def test_run_holdout_gives_no_verdict_without_an_interval(cases):
    result = run_linear_holdout(read_table(cases / "short_record_strong_feature.csv"))
    assert [classify_difference(row) for _, row in result.comparison.iterrows()] == [None] * 3
    for text in (format_finding(result), format_solar_ablation(result)):
        assert "no verdict" in text and "no clear difference" not in text and "told apart" not in text


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "humidity_fields_with_prefix",
            {"Average Relative Humidity (%)", "max_rh", "probe_humidity_local_temp"},
        ),
        ("record_id_column", {"id"}),
        ("sensor_dies_before_validation", {"wind_ms"}),
        ("leak_dew_point", {"dewpoint"}),
    ],
)
def test_run_holdout_excludes_and_names_unusable_columns(cases, caplog, name, expected):
    result = run_linear_holdout(read_table(cases / f"{name}.csv"), QuantileModel, threshold=0, balance=False)
    assert expected <= set(result.selection.excluded)
    assert not expected & set(result.evaluations["linear"].model.features_)
    (warning,) = [message for message in caplog.messages if message.startswith("Excluded")]
    assert all(column in warning for column in expected)


def test_run_holdout_covers_a_steady_drift(cases):
    result = run_linear_holdout(
        read_table(cases / "steady_drift_in_target.csv", "pressure"), target="pressure"
    )
    assert 0.7 <= result.comparison.loc["linear", "coverage_80"] <= 0.9


@pytest.mark.parametrize(("column", "value"), [("rh", 99), ("t", 1e6)])
def test_run_holdout_is_robust_to_one_bad_cell(hourly_record, hourly_result, column, value):
    table = hourly_record.copy()
    table.loc[table.index[9000], column] = value
    mse = run_linear_holdout(table).comparison.loc["linear", "mse"]
    assert mse == pytest.approx(hourly_result.comparison.loc["linear", "mse"], rel=0.03)


def test_run_holdout_is_robust_to_a_noise_column_with_gaps(hourly_record, hourly_result):
    noise = np.random.default_rng(0).normal(size=len(hourly_record))
    table = hourly_record.assign(noise=np.where(hourly_record["lmst"].between(4, 6), np.nan, noise))
    row = run_linear_holdout(table).comparison.loc["linear", ["rows", "mse"]]
    assert list(row) == pytest.approx(list(hourly_result.comparison.loc["linear", row.index]), rel=0.03)


def test_run_holdout_never_predicts_another_target_from_the_humidity(small_table):
    candidates = set(
        run_linear_holdout(small_table, QuantileModel, target="ps")
        .selection.scores.dropna(subset="score")
        .index
    )
    assert "t" in candidates and not {"rh", "ps"} & candidates


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ({}, "models must map names to models"),
        (KrigingModel(), "models must map names to models"),
        ({"a": "vsn"}, r"models\['a'\] must be a model"),
        ({"a": KrigingModel(), "b": KrigingModel(target="u")}, r"one target, got \['rh', 'u'\]"),
    ],
)
def test_run_holdout_raises_on_invalid_models(daily_table, models, message):
    with pytest.raises(InputError, match=message):
        run_holdout(models, daily_table)


def test_evaluate_models_scores_training_rows_apart(hourly_record, hourly_result, hourly_models):
    result = evaluate_models(hourly_models, hourly_record)
    pd.testing.assert_frame_equal(
        result.comparison, hourly_result.comparison.drop("linear, solar features only")
    )
    assert result.metrics["rows_trained"] == result.trained_comparison.loc["linear", "rows"] == 11_825 + 3_938
    assert result.evaluations["linear"].metrics["trained_mse"] == pytest.approx(
        result.trained_comparison.loc["linear", "mse"]
    )
    assert "scored apart" in result.caveats["Overlap with training"]


def test_evaluate_models_calls_no_score_on_training_rows_a_test(hourly_record, hourly_models):
    result = evaluate_models(hourly_models, hourly_record[:900])
    names = [*result.metrics, *result.evaluations["linear"].metrics]
    assert "trained_mse" in names and not [name for name in names if "test_" in name]


def test_evaluate_models_scores_a_transfer_by_season_and_hour(hourly_record, hourly_models):
    late = hourly_record.query("sol > 3100")
    moved = late.assign(sol=late["sol"] - 3035, mission="perseverance")  # the same times on its clock
    own, transfer = (evaluate_models(hourly_models, table) for table in (late, moved))
    assert "from curiosity to perseverance" in transfer.caveats["Transfer"]
    assert list(transfer.comparison["mse"]) == pytest.approx(list(own.comparison["mse"]), rel=0.01)


@pytest.mark.parametrize(
    ("expression", "message"),
    [("rh = rh / 100", "'rh'.*(another unit|fraction)"), ("t = t - 273.15", "column 't'.*°C for K")],
)
def test_evaluate_models_raises_on_unit_mismatch(hourly_record, hourly_models, expression, message):
    with pytest.raises(InputError, match=message):
        evaluate_models(hourly_models, hourly_record.query("sol > 3000").eval(expression))


def test_evaluate_models_raises_without_measurements(hourly_record, hourly_models):
    with pytest.raises(InputError, match="no row with a value of 'rh'"):
        evaluate_models(hourly_models, hourly_record[:100].assign(rh=np.nan))
