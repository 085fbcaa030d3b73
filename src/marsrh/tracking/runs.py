"""Runs: a parent for each command, and children for its models. Each `log_*` call is one request."""

import hashlib
import json
import logging
import math
import os
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import mlflow
import numpy as np
import pandas as pd
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag
from mlflow.entities import Run as StoredRun

from .. import __version__
from ..exceptions import InputError, redact_credentials
from ..io.writing import write_table
from .database import overwrite_params
from .datasets import DatasetInfo
from .markdown import Markdown, format_link, format_list, join_paragraphs, join_sentences
from .run_names import is_generated_name
from .store import (
    TRACKING_EXCEPTIONS,
    build_tracking_error,
    connect_to_store,
    convert_upload_errors,
    defer_interrupts,
    format_ui_instructions,
    is_tracking_server,
    write_lock,
)
from .warning_capture import capture_warnings

DESCRIPTION_TAG = "mlflow.note.content"
PARENT_TAG = "mlflow.parentRunId"
INHERITED_TAG_PREFIXES = ("mlflow.user", "mlflow.source.", "simulated", "data_digest")
SIMULATED_NOTICE = "These are simulated data, not Mars."
MAX_DESCRIPTION_LENGTH = 8_000  # MLflow's limit for a tag
MAX_MESSAGE_LENGTH = 1_000
MAX_LISTED_WARNINGS = 10
MAX_PREVIEW_ROWS = 500  # the UI shows no more of a CSV file
MAX_PREVIEW_COLUMNS = 100

type Artifacts = Mapping[str, pd.DataFrame | str | bytes]

logger = logging.getLogger(__name__)
_open_runs: list[Run] = []


