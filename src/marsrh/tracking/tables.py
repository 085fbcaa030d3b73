"""A command's input and output tables in its run, and the provenance that output files carry."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from .. import __version__
from ..data.cleaning import CleanTable
from ..data.schema import compute_digest, get_mission, is_mission_assumed, is_simulated
from ..io.reading import TableFile, read_cells
from ..io.writing import write_table
from ..sources.preparation import PreparedTable
from .datasets import DatasetInfo
from .runs import Run, get_finished_run, open_artifact

MAX_PROVENANCE_LENGTH = 500  # characters; a longer entry, such as the list of archive files, is not passed on


def read_prepared_table(reference: str) -> TableFile:
    """Read the table of the `prepare` run that `reference` names, with its provenance."""
    run_id = get_finished_run(reference, "prepare").id
    with (
        open_artifact(run_id, "table.parquet") as table,
        open_artifact(run_id, "provenance.json") as provenance,
    ):
        return TableFile(
            read_cells(table).cells, _drop_long_entries(json.loads(provenance.read_text("utf-8")))
        )


def log_input_table(run: Run, table: CleanTable, file: TableFile) -> dict[str, str]:
    """Log the dataset with its invalid and suspect cells, and return the provenance of an output from it."""
    dataset = DatasetInfo.from_table(table)
    run.log_dataset(dataset, run.tags["stage"])
    cells_by_kind = {"invalid": table.invalid_cells, "suspect": table.suspect_cells}
    cell_counts = {f"{kind}_cell_count": len(cells) for kind, cells in cells_by_kind.items()}
    run.log_metrics(
        cell_counts | {"empty_row_count": file.empty_row_count, "duplicate_row_count": len(table.duplicates)}
    )
    if artifacts := {f"{kind}_cells.csv": cells for kind, cells in cells_by_kind.items() if len(cells)}:
        run.log_artifacts(artifacts)
    provenance = (
        file.provenance | {"data": dataset.name, "target": table.target} | _describe_origin(run, dataset)
    )
    provenance.pop("mission", None)
    return provenance if table.is_mission_assumed else provenance | {"mission": table.mission.name}


def log_output_table(
    run: Run, name: str, table: pd.DataFrame, provenance: Mapping[str, str], output: Path | None
) -> None:
    """Log <name>.parquet and a CSV preview. A Parquet file at `output` is copied, not encoded again."""
    with run.open_artifact_directory() as directory:
        if output and output.suffix.lower() == ".parquet":
            shutil.copyfile(output, directory / f"{name}.parquet")
        else:
            write_table(table, directory / f"{name}.parquet", provenance=provenance)
    run.log_preview(name, table.reset_index(drop=True))


def write_and_log_prepared_table(run: Run, prepared: PreparedTable, output: Path | None) -> None:
    """Write the file `output` first, so that a lost server costs no result. Then log the table and counts."""
    table = prepared.table
    dataset = DatasetInfo(
        f"runs:/{run.id}", compute_digest(table), len(table), table.shape[1], is_simulated(table)
    )
    provenance = prepared.provenance | _describe_origin(run, dataset)
    if output:
        write_table(table, output, provenance=provenance)
    run.log_dataset(dataset, "prepare")
    tags = {f"source.{name}": text for name, text in _drop_long_entries(prepared.provenance).items()}
    run.log(metrics=prepared.counts | {"rows": len(table)}, tags=tags)
    log_output_table(run, "table", table, provenance, output)
    run.log_artifacts({"provenance.json": json.dumps(provenance, indent=1)})


def describe_prepared_table(prepared: PreparedTable) -> list[str]:
    """Return paragraphs on the rows, the columns and the counts of a prepared table."""
    table = prepared.table
    mission = "" if is_mission_assumed(table) else f" of {get_mission(table).name.capitalize()}"
    measured_count = table["rh"].count() if "rh" in table else 0
    counts = ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in prepared.counts.items())
    return [
        f"{len(table):,} rows on sols {table['sol'].min()} to {table['sol'].max()}{mission}, "
        f"{measured_count:,} with a measured relative humidity (rh, %).",
        f"{table.shape[1]} columns: {', '.join(map(str, table.columns))}.",
        f"Counts: {counts}.",
    ]


def _describe_origin(run: Run, dataset: DatasetInfo) -> dict[str, str]:
    return {
        "data_digest": dataset.digest,
        "simulated": str(dataset.is_simulated).lower(),
        "mlflow_run": run.id,
        "marsrh_version": __version__,
    }


def _drop_long_entries(provenance: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, text in provenance.items() if len(text) <= MAX_PROVENANCE_LENGTH}
