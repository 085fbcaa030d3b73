"""`predict`, and through it the input and output of every command."""

import mlflow
import numpy as np
import pandas as pd
import pytest
import xarray

import marsrh
from marsrh import InputError
from marsrh.io.reading import read_cells

LINEAR_URI = "models:/mars-rh-linear@champion"


@pytest.fixture(scope="module")
def hourly(real_data):
    return pd.read_csv(real_data / "rems" / "hourly.csv").query("sol < 1500").reset_index(drop=True)


@pytest.fixture(scope="module", autouse=True)
def client(hourly, tmp_path_factory):
    """A store with a VSN and a linear model of the real record, and a simulated XGBoost model."""
    from marsrh.sources.simulator import simulate

    directory = tmp_path_factory.mktemp("store")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        mlflow.set_tracking_uri(f"sqlite:///{directory / 'mlflow.db'}")
        marsrh.train(hourly, model="vsn,linear", features="t,ps,ls_sin,ltst_cos", max_epochs=2)
        marsrh.train(simulate(samples=2000).iloc[::8], model="xgboost", features="t", eta=1, recipe="paper")
        yield mlflow.MlflowClient()
        mlflow.set_tracking_uri(None)


@pytest.fixture
def table(hourly):
    return hourly.tail(48).reset_index(drop=True)


def test_predict_gives_the_numbers_of_the_loaded_model_for_every_uri(client, table):
    table = table.drop(columns="rh").iloc[::-1, ::-1]
    table.loc[3, "t"] = np.nan
    expected = mlflow.pyfunc.load_model("models:/mars-rh-vsn@champion").predict(table)
    child_id = client.get_model_version("mars-rh-vsn", "1").run_id
    for uri in (None, "models:/mars-rh-vsn/1", f"runs:/{child_id}/model", f"runs:/{child_id}"):
        run_id, result = marsrh.predict(table, model_uri=uri)
        pd.testing.assert_frame_equal(
            result[expected.columns].astype(float), expected.astype(float), rtol=1e-5
        )
    assert result.index[result["prediction"].isna()].tolist() == [3]
    assert client.get_run(run_id).data.metrics["rows_without_prediction"] == 1


def test_predict_keeps_typed_cells_in_csv_and_returns_numbers(table):
    typed = table.assign(note="007", ps=table["ps"].map("{:.3e}".format)).rename(columns={"sol": "Sol"})
    typed.to_csv("input.csv", index=False)
    result = marsrh.predict("input.csv", output="output.csv").table
    given = pd.read_csv("input.csv", dtype=str)
    pd.testing.assert_frame_equal(pd.read_csv("output.csv", dtype=str)[given.columns], given)
    assert [result[name].dtype.kind for name in ("Sol", "ps", "prediction", "out_of_range")] == list("iffb")
    assert result["note"].eq("007").all()
    assert result.index.equals(table.index)


def test_predict_keeps_the_delimiter_and_decimal_mark(table):
    table.to_csv("input.csv", index=False, sep=";", decimal=",")
    result = marsrh.predict("input.csv", output="output.csv").table
    written = pd.read_csv("output.csv", sep=";", decimal=",")
    np.testing.assert_allclose(written[["t", "prediction"]], result[["t", "prediction"]])


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".nc"])
def test_predict_writes_the_quantiles_in_each_format(client, table, suffix):
    run_id, result = marsrh.predict(table, quantiles=(0.025, 0.975), output=f"output{suffix}")
    columns = ["p2.5", "prediction", "p97.5"]
    assert (np.diff(result[columns], axis=1) > 0).all()
    np.testing.assert_allclose(marsrh.read_table(f"output{suffix}")[columns], result[columns], rtol=1e-6)
    for name in ("predictions.parquet", "predictions.csv"):
        assert len(read_cells(client.download_artifacts(run_id, name)).cells) == len(table)


def test_predict_records_the_model_version(client, table):
    run_id, _ = marsrh.predict(table, model_uri=LINEAR_URI, output="output.nc")
    assert "mars-rh-linear version 1" in client.get_run(run_id).data.tags["mlflow.note.content"]
    with xarray.open_dataset("output.nc") as dataset:
        assert dataset.attrs["model_uri"] == "models:/mars-rh-linear/1"


