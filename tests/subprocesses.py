"""Subprocesses for the commands and for servers."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

PROJECT_DIRECTORY = Path(__file__).parents[1]


def build_environment(**variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")}
    return inherited | {"PATH": path, "MLFLOW_DISABLE_TELEMETRY": "true"} | variables


def start_process(*command, cwd, **variables):
    return subprocess.Popen(
        list(map(str, command)),
        cwd=cwd,
        env=build_environment(**variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def wait_for_output(process, expect_failure=False):
    """Return the output of a process, after checking its exit status and that it has no traceback."""
    text = process.communicate(timeout=1500)[0]
    assert bool(process.returncode) == expect_failure and "Traceback" not in text, text
    return text


def run_process(*command, cwd, expect_failure=False, **variables):
    return wait_for_output(start_process(*command, cwd=cwd, **variables), expect_failure)


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def run_server(*command, cwd, **variables):
    """Run a server on a free loopback port. Yields its URL and a function that kills it."""
    port, log = find_free_port(), Path(cwd, "server.log")
    with log.open("w") as file:
        process = subprocess.Popen(
            [*map(str, command), "--host", "127.0.0.1", "--port", str(port)],
            cwd=cwd,
            env=build_environment(**variables),
            stdout=file,
            stderr=file,
            start_new_session=True,
        )

    def kill_server():
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    try:
        while not _is_responding(f"http://127.0.0.1:{port}/health"):
            assert process.poll() is None, log.read_text()
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}", kill_server
    finally:
        kill_server()


def _is_responding(url):
    try:
        return requests.get(url, timeout=30).ok
    except requests.RequestException:
        return False
