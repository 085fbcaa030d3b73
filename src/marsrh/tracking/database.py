"""The only SQL in marsrh: two changes to MLflow's database for which it has no API.

pyproject.toml bounds MLflow from above, because its schema is not public.
"""

import json
import logging
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from urllib.request import url2pathname

from sqlalchemy import create_engine, text

BUSY_TIMEOUT_SECONDS = 20  # as MLflow's own SQLite connections
PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
)

logger = logging.getLogger(__name__)


def overwrite_params(database_uri: str, run_id: str, params: Mapping[str, str]) -> None:
    """Replace the values of logged parameters, which MLflow treats as immutable."""
    engine = create_engine(database_uri)
    statement = text("UPDATE params SET value = :value WHERE run_uuid = :run_id AND params.key = :key")
    with engine.begin() as connection:
        if engine.dialect.name == "sqlite":
            connection.execute(text("PRAGMA secure_delete = ON"))  # otherwise the old bytes stay in the file
        for key, value in params.items():
            connection.execute(statement, {"value": value, "run_id": run_id, "key": key})
    engine.dispose()


def update_artifact_locations(database_path: Path) -> None:
    """Rewrite the absolute artifact paths of a SQLite store whose directory was moved or copied."""
    with closing(sqlite3.connect(database_path, timeout=BUSY_TIMEOUT_SECONDS)) as connection, connection:
        experiments = connection.execute("SELECT experiment_id, artifact_location FROM experiments")
        for experiment_id, location in experiments.fetchall():
            old_directory = Path(
                url2pathname(location.removeprefix("file:")) if ":/" in location else location
            )
            is_default_location = old_directory.parts[-2:] == ("mlruns", str(experiment_id))
            if not (is_default_location and location.startswith(("/", "file:"))):
                continue
            runs = connection.execute("SELECT run_uuid FROM runs WHERE experiment_id = ?", [experiment_id])
            run_ids = [run_id for (run_id,) in runs]
            new_directory = _find_artifact_directory(old_directory, database_path, run_ids)
            if new_directory.resolve() == old_directory.resolve():
                continue
            _replace_path_prefix(connection, location, str(new_directory))
            _replace_tracking_uri(connection, old_directory.parents[1] / database_path.name, database_path)
            logger.warning(
                "The store's artifacts were in %s, and are now in %s.", old_directory, new_directory
            )
            if run_ids and not _contains_any_run(new_directory, run_ids):
                logger.warning("The artifacts of earlier runs are missing: copy them to %s.", new_directory)


def _find_artifact_directory(old_directory: Path, database_path: Path, run_ids: list[str]) -> Path:
    candidates = [parent / "mlruns" / old_directory.name for parent in (database_path.parent, Path.cwd())]
    for candidate in candidates:
        if _contains_any_run(candidate, run_ids):
            return candidate
    return old_directory if old_directory.parents[1].is_dir() else candidates[0]


def _contains_any_run(directory: Path, run_ids: list[str]) -> bool:
    return any((directory / run_id).is_dir() for run_id in run_ids)


def _replace_path_prefix(connection: sqlite3.Connection, old_prefix: str, new_prefix: str) -> None:
    for table, column in PATH_COLUMNS:
        connection.execute(
            f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
            f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
            {"old": old_prefix, "new": new_prefix},
        )


def _replace_tracking_uri(connection: sqlite3.Connection, old_path: Path, new_path: Path) -> None:
    """The loading code on the models' pages names the database."""
    literals = [json.dumps(f"sqlite:///{path}", ensure_ascii=False) for path in (old_path, new_path)]
    for table in ("registered_models", "model_versions"):
        connection.execute(f"UPDATE {table} SET description = replace(description, ?, ?)", literals)
