"""Whole jobs on the hourly record: against Chronos-2, and against the same job at another size.

    python benchmarks/commands.py [backtest] [forecast] [fill] [train] [columns] [mission]

`backtest` and `forecast` need the extra `benchmark`. They and `fill` are timed in a warm process.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from processes import ProcessCost, measure_process
from tables import DATA

import marsrh
from marsrh.data.cleaning import clean_table
from marsrh.data.splits import generate_rolling_origin_splits
from marsrh.sources.simulator import simulate

HOURLY_PATH = DATA / "rems" / "hourly.csv"
CLIMATE_PATH = DATA / "mcd" / "gale_climatology.csv"
REPEAT_COUNT = 3
HORIZON_SOLS = 30


def time_warm_call(function: Callable[[], object]) -> float:
    """Return the median seconds of a call, after one call that loads and compiles."""
    function()
    durations = []
    for _ in range(REPEAT_COUNT):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return statistics.median(durations)


def measure_command(directory: Path, *arguments: object) -> ProcessCost:
    return measure_process([sys.executable, "-m", "marsrh", *map(str, arguments)], directory)


def print_row(label: str, *costs: float | ProcessCost) -> None:
    """Print one cost, or two with the ratio of their times."""
    seconds = [cost.seconds if isinstance(cost, ProcessCost) else cost for cost in costs]
    cells = [str(cost) if isinstance(cost, ProcessCost) else f"{cost:.3g} s" for cost in costs]
    cells += [f"{seconds[0] / seconds[1]:.2f}"] if len(costs) == 2 else ["", ""]
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


def read_hourly_table() -> pd.DataFrame:
    return marsrh.read_table(HOURLY_PATH, mission="curiosity")


def prepare_time_grid(step: str) -> pd.DataFrame:
    """Return the hourly record with a row, and climate variables, at every `step`."""
    measurements = read_hourly_table()[["sol", "lmst", "rh", "mission"]]
    return marsrh.prepare_table(rems=measurements, mcd=CLIMATE_PATH, every=step)


def compare_backtest(_: Path) -> None:
    """Chronos-2 only predicts. `run_backtest` also cleans the table, fits and scores."""
    from peers import ChronosPeer

    table = read_hourly_table()
    splits = generate_rolling_origin_splits(clean_table(table))
    peer = time_warm_call(lambda: [ChronosPeer().fit(split.train).predict(split.test) for split in splits])
    own = time_warm_call(lambda: marsrh.run_backtest({"vsn": marsrh.KrigingModel()}, table))
    print_row("backtest of the hourly record: Chronos-2 / `run_backtest` of the VSN", peer, own)


def compare_forecast(_: Path) -> None:
    from peers import ChronosPeer

    table = read_hourly_table()
    sols = table["sol"].max() + np.arange(1, HORIZON_SOLS + 1)
    future = pd.MultiIndex.from_product([sols, np.arange(24.0)], names=["sol", "lmst"]).to_frame(index=False)
    future["mission"] = "curiosity"
    chronos = ChronosPeer().fit(table)
    model = marsrh.KrigingModel().fit(table)
    peer = time_warm_call(lambda: chronos.predict(future))
    own = time_warm_call(lambda: marsrh.compute_forecast(table, model=model, horizon=HORIZON_SOLS))
    print_row(f"forecast of {HORIZON_SOLS} sols: Chronos-2 / `compute_forecast` with 200 draws", peer, own)


def measure_fill(_: Path) -> None:
    table = prepare_time_grid("1h")
    print_row(
        "`fill_gaps` on every hour of the record, with its fit",
        time_warm_call(lambda: marsrh.fill_gaps(table)),
    )


def measure_default_train(directory: Path) -> None:
    print_row("the default `train`, in a new store", measure_command(directory, "train"))


def compare_column_counts(directory: Path) -> None:
    """Train on simulated humidity and temperature, and on noisy copies of the temperature."""
    table = simulate(samples=2_000)[["sol", "lmst", "rh", "simulated", "t"]]
    generator = np.random.default_rng(0)
    costs = []
    for column_count in (500, 50):
        noise = generator.normal(0, generator.uniform(10, 100, column_count), (len(table), column_count))
        copies = pd.DataFrame(table[["t"]].to_numpy() + noise, table.index).add_prefix("x")
        table.join(copies).to_csv(directory / "wide.csv", index=False)
        costs.append(measure_command(directory, "train", "--data", "wide.csv"))
    print_row("`train` on 2,000 rows: 500 / 50 columns", *costs)


def compare_mission_commands(directory: Path) -> None:
    for step in ("1h", "6min"):
        marsrh.write_table(prepare_time_grid(step), directory / f"{step}.parquet")
    fill_arguments = ["fill", "--data", "1h.parquet", "--output", "filled.parquet"]
    fill = measure_command(directory, *fill_arguments)
    fill_with_draws = measure_command(directory, *fill_arguments, "--draws", 200)
    summary = measure_command(directory, "summary", "--data", "1h.parquet", "--by", "sol")
    dense_summary = measure_command(directory, "summary", "--data", "6min.parquet", "--by", "sol")
    print_row("every hour of the record: `fill` with / without 200 draws", fill_with_draws, fill)
    print_row("every hour of the record: `summary` by sol / `fill`", summary, fill)
    print_row("`summary`: ten times the rows / every hour", dense_summary, summary)


BENCHMARKS = {
    "backtest": compare_backtest,
    "forecast": compare_forecast,
    "fill": measure_fill,
    "train": measure_default_train,
    "columns": compare_column_counts,
    "mission": compare_mission_commands,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", choices=BENCHMARKS, help="all by default")
    names = parser.parse_args().names or BENCHMARKS
    print("| work | first | second | ratio of times |\n|---|---|---|---|")
    for name in names:
        with tempfile.TemporaryDirectory() as directory:
            BENCHMARKS[name](Path(directory))


if __name__ == "__main__":
    main()
