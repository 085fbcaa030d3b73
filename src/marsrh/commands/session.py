"""The execution of one command: its run, its input table and models, and its output table."""

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from ..data.cleaning import CleanTable, clean_table
from ..exceptions import InputError
from ..io.reading import TableFile, read_cells
from ..io.writing import convert_text_columns, write_table
from ..models.regression import RegressionModel
from ..parallel import open_thread_pool
from ..sources.simulator import simulate
from ..tracking.runs import Run, open_command_run
from ..tracking.stored_models import StoredModel, find_default_model, load_stored_model, log_model_inputs
from ..tracking.tables import log_input_table, log_output_table, read_prepared_table
from ..tracking.trials import load_best_hyperparameters
from .options import Options, is_dataframe

logger = logging.getLogger(__name__)


def execute_command(options: Options) -> tuple[str, pd.DataFrame]:
    """Run a command in its MLflow run, and return the run's id and the main table."""
    name = options.command_name
    with open_command_run(name, options.command_line, options.params) as run, open_thread_pool(1) as executor:
        session = Session(options, run, executor)  # reads the file while the command's modules are imported
        return run.id, import_module(f".{name}", __package__).run_command(options, session)


class Session:
    """The input and output of one command."""

    table: CleanTable
    provenance: dict[str, str]

    def __init__(self, options: Any, run: Run, executor: Executor) -> None:
        self.options = options
        self.run = run
        data = getattr(options, "data", "")
        self._source = "DataFrame" if is_dataframe(data) else data
        self._set_data_name(Path(self._source).name)
        if self._source:
            self._file_future = executor.submit(self._read_file)

    def read_table(self) -> CleanTable:
        """Read, clean and log the table of the option `data`."""
        return self._clean_cells(self.options.target or "rh")

    def read_table_and_models(
        self, uris: Sequence[str] | None, *, allow_transfer: bool = False, **clean_options: Any
    ) -> tuple[CleanTable, list[StoredModel]]:
        """Read the table, and load the models at `uris` or else the default model for that table."""
        cells = self._file.cells
        target = self.options.target
        stored_models = [load_stored_model(uri) for uri in uris or ()]
        if not uris:
            stored_models = [
                find_default_model(
                    cells, target=target or "rh", mission=self.options.mission, source=self._source
                )
            ]
        log_model_inputs(self.run, stored_models)
        first = stored_models[0]
        target = target or first.model.target
        for stored in stored_models:
            if stored.model.target.casefold() != target.casefold():
                raise InputError(f"{stored.uri} predicts '{stored.model.target}', not '{target}'.")
        models = [stored.model for stored in stored_models]
        needs_simulated_rows = any(model.is_simulated_ for model in models)
        clean_options.setdefault("columns", [name for model in models for name in model.features_])
        if needs_simulated_rows and "simulated" not in {str(name).strip().lower() for name in cells}:
            clean_options["columns"] = ()  # so that the error below precedes one about a missing feature
        table = self._clean_cells(first.model.target, **clean_options)
        if needs_simulated_rows and not table.is_simulated:
            raise InputError(
                f"The model was trained on simulated data, and says nothing about {self.data_name}. "
                "Train one on measurements first: marsrh train --data <your table>"
            )
        for model in models:
            (model.allow_transfer() if allow_transfer else model).check_table_compatibility(
                table.rows, table.source
            )
        self.provenance |= {"model_uri": first.uri, "model_version": first.label}
        return table, stored_models

    def read_table_and_optional_model(self) -> tuple[CleanTable, RegressionModel | None]:
        """Read all columns of the table, and load the model of the option `model_uri` if it is given."""
        if not self.options.model_uri:
            return self.read_table(), None
        table, [stored] = self.read_table_and_models([self.options.model_uri], columns=None)
        return table, stored.model

    def load_tuned_hyperparameters(self) -> dict[str, dict[str, float]]:
        """Return each regressor's best hyperparameters from the run of the option `tuned`, if it is given."""
        options = self.options
        job = {"target": self.table.target, "recipe": options.recipe, "mission": self.table.mission.name}
        return load_best_hyperparameters(self.run, options.tuned, job, options.model) if options.tuned else {}

    def describe(self, *paragraphs: str) -> None:
        """Print plain text, and make it the run's description."""
        logger.info("\n".join(filter(None, paragraphs)))
        self.run.describe(*paragraphs)

    def mark_simulated(self, result: pd.DataFrame) -> pd.DataFrame:
        return result.assign(simulated=True) if self.table.is_simulated else result

    def write_output(
        self,
        result: pd.DataFrame,
        name: str,
        *,
        provenance: Mapping[str, str] = {},
        dimensions: Sequence[str] | None = None,
        includes_input: bool = False,
    ) -> pd.DataFrame:
        """Write `result` to `output` before the run, so that a lost server costs no result, and return it.

        With `includes_input`, `result` comes from `CleanTable.join_input`, and the user's own columns replace
        the parsed ones: as typed in a CSV file, and otherwise as numbers.
        """
        provenance = {**self.provenance, **provenance}
        output = self.options.output
        cells = self._file.cells
        if includes_input:
            added = self._select_added_columns(result)
            result = pd.concat([convert_text_columns(cells, self.table.target), added], axis=1)
        if includes_input and output and output.suffix.lower() == ".csv":
            dialect = {"delimiter": self._file.delimiter, "decimal_mark": self._file.decimal_mark}
            write_table(pd.concat([cells, added], axis=1), output, provenance=provenance, **dialect)
        elif output:
            write_table(result, output, provenance=provenance, dimensions=dimensions)
        log_output_table(self.run, name, result, provenance, output)
        logger.info("Wrote %s rows to %s", f"{len(result):,}", output or f"the run's artifact {name}.parquet")
        return result if is_dataframe(self.options.data) else result.reset_index(drop=True)

    @property
    def _file(self) -> TableFile:
        return self._file_future.result()

    def _read_file(self) -> TableFile:
        data = self.options.data
        if is_dataframe(data) or data == "simulated":
            return TableFile(data if is_dataframe(data) else simulate())
        parse_floats = self.options.command_name not in ("predict", "fill")  # these pass the cells through
        return (
            read_prepared_table(data)
            if data.startswith("runs:/")
            else read_cells(data, parse_floats=parse_floats)
        )

    def _clean_cells(self, target: str, **clean_options: Any) -> CleanTable:
        clean_options |= {"target": target, "mission": self.options.mission, "source": self._source}
        self.table = clean_table(self._file.cells, **clean_options)
        self.provenance = log_input_table(self.run, self.table, self._file)
        if self.provenance["data"] != self.data_name:
            self._set_data_name(self.provenance["data"])
        return self.table

    def _select_added_columns(self, result: pd.DataFrame) -> pd.DataFrame:
        input_names = [str(name).strip() for name in self._file.cells]
        added_names = list(result.columns[self.table.input.shape[1] :])
        if clashes := [name for name in added_names if name in input_names]:
            raise InputError(f"{self._source} already has the output column '{clashes[0]}'. Rename it.")
        if "mission" in self.table.input and "mission" not in map(str.lower, input_names):
            added_names.insert(0, "mission")  # or the file would be read as Curiosity's
        return result[added_names]

    def _set_data_name(self, data_name: str) -> None:
        """Also name the run, as in "train best on table.csv"."""
        self.data_name = data_name
        action = " ".join(filter(None, [self.options.command_name, getattr(self.options, "recipe", "")]))
        self.run.set_title(f"{action} on {data_name}" if data_name else action, self.options.format_changes())
