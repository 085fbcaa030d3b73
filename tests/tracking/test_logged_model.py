"""Registered models: their pages, and their use by `load_model` and by a server."""

import json
import shutil
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import requests
from subprocesses import run_process, run_server

from marsrh import KrigingModel, QuantileModel
from marsrh.data.cleaning import clean_table

VSN = "models:/mars-rh-vsn@champion"
LINEAR = "models:/mars-rh-linear@champion"


@pytest.fixture(scope="module")
def record(real_data):
    return pd.read_csv(real_data / "rems" / "hourly.csv", usecols=["sol", "lmst", "rh", "t", "ps", "tsurf"])


@pytest.fixture(scope="module", autouse=True)
def training(train_and_register, record):
    """A VSN and a linear model of part of the hourly record, and a linear model of the recipe paper."""
    table = clean_table(record[:3000], source="early.csv")
    features = ["t", "ps", "ls"]
    vsn = KrigingModel(features=features, hyperparameters={"max_epochs": 2})
    run = train_and_register([vsn, KrigingModel("linear", features=features)], table)
    train_and_register([QuantileModel("linear", features=["tsurf"])], table)
    return run


@pytest.fixture
def table(record):
    return record[3000:3048].round({"ps": 0}).reset_index(drop=True)


@pytest.fixture(scope="module")
def loaded_model():
    return mlflow.pyfunc.load_model(LINEAR)


def get_pages(client):
    name = "mars-rh-linear"
    return [client.get_registered_model(name).description, client.get_model_version(name, "1").description]


def test_model_page_gives_scores_with_units_the_baseline_and_the_columns(module_store):
    for page in get_pages(module_store):
        result = page.partition("\n")[0]
        assert result.startswith("Test MSE")
        assert "%²" in result
        assert "log climatology" in result
        assert "became the champion" in page
        assert "sol, lmst, t, ps" in page
        assert "&#" not in page


def test_model_page_code_runs_in_another_directory(module_store, tmp_path):
    code = "\n".join(page.split("```")[1].removeprefix("python") for page in get_pages(module_store))
    assert run_process(sys.executable, "-c", code, cwd=tmp_path).count("p90") == 2
    assert not list(tmp_path.iterdir())


def test_log_model_names_and_links_the_model(module_store):
    version = module_store.get_model_version("mars-rh-linear", "1")
    logged = mlflow.get_logged_model(version.source.removeprefix("models:/"))
    assert logged.name == "linear-best-on-early-csv"
    assert "mars-rh-linear" in logged.tags["mlflow.modelVersions"]
    metrics = {metric.key: metric.value for metric in logged.metrics}
    assert metrics["test_mse"] == mlflow.get_run(version.run_id).data.metrics["test_mse"]


def test_log_holdout_result_shows_each_model_in_the_parent(module_store, training):
    child = mlflow.get_run(module_store.get_model_version("mars-rh-linear", "1").run_id).data
    parent = mlflow.get_run(training.id).data
    assert parent.metrics["linear_test_mse"] == child.metrics["test_mse"]
    assert "- linear: Test MSE" in parent.tags["mlflow.note.content"]
    assert "train_loss and val_loss are" in child.tags["mlflow.note.content"]


def test_load_model_by_run_equals_load_model_by_alias(module_store, loaded_model, table):
    run_id = module_store.get_model_version("mars-rh-linear", "1").run_id
    by_run = mlflow.pyfunc.load_model(f"runs:/{run_id}/model")
    pd.testing.assert_frame_equal(by_run.predict(table), loaded_model.predict(table))


def test_load_model_keeps_two_versions_apart(loaded_model, table):
    second = mlflow.pyfunc.load_model("models:/mars-rh-linear/2").predict(table)["prediction"]
    assert not np.allclose(loaded_model.predict(table)["prediction"], second)
    is_unclipped = second > 0
    assert second[is_unclipped].corr(table["tsurf"]) == pytest.approx(-1)


def test_loaded_model_accepts_integers_and_other_spellings(loaded_model, table):
    clock_times = [f"{hour:02.0f}:00:00" for hour in table["lmst"]]
    respelled = table.assign(lmst=clock_times).rename(columns={"lmst": "LMST", "sol": "Sol"})
    for equivalent in (table.astype({"ps": int, "sol": float}), respelled):
        pd.testing.assert_frame_equal(loaded_model.predict(equivalent), loaded_model.predict(table))


def build_utc(table, sol_zero):
    seconds = (table["sol"] + table["lmst"] / 24) * 88775.244
    return (pd.Timestamp(sol_zero) + pd.to_timedelta(seconds, "s")).astype(str)