class Run:
    """An MLflow run. Credentials are removed from every parameter and tag."""

    def __init__(self, stored: StoredRun) -> None:
        self.client = mlflow.MlflowClient()
        self.id: str = stored.info.run_id
        self.experiment_id: str = stored.info.experiment_id
        self.name: str = stored.info.run_name
        self.params: dict[str, str] = dict(stored.data.params)
        self.tags: dict[str, str] = dict(stored.data.tags)
        self.metrics: dict[str, float] = {}  # the scalars logged through this object
        self.dataset: DatasetInfo | None = None
        self.warnings: list[str] = []
        self.has_user_name = False
        self._dataset_context = ""
        self._description = Markdown()

    @property
    def ui_path(self) -> str:
        return f"#/experiments/{self.experiment_id}/runs/{self.id}"

    @defer_interrupts()
    def log(
        self,
        *,
        params: Mapping[str, Any] = {},
        metrics: Mapping[str, Any] = {},
        tags: Mapping[str, Any] = {},
    ) -> None:
        """Log in one batch. A metric that is a sequence is a curve by step; non-finite values are omitted.

        A parameter that is already logged is skipped: `mlflow run` logs it as typed, and MLflow raises on
        another spelling.
        """
        new_params = {key: _format_value(value) for key, value in params.items() if key not in self.params}
        new_tags = {key: _format_value(value) for key, value in tags.items()}
        timestamp = int(1000 * time.time())
        points = [
            Metric(name, float(value), timestamp, step)
            for name, values in metrics.items()
            for step, value in enumerate(np.atleast_1d(values))
            if math.isfinite(value)
        ]
        self.client.log_batch(
            self.id,
            metrics=points,
            params=[Param(*item) for item in new_params.items()],
            tags=[RunTag(*item) for item in new_tags.items()],
        )
        self.params |= new_params
        self.tags |= new_tags
        self.metrics |= {point.key: point.value for point in points if np.ndim(metrics[point.key]) == 0}

    def log_params(self, params: Mapping[str, Any]) -> None:
        self.log(params=params)

    def log_metrics(self, metrics: Mapping[str, Any]) -> None:
        self.log(metrics=metrics)

    def set_tags(self, tags: Mapping[str, Any]) -> None:
        self.log(tags=tags)

    def set_title(self, title: str, details: str = "") -> None:
        """Name the run, unless the user did. `details` is appended if another command has the same title."""
        title_key = _compute_key(title)
        query = f"tags.title_key = '{title_key}'"
        self.set_tags({"title_key": title_key})
        oldest = self.client.search_runs([self.experiment_id], query, max_results=1, order_by=["start_time"])
        name = title[:150]
        if oldest[0].data.tags["command"] != self.tags["command"]:
            name = ", ".join(filter(None, [name, details[:90]]))
            name += f" [{_compute_key(self.tags['command'])[:4]}]"
        if not self.has_user_name:
            self.name = redact_credentials(name)
            with defer_interrupts():
                self.client.update_run(self.id, name=self.name)

    def log_dataset(self, dataset: DatasetInfo, context: str) -> None:
        """Record the input table. Child runs inherit it, and the description ends with it."""
        self.dataset = dataset
        self._dataset_context = context
        tags = {"simulated": str(dataset.is_simulated).lower(), "data_digest": dataset.digest}
        self.log(params={"data_digest": dataset.digest}, tags=tags)
        profile = {"num_rows": dataset.row_count, "num_elements": dataset.row_count * dataset.column_count}
        source = json.dumps({"uri": redact_credentials(dataset.source)})
        # MLflow stores at most 500 characters of a name, and 36 of a digest.
        entity = Dataset(
            dataset.name[:500], dataset.digest[:32], "local", source, profile=json.dumps(profile)
        )
        with defer_interrupts():
            self.client.log_inputs(
                self.id, [DatasetInput(entity, [InputTag("mlflow.data.context", context)])]
            )

    def get_dataset(self) -> DatasetInfo:
        assert self.dataset, "log_dataset was not called"
        return self.dataset

    def describe(self, *paragraphs: str) -> None:
        """Set the description; give the result first. Strings are escaped unless they are `Markdown`."""
        self._description = join_paragraphs(*paragraphs)
        if self not in _open_runs:  # an open run writes it when it ends
            self._write_description()

    @contextmanager
    def open_artifact_directory(self) -> Iterator[Path]:
        """Yield a temporary directory, whose files are logged if the block succeeds."""
        with tempfile.TemporaryDirectory() as directory:
            yield Path(directory)
            with convert_upload_errors():
                self.client.log_artifacts(self.id, directory)

    def log_file(self, path: Path) -> None:
        with convert_upload_errors():
            self.client.log_artifact(self.id, str(path))

    def log_artifacts(self, artifacts: Artifacts) -> None:
        """Log by relative path. A table's format follows the suffix, and a named index becomes a column."""
        with self.open_artifact_directory() as directory:
            for name, content in artifacts.items():
                path = directory / name
                path.parent.mkdir(parents=True, exist_ok=True)
                if isinstance(content, pd.DataFrame):
                    write_table(content.reset_index(drop=content.index.names == [None]), path)
                else:
                    path.write_bytes(content.encode() if isinstance(content, str) else content)

    def log_preview(self, stem: str, table: pd.DataFrame) -> None:
        """Log a table for the UI, which cannot show Parquet: <stem>.csv, or <stem>_preview.csv if cut."""
        preview = table.iloc[:MAX_PREVIEW_ROWS, :MAX_PREVIEW_COLUMNS]
        self.log_artifacts(
            {f"{stem}.csv" if preview.shape == table.shape else f"{stem}_preview.csv": preview}
        )

    @contextmanager
    def open_child(self, name: str) -> Iterator[Run]:
        """Open a child run, which inherits the dataset."""
        tags = {key: value for key, value in self.tags.items() if key.startswith(INHERITED_TAG_PREFIXES)}
        tags[PARENT_TAG] = self.id
        child = None
        try:
            with defer_interrupts():
                child = Run(self.client.create_run(self.experiment_id, tags=tags, run_name=name[:250]))
                _open_runs.append(child)
            if self.dataset:
                child.log_dataset(self.dataset, self._dataset_context)
            yield child
        except BaseException as error:
            _end_after_error(child, error)
            raise
        child._end("FINISHED")

    def _write_description(self, failure: str = "") -> None:
        result = self._description
        if self.dataset and self.dataset.is_simulated:
            result = join_sentences(SIMULATED_NOTICE, result)
        warnings = [f"Warning: {text[:MAX_MESSAGE_LENGTH]}" for text in self.warnings[:MAX_LISTED_WARNINGS]]
        description = join_paragraphs(failure, result, format_list(warnings), self._format_dataset())
        if len(description) > MAX_DESCRIPTION_LENGTH:  # cut between lines, never inside a code span
            description = Markdown(description[:MAX_DESCRIPTION_LENGTH].rpartition("\n")[0])
        if description:
            self.set_tags({DESCRIPTION_TAG: description})

    def _format_dataset(self) -> str:
        if not (dataset := self.dataset):
            return ""
        name = dataset.name
        if dataset.prepare_run_id:
            name = format_link(name, get_run(dataset.prepare_run_id).ui_path)
        return join_sentences("Data:", name, f"({dataset.row_count:,} rows, digest {dataset.digest[:12]}).")

    @defer_interrupts()
    def _end(self, status: str, failure: str = "") -> None:
        if self not in _open_runs:
            return
        _open_runs.remove(self)
        try:
            self._write_description(failure)
        finally:
            active_run = mlflow.active_run()
            if active_run and active_run.info.run_id == self.id:
                mlflow.end_run(status)
            else:
                self.client.set_terminated(self.id, status)


