"""Speed against plain Keras and scikit-learn, on simulated rows. Compilation counts on both sides.

Prints a Markdown table. Arguments select parts, such as `vsn`.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any, NamedTuple

import keras
import mlflow
import numpy as np
from keras_peer import build_keras_mlp, build_keras_vsn, build_quantile_loss
from processes import measure_process
from sklearn.feature_selection import mutual_info_regression

from marsrh import VSNRegressor
from marsrh.data.cleaning import clean_table
from marsrh.data.splits import split_holdout
from marsrh.features.selection import compute_mutual_information
from marsrh.regressors.balancing import compute_bin_edges, sample_balanced_indices
from marsrh.regressors.base import Dataset
from marsrh.regressors.config import PAPER_HYPERPARAMETERS, RegressorConfig
from marsrh.regressors.ensemble import fit_ensemble
from marsrh.regressors.scaling import Scaler
from marsrh.regressors.xla import clear_compiled_networks
from marsrh.sources.simulator import simulate

EPOCH_COUNT = 20
ROW_COUNT = 50_000
FEATURE_COUNT = 11
WIDTH = 32
OVERRIDES = {"batch_size": 128, "dropout": 0.1, "max_epochs": EPOCH_COUNT}
WIDTHS_AND_BATCH_SIZES = [(16, 64), (16, 512), (32, 128), (64, 64), (64, 512)]
KERAS_LOSSES = ("mse", build_quantile_loss(0.1), build_quantile_loss(0.9))


class Timing(NamedTuple):
    seconds: float
    result: Any


def generate_dataset(row_count: int, feature_count: int, seed: int = 0) -> Dataset:
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(row_count, feature_count)).astype(np.float32)
    signal = np.sin(2 * x[:, 0]) + 0.5 * x[:, 1] * x[:, 2] + 0.5 * np.abs(x[:, 3]) - 0.4
    return Dataset(x, signal + 0.4 * rng.normal(size=row_count))


def time_call(function: Callable[[], Any]) -> Timing:
    clear_compiled_networks()
    start_time = time.perf_counter()
    result = function()
    return Timing(time.perf_counter() - start_time, result)


def time_alternately(*functions: Callable[[], Any], round_count: int = 3) -> list[float]:
    """Return each function's median seconds over rounds in which each is called once."""
    rounds = [[time_call(function).seconds for function in functions] for _ in range(round_count)]
    return [median(seconds) for seconds in zip(*rounds, strict=True)]


def print_row(label: str, peer_seconds: float, seconds: float, note: str = "") -> None:
    print(
        f"| {label} | {peer_seconds:.1f} | {seconds:.1f} | {peer_seconds / seconds:.1f}x | {note} |",
        flush=True,
    )


def time_keras_fits(
    build_model: Callable[[], keras.Model],
    train: Dataset,
    hyperparameters: dict,
    epoch_counts: Sequence[int] = (EPOCH_COUNT,),
) -> Timing:
    """Time one fit for each of `epoch_counts`, with `jit_compile` if faster. Return the first model."""

    def time_fit(loss: Any, epoch_count: int, jit_compile: bool, timeout: float = np.inf) -> Timing:
        keras.backend.clear_session()
        keras.utils.set_random_seed(0)
        start_time = time.perf_counter()
        model = build_model()
        model.compile(keras.optimizers.Adam(hyperparameters["learning_rate"]), loss, jit_compile=jit_compile)
        elapsed = []

        def stop_if_projected_past_timeout(epoch: int, _: Any) -> None:
            elapsed.append(time.perf_counter() - start_time)
            if epoch > 0:
                remaining = (epoch_count - epoch - 1) * (elapsed[-1] - elapsed[-2])
                model.stop_training = elapsed[-1] + remaining > timeout

        callback = keras.callbacks.LambdaCallback(on_epoch_end=stop_if_projected_past_timeout)
        model.fit(*train, hyperparameters["batch_size"], epoch_count, verbose=0, callbacks=[callback])
        return Timing(time.perf_counter() - start_time if len(elapsed) == epoch_count else np.inf, model)

    plain = time_fit(KERAS_LOSSES[0], epoch_counts[0], jit_compile=False)
    compiled = time_fit(KERAS_LOSSES[0], epoch_counts[0], jit_compile=True, timeout=plain.seconds)
    is_jit_faster = compiled.seconds < plain.seconds
    first = compiled if is_jit_faster else plain
    other_fits = zip(KERAS_LOSSES[1:], epoch_counts[1:], strict=False)
    other_seconds = sum(time_fit(loss, count, is_jit_faster).seconds for loss, count in other_fits)
    return Timing(first.seconds + other_seconds, first.result)


