import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


def require_directory(directory):
    if not directory.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{directory} does not exist")
    return directory


@pytest.fixture(scope="session")
def real_data():
    """The directory of real data, read in place. Without it a test is skipped, or fails in CI."""
    default = Path(__file__).parents[2] / "shared" / "data"
    return require_directory(Path(os.environ.get("MARSRH_DATA", default)))


@pytest.fixture(scope="session")
def cases(real_data):
    """The directory of input files with known results."""
    return require_directory(real_data.parent / "cases")


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """A migrated SQLite store. Copying it is much faster than running MLflow's migrations again."""
    import mlflow

    path = tmp_path_factory.mktemp("template") / "mlflow.db"
    mlflow.MlflowClient(f"sqlite:///{path}").search_experiments()
    return path


@pytest.fixture
def store(tmp_path, monkeypatch, empty_database):
    """A client of an empty MLflow store in the working directory, for this process and its children."""
    import mlflow

    with closing(sqlite3.connect(shutil.copy(empty_database, tmp_path))) as connection, connection:
        connection.execute("UPDATE experiments SET artifact_location = ?", [str(tmp_path / "mlruns" / "0")])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{tmp_path / 'mlflow.db'}")
    mlflow.set_tracking_uri(uri)
    yield mlflow.MlflowClient()
    mlflow.set_tracking_uri(None)


@pytest.fixture
def small_table():
    """2,000 simulated rows with three features."""
    from marsrh.sources.simulator import simulate

    return simulate(samples=2000)[["sol", "lmst", "rh", "tsurf", "t", "ps", "simulated"]]


@pytest.fixture
def small_table_path(small_table, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "small.csv"
    small_table.to_csv(path, index=False)
    return path
