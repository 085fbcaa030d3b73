"""Studies: an Optuna journal beside the store, a child run for each trial, and the results of `tune`.

A trial's run has its whole result in a tag. So a study also resumes where the journal is absent: on another
machine of a tracking server, or after an earlier release, whose points are then scored again.
"""

import json
import logging
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import mlflow
import pandas as pd
from filelock import FileLock, Timeout
from mlflow.entities import Metric, Param
from mlflow.entities import Run as StoredRun

from .. import __version__
from ..exceptions import InputError
from ..plotting.text import format_unit
from ..tuning.identity import StudyIdentity, compute_fingerprint
from ..tuning.results import TrialResult, build_ranking, sort_results
from ..tuning.space import Point, count_points
from .runs import PARENT_TAG, Run, get_finished_run
from .store import TRACKING_EXCEPTIONS, defer_interrupts, get_database_path

if TYPE_CHECKING:
    from optuna.storages import BaseStorage

    from ..tuning.search import Search

STUDY_FORMAT = 2
INHERITED_TAGS = ("simulated", "data_digest", "study", "study_key", "study_definition")

logger = logging.getLogger(__name__)


class TrackedStudy:
    """The runs of the study `name`, in the experiment of `parent`."""

    def __init__(self, parent: Run, name: str, storage: BaseStorage) -> None:
        self.parent = parent
        self.name = name
        self.storage = storage
        self._key = compute_fingerprint(name)  # a search filter cannot quote every name
        self._logged_results: list[TrialResult] = []
        self._outdated_results: list[TrialResult] = []

    def resume(self, identity: StudyIdentity) -> None:
        """Check the stored trials against `identity`, and adopt those of interrupted commands."""
        trial_runs = self._search_runs("tags.trial_state != ''")
        definitions = [json.loads(run.data.tags["study_definition"]) for run in trial_runs]
        for definition in definitions:
            self._check_definition(definition, identity)
        definition = {"format": STUDY_FORMAT, "marsrh_version": __version__, "identity": identity}
        self.parent.set_tags(
            {"study": self.name, "study_key": self._key, "study_definition": json.dumps(definition)}
        )
        self.end_stale_runs()
        finished_ids = {
            run.info.run_id for run in self._search_runs("tags.stage = 'tune'", "status = 'FINISHED'")
        }
        for run, definition in zip(trial_runs, definitions, strict=True):
            if definition["marsrh_version"] != __version__:
                self._outdated_results.append(_parse_result(run))
                continue
            self._logged_results.append(_parse_result(run))
            if run.data.tags[PARENT_TAG] not in finished_ids:
                self.parent.client.set_tag(run.info.run_id, PARENT_TAG, self.parent.id)

    def synchronize(self, search: Search) -> list[Point]:
        """Give the journal and the runs the same trials, and return the points of other releases' trials."""
        regressor = search.model.regressor
        logged = {result.number: result for result in self._logged_results if result.model == regressor}
        stored = {result.number: result for result in search.list_results()}
        for number in sorted(logged.keys() - stored.keys()):
            search.add_result(logged[number])
        for number in sorted(stored.keys() - logged.keys()):
            self.log_trial(stored[number])
        outdated = sorted(self._outdated_results, key=lambda result: result.number)
        points = [result.point for result in outdated if result.model == regressor]
        if points and not logged:
            logger.warning(
                "Study '%s' has %d %s trials of another marsrh release, whose scores are not comparable. "
                "Those of their points that are in the grid are scored again.",
                *(self.name, len(points), regressor),
            )
        return points

    def log_trial(self, result: TrialResult) -> None:
        """Create the child run of a finished trial."""
        client = self.parent.client
        tags = {tag: self.parent.tags[tag] for tag in INHERITED_TAGS if tag in self.parent.tags}
        tags |= {PARENT_TAG: self.parent.id, "trial_state": result.state, "trial": json.dumps(asdict(result))}
        start_time = int(1000 * (time.time() - result.seconds))
        with defer_interrupts():
            if (
                client.get_run(self.parent.id).info.status != "RUNNING"
            ):  # no file lock reaches another machine
                raise InputError(f"study: another command has taken over '{self.name}'.")
            run_name = f"{result.model} {result.number}"
            self._finish_trial_run(client.create_run(self.parent.experiment_id, start_time, tags, run_name))

    def end_stale_runs(self, *conditions: str) -> None:
        """End the study's runs that were left running, except the parent."""
        for run in self._search_runs("status = 'RUNNING'", *conditions):
            if "trial" in run.data.tags:
                self._finish_trial_run(run)
            elif run.info.run_id != self.parent.id:
                self.parent.client.set_terminated(run.info.run_id, "KILLED")

    def _check_definition(self, definition: dict, identity: StudyIdentity) -> None:
        if definition["format"] > STUDY_FORMAT:
            raise InputError(f"study: '{self.name}' was stored by a later marsrh. Upgrade to resume it.")
        if definition["marsrh_version"] != __version__:
            return  # its scores are not used
        if differences := [name for name, value in definition["identity"].items() if identity[name] != value]:
            raise InputError(
                f"study: '{self.name}' differs from this command in its {' and '.join(differences)}. "
                "Repeat the command that started it, or give this one another name."
            )

    def _finish_trial_run(self, run: StoredRun) -> None:
        """Idempotent: MLflow keeps one copy of a metric with the same timestamp."""
        result = _parse_result(run)
        end_time = run.info.start_time + int(1000 * result.seconds)
        metrics = [
            Metric(name, value, end_time, 0) for name, value in result.metrics.items() if math.isfinite(value)
        ]
        params = [Param(name, str(value)) for name, value in {"model": result.model, **result.point}.items()]
        self.parent.client.log_batch(run.info.run_id, metrics, params)
        status = "FAILED" if result.state == "failed" else "FINISHED"
        self.parent.client.set_terminated(run.info.run_id, status, end_time)

    def _search_runs(self, *conditions: str) -> list[StoredRun]:
        query = " AND ".join([f"tags.study_key = '{self._key}'", *conditions])
        return list(mlflow.search_runs([self.parent.experiment_id], query, output_format="list"))


