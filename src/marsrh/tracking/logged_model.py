"""A model in MLflow: its data files, a signature, and the prediction code, which needs no TensorFlow."""

import functools
import hashlib
import io
import re
import tempfile
import zipfile
from importlib.metadata import version
from pathlib import Path

import mlflow
import numpy as np
from mlflow.entities import LoggedModelOutput, Metric
from mlflow.models import Model as ModelMetadata
from mlflow.models import ModelSignature, infer_signature
from mlflow.types import ParamSchema, ParamSpec

from ..data.cleaning import CleanTable, TableLike, clean_table
from ..data.columns import SOLAR_FEATURES
from ..data.sampling import sample_row_indices
from ..mars.missions import CURIOSITY
from ..models.quantiles import DEFAULT_QUANTILES
from ..models.regression import RegressionModel
from ..serialization.storage import save_model
from .runs import Run
from .store import convert_upload_errors

PACKAGE_DIRECTORY = Path(__file__).parents[1]
BUNDLED_FILE_PATTERNS = (
    "exceptions.py",
    "parallel.py",
    "mars/*.py",
    "data/*.py",
    "features/*.py",
    "regressors/*.py",
    "models/*.py",
    "serialization/*.py",
    "tracking/__init__.py",
    "tracking/loader.py",
)
REQUIREMENTS = ("mlflow", "numpy", "pandas", "pyarrow", "scipy", "threadpoolctl")
DATA_DIRECTORY = "data/saved"  # within a logged model, in every release
INPUT_DTYPES = {"sol": "int64", "mission": "str"}  # features are float64
EXAMPLE_ROW_COUNT = 5
MAX_EXAMPLE_CANDIDATE_ROWS = 1_000


def format_model_params(model: RegressionModel) -> dict[str, object]:
    """Return a model's parameters as runs log them. A fitted model adds its mission and features."""
    params = {
        "model": model.regressor,
        "target": model.target,
        "loss": model.loss,
        "seed": model.random_state,
        "recipe": model.recipe,
        "threshold": model.get_threshold(),
        "balance": model.get_balance(),
        **model.get_hyperparameters(),
    }
    if model.is_fitted:
        params |= {"mission": model.mission_, "features": ",".join(model.features_)}
    return params


def list_input_columns(model: RegressionModel) -> list[str]:
    """Return the columns that a table needs. Solar features are computed from the time."""
    columns = ["sol"]
    if model.is_hourly_:
        columns.append("lmst")
    if model.mission_ != CURIOSITY.name:
        columns.append("mission")
    return columns + [name for name in model.features_ if name not in (*columns, *SOLAR_FEATURES)]


def log_model(model: RegressionModel, table: TableLike, run: Run | None = None) -> str:
    """Log a fitted model to `run`, or to the active run, and return its URI.

    Some training rows of `table` become the input example.
    """
    run = run or Run(mlflow.get_run((mlflow.active_run() or mlflow.start_run()).info.run_id))
    example = _select_example_rows(model, table)
    name = re.sub(r"\W+", "-", run.name).strip("-") or model.name
    logged = run.client.create_logged_model(run.experiment_id, name, run.id, params=run.params)
    # runs:/<id>/model finds a logged model only if that is its name, so the run has the files too.
    with run.open_artifact_directory() as directory:
        _save_pyfunc(
            model, example, directory / "model", ModelMetadata(run_id=run.id, model_id=logged.model_id)
        )
        with convert_upload_errors():
            run.client.log_model_artifacts(logged.model_id, str(directory / "model"))
    metrics = [
        Metric(key, value, logged.creation_timestamp, 0, model_id=logged.model_id)
        for key, value in run.metrics.items()
    ]
    run.client.log_batch(run.id, metrics)
    run.client.log_outputs(run.id, [LoggedModelOutput(logged.model_id, 0)])
    return run.client.finalize_logged_model(logged.model_id, "READY").model_uri


def _select_example_rows(model: RegressionModel, table: TableLike) -> CleanTable:
    """The most complete of a sample of training rows."""
    table = clean_table(table, target=model.target)
    training_indices = np.flatnonzero(np.isin(table.sol, model.training_sols_))
    sample = table[
        training_indices[sample_row_indices(table.time[training_indices], MAX_EXAMPLE_CANDIDATE_ROWS)]
    ]
    missing_counts = sample.rows[model.features_].isna().sum(axis=1).to_numpy()
    return sample[np.sort(np.argsort(missing_counts, kind="stable")[:EXAMPLE_ROW_COUNT])]


def _save_pyfunc(model: RegressionModel, example: CleanTable, path: Path, metadata: ModelMetadata) -> None:
    # The signature has no input schema. MLflow would enforce one: it would reject integers for doubles, and
    # silently drop columns in other spellings, such as a clock that reveals another mission.
    signature = ModelSignature(
        outputs=infer_signature(None, model.predict(example)).outputs,
        params=ParamSchema([ParamSpec("quantiles", "double", list(DEFAULT_QUANTILES), (-1,))]),
    )
    dtypes = {name: INPUT_DTYPES.get(name, "float64") for name in list_input_columns(model)}
    libraries = [*REQUIREMENTS, "xgboost"] if model.regressor == "xgboost" else REQUIREMENTS
    package_name, archive = _build_code_archive()
    with tempfile.TemporaryDirectory() as directory:
        data_path = Path(directory, Path(DATA_DIRECTORY).name)
        save_model(model, data_path)
        package = Path(directory, package_name)
        package.mkdir()
        (package / "__init__.py").write_text('__path__.append(f"{__path__[0]}/modules.zip")\n')
        (package / "modules.zip").write_bytes(archive)
        mlflow.pyfunc.save_model(
            str(path),
            loader_module=f"{package_name}.tracking.loader",
            data_path=str(data_path),
            code_paths=[str(package)],
            mlflow_model=metadata,
            signature=signature,
            input_example=example.rows[list(dtypes)].astype(dtypes).reset_index(drop=True),
            pip_requirements=[f"{library}=={version(library)}" for library in libraries],
            metadata={
                "simulated": bool(model.is_simulated_),
                "target": model.target,
                "mission": model.mission_,
                "input_columns": list(dtypes),
            },
        )


@functools.cache
def _build_code_archive() -> tuple[str, bytes]:
    """The bundled package's name and its modules, zipped because a server takes one request for each file.

    The name contains a digest of the code, so that models of two releases can be loaded in one process.
    """
    digest = hashlib.sha256()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for pattern in BUNDLED_FILE_PATTERNS:
            for path in sorted(PACKAGE_DIRECTORY.glob(pattern)):
                source = path.read_bytes()
                digest.update(source)
                archive.writestr(path.relative_to(PACKAGE_DIRECTORY).as_posix(), source)
    return f"marsrh_{digest.hexdigest()[:12]}", buffer.getvalue()