def format_mse_ratio(
    peer: keras.Model, predict: Callable[[np.ndarray], np.ndarray], feature_count: int
) -> str:
    x, y = generate_dataset(20_000, feature_count, seed=1)
    peer_mse = np.mean((peer(x).numpy()[:, 0] - y) ** 2)
    return f"test MSE {np.mean((predict(x) - y) ** 2) / peer_mse:.2f} of the peer's"


def compare_vsn_fit(row_count: int, feature_count: int, width: int, batch_size: int) -> float:
    """Print one row, and return the speed ratio."""
    train = generate_dataset(row_count, feature_count)
    overrides = OVERRIDES | {"encoding_size": width, "batch_size": batch_size, "patience": None}
    estimator = VSNRegressor(**overrides, random_state=0)
    seconds = time_call(lambda: estimator.fit(*train)).seconds
    build_model = partial(build_keras_vsn, feature_count, width, estimator.dropout)
    peer = time_keras_fits(build_model, train, estimator.get_params())
    label = f"VSN fit, {row_count:,} x {feature_count}, encoding {width}, batch {batch_size}"
    print_row(label, peer.seconds, seconds, format_mse_ratio(peer.result, estimator.predict, feature_count))
    return peer.seconds / seconds


def benchmark_vsn() -> None:
    ratios = [compare_vsn_fit(ROW_COUNT, FEATURE_COUNT, *shape) for shape in WIDTHS_AND_BATCH_SIZES]
    print(f"| their geometric mean | | | {geometric_mean(ratios):.1f}x | |")


def benchmark_shapes() -> None:
    for row_count, feature_count in ((2_000, 13), (ROW_COUNT, 69)):
        compare_vsn_fit(row_count, feature_count, WIDTH, 256)


def compare_ensemble_fit(
    label: str, config: RegressorConfig, build_model: Callable[[], keras.Model], losses: list[tuple[str]]
) -> None:
    train = generate_dataset(ROW_COUNT, FEATURE_COUNT)
    seconds, ensemble = time_call(partial(fit_ensemble, config, *train, losses=losses))
    peer = time_keras_fits(build_model, train, config.hyperparameters, [EPOCH_COUNT] * len(losses))
    print_row(
        label, peer.seconds, seconds, format_mse_ratio(peer.result, ensemble.predict_point, FEATURE_COUNT)
    )


def benchmark_quantiles() -> None:
    config = RegressorConfig("vsn", PAPER_HYPERPARAMETERS["vsn"] | OVERRIDES | {"encoding_size": WIDTH})
    build_model = partial(build_keras_vsn, FEATURE_COUNT, WIDTH, OVERRIDES["dropout"])
    compare_ensemble_fit("point, P10 and P90 of `paper`", config, build_model, [("mse",), ("p10",), ("p90",)])


def benchmark_mlp() -> None:
    config = RegressorConfig("mlp", PAPER_HYPERPARAMETERS["mlp"] | OVERRIDES)
    width = config.hyperparameters["mlp_dimension"]
    compare_ensemble_fit(
        "MLP fit", config, partial(build_keras_mlp, FEATURE_COUNT, width, OVERRIDES["dropout"]), [("mse",)]
    )


def benchmark_mutual_information() -> None:
    x, y = generate_dataset(45_000, 69)
    x = x.astype(float)
    peer = partial(mutual_info_regression, x, y, n_neighbors=9, n_jobs=2)
    print_row(
        "mutual information, 45,000 x 69", *time_alternately(peer, partial(compute_mutual_information, x, y))
    )


