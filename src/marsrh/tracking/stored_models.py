"""Loading a model from the store, and finding the default model for a table. No stored code is run."""

import logging
import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import mlflow
import pandas as pd
from mlflow.entities import LoggedModelInput
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from ..data.schema import get_mission, is_hourly, is_simulated
from ..data.validation import parse_table
from ..exceptions import InputError
from ..models.base import Model
from ..models.regression import RegressionModel
from ..serialization.storage import load_model
from .logged_model import DATA_DIRECTORY, list_input_columns
from .runs import Run
from .store import defer_interrupts
from .versions import (
    CHAMPION_ALIAS,
    build_registered_name,
    format_resolution_alias,
    format_time_resolution,
    format_version_uri,
    get_champions,
    list_recent_versions,
)

DEFAULT_REGRESSOR = "vsn"
MAX_INSPECTED_ROWS = 100  # to find a table's columns, mission and time resolution

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class StoredModel:
    model: RegressionModel
    uri: str  # names a version where there is one, never an alias
    version: ModelVersion | None = None

    @property
    def label(self) -> str:
        """Such as "mars-rh-vsn version 2", or the URI of a model that is not registered."""
        return f"{self.version.name} version {self.version.version}" if self.version else self.uri


def load_stored_model(uri: str) -> StoredModel:
    """Load a model from its data files.

    Parameters
    ----------
    uri : str
        models:/<name>@<alias>, models:/<name>/<version>, models:/<model id>, runs:/<id>, or a directory.

    Returns
    -------
    StoredModel
    """
    try:
        version = _find_version(uri)
        resolved_uri = format_version_uri(version) if version else uri
        model = _read_model(_get_location(uri, version))
    except MlflowException as error:
        raise InputError(f"No model at {uri}: {error.message} `marsrh train` makes one.") from error
    except InputError as error:
        raise InputError(f"{uri}: {error}") from error
    if not isinstance(model, RegressionModel):
        raise InputError(
            f"{uri} is a {type(model).__name__}, and commands need a KrigingModel or QuantileModel."
        )
    return StoredModel(model, resolved_uri, version)


def find_default_model(cells: pd.DataFrame, *, target: str, mission: str | None, source: str) -> StoredModel:
    """Return the VSN's champion if it fits the table, and otherwise the next version that does.

    If none does, the champion is returned, and checking the table against it gives the reason.
    """
    sample = cells.head(MAX_INSPECTED_ROWS)
    rows = parse_table(sample, target=target, columns=[], mission=mission, source=source, is_quiet=True)
    name = build_registered_name(DEFAULT_REGRESSOR, target, get_mission(rows).name)
    champions = get_champions(name)
    first_loaded = None
    for version in _iterate_candidates(name, champions, format_time_resolution(is_hourly(rows))):
        try:
            stored = load_stored_model(format_version_uri(version))
        except InputError:
            if first_loaded is None:
                raise
            continue
        first_loaded = first_loaded or stored
        if stored.model.target.casefold() != target.casefold() or not _is_compatible(
            stored.model, sample, mission
        ):
            continue
        if all(str(version.version) != str(champion.version) for champion in champions.values()):
            logger.warning(
                "No champion fits %s. Using %s, the newest version that does.", source, stored.label
            )
        return stored
    return first_loaded or load_stored_model(f"models:/{name}@{CHAMPION_ALIAS}")


def log_model_inputs(run: Run, stored_models: Iterable[StoredModel]) -> None:
    """Record which versions a run used: in tags, and as links in the UI."""
    stored_models = list(stored_models)
    labels = ", ".join(stored.label for stored in stored_models)
    run.set_tags({"model_version": labels, "model_uri": ",".join(stored.uri for stored in stored_models)})
    sources = {str(stored.version.source) if stored.version else stored.uri for stored in stored_models}
    if inputs := [LoggedModelInput(model_id) for model_id in map(_parse_model_id, sources) if model_id]:
        with defer_interrupts():
            run.client.log_inputs(run.id, models=inputs)


def _iterate_candidates(
    name: str, champions: dict[str, ModelVersion], resolution: str
) -> Iterator[ModelVersion]:
    """The champions, then versions with the time resolution: of measurements first, and newest first."""
    aliases = (CHAMPION_ALIAS, format_resolution_alias(resolution))
    yield from (champions[alias] for alias in aliases if alias in champions)
    if CHAMPION_ALIAS in champions:
        versions = list_recent_versions(name)[::-1]
        for version in sorted(versions, key=lambda version: version.tags.get("simulated") == "true"):
            if version.tags.get("time_resolution", resolution) == resolution:
                yield version


def _is_compatible(model: RegressionModel, sample: pd.DataFrame, mission: str | None) -> bool:
    try:
        rows = parse_table(
            sample, target=model.target, columns=model.features_, mission=mission, is_quiet=True
        )
    except InputError:
        return False
    return (
        is_hourly(rows) == model.is_hourly_
        and all(column in rows for column in list_input_columns(model))
        and (is_simulated(rows) or not model.is_simulated_)
    )


def _find_version(uri: str) -> ModelVersion | None:
    client = mlflow.MlflowClient()
    if match := re.fullmatch(r"models:/([^/@]+)@([^/]+)/?", uri):
        return client.get_model_version_by_alias(*match.groups())
    if match := re.fullmatch(r"models:/([^/@]+)/(\d+)/?", uri):
        return client.get_model_version(*match.groups())
    if match := re.fullmatch(r"models:/([\w.-]+)/latest/?", uri):
        return next(reversed(list_recent_versions(match[1])), None)
    run_id = None
    if match := re.fullmatch(r"runs:/(\w+)(?:/model)?/?", uri):
        run_id = match[1]
    elif model_id := _parse_model_id(uri):
        run_id = client.get_logged_model(model_id).source_run_id
    versions = client.search_model_versions(f"run_id = '{run_id}'") if run_id else []
    if _parse_model_id(uri):
        versions = [version for version in versions if version.source == uri]
    return versions[0] if len(versions) == 1 else None


def _parse_model_id(uri: str) -> str | None:
    match = re.fullmatch(r"models:/(m-\w+)/?", uri)
    return match[1] if match else None


def _get_location(uri: str, version: ModelVersion | None) -> str:
    client = mlflow.MlflowClient()
    if version and not uri.startswith("runs:/"):
        return client.get_model_version_download_uri(version.name, version.version)
    if model_id := _parse_model_id(uri):
        return client.get_logged_model(model_id).artifact_location
    return f"{uri.rstrip('/')}/model" if re.fullmatch(r"runs:/[^/]+/?", uri) else uri


def _read_model(location: str) -> Model:
    """A local model is read in place. Of a remote one, only the data files are downloaded."""
    if (path := Path(location)).is_dir():
        return load_model(path / DATA_DIRECTORY if (path / DATA_DIRECTORY).is_dir() else path)
    with tempfile.TemporaryDirectory() as directory:
        data_uri = f"{location.rstrip('/')}/{DATA_DIRECTORY}"
        return load_model(Path(mlflow.artifacts.download_artifacts(data_uri, dst_path=directory)))
