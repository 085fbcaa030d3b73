"""The tracking store: connecting to it, and converting its exceptions to TrackingError."""

import os
import re
import shlex
import signal
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import mlflow
from filelock import FileLock
from mlflow.exceptions import MlflowException
from sqlalchemy import make_url
from sqlalchemy.exc import SQLAlchemyError

from ..exceptions import TrackingError, redact_credentials
from .database import update_artifact_locations

os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"  # it would print a password in the tracking URI

CONNECTION_TIMEOUT_SECONDS = 4
MAX_CAUSE_LENGTH = 500
TRACKING_EXCEPTIONS = (MlflowException, SQLAlchemyError, sqlite3.Error)
# URL parsers would split such a password, take its remainder for the host, and print that.
UNENCODED_PASSWORD_PATTERN = re.compile(r"https?://[^/?#]*[/?#].*@|(?!http|sqlite)[\w+]+://.*@.*@")

write_lock = threading.RLock()


def get_database_path() -> Path | None:
    """Return the file of a SQLite store, or None for any other store."""
    uri = mlflow.get_tracking_uri()
    return Path(str(make_url(uri).database)).absolute() if uri.startswith("sqlite:///") else None


def is_tracking_server() -> bool:
    return mlflow.get_tracking_uri().startswith("http")


@contextmanager
def connect_to_store() -> Iterator[None]:
    """Check that the store responds, and convert its exceptions in the block to TrackingError."""
    if UNENCODED_PASSWORD_PATTERN.match(mlflow.get_tracking_uri()):
        raise build_tracking_error("in a password, write / as %2F, @ as %40, # as %23 and ? as %3F.")
    _check_connection()
    try:
        yield
    except TRACKING_EXCEPTIONS as error:
        raise build_tracking_error(error) from None


def build_tracking_error(cause: object) -> TrackingError:
    first_line = redact_credentials(str(cause)).partition("\n")[0]
    return TrackingError(f"MLflow at {mlflow.get_tracking_uri()}: {first_line[:MAX_CAUSE_LENGTH]}")


def _check_connection() -> None:
    """MLflow retries for minutes and has no timeout for one call, so a daemon thread sends the request."""
    errors: list[Exception] = []
    database_path = get_database_path()

    def send_request() -> None:
        try:
            # Without the lock, two concurrent first commands would both create the tables.
            with FileLock(f"{database_path}.lock") if database_path else nullcontext():
                mlflow.MlflowClient().search_experiments(max_results=1)
                if database_path:
                    update_artifact_locations(database_path)
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=send_request, daemon=True)
    thread.start()
    thread.join(None if database_path else CONNECTION_TIMEOUT_SECONDS)
    if thread.is_alive():
        raise build_tracking_error("the server does not answer. Start it, or check MLFLOW_TRACKING_URI.")
    if errors:
        raise build_tracking_error(errors[0])


@contextmanager
def defer_interrupts() -> Iterator[None]:
    """Delay Ctrl-C until a write is complete. Raised inside one, it can leave SQLite locked or a run open.

    The command line's signal thread waits for `write_lock`. Python's default handler is replaced meanwhile.
    """
    received_signals: list[int] = []
    should_replace_handler = (
        signal.getsignal(signal.SIGINT) is signal.default_int_handler
        and threading.current_thread() is threading.main_thread()
        and get_database_path() is not None
    )
    with write_lock:
        if should_replace_handler:
            signal.signal(signal.SIGINT, lambda number, _: received_signals.append(number))
        try:
            yield
        finally:
            if should_replace_handler:
                signal.signal(signal.SIGINT, signal.default_int_handler)
    if received_signals:
        raise KeyboardInterrupt


@contextmanager
def convert_upload_errors() -> Iterator[None]:
    """Each type of artifact store has its own exceptions, and may need a package that is not installed."""
    try:
        yield
    except Exception as error:
        raise build_tracking_error(f"its artifacts cannot be stored: {error}") from error


def format_ui_instructions(run_path: str) -> str:
    """Tell the user how to open the page at `run_path`, which starts with "#/"."""
    uri = redact_credentials(mlflow.get_tracking_uri())
    page = f"{run_path}?workflowType=machine_learning"  # the UI's default view is for language models
    if is_tracking_server():
        return f"Open {uri.rstrip('/')}/{page}"
    command = "mlflow ui"
    if get_database_path() != Path("mlflow.db").absolute():
        command += f" --backend-store-uri {shlex.quote(uri)}"
    return f"Open the UI with: {command}\nThis run is then at http://127.0.0.1:5000/{page}"
