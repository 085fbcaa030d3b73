import numpy as np
import pytest

from marsrh import InputError
from marsrh.regressors.config import DEFAULT_HYPERPARAMETERS, PAPER_HYPERPARAMETERS, validate_hyperparameters


@pytest.mark.parametrize("defaults", [DEFAULT_HYPERPARAMETERS, PAPER_HYPERPARAMETERS])
def test_validate_hyperparameters_accepts_defaults(defaults):
    assert {name: validate_hyperparameters(name, values) for name, values in defaults.items()} == defaults


def test_validate_hyperparameters_converts_to_declared_types():
    values = validate_hyperparameters("xgboost", {"max_depth": np.float64(4), "eta": 1})
    assert [type(value) for value in values.values()] == [int, float]


@pytest.mark.parametrize("value", [1, 513, 2.5, np.nan, np.inf, "16", True, None])
def test_validate_hyperparameters_names_value_and_range(value):
    with pytest.raises(InputError, match=r"encoding_size=.*an integer >= 2 and <= 512"):
        validate_hyperparameters("vsn", {"encoding_size": value})


def test_validate_hyperparameters_raises_on_key_of_another_regressor():
    with pytest.raises(InputError, match="eta does not apply to vsn"):
        validate_hyperparameters("vsn", {"eta": 0.1})


def test_validate_hyperparameters_raises_on_unknown_regressor():
    with pytest.raises(InputError, match="regressor='forest'"):
        validate_hyperparameters("forest", {})
