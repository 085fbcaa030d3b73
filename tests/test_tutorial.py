"""The library examples of the tutorial, the manual and the docstrings, run without MLflow or writing a file.

Run as a script, this module executes them and prints what they did as JSON.
"""

import ast
import contextlib
import doctest
import io
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

PROJECT_DIRECTORY = Path(__file__).parents[1]
TUTORIAL = PROJECT_DIRECTORY / "docs" / "tutorial.md"
CELL_PATTERN = re.compile(r"```python\n(.*?)```\n(?:```text\n(.*?)```)?", re.DOTALL)
NUMBER_PATTERN = re.compile(r"\d+(?:\.\d+)?")
DOCUMENTED_NODE_TYPES = (ast.Module, ast.ClassDef, ast.FunctionDef)


def list_manual_examples():
    """Return the Python blocks of the manual that call no command and read no file but table.csv."""
    from marsrh import _NAMES_BY_MODULE

    command_call = re.compile(rf"(?:marsrh\.|(?<![\w.]))(?:{'|'.join(_NAMES_BY_MODULE['commands.api'])})\(")
    other_input = re.compile(r'mlflow|log_model|save_model|write_table|read_\w+\("(?!table\.csv)')
    pages = [PROJECT_DIRECTORY / "README.md", *sorted(set(TUTORIAL.parent.glob("*.md")) - {TUTORIAL})]
    blocks = [code for page in pages for code, _ in CELL_PATTERN.findall(page.read_text("utf-8"))]
    return [code for code in blocks if not command_call.search(code) and not other_input.search(code)]


def list_docstring_examples():
    """Return the code of each docstring in the source that has examples."""
    trees = [ast.parse(path.read_text("utf-8")) for path in sorted(PROJECT_DIRECTORY.glob("src/**/*.py"))]
    nodes = [node for tree in trees for node in ast.walk(tree) if isinstance(node, DOCUMENTED_NODE_TYPES)]
    examples = [doctest.DocTestParser().get_examples(ast.get_docstring(node) or "") for node in nodes]
    return ["".join(example.source for example in group) for group in examples if group]


def run_cell(code, namespace):
    """Execute `code` as a notebook does. Return its output, and whether its value displays as a PNG."""
    module = ast.parse(code)
    last_expression = module.body.pop().value if isinstance(module.body[-1], ast.Expr) else ast.Constant(None)
    expression = ast.fix_missing_locations(ast.Expression(last_expression))
    with contextlib.redirect_stdout(io.StringIO()) as stdout:
        exec(compile(module, "<cell>", "exec"), namespace)
        value = eval(compile(expression, "<cell>", "eval"), namespace)
    is_image = hasattr(value, "_repr_png_") and value._repr_png_().startswith(b"\x89PNG")
    return {"stdout": stdout.getvalue(), "is_image": is_image}


def run_examples():
    """Run all examples in this process, and record each file that Python opens for writing."""
    sys.modules["mlflow"] = None
    import matplotlib.font_manager  # noqa: F401  (Matplotlib's first import writes its own font cache)

    import marsrh

    tempfile.gettempdir()  # its first call writes a probe file, and dependencies call it on import
    written_paths = []

    def record_write(event, arguments):
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) and arguments[0] != os.devnull:
            written_paths.append(str(arguments[0]))

    sys.addaudithook(record_write)
    namespace = {}
    cells = [run_cell(code, namespace) for code, _ in CELL_PATTERN.findall(TUTORIAL.read_text("utf-8"))]
    filled = namespace["filled"]
    library = {
        name: getattr(marsrh, name)
        for name in marsrh.__all__
        if name not in marsrh._NAMES_BY_MODULE["commands.api"]
    }
    for code in list_manual_examples():
        run_cell(code, {})
    for code in list_docstring_examples():
        run_cell(code, library | {"marsrh": marsrh, "table": marsrh.read_table("table.csv")})
    return {
        "cells": cells,
        "written_paths": written_paths,
        "samples": namespace["table"]["rh"].tolist(),
        "measured": filled.loc[~filled["is_filled"], "rh_filled"].tolist(),
        "unfilled_count": int(filled["rh_filled"].isna().sum()),
    }


@pytest.fixture(scope="module")
def working_directory(tmp_path_factory):
    from marsrh.sources.simulator import simulate

    directory = tmp_path_factory.mktemp("examples")
    table = simulate(samples=2000)[["sol", "lmst", "rh", "tsurf", "t", "ps", "simulated"]]
    table.to_csv(directory / "table.csv", index=False)
    return directory


@pytest.fixture(scope="module")
def result(working_directory):
    process = subprocess.run(
        [sys.executable, "-B", "-P", __file__], cwd=working_directory, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def test_examples_write_no_file(result, working_directory):
    assert result["written_paths"] == []
    assert [path.name for path in working_directory.iterdir()] == ["table.csv"]


def test_examples_are_found_in_docstrings():
    assert any("run_backtest(" in code for code in list_docstring_examples())


def test_tutorial_shows_actual_output(result):
    documented = [output for _, output in CELL_PATTERN.findall(TUTORIAL.read_text("utf-8"))]
    for cell, expected in zip(result["cells"], documented, strict=True):
        assert NUMBER_PATTERN.sub("", cell["stdout"]) == NUMBER_PATTERN.sub("", expected)
        actual_numbers, expected_numbers = (
            list(map(float, NUMBER_PATTERN.findall(text))) for text in (cell["stdout"], expected)
        )
        assert actual_numbers == pytest.approx(expected_numbers, abs=0.11)  # the last printed digit


def test_tutorial_plots_display_in_notebook(result):
    assert [cell["is_image"] for cell in result["cells"][-2:]] == [True, True]


def test_tutorial_fills_every_gap_and_keeps_measurements(result):
    assert result["unfilled_count"] == 0
    assert result["measured"] == result["samples"]


if __name__ == "__main__":
    print(json.dumps(run_examples()))