def test_loaded_model_accepts_utc_alone(loaded_model, table):
    by_utc = table.drop(columns=["sol", "lmst"]).assign(utc=build_utc(table, "2012-08-05 13:49:59"))
    expected = loaded_model.predict(table)["prediction"]
    np.testing.assert_allclose(loaded_model.predict(by_utc)["prediction"], expected, atol=0.05)


def test_loaded_model_raises_on_the_clock_of_another_mission(loaded_model, table):
    with pytest.raises(ValueError, match=r"(?i)perseverance"):
        loaded_model.predict(table.assign(UTC=build_utc(table, "2021-02-18 04:24:15")))


@pytest.mark.parametrize(("column", "message"), [("ps", "'ps'"), ("lmst", "no time of day")])
def test_loaded_model_raises_on_a_missing_column(loaded_model, table, column, message):
    with pytest.raises(ValueError, match=message):
        loaded_model.predict(table.drop(columns=column))


def test_loaded_model_accepts_an_empty_table(loaded_model, table):
    assert loaded_model.predict(table.head(0)).empty


def test_loaded_model_takes_quantiles_in_params(loaded_model, table):
    predictions = loaded_model.predict(table, params={"quantiles": [0.025, 0.9]})
    default = loaded_model.predict(table)
    assert list(predictions) == ["prediction", "p2.5", "p90", "out_of_range"]
    np.testing.assert_allclose(predictions["p90"], default["p90"])
    assert (predictions["p2.5"] <= default["p10"]).all()
    with pytest.raises(ValueError, match="between 0 and 1"):
        loaded_model.predict(table, params={"quantiles": [10, 90]})


@pytest.fixture(scope="module")
def invocations_url(tmp_path_factory):
    """A server of the VSN on Python 3.15, in an environment with only the logged requirements."""
    if not shutil.which("uv"):
        pytest.skip("uv is not installed")
    directory = tmp_path_factory.mktemp("server")
    model_path = Path(mlflow.artifacts.download_artifacts(VSN, dst_path=str(directory / "model")))
    run_process("uv", "venv", "--no-project", "--python", "3.15", cwd=directory)
    run_process(
        "uv", "pip", "install", "--python", ".venv", "-r", model_path / "requirements.txt", cwd=directory
    )
    installed = {path.name.split("-")[0] for path in directory.glob(".venv/lib/python3.15/*/*.dist-info")}
    assert "scipy==" in (model_path / "requirements.txt").read_text()
    assert "mlflow" in installed
    assert not installed & {"tensorflow", "marsrh", "celerite2", "xarray"}
    scripts = directory / ".venv" / "bin"
    command = [scripts / "mlflow", "models", "serve", "-m", model_path, "--env-manager", "local"]
    with run_server(*command, cwd=directory, PATH=f"{scripts}:/usr/bin:/bin") as (url, _):
        yield f"{url}/invocations"


def post_csv(url, table):
    return requests.post(url, table.to_csv(index=False), headers={"Content-Type": "text/csv"}, timeout=60)


def test_served_model_on_python_3_15_gives_the_same_numbers_and_valid_json(invocations_url, table):
    table.loc[3, "t"] = np.nan
    expected = mlflow.pyfunc.load_model(VSN).predict(table).astype(float)
    rows = json.loads(post_csv(invocations_url, table).text, parse_constant=pytest.fail)["predictions"]
    assert rows[3]["prediction"] is None
    np.testing.assert_allclose(pd.DataFrame(rows).astype(float), expected, rtol=1e-5)


def test_served_model_accepts_every_json_format_with_quantiles(invocations_url, table):
    params = {"quantiles": [0.975]}
    expected = mlflow.pyfunc.load_model(VSN).predict(table, params=params)["p97.5"][0]
    table = table.drop(columns="rh")
    for body in (
        {"dataframe_split": table.to_dict("split")},
        {"dataframe_records": table.to_dict("records")},
        {"instances": table.to_dict("records")},
        {"inputs": table.to_dict("list")},
        {"inputs": table.to_dict("records")[0]},
    ):
        response = requests.post(invocations_url, json=body | {"params": params}, timeout=60)
        assert response.json()["predictions"][0]["p97.5"] == pytest.approx(expected, rel=1e-5)


def test_served_model_answers_a_bad_table_with_the_cause(invocations_url, table):
    response = post_csv(
        invocations_url, table.assign(t=table["t"].astype(object).mask(table.index == 3, "warm"))
    )
    assert response.status_code == 400
    assert "'warm'" in response.json()["message"].partition("Error: ")[2]
