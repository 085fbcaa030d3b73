"""The command line, which the MLflow entry points call too."""

import argparse
import atexit
import gc
import logging
import os
import shlex
import sys

from .. import __version__
from ..exceptions import InputError
from .options import COMMANDS, Options
from .signals import exit_if_interrupted, exit_with_error, install_signal_handlers

ENVIRONMENT_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",  # the default of 7 waits four minutes for a dead server
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",  # its errors reach the user as TrackingError
    "TF_ENABLE_ONEDNN_OPTS": "0",  # XLA does not use them, and they print a notice
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("marsrh", description="Relative humidity on Mars, tracked in MLflow.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, options_class in COMMANDS.items():
        summary = options_class.__doc__
        aliases = ["main"] if name == "train" else []
        subparser = subparsers.add_parser(
            name, help=summary, description=summary, aliases=aliases, allow_abbrev=False
        )
        subparser.set_defaults(command=name)
        subparser.add_argument("--cwd", default=".", help=argparse.SUPPRESS)  # where `mlflow run` was typed
        for key, field in options_class.model_fields.items():
            has_default = not field.is_required() and field.default not in (None, ())
            description = (
                f"{field.description} (default: {field.default})" if has_default else field.description
            )
            flags = dict.fromkeys([f"--{key}", f"--{key.replace('_', '-')}"])
            subparser.add_argument(*flags, required=field.is_required(), help=description, metavar="X")
    return parser


def main(arguments: list[str] | None = None) -> None:
    install_signal_handlers()
    values = vars(build_parser().parse_args(arguments))
    _configure_process()
    try:
        os.chdir(values.pop("cwd"))
        options = _build_options(values.pop("command"), values)
        from .session import execute_command

        execute_command(options)
    except BaseException as error:
        exit_if_interrupted()  # a library may have converted the interrupt to another exception
        if isinstance(error, InputError | OSError | MemoryError):
            exit_with_error("Out of memory." if isinstance(error, MemoryError) else str(error), 2)
        raise
    exit_if_interrupted()


def _configure_process() -> None:
    for name, value in ENVIRONMENT_DEFAULTS.items():
        os.environ.setdefault(name, value)
    logger = logging.getLogger("marsrh")
    logger.addHandler(logging.StreamHandler(sys.stdout))
    logger.setLevel(logging.INFO)
    logger.propagate = False
    gc.set_threshold(200_000)  # the imports allocate a million objects, and almost no garbage
    atexit.register(gc.freeze)
    sys.setswitchinterval(0.0005)  # by default a training thread waits 5 ms per step for a plotting thread


def _build_options(command_name: str, values: dict[str, str | None]) -> Options:
    """Validate the options. A run that `mlflow run` already created gets the reason for an error."""
    try:
        return COMMANDS[command_name](**values)
    except InputError:
        if "MLFLOW_RUN_ID" not in os.environ:
            raise
        from ..tracking.runs import open_command_run

        with open_command_run(command_name, shlex.join(["marsrh", command_name])):
            raise
