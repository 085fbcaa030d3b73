"""Inputs that could give a silently wrong number: what a whole command reports about them."""

import pandas as pd
import pytest

import marsrh
from marsrh import InputError


def test_train_names_excluded_columns_in_its_run(store, cases):
    run_id, _ = marsrh.train(cases / "sensor_dies_before_validation.csv", model="linear")
    run = store.get_run(run_id)
    assert "wind_ms" not in run.data.params["features"].split(",")
    assert "Excluded from the features: wind_ms" in run.data.tags["mlflow.note.content"]


def test_select_logs_invalid_cells_with_their_file_row(store, real_data):
    hourly = pd.read_csv(real_data / "rems" / "hourly.csv").head(1000)
    hourly.loc[900, "t"] = 1e6
    hourly.to_csv("input.csv", index=False)
    run_id, _ = marsrh.select("input.csv")
    logged = pd.read_csv(store.download_artifacts(run_id, "invalid_cells.csv"))
    assert logged.query("column == 't'")[["row", "value"]].to_numpy().tolist() == [[902, 1e6]]
    assert "in row 902" in store.get_run(run_id).data.tags["mlflow.note.content"]


def test_fill_first_says_that_the_mission_is_assumed(store, cases, caplog):
    caplog.set_level("INFO", "marsrh")
    marsrh.fill(cases / "daily_with_absent_sols.csv")
    assert "Curiosity is assumed" in caplog.messages[0]
    assert "20 sols have no row" in caplog.text


def test_prepare_raises_on_sols_of_another_epoch(store, cases):
    with pytest.raises(InputError, match=r"32[12]"):
        marsrh.prepare(rems=cases / "sol_from_another_epoch.csv")
