import re
import sys

import pytest
from subprocesses import run_process

from marsrh.commands.cli import build_parser


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--help"], "forecast"),
        (["train", "--data", "absent.csv"], "data: 'absent.csv' does not exist"),
        (["train", "--learning-rate", "fast"], "learning_rate: 'fast' must be a valid number"),
        (["train", "--epochs", "3"], "unrecognized arguments"),
        (["predict"], "required: --data"),
        (["predict", "--data", "simulated", "--output", "no/such.csv"], "a directory that exists"),
    ],
)
def test_help_and_invalid_options_import_nothing_heavy_and_write_nothing(arguments, message, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "marsrh", *arguments]
    text = run_process(*command, cwd=tmp_path, expect_failure=arguments != ["--help"])
    assert message in text
    assert "argparse\n" in text
    assert not re.search(r"\| +(numpy|mlflow|tensorflow)\n", text)
    assert not list(tmp_path.iterdir())


def test_parser_takes_negative_thresholds():
    assert build_parser().parse_args(["forecast", "--data", "x", "--below", "-5,-2.5"]).below == "-5,-2.5"
