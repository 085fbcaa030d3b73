import numpy as np
import pandas as pd
import pytest

from marsrh import InputError
from marsrh.features.preprocessing import FeaturePreprocessor
from marsrh.features.units import check_target_unit

HOURLY = np.arange(24 * 100) / 24 + 10
FIVE_AM = np.arange(1400) + 5 / 24
NAMES = ["t", "dust"]


def generate_features(time):
    dust = np.random.default_rng(0).uniform(0, 1, len(time))
    return np.column_stack([220 - 30 * np.cos(2 * np.pi * time) + dust, dust])


def fit_preprocessor(time, x=None):
    """Fit for a regressor, and a target, equal to the second feature."""
    x = generate_features(time) if x is None else x
    preprocessor = FeaturePreprocessor.fit(x, time, NAMES)
    return preprocessor.fit_sensitivities(lambda rows: rows[:, 1], x, x[:, 1], time)


def test_transform_leaves_training_rows_unchanged_and_unflagged():
    x = generate_features(HOURLY)
    preprocessor = fit_preprocessor(HOURLY)
    result = preprocessor.transform(x, HOURLY)
    assert np.array_equal(result.values, x)
    assert not result.is_imputed.any()
    assert not result.out_of_range.any()
    assert not preprocessor.compute_extrapolation_std(x, HOURLY).any()


@pytest.mark.parametrize(("cell", "is_flagged"), [(np.nan, False), (-999, True)])
def test_transform_imputes_missing_or_impossible_cell(cell, is_flagged):
    result = fit_preprocessor(HOURLY).transform(np.array([[cell, 0.5]]), np.array([50.25]))
    assert result.values[0] == pytest.approx([220.5, 0.5], abs=0.2)
    assert result.is_imputed[0]
    assert result.out_of_range[0] == is_flagged


def test_transform_keeps_column_trained_in_another_unit():
    x = generate_features(HOURLY) - [273.15, 0]
    assert not fit_preprocessor(HOURLY, x).transform(x, HOURLY).is_imputed.any()


@pytest.mark.parametrize(("dust", "time"), [(1.5, 50.25), (0.5, 400.25)], ids=["feature", "season"])
def test_extrapolation_is_flagged_and_has_std(dust, time):
    preprocessor = fit_preprocessor(HOURLY)
    row = np.array([[220, dust]]), np.array([time])
    assert preprocessor.transform(*row).out_of_range[0]
    assert preprocessor.compute_extrapolation_std(*row)[0] > 0


def test_compute_extrapolation_std_of_missing_feature_is_its_spread():
    std = fit_preprocessor(HOURLY).compute_extrapolation_std(np.array([[220, np.nan]]), np.array([50.25]))
    assert std[0] == pytest.approx(12**-0.5, rel=0.1)


def test_single_hour_record_flags_other_hours_with_wide_std():
    preprocessor = fit_preprocessor(FIVE_AM)
    x = generate_features(FIVE_AM)[[0, 0]]
    time = 700 + np.array([5, 14]) / 24
    assert list(preprocessor.transform(x, time).out_of_range) == [False, True]
    measured_std, unmeasured_std = preprocessor.compute_extrapolation_std(x, time)
    assert measured_std == 0
    assert unmeasured_std > 0.9  # the target's whole range is 1


def test_daily_record_is_not_flagged():
    time = np.arange(1400) + 0.5
    assert not fit_preprocessor(time).transform(generate_features(time), time + 1400).out_of_range.any()


def test_fit_raises_on_feature_without_values():
    with pytest.raises(InputError, match="'dust' has no values"):
        FeaturePreprocessor.fit(generate_features(HOURLY) * [1, np.nan], HOURLY, NAMES)


def test_fit_is_robust_to_outlier():
    x = generate_features(HOURLY)
    expected = FeaturePreprocessor.fit(x, HOURLY, NAMES)
    x[100, 1] = 1e6
    actual = FeaturePreprocessor.fit(x, HOURLY, NAMES)
    assert actual.high == pytest.approx(expected.high)
    assert actual.std == pytest.approx(expected.std, rel=0.01)
    assert actual.climatology.predict(HOURLY, 1) == pytest.approx(
        expected.climatology.predict(HOURLY, 1), abs=0.02
    )


@pytest.mark.parametrize(
    ("expression", "message"),
    [("t = t - 273.15", "column 't'.*°C for K"), ("dust = 100 * dust", "column 'dust'.*factor of 100")],
)
def test_check_units_raises_on_unit_mismatch(expression, message):
    rows = pd.DataFrame(generate_features(HOURLY), columns=NAMES).eval(expression)
    with pytest.raises(InputError, match=message):
        fit_preprocessor(HOURLY).check_units(rows, NAMES, "table.csv")


def test_check_units_accepts_storm_that_transform_flags():
    preprocessor = fit_preprocessor(HOURLY)
    x = generate_features(HOURLY) + np.array([0, 7])
    preprocessor.check_units(pd.DataFrame(x, columns=NAMES), NAMES, "table.csv")
    assert preprocessor.transform(x, HOURLY).out_of_range.all()


def test_check_target_unit_raises_on_fraction():
    predictions = pd.DataFrame({"prediction": [10, 30], "p10": [8, 25], "p90": [12, 35]})
    with pytest.raises(InputError, match=r"column 'rh'.*another unit.*factor of 100"):
        check_target_unit(pd.Series([0.11, 0.28], name="rh"), predictions, "table.csv")