@pytest.mark.parametrize("mission", [None, "curiosity"])
def test_predict_claims_a_site_only_for_a_named_mission(table, mission, caplog):
    caplog.set_level("INFO", "marsrh")
    marsrh.predict(table, mission=mission, output="output.nc")
    with xarray.open_dataset("output.nc") as dataset:
        assert ("Gale" in str(dataset.attrs)) == bool(mission)
    notices = [message for message in caplog.messages if "Curiosity is assumed" in message]
    assert notices == ([] if mission else caplog.messages[:1])


def test_predict_treats_each_row_alone(table, hourly):
    """A sensitivity study repeats times, and holds features constant."""
    repeated = pd.concat([table, table.assign(t=table["t"] + 1)], ignore_index=True)
    constant = hourly.tail(500).copy()
    constant.loc[constant.index[100:300], "t"] = 200.0
    for rows in (repeated, constant):
        expected = mlflow.pyfunc.load_model(LINEAR_URI).predict(rows)["prediction"]
        np.testing.assert_allclose(marsrh.predict(rows, model_uri=LINEAR_URI).table["prediction"], expected)


def test_predict_flags_an_impossible_cell(client, table):
    table.loc[5, "t"] = -70
    run_id, result = marsrh.predict(table, model_uri=LINEAR_URI)
    assert result.index[result["prediction"].isna()].tolist() == [5]
    assert result["out_of_range"][5]
    assert client.get_run(run_id).data.metrics["invalid_cell_count"] == 1


def test_predict_reads_a_prepare_run(real_data):
    climate = real_data / "mcd" / "gale_climatology.csv"
    run_id, _ = marsrh.prepare(sols="5800-5809", every="1h", mcd=climate)
    marsrh.predict(f"runs:/{run_id}", output="winter.nc")
    with xarray.open_dataset("winter.nc") as winter:
        assert winter["prediction"].notnull().sum() == 240
        assert winter["prediction"].units in ("%", "percent")
        assert "gale_climatology" in str(winter.attrs)


def test_predict_output_survives_a_failed_upload(table, monkeypatch):
    monkeypatch.setattr(mlflow.MlflowClient, "log_artifacts", lambda *_: __import__("missing_boto3"))
    with pytest.raises(InputError, match="artifacts cannot be stored"):
        marsrh.predict(table.assign(rh=999), output="survivor.csv")
    assert pd.read_csv("survivor.csv")["prediction"].count() == len(table)


def test_predict_raises_on_an_existing_output_column(table):
    with pytest.raises(InputError, match=r"already has the output column.*'p10'"):
        marsrh.predict(table.assign(p10=1))


@pytest.mark.parametrize("command", [marsrh.predict, marsrh.evaluate])
@pytest.mark.parametrize(
    ("dropped", "options", "message"),
    [
        (["ps"], {}, "no column 'ps'"),
        (["lmst"], {}, "no time of day"),
        ([], {"target": "ps"}, "predicts 'rh', not 'ps'"),
        (["t"], {"model_uri": "models:/mars-rh-xgboost@champion"}, "simulated data.*marsrh train --data"),
        ([], {"model_uri": "models:/mars-rh-mlp@champion"}, "No model at"),
        ([], {"model_uri": "models:/mars-rh-linear/9"}, "No model at"),
        ([], {"model_uri": "runs:/absent/model"}, "No model at"),
        ([], {"model_uri": "nonsense"}, "nonsense"),
    ],
)
def test_commands_raise_if_the_model_does_not_fit(command, dropped, options, message, table):
    with pytest.raises(InputError, match=message):
        command(table.drop(columns=dropped), **{"model_uri": LINEAR_URI} | options)


@pytest.mark.parametrize(
    ("expression", "command_names", "message"),
    [
        ("rh = rh / 100", ("fill", "evaluate", "summary", "forecast"), "'rh'.*(unit|fraction)"),
        ("t = t - 273.15", ("fill", "evaluate", "predict", "forecast"), "'t'.*°C"),
        ("mission = 'perseverance'", ("fill", "predict", "forecast"), "fitted on curiosity"),
    ],
)
def test_commands_raise_on_another_unit_or_mission(hourly, expression, command_names, message):
    for name in command_names:
        with pytest.raises(InputError, match=message):
            getattr(marsrh, name)(hourly.query("sol > 1000").eval(expression), model_uri=LINEAR_URI)
