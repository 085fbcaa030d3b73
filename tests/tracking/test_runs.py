import logging
import signal

import mlflow
import numpy as np
import pandas as pd
import pytest

from marsrh.data.cleaning import clean_table
from marsrh.exceptions import InputError, TrackingError
from marsrh.tracking import run_names
from marsrh.tracking.datasets import DatasetInfo
from marsrh.tracking.runs import DESCRIPTION_TAG, get_finished_run, open_artifact, open_command_run

pytestmark = pytest.mark.usefixtures("module_store")

URL_WITH_PASSWORD = "https://me:s3/cr@e#t@127.0.0.1/marsrh.git"


def open_train_run(command="marsrh train"):
    return open_command_run("train", command)


def get_description(run):
    return mlflow.get_run(run.id).data.tags[DESCRIPTION_TAG]


def get_titled_name(title, command="marsrh train", details=""):
    with open_train_run(command) as run:
        run.set_title(title, details)
    return mlflow.get_run(run.id).info.run_name


def test_set_title_distinguishes_commands_and_is_repeatable():
    commands = [
        ("marsrh train --data a/t.csv", ""),
        ("marsrh train --data b/t.csv", ""),
        ("seed 2", "seed=2"),
    ]
    names = [get_titled_name("train on t.csv", *command) for command in commands]
    assert len(set(names)) == 3
    assert names[0] == "train on t.csv"
    assert "seed=2" in names[2]
    assert [get_titled_name("train on t.csv", *command) for command in commands] == names


@pytest.mark.parametrize(
    ("name", "expected"),
    [("gale-test-1", "gale-test-1"), ("my run", "my run"), ("train", "train"), ("bold-owl-123", "title")],
)
def test_set_title_keeps_a_user_given_name(module_store, monkeypatch, name, expected):
    monkeypatch.setenv("MLFLOW_RUN_ID", module_store.create_run("0", run_name=name).info.run_id)
    assert get_titled_name("title") == expected


def test_is_generated_name_reads_the_launcher_arguments(module_store, monkeypatch):
    name = module_store.create_run("0").info.run_name
    monkeypatch.setattr(run_names, "_read_parent_arguments", lambda: b"mlflow\0run\0.\0")
    assert run_names.is_generated_name(name)
    monkeypatch.setattr(run_names, "_read_parent_arguments", lambda: b"mlflow\0run\0.\0--run-name=a-b-12\0")
    assert not run_names.is_generated_name("a-b-12")


def test_open_command_run_stores_no_password(module_store, monkeypatch):
    launched = module_store.create_run("0", tags={"mlflow.source.name": URL_WITH_PASSWORD})
    module_store.log_param(launched.info.run_id, "rems", URL_WITH_PASSWORD)
    monkeypatch.setenv("MLFLOW_RUN_ID", launched.info.run_id)
    with open_train_run() as run:
        run.log_params({"mirror": URL_WITH_PASSWORD})
        run.describe(f"From {URL_WITH_PASSWORD} it came")
    data = mlflow.get_run(run.id).data
    values = {data.params["rems"], data.params["mirror"], data.tags["mlflow.source.name"]}
    assert values == {"https://127.0.0.1/marsrh.git"}
    assert "s3/" not in get_description(run)


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (InputError("data has no column 'rh'."), "Failed: data has no column 'rh'."),
        (MemoryError("8 GB"), "Failed: MemoryError: 8 GB"),
    ],
)
def test_open_command_run_records_the_failure_reason(error, expected):
    with pytest.raises(type(error)), open_train_run() as run, run.open_child("vsn") as child:
        raise error
    for failed in (run, child):
        assert mlflow.get_run(failed.id).info.status == "FAILED"
        assert get_description(failed) == expected


def test_open_command_run_converts_store_exceptions():
    with pytest.raises(TrackingError, match="MLflow at sqlite"), open_train_run() as run:
        mlflow.get_run("absent")
    assert get_description(run).startswith("Failed: MLflow at")


def test_open_command_run_records_warnings_after_the_result():
    with open_train_run() as run:
        logging.getLogger("marsrh.features").warning("Excluded columns: %s", "x")
        logging.getLogger("marsrh.features").info("Progress")
        run.describe("MSE 8.65 %² (sols 9 to 99).")
    assert get_description(run) == "MSE 8.65 %² (sols 9 to 99).\n\n- Warning: Excluded columns: x"
    assert mlflow.artifacts.load_text(f"runs:/{run.id}/warnings.txt") == "Excluded columns: x\n"


def test_open_command_run_defers_an_interrupt_and_marks_the_run_killed(module_store, monkeypatch):
    start_run = mlflow.start_run

    def start_run_and_interrupt(**arguments):
        started = start_run(**arguments)
        signal.raise_signal(signal.SIGINT)
        return started

    monkeypatch.setattr(mlflow, "start_run", start_run_and_interrupt)
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), open_train_run("interrupted"):
        pytest.fail("the block ran")
    signal.signal(signal.SIGINT, previous_handler)
    (run,) = module_store.search_runs(["0"], "tags.command = 'interrupted'")
    assert run.info.status == "KILLED"
    assert not mlflow.active_run()


def test_log_sends_one_request_and_omits_undefined_metrics(module_store, monkeypatch):
    with open_train_run() as run:
        requests = []
        log_batch = run.client.log_batch
        monkeypatch.setattr(run.client, "log_batch", lambda *a, **k: requests.append(log_batch(*a, **k)))
        run.log(params={"seed": 1}, metrics={"mse": 2, "r": np.nan, "loss": [3.0, 1.0]})
    assert len(requests) == 1
    assert mlflow.get_run(run.id).data.metrics == {"mse": 2, "loss": 1}
    assert [point.step for point in module_store.get_metric_history(run.id, "loss")] == [0, 1]


def test_open_child_inherits_the_dataset_and_its_simulated_label(small_table):
    with open_train_run() as run:
        run.log_dataset(DatasetInfo.from_table(clean_table(small_table, source="a/b.csv")), "training")
        with run.open_child("vsn") as child:
            child.describe("MSE 1.")
    stored = mlflow.get_run(child.id)
    assert stored.data.tags["simulated"] == "true"
    assert stored.inputs.dataset_inputs[0].dataset.name == "b.csv (simulated)"
    assert get_description(child).startswith("These are simulated data, not Mars. MSE 1.\n\nData: b.csv")


def test_dataset_digest_is_independent_of_row_order(small_table):
    digests = {DatasetInfo.from_table(clean_table(rows)).digest for rows in (small_table, small_table[::-1])}
    assert len(digests) == 1


@pytest.mark.parametrize(("row_count", "name", "expected"), [(3, "t.csv", 3), (600, "t_preview.csv", 500)])
def test_log_preview_names_a_truncated_table(row_count, name, expected):
    with open_train_run() as run:
        run.log_preview("t", pd.DataFrame({"sol": range(row_count)}))
    with open_artifact(run.id, name) as path:
        assert pd.read_csv(path).shape == (expected, 1)


def test_get_finished_run_raises_on_another_stage_or_status():
    with open_train_run() as run, pytest.raises(InputError, match="its status is RUNNING"):
        get_finished_run(run.id, "train")
    assert get_finished_run(f"runs:/{run.id}/", "train").id == run.id
    with pytest.raises(InputError, match="is not a `prepare` run"):
        get_finished_run(run.id, "prepare")
