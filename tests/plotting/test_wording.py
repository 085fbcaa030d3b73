from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from marsrh import compare_models
from marsrh.evaluation.holdout import SolarAblation
from marsrh.plotting.wording import format_comparison, format_finding, format_solar_ablation, format_verdict

VERDICT_WORDS = ("beats", "loses", "told apart", "improve", "worsen", "clear difference")


def compare_squared_errors(sol_count, squared_errors):
    """Compare daily models with the given squared errors. The first is the reference."""
    rows = pd.DataFrame({"sol": np.arange(sol_count), "observed": 0.0})
    tables = [rows.assign(model=name, prediction=np.sqrt(errors)) for name, errors in squared_errors.items()]
    return compare_models(pd.concat(tables))


def build_result(sol_count, squared_errors, seed_std=0):
    return SimpleNamespace(
        comparison=compare_squared_errors(sol_count, squared_errors),
        solar_ablation=SolarAblation("solar", seed_std),
        scored=SimpleNamespace(sol=np.arange(sol_count)),
        target="rh",
        part="test",
    )


@pytest.mark.parametrize(
    ("baseline_error", "expected"),
    [
        (11, "beats log climatology (MSE lower by 2.00 %², 95 % interval 2.00 to 2.00)"),
        (7, "loses to log climatology (MSE higher by 2.00 %², 95 % interval 2.00 to 2.00)"),
        (np.resize([1, 17.1], 300), "cannot be told apart from log climatology"),
        (np.nan, "has no rows to be compared with log climatology"),
    ],
)
def test_format_verdict_follows_interval(baseline_error, expected):
    comparison = compare_squared_errors(
        300, {"version 2": 9, "linear": 36, "log climatology": baseline_error}
    )
    assert format_verdict(comparison, "rh").startswith(f"version 2 {expected}")


def test_format_verdict_is_empty_without_baseline():
    assert format_verdict(compare_squared_errors(300, {"vsn": 9, "linear": 36}), "rh") == ""


def test_wording_gives_both_errors_and_no_verdict_without_interval():
    result = build_result(12, {"vsn": 1.19, "solar": 249, "log climatology": 249})
    for text in (
        format_finding(result),
        format_solar_ablation(result),
        format_comparison(result.comparison, "rh"),
    ):
        assert "MSE of 1.19 %² against 249 %²" in text.replace("\n", " ")
        assert "no verdict" in text
        assert not any(word in text for word in VERDICT_WORDS)


@pytest.mark.parametrize(
    ("solar_error", "seed_std", "expected"),
    [(11, 0.5, "improve"), (11, 1.5, "no clear difference"), (7, 0, "worsen")],
)
def test_format_solar_ablation_requires_difference_beyond_seed_variation(solar_error, seed_std, expected):
    assert expected in format_solar_ablation(build_result(300, {"vsn": 9, "solar": solar_error}, seed_std))


@pytest.mark.parametrize("scale", [1e-7, 1, 1e7])
def test_format_comparison_fits_terminal_with_three_digits(predictions, scale):
    predictions[["observed", "prediction", "p10", "p90", "crps"]] *= scale
    point_model = predictions.drop(columns=["p10", "p90"]).assign(model="seasonal mean")
    comparison = compare_models(pd.concat([predictions, point_model]))
    text = format_comparison(comparison, "rh")
    assert max(map(len, text.splitlines())) <= 100
    assert float(text.splitlines()[1].split()[1]) == pytest.approx(comparison.loc["vsn", "mse"], rel=0.005)
    assert "nan" not in text


def test_format_comparison_states_row_count_of_incomplete_baseline(predictions):
    comparison = compare_models(pd.concat([predictions, predictions[20:].assign(model="mcd_humidity")]))
    assert "2,400 rows, 2,380 for mcd_humidity." in format_comparison(comparison, "rh")


@pytest.mark.parametrize(("weight", "is_shown"), [(0.05, True), (1, False)])
def test_format_comparison_shows_regressor_alone_only_if_blended(weight, is_shown):
    comparison = compare_squared_errors(300, {"linear": 9}).assign(regressor_weight=weight, regressor_mse=238)
    lines = [line.split() for line in format_comparison(comparison, "rh").splitlines()]
    assert any(line[:1] == ["linear"] and line[-2:] == ["238", "9.00"] for line in lines) == is_shown


def test_wording_states_that_regressor_with_weight_0_is_unused():
    result = build_result(300, {"vsn": 9, "solar": 9})
    result.comparison = result.comparison.assign(regressor_weight=0.0, regressor_mse=11.6)
    assert "does not use it; alone, the regressor has an MSE of 11.6 %²." in format_finding(result)
    assert "do not affect vsn, because its regressor has weight 0" in format_solar_ablation(result)
