import numpy as np
import pandas as pd
import pytest
from scipy import stats

from marsrh import ClimatologyBaseline
from marsrh.data.cleaning import clean_table
from marsrh.evaluation import predictions
from marsrh.evaluation.predictions import (
    SCORING_LEVELS,
    compute_crps,
    compute_exceedance_probability,
    predict_for_scoring,
)
from marsrh.models.baselines import MCDHumidityBaseline


def test_compute_crps_matches_the_closed_form_of_a_normal_distribution():
    """Gneiting and Raftery (2007), doi 10.1198/016214506000001437."""
    z = np.linspace(-6, 6, 121)
    expected = 3 * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - 1 / np.sqrt(np.pi))
    quantile_values = np.tile(stats.norm.ppf(SCORING_LEVELS, 10, 3), (len(z), 1))
    assert compute_crps(10 + 3 * z, quantile_values) == pytest.approx(expected, rel=0.003)


def test_compute_crps_matches_the_closed_form_of_an_exponential_distribution():
    observed = np.linspace(0, 8, 81)
    quantile_values = np.tile(stats.expon.ppf(SCORING_LEVELS), (len(observed), 1))
    expected = observed + 2 * np.exp(-observed) - 1.5
    assert compute_crps(observed, quantile_values) == pytest.approx(expected, rel=0.005)


def test_compute_crps_of_a_point_forecast_is_the_absolute_error():
    quantile_values = np.full((3, len(SCORING_LEVELS)), 5.0)
    assert compute_crps(np.array([2.0, 5, 9]), quantile_values) == pytest.approx([3, 0, 4])


def test_compute_exceedance_probability_matches_the_normal_survival_function():
    means = np.linspace(-5, 5, 201)
    probability = compute_exceedance_probability(means[:, None] + stats.norm.ppf(SCORING_LEVELS), 0)
    assert probability == pytest.approx(stats.norm.sf(-means), abs=0.002)


def test_compute_exceedance_probability_excludes_a_mass_at_the_threshold():
    quantile_values = np.array([(SCORING_LEVELS - 0.6).clip(0), np.nan * SCORING_LEVELS])
    assert compute_exceedance_probability(quantile_values, 0) == pytest.approx([0.4, np.nan], nan_ok=True)


def test_predict_for_scoring_does_not_depend_on_the_block_size(daily_table, monkeypatch):
    table = clean_table(daily_table)
    model = ClimatologyBaseline().fit(table)
    expected = predict_for_scoring("climatology", model, table, above=[30])
    monkeypatch.setattr(predictions, "MAX_SCORED_ROWS", 250)
    pd.testing.assert_frame_equal(predict_for_scoring("climatology", model, table, above=[30]), expected)


def test_predict_for_scoring_omits_rows_without_a_value(daily_table):
    table = daily_table.assign(vmr_h2o=5e-5, t=200 + daily_table["u"].mask(daily_table["sol"] < 20), p=850.0)
    table = clean_table(table)
    scored = predict_for_scoring("mcd_humidity", MCDHumidityBaseline().fit(table), table)
    assert list(scored["sol"]) == list(range(20, 600))
