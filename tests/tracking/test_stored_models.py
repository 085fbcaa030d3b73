import mlflow
import pandas as pd
import pytest

import marsrh
from marsrh.exceptions import InputError
from marsrh.sources.simulator import simulate
from marsrh.tracking.logged_model import log_model
from marsrh.tracking.runs import open_command_run
from marsrh.tracking.stored_models import find_default_model, load_stored_model, log_model_inputs

NAME = "mars-rh-vsn"


@pytest.fixture(scope="module")
def tables():
    simulated = simulate(samples=2000)[["sol", "lmst", "rh", "t", "ps", "simulated"]]
    hourly = simulated.drop(columns="simulated")
    daily = hourly.drop(columns="lmst").groupby("sol", as_index=False).max()
    return {"simulated": simulated, "hourly": hourly, "daily": daily}


@pytest.fixture(scope="module", autouse=True)
def versions(module_store, tables):
    """Versions without tags, like those of earlier releases. They are linear models, which fit quickly."""
    module_store.create_registered_model(NAME)
    versions = []
    for table, features in [
        ("daily", ["t"]),
        ("hourly", ["t", "ps"]),
        ("hourly", ["t"]),
        ("simulated", ["ps"]),
    ]:
        model = marsrh.QuantileModel("linear", features=features).fit(tables[table])
        with open_command_run("train", "marsrh train") as run:
            uri = log_model(model, tables[table], run)
        versions.append(module_store.create_model_version(NAME, uri, run.id))
    module_store.set_registered_model_alias(NAME, "champion", "1")
    module_store.set_registered_model_alias(NAME, "champion-hourly", "2")
    return versions


def find_default_uri(table, **options):
    return find_default_model(table, **{"target": "rh", "mission": None, "source": "t.csv"} | options).uri


def test_load_stored_model_resolves_every_uri_to_the_version(versions):
    run_id = versions[1].run_id
    for uri in (
        f"models:/{NAME}@champion-hourly",
        versions[1].source,
        f"runs:/{run_id}",
        f"runs:/{run_id}/model",
    ):
        stored = load_stored_model(uri)
        assert (stored.uri, stored.label) == (f"models:/{NAME}/2", f"{NAME} version 2")
        assert stored.model.features_ == ["t", "ps"]
    assert load_stored_model(f"models:/{NAME}/latest").uri == f"models:/{NAME}/4"


def test_load_stored_model_reads_a_directory_of_save_model(tmp_path):
    marsrh.save_model(load_stored_model(f"models:/{NAME}/1").model, tmp_path / "saved")
    assert load_stored_model(str(tmp_path / "saved")).model.features_ == ["t"]


@pytest.mark.parametrize(
    "uri", ["models:/absent@champion", f"models:/{NAME}/9", "runs:/absent/model", "nonsense"]
)
def test_load_stored_model_raises_on_a_missing_model(uri):
    with pytest.raises(InputError, match=f"No model at {uri}"):
        load_stored_model(uri)


def test_find_default_model_follows_the_time_resolution(tables):
    assert find_default_uri(tables["daily"]) == f"models:/{NAME}/1"
    assert find_default_uri(tables["hourly"]) == f"models:/{NAME}/2"


def test_find_default_model_warns_when_it_falls_back_to_another_version(tables, caplog):
    assert find_default_uri(tables["hourly"].drop(columns="ps")) == f"models:/{NAME}/3"
    assert f"Using {NAME} version 3" in caplog.text


def test_find_default_model_uses_a_simulated_model_only_for_simulated_rows(tables):
    assert find_default_uri(tables["simulated"].drop(columns="t")) == f"models:/{NAME}/4"
    assert find_default_uri(tables["hourly"].drop(columns="t")) != f"models:/{NAME}/4"


def test_find_default_model_raises_without_a_model_of_the_mission():
    with pytest.raises(InputError, match="No model at models:/mars-insight-rh-vsn@champion"):
        find_default_uri(pd.DataFrame({"sol": [1], "t": [200]}), mission="insight")


def test_log_model_inputs_records_the_version_and_links_the_model(versions):
    with open_command_run("predict", "marsrh predict") as run:
        log_model_inputs(run, [load_stored_model(f"models:/{NAME}@champion")])
    stored = mlflow.get_run(run.id)
    assert stored.data.tags["model_version"] == f"{NAME} version 1"
    assert [f"models:/{model.model_id}" for model in stored.inputs.model_inputs] == [versions[0].source]
