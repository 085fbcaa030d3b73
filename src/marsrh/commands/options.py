"""Every option, declared once for the command line, `mlflow run` and Python. Imports nothing heavy.

Options hold Python values. A list or a range can also be given in its command-line spelling.
"""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError, create_model

from ..exceptions import InputError, redact_credentials
from ..regressors.config import (
    DEFAULT_HYPERPARAMETERS,
    HYPERPARAMETER_SPECS,
    REGRESSORS,
    validate_hyperparameters,
)

if TYPE_CHECKING:
    from ..models.regression import RegressionModel

DATA_HELP = "a CSV, Parquet, xlsx or NetCDF table; runs:/<id> of a prepare run; or simulated"
MODEL_URI_HELP = "models:/<name>@<alias>, models:/<name>/<version> or runs:/<id>/model"
OUTPUT_HELP = "a .csv, .parquet or .nc file to write; the run stores the table in any case"
RANGE_OPTIONS = ("sols", "ls", "lmst")


def _parse_list(value: Any) -> list[Any]:
    if isinstance(value, str):
        return list(dict.fromkeys(map(str.strip, value.split(","))))
    return list(value) if isinstance(value, Iterable) and not is_dataframe(value) else [value]


def _parse_range(value: Any) -> list[Any]:
    bounds = re.split(r"\s*(?:[-:\u2013]|\.\.)\s*", value) if isinstance(value, str) else _parse_list(value)
    if len(bounds) not in (1, 2) or "" in bounds:
        raise ValueError("must be one value or a range from-to, such as 60-135")
    return [bounds[0], bounds[-1]]


def _parse_regressors(names: tuple[str, ...]) -> tuple[str, ...]:
    requested = set(map(str.lower, names))
    if not requested <= {"all", *REGRESSORS}:
        raise ValueError(f"must be among all, {', '.join(REGRESSORS)}")
    return tuple(name for name in REGRESSORS if requested & {name, "all"})


def _resolve_source(*keywords: str, prefix: str = "(?!)", allow_directory: bool = False) -> AfterValidator:
    """Accept a DataFrame, one of `keywords`, a URI that matches `prefix`, or an existing path."""

    def resolve(value: Any) -> Any:
        if value is None or is_dataframe(value) or re.match(prefix, str(value)):
            return value
        if not isinstance(value, str | os.PathLike):
            raise ValueError("must be a path or a DataFrame")
        if isinstance(value, str) and value.lower() in keywords:
            return value.lower()
        path = Path(value).expanduser().absolute()
        if not path.exists():
            raise ValueError(
                "does not exist" if "://" in str(value) else f"does not exist (looked for {path})"
            )
        if path.is_dir() and not allow_directory:
            raise ValueError("is a directory, not a file")
        return str(path)

    return AfterValidator(resolve)


def _validate_output(path: Path) -> Path:
    if path.suffix.lower() not in (".csv", ".parquet", ".nc") or path.is_dir():
        raise ValueError("must name a file that ends in .csv, .parquet or .nc")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise ValueError(f"must be in a directory that exists and is writable, and {path.parent} is not")
    if path.exists() and not os.access(path, os.W_OK):
        raise ValueError("is a read-only file")
    return path


def is_dataframe(value: Any) -> bool:
    """Test for a DataFrame without importing pandas."""
    return hasattr(value, "columns") and hasattr(value, "iloc")


def _format_value(name: str, value: Any) -> str:
    """Format a value in its command-line spelling."""
    if is_dataframe(value):
        return "DataFrame"
    if isinstance(value, str) or not isinstance(value, Iterable):
        return str(value)
    return ("-" if name in RANGE_OPTIONS else ",").join(_format_value(name, item) for item in value)


def declare_option(description: str, default: Any = None, **constraints: Any) -> Any:
    return Field(default, description=description, validate_default=True, **constraints)


