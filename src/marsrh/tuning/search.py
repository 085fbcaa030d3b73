"""One model's Optuna study, searched by the whole grid or by TPE with a median pruner.

Trials are asked for and told in a fixed order, so neither the number of workers nor an interruption changes
the result. Optuna sees each value as its index in the hyperparameter's sorted values.
"""

import logging
import math
import random
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, IntDistribution
from optuna.storages import BaseStorage, InMemoryStorage
from optuna.trial import TrialState

from ..models.regression import RegressionModel
from .cross_validation import FOLD_COUNT
from .results import TrialResult
from .space import Point, SearchSpace, count_points, generate_points, list_searched_names
from .workers import WorkerPool

DEFAULT_TPE_TRIAL_COUNT = 12
PRUNING_FOLD_COUNT = 2  # the folds after which a trial can be pruned
QUEUED_TRIAL_COUNT = 2  # their first folds keep the workers busy while an earlier trial finishes

type GridIndices = dict[str, int]

logger = logging.getLogger(__name__)


class Search:
    """The search for the hyperparameters of one model.

    Parameters
    ----------
    model : RegressionModel
        An unfitted model. Its `random_state` also seeds the sampler.
    space : dict of str to tuple
        The values of every hyperparameter.
    storage : optuna.storages.BaseStorage, optional
        Holds the study, which is named for the regressor. An existing study is resumed.
    """

    def __init__(
        self, model: RegressionModel, space: SearchSpace, storage: BaseStorage | None = None
    ) -> None:
        self.model = model
        self.space = space
        self._storage = storage or InMemoryStorage()
        self._study = _open_study(self._storage, model.regressor)
        self._distributions: dict[str, BaseDistribution] = {
            name: IntDistribution(0, len(space[name]) - 1) for name in list_searched_names(space)
        }

    def list_results(self) -> list[TrialResult]:
        """Return the finished trials, by number."""
        trials = self._study.get_trials(deepcopy=False, states=(TrialState.COMPLETE, TrialState.PRUNED))
        return sorted((TrialResult(**trial.user_attrs["result"]) for trial in trials), key=lambda r: r.number)

    def add_result(self, result: TrialResult) -> None:
        """Store a trial that was scored without asking the sampler."""
        value, state = _get_objective(result)
        self._add_trial(
            self._get_indices(result.point),
            state=state,
            value=value,
            intermediate_values={0: float(np.mean(result.mse[:PRUNING_FOLD_COUNT]))},
            user_attrs={"result": asdict(result)},
        )

    def run(
        self,
        workers: WorkerPool,
        sampler: str = "grid",
        trial_count: int | None = None,
        timeout: float | None = None,
        initial_points: Sequence[Point] = (),
    ) -> Iterator[TrialResult]:
        """Score the trials that the study lacks.

        Parameters
        ----------
        workers : WorkerPool
        sampler : {"grid", "tpe"}
        trial_count : int, optional
            For TPE, the size of the finished study. By default 12, or the whole grid if there is a `timeout`.
        timeout : float, optional
            Seconds after which no trial starts, except the first.
        initial_points : sequence of dict
            Points that TPE scores first, if their searched values are in the space.

        Yields
        ------
        TrialResult
            Each new trial, after it is stored.
        """
        deadline = time.monotonic() + (timeout or math.inf)
        total_count = count_points(self.space)
        if sampler == "grid":
            results = self._run_grid(workers, deadline)
        else:
            initial_indices = self._find_distinct_indices(initial_points)
            default_count = total_count if timeout else max(DEFAULT_TPE_TRIAL_COUNT, len(initial_indices))
            total_count = min(total_count, trial_count or default_count)
            results = self._run_tpe(workers, deadline, total_count, initial_indices)
        finished_count = len(self.list_results())
        logger.info("%s: %d of %d trials are finished", self.model.regressor, finished_count, total_count)
        for count, result in enumerate(results, finished_count + 1):
            yield result
            summary = result.format_summary(list(self._distributions))
            logger.info("%s %d/%d: %s", result.model, count, total_count, summary)

    def compute_importance(self) -> dict[str, float]:
        """Return each hyperparameter's share of the variance of log MSE, by fANOVA (Hutter et al. 2014).

        It uses the folds that every trial has, and is empty if the scores do not vary.
        """
        results = [result for result in self.list_results() if result.state != "failed"]
        shared_fold_count = min((len(result.mse) for result in results), default=0)
        values = [math.log(np.mean(result.mse[:shared_fold_count]) + 1e-300) for result in results]
        if len(set(values)) < 2:
            return {}
        scores = Search(self.model, self.space)
        for result, value in zip(results, values, strict=True):
            scores._add_trial(self._get_indices(result.point), value=value)
        evaluator = optuna.importance.FanovaImportanceEvaluator(n_trees=16, seed=0)
        return optuna.importance.get_param_importances(scores._study, evaluator=evaluator)

    def _run_grid(self, workers: WorkerPool, deadline: float) -> Iterator[TrialResult]:
        finished_numbers = {result.number for result in self.list_results()}
        queue: deque = deque()

        def finish_oldest_trial() -> TrialResult:
            result, futures = queue.popleft()
            self.add_result(result := result.add_folds(futures))
            return result

        for number, point in enumerate(generate_points(self.space)):
            if number in finished_numbers:
                continue
            futures = workers.submit_folds(self.model, point, range(FOLD_COUNT))
            queue.append((TrialResult(self.model.regressor, number, point), futures))
            while len(queue) > 1 + 2 * workers.count_slots() // FOLD_COUNT:
                yield finish_oldest_trial()
            if time.monotonic() > deadline:
                break
        while queue:
            yield finish_oldest_trial()

    def _run_tpe(
        self, workers: WorkerPool, deadline: float, trial_count: int, initial_indices: list[GridIndices]
    ) -> Iterator[TrialResult]:
        trials = self._ask_trials(initial_indices)
        queue: deque = deque()

        def start_next_trial(is_first: bool = False) -> None:
            # A trial past a limit is asked for too, so that a resumed study continues the same sequence.
            if not (trial := next(trials, None)):
                return
            number = trial.user_attrs["number"]
            if number < trial_count and (is_first or time.monotonic() <= deadline):
                point = {name: values[trial.params.get(name, 0)] for name, values in self.space.items()}
                futures = workers.submit_folds(self.model, point, range(PRUNING_FOLD_COUNT))
                queue.append((trial, TrialResult(self.model.regressor, number, point), futures))

        for index in range(QUEUED_TRIAL_COUNT):
            start_next_trial(is_first=index == 0)
        while queue:
            trial, result, futures = queue.popleft()
            result = result.add_folds(futures)
            if not self._study.get_trials(deepcopy=False)[trial.number].intermediate_values:
                trial.report(float(np.mean(result.mse)), 0)
            is_pruned = result.state == "failed" or trial.should_prune()
            remaining_folds = range(PRUNING_FOLD_COUNT, PRUNING_FOLD_COUNT if is_pruned else FOLD_COUNT)
            futures = workers.submit_folds(self.model, result.point, remaining_folds)
            start_next_trial()
            result = result.add_folds(futures)
            trial.set_user_attr("result", asdict(result))
            self._study.tell(trial, *_get_objective(result))
            yield result

    def _ask_trials(self, initial_indices: list[GridIndices]) -> Iterator[optuna.Trial]:
        """Yield the trials that an earlier command left running, then new ones until no point is untried."""
        results = self.list_results()
        used_indices = [self._get_indices(result.point) for result in results]
        for stored in self._study.get_trials(states=(TrialState.RUNNING,)):
            if stored.user_attrs.get("number") == len(used_indices):
                used_indices.append(stored.params)
                yield self._get_running_trial(stored.number)
            else:  # interrupted while it was asked for, or superseded by `add_result`
                self._study.tell(stored.number, state=TrialState.FAIL)
        untried = [self._get_indices(point) for point in generate_points(self.space)]
        random.Random(self.model.random_state).shuffle(untried)  # breaks ties between the nearest points
        used_keys = {frozenset(indices.items()) for indices in used_indices}
        untried = [indices for indices in untried if frozenset(indices.items()) not in used_keys]
        for number in range(len(used_indices), len(used_indices) + len(untried)):
            trial = self._ask_trial(number, next((i for i in initial_indices if i in untried), None), untried)
            untried.remove(trial.params)
            yield trial

    def _ask_trial(
        self, number: int, indices: GridIndices | None, untried: list[GridIndices]
    ) -> optuna.Trial:
        """Start the trial of `indices`, or else of TPE's suggestion."""
        if indices is None:
            seed = random.Random(f"{self.model.random_state} {number}").getrandbits(32)
            self._study.sampler = optuna.samplers.TPESampler(
                n_startup_trials=2, multivariate=False, seed=seed
            )
            trial = self._study.ask(self._distributions)
            if (suggested := trial.params) in untried:
                trial.set_user_attr("number", number)
                return trial
            self._study.tell(trial, state=TrialState.FAIL)  # TPE repeats points: take the nearest untried one
            indices = min(untried, key=lambda other: sum(abs(other[k] - suggested[k]) for k in other))
        self._add_trial(indices, state=TrialState.RUNNING, user_attrs={"number": number})
        return self._get_running_trial(len(self._study.get_trials(deepcopy=False)) - 1)

    def _add_trial(self, indices: GridIndices, **fields: Any) -> None:
        trial = optuna.create_trial(params=indices, distributions=self._distributions, **fields)
        self._study.add_trial(trial)

    def _get_running_trial(self, trial_number: int) -> optuna.Trial:
        study_id = self._storage.get_study_id_from_name(self._study.study_name)
        trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, trial_number)
        return optuna.Trial(self._study, trial_id)

    def _find_distinct_indices(self, points: Sequence[Point]) -> list[GridIndices]:
        """Return the indices of those `points` whose searched values are in the space."""
        in_space = [p for p in points if all(p.get(name) in self.space[name] for name in self._distributions)]
        return list({frozenset(i.items()): i for i in map(self._get_indices, in_space)}.values())

    def _get_indices(self, point: Point) -> GridIndices:
        return {name: self.space[name].index(point[name]) for name in self._distributions}


def _get_objective(result: TrialResult) -> tuple[float | None, TrialState]:
    """A diverged trial counts as pruned: TPE ignores failed trials, and would return to their region."""
    return (result.cv_mse, TrialState.COMPLETE) if result.state == "complete" else (None, TrialState.PRUNED)


def _open_study(storage: BaseStorage, name: str) -> optuna.Study:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # it logs every study that it creates or loads
    try:
        pruner = optuna.pruners.MedianPruner(n_startup_trials=1)
        return optuna.create_study(storage=storage, study_name=name, pruner=pruner, load_if_exists=True)
    finally:
        optuna.logging.set_verbosity(verbosity)
