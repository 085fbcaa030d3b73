import numpy as np
import pandas as pd
import pytest

from marsrh.models.kriging import KrigingModel


@pytest.fixture(scope="session")
def linear_model():
    """An unfitted model. The functions under test fit a clone of it."""
    return KrigingModel("linear")


@pytest.fixture(scope="session")
def daily_table():
    """600 simulated sols: a feature, a slow oscillation that no column explains, and noise."""
    rng = np.random.default_rng(0)
    sol = np.arange(600)
    x = rng.normal(size=600)
    rh = 30 + 4 * x + 4 * np.sin(sol / 12) + rng.normal(0, 0.5, 600)
    return pd.DataFrame({"sol": sol, "rh": rh, "x": x, "simulated": True})


@pytest.fixture(scope="session")
def daily_model(daily_table):
    return KrigingModel("linear", features=["x"]).fit(daily_table)


@pytest.fixture(scope="session")
def hourly_table():
    """60 simulated sols with a diurnal cycle that peaks at 5 h, near 30 %."""
    rng = np.random.default_rng(0)
    sol, lmst = np.divmod(np.arange(60 * 24), 24)
    rh = (16 + 14 * np.cos(2 * np.pi * (lmst - 5) / 24)) * rng.lognormal(0, 0.02, len(sol))
    return pd.DataFrame({"sol": sol + 100, "lmst": lmst, "rh": rh, "simulated": True})


@pytest.fixture(scope="session")
def hourly_model(hourly_table):
    return KrigingModel("linear").fit(hourly_table)


@pytest.fixture(scope="session")
def frost_table():
    """60 simulated sols with six humid hours each. The ground has frost at 3 and 4 h."""
    rng = np.random.default_rng(0)
    sol, lmst = np.divmod(np.arange(60 * 24), 24)
    rh = np.where(lmst < 6, 30, 1) * rng.normal(1, 0.02, len(sol))
    ground = np.where(np.isin(lmst, (3, 4)), 188.0, 199) + rng.normal(0, 0.2, len(sol))
    sensor = rng.normal(200, 0.05, len(sol))
    columns = {"sol": sol + 100, "lmst": lmst, "rh": rh, "hs_temp": sensor, "obs_ground_temp": ground}
    return pd.DataFrame(columns).assign(simulated=True)