type Lowercase[T] = Annotated[T, BeforeValidator(lambda value: str(value).lower())]
type List[T] = Annotated[tuple[T, ...], BeforeValidator(_parse_list)]
type Range[T] = Annotated[tuple[T, T], BeforeValidator(_parse_range)]
Mission = Literal["curiosity", "perseverance", "insight", "phoenix"]  # importing `mars` would load NumPy
Grouping = Literal["hour", "sol", "season", "year", "all", "ls", "lmst", "ltst"]
Names = Annotated[List[str], Field(min_length=1)]
Thresholds = Annotated[List[float], Field(max_length=20)]
Target = Annotated[str, AfterValidator(lambda name: "rh" if name.lower() == "rh" else name)]
Table = Annotated[Any, _resolve_source("simulated", prefix="runs:/")]
File = Annotated[Any, _resolve_source()]
Archive = Annotated[Any, _resolve_source("pds", prefix="https?://", allow_directory=True)]
Climate = Annotated[Any, _resolve_source("web", "none", prefix="https?://", allow_directory=True)]
AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Output = Annotated[AbsolutePath, AfterValidator(_validate_output)]
Recipe = Lowercase[Literal["paper", "best"]]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Options(BaseModel, extra="forbid", str_min_length=1, allow_inf_nan=False, defer_build=True):
    mission: Lowercase[Mission] | None = declare_option(
        f"the mission that counts the sols: {', '.join(get_args(Mission))}; else the table's, else curiosity"
    )

    def __init__(self, **values: Any) -> None:
        values = {name: value.strip() if isinstance(value, str) else value for name, value in values.items()}
        values = {name: value for name, value in values.items() if value is not None}
        defaults = {name: field.default for name, field in type(self).model_fields.items()}
        params = {name: _format_value(name, value) for name, value in (defaults | values).items()}
        for name, text in params.items():
            if redact_credentials(text) != text:
                raise InputError(
                    f"{name}: the URL contains a user, a password or a query, which would be recorded with "
                    "the run. Remove it, and set credentials in the environment or in ~/.netrc."
                )
        try:
            super().__init__(**values)
        except ValidationError as error:
            first = error.errors()[0]
            value = "" if first["type"] == "missing" else f"'{_format_value('', first['input'])[:200]}' "
            cause = re.sub(r"^Value error, |, unable to .*", "", re.sub(r"^\w+ should", "must", first["msg"]))
            raise InputError(f"{first['loc'][0]}: {value}{cause}.") from None
        self._params = {k: text for k, text in params.items() if k in values or defaults[k] not in (None, ())}
        self._validate_combination()

    def _validate_combination(self) -> None:
        output = getattr(self, "output", None)
        for name in ("data", "rems", "meda", "mcd", "covariates") if output and output.exists() else ():
            value = getattr(self, name, None)
            for source in value if isinstance(value, tuple) else [value]:
                if isinstance(source, str) and Path(source).is_file() and Path(source).samefile(str(output)):
                    raise InputError(f"output: {output} is the input `{name}`, which is never overwritten.")

    @property
    def params(self) -> dict[str, str]:
        """The given values and the defaults, in their command-line spelling."""
        return self._params

    @property
    def command_name(self) -> str:
        return type(self).__name__.removesuffix("Options").lower()

    @property
    def command_line(self) -> str:
        """The shell command that repeats this run."""
        return shlex.join(
            ["marsrh", self.command_name, *(f"--{k}={text}" for k, text in self.params.items())]
        )

    def format_changes(self) -> str:
        """List the options, other than `data`, that differ from their defaults. Paths are shortened."""
        fields = type(self).model_fields
        changes = {
            k: text for k, text in self.params.items() if k != "data" and text != str(fields[k].default)
        }
        return ", ".join(f"{k}={text if ':/' in text else Path(text).name}" for k, text in changes.items())


