import mlflow
import numpy as np
import pandas as pd
import pytest
import xarray

import marsrh
from marsrh import InputError, KrigingModel
from marsrh.tracking.logged_model import log_model

ADDED_COLUMNS = [
    *("rh_filled", "rh_p10", "rh_p90", "is_filled", "rh_model", "sols_to_measurement", "out_of_range")
]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    sol, quarter = np.divmod(np.arange(400), 4)
    x = rng.normal(size=400)
    rh = 30 + 4 * x + 4 * np.sin(sol / 6) + rng.normal(0, 0.5, 400)
    return pd.DataFrame(
        {"sol": sol, "lmst": 6 * quarter, "rh": rh.round(3), "x": x.round(3), "simulated": True}
    )


@pytest.fixture
def model_uri(store, table):
    with mlflow.start_run():
        return log_model(KrigingModel("linear", features=["x"]).fit(table[:300]), table)


def test_fill_writes_the_users_table_and_logs_its_scores(store, table, model_uri, caplog):
    caplog.set_level("INFO", "marsrh")
    is_gap = table["sol"].isin([20, 50, 51, 90])
    given = table.assign(rh=table["rh"].mask(is_gap), x=table["x"].mask(table.index == 80), note="a, b")
    given = given.query("sol != 70").sample(frac=1, random_state=0)
    given.to_csv("table.csv", index=False)
    run_id, _ = marsrh.fill(data="table.csv", model_uri=model_uri, output="filled.csv")

    filled = pd.read_csv("filled.csv").set_axis(given.index)
    assert list(filled) == [*given, *ADDED_COLUMNS]
    pd.testing.assert_frame_equal(filled[list(given)], given)
    assert filled.loc[[79, 80, 200, 204], "sols_to_measurement"].tolist() == [0, 0.25, 0.25, 1]
    run = store.get_run(run_id).data
    expected_counts = {"rows_filled": 16, "rows_measured": 380, "rows_filled_with_fewer_features": 1}
    assert expected_counts.items() <= run.metrics.items()
    assert run.metrics["gap_1_fill_mse"] < run.metrics["gap_1_model_mse"]
    assert "gap_60_rows" not in run.metrics
    description = run.tags["mlflow.note.content"]
    assert description.startswith("These are simulated data, not Mars. Masked measurements, weighted")
    assert "1 sols have no row" in caplog.text
    figures = {artifact.path for artifact in store.list_artifacts(run_id, "figures")}
    assert {f"figures/{name}.png" for name in ("record", "record_map", "gaps")} < figures


def test_fill_writes_draws_as_a_netcdf_dimension(table, model_uri):
    given = table.assign(rh=table["rh"].mask(table["sol"] == 50))
    filled = marsrh.fill(
        given, model_uri=model_uri, draws=12, quantiles="0.025,0.975", output="filled.nc"
    ).table
    with xarray.open_dataset("filled.nc") as dataset:
        np.testing.assert_array_equal(
            dataset["rh_draws"].transpose(..., "draw"), filled.filter(like="_draw_")
        )
        yearly_mean = dataset["rh_filled"].groupby("mars_year").mean().item()
    assert yearly_mean == pytest.approx(filled["rh_filled"].mean())
    assert {"rh_p2.5", "rh_p97.5"} < set(filled)


def test_fill_with_a_stored_model_needs_no_measurements(store, table, model_uri):
    run_id, filled = marsrh.fill(table.assign(rh=np.nan), model_uri=model_uri)
    assert filled["is_filled"].all()
    assert store.get_run(run_id).data.metrics["rows_filled_by_model_alone"] == 400


def test_fill_with_a_stored_model_leaves_gaps_below_the_detection_limit_empty(store, table):
    rh = table["rh"].where(table["lmst"] < 12, table["rh"] / 20)
    given = table.assign(rh=rh, vmr_ppm=(2 * rh).where((rh >= 5) & (table["sol"] != 50)))
    with mlflow.start_run():
        model_uri = log_model(KrigingModel("linear", target="vmr_ppm", features=["x"]).fit(given), given)
    given.to_csv("table.csv", index=False)
    filled = marsrh.fill(data="table.csv", model_uri=model_uri).table
    assert filled.query("is_filled")[["sol", "lmst"]].to_numpy().tolist() == [[50, 0], [50, 6]]


def test_fill_writes_nothing_on_invalid_input(table, model_uri, tmp_path):
    for invalid_table, message in [
        (table.assign(is_filled=False), "column 'is_filled'"),
        (table.drop(columns="simulated"), "trained on simulated data"),
        (table.drop(columns="x"), "no column 'x'"),
    ]:
        with pytest.raises(InputError, match=message):
            marsrh.fill(invalid_table, model_uri=model_uri, output="filled.csv")
    assert not (tmp_path / "filled.csv").exists()
