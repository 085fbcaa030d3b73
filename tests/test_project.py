"""MLproject and conda.yaml against their sources, and `mlflow run`."""

import shutil
import tomllib
from importlib import metadata

import mlflow
import yaml
from packaging.requirements import Requirement
from subprocesses import PROJECT_DIRECTORY, run_process

from marsrh.commands.options import COMMANDS

ENTRY_POINTS = yaml.safe_load((PROJECT_DIRECTORY / "MLproject").read_text())["entry_points"]
CONDA_DEPENDENCIES = yaml.safe_load((PROJECT_DIRECTORY / "conda.yaml").read_text())["dependencies"]
PROJECT_METADATA = tomllib.loads((PROJECT_DIRECTORY / "pyproject.toml").read_text())["project"]


def list_runs(directory):
    return mlflow.MlflowClient(f"sqlite:///{directory}/mlflow.db").search_runs(["0"])


def test_mlproject_has_every_command():
    assert set(ENTRY_POINTS) == {*COMMANDS, "main"}
    assert ENTRY_POINTS["main"] == ENTRY_POINTS["train"]


def test_mlproject_declares_the_required_options_and_the_same_defaults():
    for name, options_class in COMMANDS.items():
        fields = options_class.model_fields
        defaults = {key: str(field.default) for key, field in fields.items() if not field.is_required()}
        declared = ENTRY_POINTS[name]["parameters"]
        required_names = {key for key, parameter in declared.items() if "default" not in parameter}
        assert required_names == fields.keys() - defaults.keys()
        for key in declared.keys() - required_names:
            assert str(declared[key]["default"]) == (defaults | {"cwd": "."})[key]


def test_mlproject_passes_each_parameter_to_the_script_of_the_command():
    for name in COMMANDS:
        _, script, *arguments = ENTRY_POINTS[name]["command"].split()
        assert arguments == [
            word for key in ENTRY_POINTS[name]["parameters"] for word in (f"--{key}", f"{{{key}}}")
        ]
        assert f'run_entry_point("{name}")' in (PROJECT_DIRECTORY / script).read_text()


def test_conda_yaml_and_pyproject_list_the_same_dependencies():
    assert CONDA_DEPENDENCIES[-1]["pip"] == PROJECT_METADATA["dependencies"]


def test_conda_yaml_and_pyproject_require_the_same_python():
    version = (PROJECT_DIRECTORY / ".python-version").read_text().strip()
    assert f"python={version}" in CONDA_DEPENDENCIES
    assert PROJECT_METADATA["requires-python"] == f"=={version}.*"


def test_installed_versions_satisfy_the_dependencies():
    requirements = map(Requirement, PROJECT_METADATA["dependencies"])
    assert [r.name for r in requirements if metadata.version(r.name) not in r.specifier] == []


def test_mlflow_run_works_in_a_git_clone(small_table_path, tmp_path):
    origin = tmp_path / "origin"
    for name in ("src", "entrypoints"):
        shutil.copytree(PROJECT_DIRECTORY / name, origin / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("MLproject", "conda.yaml", ".gitignore"):
        shutil.copy(PROJECT_DIRECTORY / name, origin)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Test"], ["clone", ".", "../clone"]):
        run_process("git", *identity, *arguments, cwd=origin)
    clone = tmp_path / "clone"
    options = ["-e", "select", "-P", f"data={small_table_path}", "--env-manager", "local"]
    assert "Kept" in run_process("mlflow", "run", ".", *options, cwd=clone)
    [run] = list_runs(clone)
    assert run.info.status == "FINISHED"
    assert (
        run.data.tags["mlflow.source.git.commit"]
        == run_process("git", "rev-parse", "HEAD", cwd=clone).strip()
    )
    assert run_process("git", "status", "--porcelain", cwd=clone) == ""


def test_mlflow_run_with_a_password_fails_with_the_reason_and_erases_it(tmp_path):
    options = ["-e", "prepare", "-P", "rems=https://me:s3/cr@et@127.0.0.1:1/pds", "--env-manager", "local"]
    run_process("mlflow", "run", PROJECT_DIRECTORY, *options, cwd=tmp_path, expect_failure=True)
    [run] = list_runs(tmp_path)
    assert run.info.status == "FAILED"
    assert "the URL contains a user, a password" in run.data.tags["mlflow.note.content"]
    assert run.data.params["rems"] == "https://127.0.0.1:1/pds"
    assert not any(b"s3/cr" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