class PrepareOptions(Options):
    """Build one table from REMS or MEDA files and climate variables."""

    rems: Archive = declare_option("pds, the URL of a mirror, a directory of archive files, or a table")
    meda: Archive = declare_option("as rems, for Perseverance")
    sols: Range[int] | None = declare_option("such as 9-3644; else all")
    mcd: Climate = declare_option("web, the database's directory, a table, or none for solar geometry alone")
    scenario: Lowercase[Literal["climatology", "yearly"]] = declare_option(
        "climatology, or yearly for each Mars year's own", "climatology"
    )
    every: str | None = declare_option("add rows without measurements at this step, such as 1h")
    covariates: List[File] = declare_option("a comma list of tables, joined by time", ())
    cache: AbsolutePath = declare_option("the directory for reduced sols and grids", "~/.cache/marsrh")
    output: Output | None = declare_option(OUTPUT_HELP)


class SelectionOptions(Options):
    data: Table = declare_option(DATA_HELP, "simulated")
    target: Target = declare_option("the column to predict", "rh")
    threshold: float | None = declare_option("the minimum mutual information; else the recipe's", ge=0, le=1)


class SelectOptions(SelectionOptions):
    """Rank and cluster the candidate features by mutual information."""

    recipe: Recipe = declare_option("paper or best: the source of the default threshold", "paper")


class ModelOptions(SelectionOptions):
    model: Annotated[Names, AfterValidator(_parse_regressors)] = declare_option(
        f"all, or some of {','.join(REGRESSORS)}", "all"
    )
    recipe: Recipe = declare_option("paper or best", "best")
    loss: Lowercase[Literal["mse", "mae"]] = declare_option("mse or mae", "mse")
    features: Names | None = declare_option("a comma list, instead of feature selection")
    seed: Seed = declare_option("for balancing, initial parameters, row order and dropout", 0)
    balance: bool | None = declare_option("true or false: balance five target bins; else the recipe's")

    def _validate_combination(self) -> None:
        super()._validate_combination()
        applicable = {name for regressor in self.model for name in self.get_hyperparameters(regressor)}
        if unused := self.model_fields_set & set(HYPERPARAMETER_SPECS) - applicable:
            raise InputError(f"{min(unused)} does not apply to model={','.join(self.model)}.")
        if self.features and self.threshold is not None:
            raise InputError("threshold does not apply when `features` is given.")

    def get_hyperparameters(self, regressor: str) -> dict[str, float]:
        """Return those hyperparameters of `regressor` that were given as options."""
        values = self.model_dump(include=set(DEFAULT_HYPERPARAMETERS[regressor]), exclude_none=True)
        return validate_hyperparameters(regressor, values)

    def build_model(self, regressor: str, tuned: dict[str, float] | None = None) -> RegressionModel:
        """Build an unfitted model. Options override the `tuned` hyperparameters, and those the defaults."""
        from ..models.recipes import MODEL_CLASSES

        return MODEL_CLASSES[self.recipe](
            regressor,
            **self.model_dump(include={"target", "features", "loss", "threshold", "balance"}),
            random_state=self.seed,
            hyperparameters=(tuned or {}) | self.get_hyperparameters(regressor),
        )


if TYPE_CHECKING:
    FitOptions = ModelOptions
else:
    FitOptions = create_model(
        "FitOptions",
        __base__=ModelOptions,
        **{
            name: (spec.type | None, declare_option(spec.help)) for name, spec in HYPERPARAMETER_SPECS.items()
        },
    )


class TunedOptions(FitOptions):
    tuned: str | None = declare_option("the id of a tune run, whose best hyperparameters to use")


class TrainOptions(TunedOptions):
    """Select features, then fit, score, explain and register the models."""

    refit: bool = declare_option("true: after scoring, fit again on all rows and register that", False)


class BacktestOptions(TunedOptions):
    """Predict each Mars year, or each forecast horizon, from the rows before it."""

    horizon: int | None = declare_option("rolling forecasts of this many sols, instead of years", ge=1)
    above: Thresholds = declare_option("a comma list of thresholds, for the Brier score", ())
    output: Output | None = declare_option(OUTPUT_HELP)


