"""`tune` against a loop of Keras fits, TPE against the grid, and memory against the number of trials.

    python benchmarks/tuning.py [keras] [tpe] [memory]

Each measurement has a new process. Timing starts after the imports, and includes tracing and compiling.
"""

import argparse
import itertools
import json
import os
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tables import DATA

import marsrh
from marsrh.commands.cli import ENVIRONMENT_DEFAULTS
from marsrh.tuning.cross_validation import FOLD_COUNT, build_tuning_data, select_tuning_rows, split_fold

TABLE_PATH = (DATA / "rems" / "hourly.csv").absolute()
GRID = {
    "encoding_size": [16, 32],
    "batch_size": [128, 512],
    "learning_rate": [0.001, 0.01],
    "dropout": [0.1, 0.3],
}
MAX_EPOCHS = 30
PATIENCE = 5
TRIAL_COUNTS = (20, 200)

type Comparison = tuple[str, float, float]  # a label, and a ratio's numerator and denominator


class SearchCost(NamedTuple):
    seconds: float
    first_fold_mse: float  # the minimum over the points
    cv_mse: float = np.nan
    peak_memory: int = 0  # KiB on Linux


def call_in_new_process(function: Callable[..., SearchCost], *arguments, **options) -> SearchCost:
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        return executor.submit(function, *arguments, **options).result()


def measure_tune(grid: dict | None = None, **options) -> SearchCost:
    """Time the whole command for the VSN, with reading the table and logging every trial."""
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{directory}/mlflow.db"
        for module in ("marsrh.commands.tune", "marsrh.regressors.xla"):
            import_module(module)
        import_module("mlflow").search_experiments()  # creates the store
        Path("grid.yaml").write_text(json.dumps(grid))
        start_time = time.perf_counter()
        ranking = marsrh.tune(TABLE_PATH, model="vsn", grid=grid and "grid.yaml", **options).table
        seconds = time.perf_counter() - start_time
    peak_memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return SearchCost(seconds, ranking["fold_1_mse"].min(), ranking["cv_mse"].min(), peak_memory)


def measure_keras_loop(grid: dict, x: np.ndarray, y: np.ndarray, folds: np.ndarray) -> SearchCost:
    """Time the first fold of every point, on the rows that `tune` uses for it."""
    import keras
    from keras_peer import build_keras_vsn

    start_time = time.perf_counter()
    train, validation, scored = split_fold(folds, 0)
    y_std = y[train].std()
    x = (x - x[train].mean(axis=0)) / x[train].std(axis=0)
    y = (y - y[train].mean()) / y_std
    scores = []
    for width, batch_size, learning_rate, dropout in itertools.product(*(grid[name] for name in GRID)):
        keras.backend.clear_session()
        keras.utils.set_random_seed(0)
        model = build_keras_vsn(x.shape[1], width, dropout)
        model.compile(keras.optimizers.Adam(learning_rate), "mse")
        model.fit(
            x[train],
            y[train],
            batch_size,
            MAX_EPOCHS,
            validation_data=(x[validation], y[validation]),
            callbacks=[keras.callbacks.EarlyStopping(patience=PATIENCE, restore_best_weights=True)],
            verbose=0,
        )
        scores.append(y_std**2 * np.mean((model(x[scored]).numpy()[:, 0] - y[scored]) ** 2))
    return SearchCost(time.perf_counter() - start_time, min(scores))


def compare_with_keras(grid: dict = GRID) -> list[Comparison]:
    rows, features = select_tuning_rows(marsrh.KrigingModel(), marsrh.read_table(TABLE_PATH))
    data = build_tuning_data(marsrh.QuantileModel(), rows, features)
    peer = call_in_new_process(measure_keras_loop, grid, data.problem.x, data.problem.observed, data.folds)
    same_training = {"recipe": "paper", "balance": False, "max_epochs": MAX_EPOCHS, "patience": PATIENCE}
    own = call_in_new_process(measure_tune, grid, features=features, **same_training)
    label = f"Seconds for the grid on {FOLD_COUNT} folds: Keras (its first fold, times {FOLD_COUNT}) / `tune`"
    return [
        (label, FOLD_COUNT * peer.seconds, own.seconds),
        ("Best MSE on the first fold: `tune` / Keras", own.first_fold_mse, peer.first_fold_mse),
    ]


def compare_samplers(grid: dict | None = None) -> list[Comparison]:
    exhaustive = call_in_new_process(measure_tune, grid)
    tpe = call_in_new_process(measure_tune, grid, sampler="tpe")
    return [
        ("Seconds on the default grid: `tpe` / `grid`", tpe.seconds, exhaustive.seconds),
        ("Best MSE: `tpe` / `grid`", tpe.cv_mse, exhaustive.cv_mse),
    ]


def compare_memory(trial_counts: tuple[int, int] = TRIAL_COUNTS) -> list[Comparison]:
    grids = [{"learning_rate": np.geomspace(1e-4, 1e-2, count).tolist()} for count in trial_counts]
    few, many = (call_in_new_process(measure_tune, grid, max_epochs=1).peak_memory / 1024 for grid in grids)
    return [(f"Peak memory (MiB on Linux): {trial_counts[1]} / {trial_counts[0]} trials", many, few)]


COMPARISONS = {"keras": compare_with_keras, "tpe": compare_samplers, "memory": compare_memory}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", choices=COMPARISONS, help="all by default")
    names = parser.parse_args().names or COMPARISONS
    os.environ.update(ENVIRONMENT_DEFAULTS | {"MLFLOW_DISABLE_TELEMETRY": "true"})
    print("| measure | figures | ratio |\n|---|---|---|")
    for name in names:
        for label, numerator, denominator in COMPARISONS[name]():
            print(
                f"| {label} | {numerator:.4g} / {denominator:.4g} | {numerator / denominator:.3f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
