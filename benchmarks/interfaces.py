"""Every command through every interface, on simulated tables: seconds and peak memory of a new process.

    python benchmarks/interfaces.py [--rows 500 750000] [--commands fill ...] [--interfaces library ...]

`library` reads the table and calls the untracked functions that compute the command's main result.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from processes import measure_process
from tables import DATA

import marsrh
from marsrh.sources.simulator import MIN_SAMPLES, simulate

PROJECT_DIRECTORY = Path(__file__).resolve().parents[1]
CLIMATE_PATH = str(DATA / "mcd" / "gale_climatology.csv")
ROW_COUNTS = (500, 750_000)
INTERFACES = ("library", "python", "marsrh", "mlflow")
TABLE_OPTION = {"data": "table.csv"}
OPTIONS = {
    "prepare": {"rems": "times.csv", "mcd": CLIMATE_PATH, "output": "prepared.parquet"},
    "select": TABLE_OPTION,
    "train": TABLE_OPTION,
    "backtest": TABLE_OPTION | {"model": "vsn"},
    "tune": TABLE_OPTION | {"model": "vsn", "grid": "grid.yaml"},
    "evaluate": TABLE_OPTION,
    "predict": TABLE_OPTION | {"output": "predicted.csv"},
    "fill": TABLE_OPTION | {"output": "filled.csv"},
    "summary": TABLE_OPTION | {"by": "sol", "output": "summary.csv"},
    "forecast": TABLE_OPTION | {"above": "40", "output": "forecast.csv"},
}
LIBRARY_CODE = {
    "prepare": f"write_table(prepare_table(rems='times.csv', mcd={CLIMATE_PATH!r}), 'prepared.parquet')",
    "select": "select_features(TABLE)",
    "train": "from marsrh.evaluation.holdout import run_holdout; "
    "run_holdout({name: KrigingModel(name) for name in ('vsn', 'linear', 'mlp', 'xgboost')}, TABLE)",
    "backtest": "compute_metrics(run_backtest({'vsn': KrigingModel()}, TABLE))",
    "tune": """
from marsrh.tuning import cross_validation, search, space, workers
model = KrigingModel()
data = cross_validation.build_tuning_data(model, *cross_validation.select_tuning_rows(model, TABLE))
with workers.open_local_workers(data) as pool:
    list(search.Search(model, space.build_search_spaces([model], 'grid.yaml')['vsn']).run(pool))
""",
    "evaluate": "from marsrh.evaluation.holdout import evaluate_models; "
    "evaluate_models({'vsn': load_model('model')}, TABLE)",
    "predict": "table = TABLE; write_table(table.join(load_model('model').predict(table)), 'predicted.csv')",
    "fill": "write_table(fill_gaps(TABLE), 'filled.csv')",
    "summary": "write_table(summarize_table(TABLE, by='sol'), 'summary.csv')",
    "forecast": "write_table(compute_forecast(TABLE, above=[40]), 'forecast.csv')",
}


def write_inputs(directory: Path, row_count: int) -> None:
    """Write a table with a tenth of its sols to fill, its measurements alone, and a grid of two points."""
    table = simulate(seed=row_count, samples=max(row_count, MIN_SAMPLES))
    table = table.sample(row_count, random_state=0).sort_index()
    table.loc[table["sol"] // 10 % 10 == 3, "rh"] = None
    table.to_csv(directory / "table.csv", index=False, float_format="%.7g")
    table[["sol", "lmst", "rh", "simulated"]].to_csv(directory / "times.csv", index=False)
    (directory / "grid.yaml").write_text("learning_rate: [0.003, 0.01]\n")


def store_model(directory: Path) -> None:
    """Register a VSN, and save the same model in the subdirectory "model" for the library."""
    code = (
        "import marsrh; from marsrh.tracking.stored_models import load_stored_model; "
        "marsrh.train('table.csv', model='vsn'); "
        "marsrh.save_model(load_stored_model('models:/mars-rh-vsn@champion').model, 'model')"
    )
    measure_process([sys.executable, "-c", code], directory)


def build_command(command_name: str, interface: str) -> list[str]:
    options = OPTIONS[command_name]
    if command_name == "tune":  # each interface needs its own study, or it would resume a finished one
        options = options | {"study": interface}
    if interface == "library":
        code = LIBRARY_CODE[command_name].replace("TABLE", "read_table('table.csv')")
        used_names = ", ".join(name for name in marsrh.__all__ if f"{name}(" in code)
        return [sys.executable, "-c", f"from marsrh import {used_names}\n{code}"]
    if interface == "python":
        return [sys.executable, "-c", f"import marsrh; marsrh.{command_name}(**{options})"]
    if interface == "marsrh":
        return ["marsrh", command_name, *(f"--{name}={value}" for name, value in options.items())]
    parameters = [f"-P{name}={value}" for name, value in options.items()]
    return [
        "mlflow",
        "run",
        str(PROJECT_DIRECTORY),
        "-e",
        command_name,
        "--env-manager",
        "local",
        *parameters,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", nargs="+", type=int, default=ROW_COUNTS)
    parser.add_argument("--commands", nargs="+", choices=OPTIONS, default=list(OPTIONS))
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    arguments = parser.parse_args()
    print(f"| command | rows | {' | '.join(arguments.interfaces)} |")
    print("|---" * (2 + len(arguments.interfaces)) + "|")
    for row_count in arguments.rows:
        with tempfile.TemporaryDirectory() as directory:
            write_inputs(Path(directory), row_count)
            if {"evaluate", "predict"} & set(arguments.commands):
                store_model(Path(directory))
            for name in arguments.commands:
                costs = [measure_process(build_command(name, i), directory) for i in arguments.interfaces]
                print(f"| `{name}` | {row_count:,} | {' | '.join(map(str, costs))} |", flush=True)
    print(f"\n`marsrh --help`: {measure_process(['marsrh', '--help']).seconds:.2f} s")


if __name__ == "__main__":
    main()
