import mlflow
import numpy as np
import pandas as pd
import pytest
import xarray

import marsrh
from marsrh import KrigingModel
from marsrh.tracking.logged_model import log_model


@pytest.fixture(scope="module")
def table():
    """Four simulated years of 2 h and 5 h, with a trend and a climb. Every fourth sol is absent."""
    sol = np.arange(400, 3000).repeat(2)
    noise = np.random.default_rng(0).normal(0, 1, len(sol))
    rh = 30 + 10 * np.sin(2 * np.pi * sol / 668.6) + sol / 668.6 + noise
    columns = {"sol": sol, "lmst": np.tile([2, 5], 2600), "rh": rh, "elevation_m": sol / 5 - 4500}
    return pd.DataFrame(columns).assign(simulated=True).query("sol % 4 != 1")


@pytest.fixture
def model_uri(store, table):
    with mlflow.start_run():
        return log_model(KrigingModel("linear", features=["ls_sin", "ls_cos"]).fit(table), table)


def test_summary_logs_readable_rows_trends_and_figures(store, table, model_uri):
    run_id, summary = marsrh.summary(
        table, model_uri=model_uri, ls="300-120", above=40, anomaly=True, predictors="elevation_m", draws=20
    )
    run = store.get_run(run_id).data
    assert run.metrics["trend_mean_low"] < 1 < run.metrics["trend_mean_high"]
    description = run.tags["mlflow.note.content"]
    assert description.startswith("These are simulated data, not Mars. Mean of rh, in %: ")
    for statement in (
        "LMST 2 to 3, 5 to 6 h",
        "include: gaps",
        "excludes zero",
        "cannot be separated from time",
    ):
        assert statement in description
    logged = pd.read_csv(store.download_artifacts(run_id, "summary.csv"))
    assert logged["value"].to_numpy() == pytest.approx(summary["value"], nan_ok=True)
    figures = {artifact.path for artifact in store.list_artifacts(run_id, "figures")}
    assert {f"figures/{name}.png" for name in ("summary", "trend", "seasons", "anomalies")} < figures


def test_summary_writes_a_netcdf_variable_for_each_statistic(table, model_uri):
    options = {"by": "ls,lmst", "above": 40, "draws": 10, "output": "summary.nc"}
    summary = marsrh.summary(table, model_uri=model_uri, **options).table
    expected = summary.query("statistic == 'hours_above_40' and ls == 90 and lmst == 5")["value"].item()
    with xarray.open_dataset("summary.nc") as dataset:
        assert dataset["hours_above_40"].sel(ls=90, lmst=5).item() == pytest.approx(expected)
        assert dataset["mean"].attrs["units"] != dataset["hours_above_40"].attrs["units"]
