"""The tracked commands as Python functions, with the options of the command line as keywords."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Any, NamedTuple

from ..exceptions import InputError
from .options import COMMANDS

if TYPE_CHECKING:
    import pandas as pd


class CommandResult(NamedTuple):
    """The id of a command's MLflow run, and its main table."""

    run_id: str
    table: pd.DataFrame


def _build_function(command_name: str) -> Callable[..., CommandResult]:
    options_class = COMMANDS[command_name]
    fields = options_class.model_fields

    def call_command(data: Any = None, **values: Any) -> CommandResult:
        if unknown_names := values.keys() - fields.keys():
            raise InputError(f"{min(unknown_names)} is not an option of {command_name}: {', '.join(fields)}.")
        options = options_class(data=data, **values)
        from .session import execute_command

        return CommandResult(*execute_command(options))

    parameters = [
        Parameter(
            name,
            Parameter.POSITIONAL_OR_KEYWORD if name == "data" else Parameter.KEYWORD_ONLY,
            default=Parameter.empty if field.is_required() else field.default,
        )
        for name, field in fields.items()
    ]
    option_help = "".join(f"{name}\n    {field.description}\n" for name, field in fields.items())
    call_command.__name__ = call_command.__qualname__ = command_name
    call_command.__doc__ = (
        f"{options_class.__doc__}\n\nParameters\n----------\n{option_help}\nReturns\n-------\nCommandResult\n"
        "    `run_id` and `table`."
    )
    vars(call_command)["__signature__"] = Signature(sorted(parameters, key=lambda parameter: parameter.kind))
    return call_command


prepare = _build_function("prepare")
select = _build_function("select")
train = _build_function("train")
tune = _build_function("tune")
backtest = _build_function("backtest")
evaluate = _build_function("evaluate")
predict = _build_function("predict")
fill = _build_function("fill")
summary = _build_function("summary")
forecast = _build_function("forecast")
