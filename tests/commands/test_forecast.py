import mlflow
import numpy as np
import pandas as pd
import pytest
import xarray

import marsrh
from marsrh import KrigingModel
from marsrh.tracking.logged_model import log_model


def test_forecast_with_a_stored_model_writes_and_logs_each_sol(store):
    sol, quarter = np.divmod(np.arange(400), 4)
    rh = np.where(quarter == 1, 40, 10) + np.random.default_rng(0).normal(0, 1, 400)
    table = pd.DataFrame({"sol": sol, "lmst": 6 * quarter, "rh": rh, "simulated": True})
    with mlflow.start_run():
        model_uri = log_model(KrigingModel("linear").fit(table[:300]), table)
    run_id, forecast = marsrh.forecast(table, model_uri=model_uri, horizon=10, above=40, output="forecast.nc")

    assert forecast["sol"].tolist() == list(range(100, 110))
    with xarray.open_dataset("forecast.nc") as dataset:
        assert dataset["peak"].to_numpy() == pytest.approx(forecast["peak"])
    run = store.get_run(run_id).data
    assert run.metrics["probability_above_40"] >= forecast["probability_above_40"].max()
    assert run.tags["mlflow.note.content"].startswith(
        "These are simulated data, not Mars. Probability of rh above 40 % in any of sols 100 to 109"
    )
    assert "figures/forecast.png" in {artifact.path for artifact in store.list_artifacts(run_id, "figures")}
