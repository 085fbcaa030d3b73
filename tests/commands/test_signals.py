import signal
import sys
import time

import pytest
from subprocesses import PROJECT_DIRECTORY, start_process, wait_for_output

MAX_EXIT_SECONDS = 3  # as documented
# A command whose main thread is in a native call, or else always in a write to the store.
BLOCKING_COMMAND = """
import hashlib, signal, sys, types
from marsrh.commands import cli

def run_command(options, session):
    with session.run.open_child("child") as child:
        print("started", flush=True)
        if sys.argv[1] == "native":
            hashlib.pbkdf2_hmac("sha256", b"", b"", 10**9)
        while True:
            with child.open_child("grandchild") as grandchild:
                grandchild.log_metrics({"curve": [1.0] * 50})

sys.modules["marsrh.commands.select"] = types.SimpleNamespace(run_command=run_command)
signal.signal(signal.SIGINT, signal.SIG_IGN)  # as in a background shell
cli.main(["select"])
"""


def assert_signal_ends_command(process, store, signal_number):
    start_time = time.monotonic()
    process.send_signal(signal_number)
    assert "Interrupted." in wait_for_output(process, expect_failure=True)
    assert time.monotonic() - start_time < MAX_EXIT_SECONDS
    assert not store.search_runs(["0"], "status = 'RUNNING'")


@pytest.mark.parametrize(
    ("activity", "signal_number"), [("native", signal.SIGINT), ("write", signal.SIGTERM)]
)
def test_signal_ends_the_command_and_kills_its_runs(store, tmp_path, activity, signal_number):
    process = start_process(sys.executable, "-c", BLOCKING_COMMAND, activity, cwd=tmp_path)
    assert "started\n" in process.stdout
    time.sleep(0.3)
    assert_signal_ends_command(process, store, signal_number)
    assert process.returncode == 130
    assert store.search_runs(["0"], "tags.stage = 'select'")[0].info.status == "KILLED"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux exposes the parent's command line")
def test_command_exits_with_mlflow_run(store, small_table_path, tmp_path):
    options = [f"-Pdata={small_table_path}", "-Pmodel=xgboost", "-e", "tune", "--env-manager", "local"]
    process = start_process("mlflow", "run", PROJECT_DIRECTORY, *options, cwd=tmp_path)
    assert any(line.startswith("Study") for line in process.stdout)
    assert_signal_ends_command(process, store, signal.SIGTERM)
