"""After any failure of a command, the champion is intact and the next command works."""

import signal
import socket

import mlflow
import pandas as pd
import pytest
from subprocesses import find_free_port, run_process, run_server, start_process, wait_for_output

import marsrh
from marsrh.tracking.stored_models import load_stored_model

CHAMPION_URI = "models:/mars-rh-linear@champion"
FIT_MESSAGE = "Fitted linear"


def wait_for_line(process, text):
    assert any(text in line for line in process.stdout), f"the command ended before it printed '{text}'"


@pytest.mark.parametrize("is_listening", [False, True])
def test_unresponsive_server_is_reported_before_training(is_listening, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent_server:
        uri = f"http://127.0.0.1:{silent_server.getsockname()[1] if is_listening else find_free_port()}"
        text = run_process("marsrh", "train", cwd=tmp_path, expect_failure=True, MLFLOW_TRACKING_URI=uri)
    assert (
        text
        == f"marsrh: MLflow at {uri}: the server does not answer. Start it, or check MLFLOW_TRACKING_URI.\n"
    )


def test_signals_and_a_full_disk_leave_the_champion_intact(store, small_table, small_table_path, tmp_path):
    marsrh.train(small_table_path, model="linear")
    expected = load_stored_model(CHAMPION_URI).model.predict(small_table)
    endless_options = ["--model", "linear,mlp", "--patience", "99999", "--max_epochs", "99999"]
    for signal_number in (signal.SIGINT, signal.SIGKILL):
        process = start_process("marsrh", "train", "--data", small_table_path, *endless_options, cwd=tmp_path)
        wait_for_line(process, FIT_MESSAGE)
        process.send_signal(signal_number)
        text = wait_for_output(process, expect_failure=True)
        if signal_number == signal.SIGINT:
            assert "Interrupted" in text
            assert {run.info.status for run in store.search_runs(["0"])} == {"FINISHED", "KILLED"}

    # A file size limit fails writes as a full disk does: first the store's, then later ones.
    for block_count in (100, 1 + (tmp_path / "mlflow.db").stat().st_size // 1024):
        script = f'ulimit -f {block_count}; exec marsrh train --data "$0" --model linear,xgboost --eta 1'
        assert "marsrh: " in run_process(
            "bash", "-c", script, small_table_path, cwd=tmp_path, expect_failure=True
        )

    assert len(store.search_model_versions()) == 1
    pd.testing.assert_frame_equal(load_stored_model(CHAMPION_URI).model.predict(small_table), expected)
    marsrh.train(small_table_path, model="linear")
    assert int(store.get_model_version_by_alias("mars-rh-linear", "champion").version) == 2


def test_train_works_after_the_server_died_during_a_run(small_table_path, tmp_path):
    server = ["mlflow", "server", "--workers", "1"]
    train = ["marsrh", "train", "--data", small_table_path, "--model", "linear"]
    server_variables = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with run_server(*server, cwd=tmp_path, **server_variables) as (url, kill_server):
        process = start_process(
            *train, cwd=tmp_path, MLFLOW_TRACKING_URI=url, MLFLOW_HTTP_REQUEST_MAX_RETRIES="1"
        )
        wait_for_line(process, FIT_MESSAGE)
        kill_server()
        assert f"marsrh: MLflow at {url}" in wait_for_output(process, expect_failure=True)
    with run_server(*server, cwd=tmp_path, **server_variables) as (url, _):
        run_process(*train, cwd=tmp_path, MLFLOW_TRACKING_URI=url)
        mlflow.set_tracking_uri(url)
        try:
            assert load_stored_model(CHAMPION_URI).label == "mars-rh-linear version 1"
        finally:
            mlflow.set_tracking_uri(None)


def test_two_first_commands_share_a_new_local_store(small_table_path, tmp_path):
    train = ["marsrh", "train", "--data", small_table_path, "--model", "linear"]
    for process in [start_process(*train, cwd=tmp_path) for _ in range(2)]:
        wait_for_output(process)
    client = mlflow.MlflowClient(f"sqlite:///{tmp_path / 'mlflow.db'}")
    assert sorted(int(version.version) for version in client.search_model_versions()) == [1, 2]
    assert int(client.get_model_version_by_alias("mars-rh-linear", "champion").version) == 2


def test_invalid_table_is_a_message_and_a_failed_run(store, tmp_path):
    rows = "".join(f"{sol},1,{200 + sol}\n" for sol in range(80))
    (tmp_path / "bad.csv").write_text(f"sol,rh,t\n{rows}80,2,warm\n")
    text = run_process("marsrh", "train", "--data", "bad.csv", cwd=tmp_path, expect_failure=True)
    [run] = store.search_runs(["0"])
    assert (run.info.status, run.info.run_name) == ("FAILED", "train best on bad.csv")
    for expected in ("bad.csv", "'t'", "row 82", "warm"):
        assert expected in text
        assert expected in run.data.tags["mlflow.note.content"]
