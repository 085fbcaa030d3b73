"""Thread pools for work that releases the interpreter lock: XLA, XGBoost, NumPy and SciPy."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Lock
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

ROWS_PER_BLOCK = 32_768

_controller = ThreadpoolController()
_limit_lock = Lock()
_active_limits: list[Any] = []


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Use one BLAS thread, which is faster for small matrices. Also a decorator.

    The limit is process-wide, so contexts that overlap in several threads share the first one's.
    """
    with _limit_lock:
        _active_limits.append(None if _active_limits else _controller.limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _limit_lock:
            if limit := _active_limits.pop():
                limit.restore_original_limits()


@contextmanager
def open_thread_pool(worker_count: int | None = None) -> Iterator[ThreadPoolExecutor]:
    """Open an executor, by default with one thread per core. Closing it cancels tasks and does not wait."""
    executor = ThreadPoolExecutor(worker_count or os.process_cpu_count())
    try:
        with limit_blas_threads():
            yield executor
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


def map_parallel[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], worker_count: int | None = None
) -> list[Result]:
    """Apply `function` to `items` in threads, and return the results in order."""
    with open_thread_pool(worker_count) as executor:
        return list(executor.map(function, items))


def map_row_blocks(function: Callable[[slice], Sequence[np.ndarray]], row_count: int) -> list[np.ndarray]:
    """Apply `function` to slices of the rows in threads, and concatenate each array that it returns."""
    blocks = [slice(start, start + ROWS_PER_BLOCK) for start in range(0, row_count or 1, ROWS_PER_BLOCK)]
    return [np.concatenate(arrays) for arrays in zip(*map_parallel(function, blocks), strict=True)]