def benchmark_prediction() -> None:
    x = generate_dataset(1_000_000, FEATURE_COUNT).x
    model = build_keras_vsn(FEATURE_COUNT, WIDTH, OVERRIDES["dropout"])
    estimator = VSNRegressor(encoding_size=WIDTH, max_epochs=1).fit(x[:2000], x[:2000, 0])
    peers = [partial(model.predict, x, batch_size, verbose=0) for batch_size in (1024, 4096, 16_384, 65_536)]
    fastest_peer = min(peers, key=lambda peer: min(time_call(peer).seconds for _ in range(2)))
    fit_script = (
        "import numpy, marsrh; x = numpy.random.default_rng(0).normal(size=(1_000_000, 11))\n"
        "model = marsrh.VSNRegressor(max_epochs=1).fit(x[:2000], x[:2000, 0])\n"
    )
    fit_megabytes = measure_process([sys.executable, "-c", fit_script]).megabytes
    total_megabytes = measure_process([sys.executable, "-c", fit_script + "model.predict(x)"]).megabytes
    note = f"adds {total_megabytes - fit_megabytes:,.0f} MB to the {fit_megabytes:,.0f} MB after a fit"
    print_row("predict 1,000,000 rows", *time_alternately(fastest_peer, partial(estimator.predict, x)), note)


def benchmark_processes() -> None:
    """Time `train` as a process, and then a new process that loads its VSN."""
    with tempfile.TemporaryDirectory() as directory:
        command = [sys.executable, "-m", "marsrh", "train"]
        best_seconds = measure_process(command, directory).seconds
        paper_seconds = measure_process([*command, "--recipe", "paper"], directory).seconds
        mlflow.set_tracking_uri(f"sqlite:///{directory}/mlflow.db")
        client = mlflow.MlflowClient()
        (run,) = client.search_runs(["0"], "params.model = 'vsn' and params.recipe = 'paper'")
        curve_names = ("train_loss", "train_loss_p10", "train_loss_p90")
        epoch_counts = [len(client.get_metric_history(run.info.run_id, name)) for name in curve_names]
        features = run.data.params["features"].split(",")

        train = split_holdout(clean_table(simulate())).train
        dataset = Dataset(train.rows[features].to_numpy(float), train.y)
        x, y = Scaler.fit(dataset, clip_inputs=False).transform_dataset(dataset)
        rows = np.concatenate(sample_balanced_indices(train.y, compute_bin_edges(train.y, "rh"), 0))
        defaults = PAPER_HYPERPARAMETERS["vsn"]
        build_model = partial(build_keras_vsn, len(features), defaults["encoding_size"], defaults["dropout"])
        peer = time_keras_fits(build_model, Dataset(x[rows], y[rows]), defaults, epoch_counts)
        note = f"the peer runs the {', '.join(map(str, epoch_counts))} epochs of `paper`"
        print_row("the default `train`, whole process", peer.seconds, best_seconds, note)
        print_row("`train --recipe paper`, whole process", peer.seconds, paper_seconds, "the same peer")

        train.rows.head(1000).to_parquet(Path(directory, "rows.parquet"))
        compare_model_loading(peer.result, features, directory)


def compare_model_loading(peer: keras.Model, features: list[str], directory: str) -> None:
    """Register `peer` beside the VSN in the store of `directory`, and time a process that loads each."""
    example = np.zeros((2, len(features)), np.float32)
    with mlflow.start_run(experiment_id=mlflow.create_experiment("peer", str(Path(directory, "peer")))):
        mlflow.tensorflow.log_model(
            peer,
            name="model",
            signature=mlflow.models.infer_signature(example, peer(example).numpy()),
            pip_requirements=["tensorflow"],
            registered_model_name="peer",
        )
    template = "import mlflow, pandas; x = pandas.read_parquet('rows.parquet')\n"
    template += "mlflow.pyfunc.load_model('{}').predict({})"
    scripts = (
        template.format("models:/peer/1", f"x[{features}].to_numpy('float32')"),
        template.format("models:/mars-rh-vsn/1", "x"),
    )
    processes = [partial(measure_process, [sys.executable, "-c", script], directory) for script in scripts]
    print_row("new process: load the VSN, predict 1,000 rows", *time_alternately(*processes))


PARTS = {
    "vsn": benchmark_vsn,
    "shapes": benchmark_shapes,
    "quantiles": benchmark_quantiles,
    "mlp": benchmark_mlp,
    "mutual_information": benchmark_mutual_information,
    "prediction": benchmark_prediction,
    "processes": benchmark_processes,
}


def main(part_names: Sequence[str] = ()) -> None:
    # Neither side pays for starting TensorFlow.
    VSNRegressor(max_epochs=1).fit(np.eye(8), np.arange(8))
    build_keras_mlp(1, 1, 0).predict(np.ones((1, 1)), verbose=0)
    print("| work | peer, s | marsrh, s | ratio | note |\n|---|---|---|---|---|")
    for name in part_names or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
