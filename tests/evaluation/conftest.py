import numpy as np
import pandas as pd
import pytest

from marsrh import read_table


@pytest.fixture
def predictions():
    """Invented hourly predictions: 100 sols that span a Mars year, with errors of standard deviation 2."""
    sol = np.repeat(np.arange(0, 700, 7), 24)
    lmst = np.tile(np.arange(24.0), 100)
    observed = (60 - 50 * np.cos(2 * np.pi * sol / 700)) * np.cos(np.pi * (lmst - 4) / 24) ** 4
    point = observed + np.random.default_rng(0).normal(0, 2, len(sol))
    time = {"sol": sol, "lmst": lmst, "ls": sol * 360 / 669 % 360, "mars_year": 33 + sol // 669}
    values = {"observed": observed, "prediction": point, "p10": point - 2.5, "p90": point + 2.5}
    return pd.DataFrame({"model": "vsn", **time, **values, "out_of_range": sol > 650}, np.arange(2400) + 500)


@pytest.fixture
def daily_table():
    """600 simulated sols: a feature, a slow oscillation that no column explains, and noise."""
    rng = np.random.default_rng(0)
    sol = np.arange(600)
    u = rng.normal(size=600)
    rh = 30 + 4 * u + 4 * np.sin(sol / 12) + rng.normal(0, 0.5, 600)
    return pd.DataFrame({"sol": sol, "rh": rh, "u": u, "simulated": True})


@pytest.fixture(scope="session")
def hourly_record(real_data):
    return read_table(real_data / "rems" / "hourly.csv")


@pytest.fixture(scope="session")
def nightly_record(real_data):
    return read_table(real_data / "rems" / "nightly_peak.csv")