class TuneOptions(FitOptions):
    """Search for hyperparameters by cross-validation. A hyperparameter that is given is held fixed."""

    grid: File = declare_option("a YAML file with the values to try")
    sampler: Lowercase[Literal["grid", "tpe"]] = declare_option("grid, or tpe for a faster search", "grid")
    trials: int | None = declare_option("tpe: the maximum number of trials for each model", ge=1, le=10_000)
    timeout: float | None = declare_option("seconds after which no trial of a model starts", gt=0)
    study: str | None = declare_option("a name to resume under; else from data and search", max_length=200)
    workers: int | None = declare_option("parallel fits on this machine; else one a core", ge=1, le=256)
    scheduler: str | None = declare_option("the address of a Dask scheduler, as tcp://host:port")

    def _validate_combination(self) -> None:
        super()._validate_combination()
        if self.trials and self.sampler == "grid":
            raise InputError("trials applies only to sampler=tpe: a grid tries every point.")
        if self.workers and self.scheduler:
            raise InputError("workers does not apply with a scheduler, which has its own.")
        if self.model == ("linear",):
            raise InputError("model: linear has no hyperparameters to tune. Choose from vsn, mlp, xgboost.")


class InferenceOptions(Options):
    data: Table = declare_option(DATA_HELP, ...)
    target: Target | None = declare_option("the column to predict; else the stored model's, else rh")


class EvaluateOptions(InferenceOptions):
    """Score stored models on a table."""

    model_uri: Names | None = declare_option("a stored model, as for predict, or a comma list")


class PredictOptions(InferenceOptions):
    """Apply a stored model to a table."""

    model_uri: str | None = declare_option(f"{MODEL_URI_HELP}; else the champion VSN that fits the table")
    quantiles: List[float] = declare_option("a comma list of levels between 0 and 1", "0.1,0.9")
    output: Output | None = declare_option(OUTPUT_HELP)


class SamplingOptions(PredictOptions):
    model_uri: str | None = declare_option(f"{MODEL_URI_HELP}; else a model is fitted to the table")
    seed: Seed = declare_option("for the model, the validation masks and the draws", 0)
    draws: int = declare_option("the number of posterior draws behind the intervals", 200, ge=10, le=5_000)


class FillOptions(SamplingOptions):
    """Fill the gaps of a record."""

    draws: int = declare_option("the number of posterior draws to write", 0, ge=0, le=1_000)


class ExceedanceOptions(SamplingOptions):
    above: Thresholds = declare_option("a comma list of upper thresholds, in the target's unit", ())
    below: Thresholds = declare_option("a comma list of lower thresholds, in the target's unit", ())


class SummaryOptions(ExceedanceOptions):
    """Compute means, peaks, hours beyond a threshold and the trend, with intervals."""

    by: List[Lowercase[Grouping]] = declare_option(f"a comma list of {', '.join(get_args(Grouping))}", "year")
    sols: Range[int] | None = declare_option("a window of sols, such as 2075-2170")
    ls: Range[float] | None = declare_option("a window of solar longitude in degrees, such as 60-135")
    lmst: Range[float] | None = declare_option("a window of local mean solar time in hours, such as 22-6")
    anomaly: bool = declare_option("true: compare with the same Ls and hours of the other years", False)
    gain_uncertainty: float = declare_option(
        "the sensor's relative calibration error, such as 0.1", 0.0, ge=0
    )
    predictors: List[str] = declare_option("a comma list of columns to regress the trend on", ())


class ForecastOptions(ExceedanceOptions):
    """Forecast each sol's peak, and the probability of passing a threshold."""

    horizon: int = declare_option("the number of sols after the last measurement", 30, ge=1)
    mcd: Climate = declare_option("future climate variables, as for prepare; else their climatology")


COMMANDS: dict[str, type[Options]] = {
    options_class.__name__.removesuffix("Options").lower(): options_class
    for options_class in (
        *(PrepareOptions, SelectOptions, TrainOptions, TuneOptions, BacktestOptions),
        *(EvaluateOptions, PredictOptions, FillOptions, SummaryOptions, ForecastOptions),
    )
}
