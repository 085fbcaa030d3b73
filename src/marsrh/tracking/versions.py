"""Registered models: their names, and what the champion rules read about a version of any release."""

import hashlib
import re

import mlflow
import numpy as np
import pandas as pd
from mlflow.entities import Run as StoredRun
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from ..mars.missions import CURIOSITY
from .champion import NO_PREDICTIONS, NO_VALIDATION_ROWS, VersionSummary
from .runs import open_artifact

CHAMPION_ALIAS = "champion"
VALIDATION_FILE = "validation.parquet"
RENAMED_COLUMNS = {"measured": "observed", "yardstick": "baseline", "seen": "is_training_row"}  # since 0.2.0
MAX_LISTED_VERSIONS = 100


def build_registered_name(regressor: str, target: str = "rh", mission: str = CURIOSITY.name) -> str:
    """Return mars-[<mission>-]<target>-<regressor>. A target that is not a plain word gets a digest."""
    if not re.fullmatch(r"\w{1,60}", target, re.ASCII):
        word = re.sub(r"\W+", "_", target, flags=re.ASCII).strip("_")[:40]
        target = f"{word}.{hashlib.sha256(target.encode()).hexdigest()[:8]}"
    prefix = "mars" if mission == CURIOSITY.name else f"mars-{mission}"
    return f"{prefix}-{target}-{regressor}"


def format_time_resolution(is_hourly: bool) -> str:
    return "hourly" if is_hourly else "daily"


def format_resolution_alias(time_resolution: str) -> str:
    """Return the alias of the best version with a time resolution that `champion` does not have."""
    return f"{CHAMPION_ALIAS}-{time_resolution}"


def format_version_uri(version: ModelVersion) -> str:
    return f"models:/{version.name}/{version.version}"


def format_champion_predictions_file(champion: ModelVersion) -> str:
    """Return the challenger's artifact with the champion's predictions of its validation rows."""
    return f"validation_by_version_{champion.version}.parquet"


def get_champions(name: str) -> dict[str, ModelVersion]:
    """Return the version of each champion alias. There is none if the model is not registered."""
    client = mlflow.MlflowClient()
    try:
        aliases = client.get_registered_model(name).aliases
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":
            return {}
        raise
    return {
        alias: client.get_model_version(name, number)
        for alias, number in aliases.items()
        if alias.partition("-")[0] == CHAMPION_ALIAS
    }


def list_recent_versions(name: str) -> list[ModelVersion]:
    """Return the newest versions, oldest first."""
    client = mlflow.MlflowClient()
    return client.search_model_versions(f"name='{name}'", MAX_LISTED_VERSIONS, ["version_number DESC"])[::-1]


def read_version_summary(version: ModelVersion) -> VersionSummary:
    rows = _read_table(version, VALIDATION_FILE)
    if "val_pinball" in version.tags:
        loss = float(version.tags["val_pinball"])
    else:  # release 0.1.0; the pinball loss of the median is half the absolute error
        run = _find_source_run(version)
        metrics = pd.Series(run.data.metrics if run else {}, dtype=float)
        losses = metrics.reindex(["val_pinball_p10", "val_mae", "val_pinball_p90"]).to_numpy()
        loss = float(np.mean(losses * [1, 0.5, 1]))
    return VersionSummary(version.tags, NO_VALIDATION_ROWS if rows is None else rows, loss)


def read_champion_predictions(challenger: ModelVersion, champion: ModelVersion) -> pd.DataFrame:
    if challenger.tags.get("data_digest") == champion.tags.get("data_digest"):
        return NO_PREDICTIONS  # the champion's own validation rows are the challenger's
    rows = _read_table(challenger, format_champion_predictions_file(champion))
    return NO_PREDICTIONS if rows is None else rows.drop(columns="baseline", errors="ignore")


def read_test_sols(version: ModelVersion) -> np.ndarray:
    """Return the sols of a version's test rows, on which it is never compared."""
    if "test_sols" in version.tags:
        first_sol, last_sol = map(int, version.tags["test_sols"].split("-"))
        return np.arange(first_sol, last_sol + 1)
    rows = _read_table(version, "test_predictions.csv")  # release 0.1.0
    return np.array([]) if rows is None else rows["sol"].unique()


def _read_table(version: ModelVersion, file_name: str) -> pd.DataFrame | None:
    """An artifact of the version's run, or None if either is missing."""
    if _find_source_run(version) is None:
        return None
    run_id = str(version.run_id)
    if file_name not in {file.path for file in mlflow.MlflowClient().list_artifacts(run_id)}:
        return None
    with open_artifact(run_id, file_name) as path:
        rows = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
    return rows.rename(columns=RENAMED_COLUMNS)


def _find_source_run(version: ModelVersion) -> StoredRun | None:
    try:
        return mlflow.get_run(version.run_id) if version.run_id else None
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":  # removed by `mlflow gc`
            return None
        raise
