"""Where the fits run: threads of this process, or a Dask cluster, behind one Executor interface."""

import logging
import os
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from .. import __version__
from ..exceptions import InputError
from ..models.base import clone_model
from ..models.regression import RegressionModel
from ..parallel import open_thread_pool
from .cross_validation import FoldScore, TuningData, score_fold
from .space import Point

CONNECTION_TIMEOUT_SECONDS = 4

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class WorkerPool:
    executor: Executor
    data: Any  # the TuningData, or Dask's future of it
    count_slots: Callable[[], int]  # the fits that can run at once; a cluster's number changes

    def submit_folds(self, model: RegressionModel, point: Point, folds: range) -> list[Future[FoldScore]]:
        """Score `model` with the hyperparameters `point`. One ensemble member suffices to rank points."""
        hyperparameters = point | {"members": 1} if "members" in point else point
        model = clone_model(model, hyperparameters=hyperparameters)
        return [self.executor.submit(score_fold, self.data, model, fold) for fold in folds]


@contextmanager
def open_local_workers(data: TuningData, worker_count: int | None = None) -> Iterator[WorkerPool]:
    """Open a pool of threads, by default one for each core."""
    slot_count = worker_count or os.process_cpu_count() or 1
    with open_thread_pool(slot_count) as executor:
        yield WorkerPool(executor, data, lambda: slot_count)


@contextmanager
def open_cluster_workers(data: TuningData, address: str) -> Iterator[WorkerPool]:
    """Connect to the Dask scheduler at `address`, and send it `data` once."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("scheduler needs Dask, which is an extra: pip install 'marsrh[dask]'") from None
    try:
        client = Client(address, timeout=CONNECTION_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"scheduler: no Dask scheduler answers at {address} ({error}).") from None
    try:
        _check_cluster_version(client)
        if not client.nthreads():
            logger.info("The cluster has no workers yet. The search starts when one joins.")
        # Unlike scattered data, a task's result is recomputed if the worker that holds it dies.
        data_future = client.submit(copy, data, pure=False)
        executor = client.get_executor(pure=False)
        yield WorkerPool(executor, data_future, lambda: sum(client.nthreads().values()) or 1)
    except (CancelledError, KilledWorker, OSError) as error:
        raise InputError(
            f"scheduler: the cluster at {address} failed ({error!r}). Repeat the command to resume."
        ) from error
    finally:
        client.close(timeout=CONNECTION_TIMEOUT_SECONDS)


def _check_cluster_version(client: Any) -> None:
    """Another version could give other scores. The scheduler needs marsrh too, to deserialise the tasks."""

    def get_version() -> str:  # nested, so that it is sent by value and runs where marsrh is missing
        return import_module("marsrh").__version__ if find_spec("marsrh") else "none"

    versions = {client.run_on_scheduler(get_version), *client.run(get_version).values()}
    if other_versions := versions - {__version__}:
        raise InputError(
            f"scheduler: the scheduler and every worker need marsrh {__version__}, "
            f"and one has {min(other_versions)}."
        )
