import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def linear_table():
    """50 sols of 10 rows, whose target is linear in `t` with noise."""
    t, other, noise = np.random.default_rng(0).normal(size=(3, 500))
    times = {"sol": np.repeat(np.arange(50), 10), "lmst": np.tile(np.arange(10.0), 50)}
    return pd.DataFrame(times | {"t": 200 + t, "other": other, "rh": 30 + 5 * t + noise})
