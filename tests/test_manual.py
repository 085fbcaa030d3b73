"""The manual's commands: run where they need no network, and otherwise checked against the options."""

import re
import shlex

import pytest
from manual_examples import list_code_blocks, list_executable_blocks, run_code_blocks
from subprocesses import PROJECT_DIRECTORY, run_process

from marsrh.commands.cli import build_parser
from marsrh.commands.options import COMMANDS
from marsrh.regressors.config import DEFAULT_HYPERPARAMETERS

README = PROJECT_DIRECTORY / "README.md"
ENTRY_POINTS_PAGE = PROJECT_DIRECTORY / "docs" / "entry-points.md"
MANUAL_PAGES = sorted((PROJECT_DIRECTORY / "docs").glob("*.md"))
PAGES_WITH_OWN_TESTS = ("tutorial.md", "water.md")
NETWORK_PATTERN = r"""[ ="'](pds|web)\b|\w://|pip install|mlflow (ui|server|models serve)"""
EXAMPLE_PAGES = [
    page
    for page in MANUAL_PAGES
    if page.name not in PAGES_WITH_OWN_TESTS and list_executable_blocks(page.read_text("utf-8"))
]


def test_readme_main_job_registers_four_models(small_table_path, tmp_path):
    (arguments,) = re.findall(r"mlflow run \.(.*)", list_code_blocks(README.read_text("utf-8"))[0][1])
    text = run_process(
        "mlflow",
        "run",
        PROJECT_DIRECTORY,
        *shlex.split(arguments, comments=True),
        f"-Pdata={small_table_path}",
        cwd=tmp_path,
    )
    assert text.count("@champion") == 4
    assert "simulated" in text.lower()
    assert "with: mlflow ui\n" in text
    assert list((tmp_path / "mlruns").rglob("report.html"))


def test_ci_runs_the_readme_test_command():
    (command,) = re.findall(r"^python3 .*pytest[^#\n]*", README.read_text("utf-8"), re.MULTILINE)
    assert f"\n{command.strip()}" in (PROJECT_DIRECTORY / ".ci" / "run").read_text()


@pytest.mark.parametrize("page", EXAMPLE_PAGES, ids=lambda page: page.name)
def test_examples_run_in_page_order(page, small_table, store, tmp_path):
    text = page.read_text("utf-8")
    code = "".join(code for _, code in list_executable_blocks(text))
    assert not re.search(NETWORK_PATTERN, code), "an example that needs a network belongs in a console block"
    small_table.to_csv("table.csv", index=False)
    run_code_blocks(text)
    assert all((tmp_path / name).exists() for name in re.findall(r"--output (\S+)", code))
    assert {run.info.status for run in store.search_runs(["0"])} <= {"FINISHED"}


def test_documented_commands_have_existing_options():
    codes = [
        code.replace("\\\n", " ")
        for page in (README, *MANUAL_PAGES)
        for _, code in list_code_blocks(page.read_text("utf-8"))
    ]
    commands = re.findall(
        r"(?:(?<![\w/.])(?<!from )(?<!import )marsrh|mlflow run \. -e) (\w.*)", "\n".join(codes)
    )
    for command in commands:
        words = re.sub(r"--env-manager \w+", "", re.sub(r"<[^>]*>", "x", command)).replace("-P ", "--")
        build_parser().parse_args(shlex.split(words, comments=True))
    assert len(commands) > 20


def test_manual_names_every_option():
    text = ENTRY_POINTS_PAGE.read_text("utf-8")
    names = {name for options_class in COMMANDS.values() for name in options_class.model_fields}
    assert {name for name in names if f"`{name}`" not in text} == set()


@pytest.mark.parametrize(("column", "regressor"), [(2, "vsn"), (3, "mlp"), (4, "xgboost")])
def test_documented_hyperparameters_are_the_defaults(column, regressor):
    table = ENTRY_POINTS_PAGE.read_text("utf-8").partition("| hyperparameter")[2].partition("\n\n")[0]
    cells = [line.split("|")[column] for line in table.splitlines()[2:]]
    documented = [float(value) for cell in cells for value in re.findall(r"[\d.]+", cell)]
    assert documented == list(DEFAULT_HYPERPARAMETERS[regressor].values())


@pytest.mark.parametrize("page", [README, *MANUAL_PAGES], ids=lambda page: page.name)
def test_links_resolve(page):
    for file_name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (file_name or page.name)
        assert target.exists(), file_name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