@contextmanager
def open_command_run(stage: str, command: str, params: Mapping[str, Any] = {}) -> Iterator[Run]:
    """Connect to the store, and open the run that `mlflow run` created, or else a new one.

    An exception in the block ends the run as FAILED or KILLED, with the reason in its description. Warnings
    of the `marsrh` loggers are copied to the description and to the artifact warnings.txt.

    Parameters
    ----------
    stage : str
        The entry point, such as "train".
    command : str
        The command line that repeats the run.
    params : mapping
        The options.
    """
    tags = {"stage": stage, "command": redact_credentials(command), "marsrh_version": __version__}
    with connect_to_store():
        run = None
        try:
            with defer_interrupts():
                is_launched = "MLFLOW_RUN_ID" in os.environ  # by `mlflow run`
                name = None if is_launched else stage
                run = Run(mlflow.start_run(run_name=name, nested=mlflow.active_run() is not None, tags=tags))
                _open_runs.append(run)
            run.has_user_name = is_launched and not is_generated_name(run.name)
            with capture_warnings(run.warnings):
                _erase_credentials(run)
                run.log(params=params, tags=tags)
                yield run
            if run.warnings:
                run.log_artifacts({"warnings.txt": "\n".join(run.warnings) + "\n"})
        except BaseException as error:
            _end_after_error(run, error)
            raise
        run._end("FINISHED")
        logger.info(format_ui_instructions(run.ui_path))


def kill_open_runs() -> None:
    """Mark the open runs KILLED before the process exits. No other thread can write to a run afterwards."""
    write_lock.acquire(timeout=1)
    run_ids = [run.id for run in _open_runs]
    if launcher_run_id := os.environ.get("MLFLOW_RUN_ID"):  # set until the run is opened
        run_ids.append(launcher_run_id)
    _open_runs.clear()
    for run_id in run_ids:
        mlflow.MlflowClient().set_terminated(run_id, "KILLED")


def get_run(run_id: str) -> Run:
    return Run(mlflow.get_run(run_id))


def get_finished_run(reference: str, stage: str) -> Run:
    """Return the finished run of `stage` that `reference` names, by its id or as runs:/<id>."""
    stored = mlflow.get_run(reference.removeprefix("runs:/").strip("/").partition("/")[0])
    if stored.data.tags.get("stage") != stage:
        raise InputError(f"{reference} is not a `{stage}` run.")
    if stored.info.status != "FINISHED":
        raise InputError(f"{reference} did not finish: its status is {stored.info.status}.")
    return Run(stored)


@contextmanager
def open_artifact(run_id: str, name: str) -> Iterator[Path]:
    """Yield a local path of a run's artifact, for reading. Only a remote artifact is copied."""
    client = mlflow.MlflowClient()
    local_path = Path(client.get_run(run_id).info.artifact_uri, name)
    if local_path.is_absolute() and local_path.exists():
        yield local_path
        return
    with tempfile.TemporaryDirectory() as directory:
        yield Path(client.download_artifacts(run_id, name, directory))


def _erase_credentials(run: Run) -> None:
    """`mlflow run` logs the project's URL and each -P as typed, before any marsrh code runs."""
    if tags := {key: value for key, value in run.tags.items() if redact_credentials(value) != value}:
        run.set_tags(tags)
    params = {key: redact_credentials(value) for key, value in run.params.items()}
    if params == run.params:
        return
    run.params = params
    if is_tracking_server():
        logger.warning(
            "`mlflow run` logged a URL's credentials in run %s, and a server cannot erase a parameter. "
            "Change the password, and give credentials in environment variables.",
            run.id,
        )
    else:
        overwrite_params(mlflow.get_tracking_uri(), run.id, params)


def _end_after_error(run: Run | None, error: BaseException) -> None:
    if run is None:
        return
    with suppress(*TRACKING_EXCEPTIONS):  # the store may be what failed
        if isinstance(error, KeyboardInterrupt):
            run._end("KILLED", "Interrupted.")
            return
        if isinstance(error, TRACKING_EXCEPTIONS):
            error = build_tracking_error(error)
        reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        run._end("FAILED", f"Failed: {redact_credentials(reason)[:MAX_MESSAGE_LENGTH]}")


def _format_value(value: Any) -> str:
    return str(value) if isinstance(value, Markdown) else redact_credentials(str(value))


def _compute_key(text: str) -> str:
    """Hash `text` for a search filter, which cannot quote every string."""
    return hashlib.sha256(json.dumps(text).encode()).hexdigest()[:16]
