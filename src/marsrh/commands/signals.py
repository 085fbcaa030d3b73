"""SIGINT and SIGTERM on the command line: mark the open runs as killed, unwind the main thread, and exit.

A monitor thread does this, because Python runs a handler only after the main thread returns from a native
call. Runs are closed before the main thread is interrupted: an exception in a write can leave SQLite locked.
"""

import os
import select
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from ..exceptions import redact_credentials

MAX_CLOSE_SECONDS = 1.8  # with MAX_UNWIND_SECONDS, under the 3 s in which an interrupted command exits
MAX_UNWIND_SECONDS = 0.5

_interrupted = threading.Event()
_runs_closed = threading.Event()
_exit_lock = threading.Lock()


def exit_with_error(message: str, exit_status: int) -> NoReturn:
    """Exit immediately: a thread that is still training would delay or abort a normal exit."""
    with _exit_lock:
        try:
            print(f"marsrh: {redact_credentials(message)}", file=sys.stderr, flush=True)
        finally:
            os._exit(exit_status)


def exit_if_interrupted() -> None:
    if _interrupted.is_set():
        _runs_closed.wait()
        exit_with_error("Interrupted.", 130)


def install_signal_handlers() -> None:
    """Handle SIGINT even if it is ignored, as it is in a script's background processes."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach())
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, _raise_if_runs_closed)
    threading.Thread(target=_monitor_signals, args=(reader, _find_launcher_pid()), daemon=True).start()


def _raise_if_runs_closed(*_: object) -> None:
    if _runs_closed.is_set():
        raise KeyboardInterrupt


def _find_launcher_pid() -> int | None:
    """On Linux, find a parent `mlflow run`, which exits on SIGTERM without forwarding it."""
    with suppress(OSError):
        if b"mlflow\0run\0" in Path(f"/proc/{os.getppid()}/cmdline").read_bytes():
            return os.getppid()
    return None


def _monitor_signals(reader: socket.socket, launcher_pid: int | None) -> None:
    while not select.select([reader], [], [], 0.1)[0] and launcher_pid in (None, os.getppid()):
        pass
    _interrupted.set()
    closing_thread = threading.Thread(target=_close_runs, daemon=True)
    closing_thread.start()
    closing_thread.join(MAX_CLOSE_SECONDS)
    _runs_closed.set()
    signal.raise_signal(signal.SIGINT)
    time.sleep(MAX_UNWIND_SECONDS)
    exit_if_interrupted()


def _close_runs() -> None:
    if "marsrh.tracking.runs" in sys.modules or "MLFLOW_RUN_ID" in os.environ:
        with suppress(Exception):  # the command exits even if the store is unreachable
            import_module("marsrh.tracking.runs").kill_open_runs()