@contextmanager
def open_study(parent: Run, name: str, identity: StudyIdentity) -> Iterator[TrackedStudy]:
    """Open a study under an exclusive file lock, which the system releases if the process is killed."""
    from optuna.storages.journal import JournalFileBackend, JournalStorage

    database_path = get_database_path()
    directory = Path(f"{database_path}.studies" if database_path else "~/.cache/marsrh/studies").expanduser()
    directory.mkdir(parents=True, exist_ok=True)
    stem = compute_fingerprint(
        ["" if database_path else mlflow.get_tracking_uri(), parent.experiment_id, name]
    )
    lock = FileLock(directory / f"{stem}.lock")
    try:
        acquired_lock = lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"study: another command is working on '{name}' now.") from None
    with acquired_lock:
        journal_path = directory / f"{stem}-{compute_fingerprint([identity, __version__])}.journal"
        # Optuna's own lock file would outlive a killed process. Ours is reentrant.
        backend = JournalFileBackend(str(journal_path), lock)  # type: ignore[arg-type]
        study = TrackedStudy(parent, name, JournalStorage(backend))
        study.resume(identity)
        try:
            yield study
        except BaseException:
            with suppress(*TRACKING_EXCEPTIONS):  # the store may be what failed
                study.end_stale_runs(f"tags.`{PARENT_TAG}` = '{parent.id}'")
            raise


def log_search_results(run: Run, searches: Sequence[Search]) -> tuple[pd.DataFrame, list[str]]:
    """Log the ranking, the importances and the tag `winners`. Return the ranking and a sentence per model."""
    results = {search.model.regressor: search.list_results() for search in searches}
    ranking = build_ranking(results)
    shares = [(s.model.regressor, *item) for s in searches for item in s.compute_importance().items()]
    importance = pd.DataFrame(shares, columns=["model", "hyperparameter", "importance"])
    marks = {"simulated": True} if run.dataset and run.dataset.is_simulated else {}
    run.log_artifacts({"ranking.csv": ranking.assign(**marks), "importance.csv": importance.assign(**marks)})
    metrics = {f"{regressor}_importance_{name}": share for regressor, name, share in shares}
    winners = {}
    sentences = []
    for search in searches:
        regressor = search.model.regressor
        best = sort_results(results[regressor])[0]
        if best.state != "complete":
            raise InputError(f"{regressor} has no winner: every trial diverged. Lower the step size.")
        winners[regressor] = best.point
        state_counts = ranking.loc[ranking["model"] == regressor, "state"].value_counts()
        metrics |= {f"{regressor}_{name}": best.metrics[name] for name in ("cv_mse", "cv_mse_std")}
        metrics |= {f"{regressor}_trials_{state}": count for state, count in state_counts.items()}
        counts = ", ".join(f"{count} {state}" for state, count in state_counts.items())
        summary = best.format_summary(list(best.point), format_unit(search.model.target, squared=True))
        sentences.append(f"Best {regressor}: {summary} ({counts}, of {count_points(search.space)} points).")
    run.log(metrics=metrics, tags={"winners": json.dumps(winners)})
    return ranking, sentences


def load_best_hyperparameters(
    run: Run, reference: str, job: Mapping[str, str], regressors: Sequence[str]
) -> dict[str, Point]:
    """Return the winners of the `tune` run `reference`, by regressor, and tag `run` with its id.

    `job` has the `target`, `recipe` and `mission` that the search must have had.
    """
    tune_run = get_finished_run(reference, "tune")
    searched = {"mission": "curiosity"} | tune_run.params | tune_run.tags  # 0.1.0 recorded no mission
    for name, expected in job.items():
        if searched[name].strip().casefold() != expected.casefold():
            raise InputError(
                f"tuned: that run searched for {name}={searched[name]}, and this one has {name}={expected}. "
                f"Run `tune` with {name}={expected}, or omit `tuned`."
            )
    winners = json.loads(tune_run.tags["winners"])
    if not winners.keys() & regressors:
        raise InputError(
            f"tuned: that run searched for {', '.join(winners)}, which `model` does not include."
        )
    run.set_tags({"tuned_run": tune_run.id})
    return winners


def _parse_result(run: StoredRun) -> TrialResult:
    return TrialResult(**json.loads(run.data.tags["trial"]))
