"""The main job outside the checkout, in new environments. `pytest -m install` runs these.

They clone the repository, so they test its last commit.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from subprocesses import PROJECT_DIRECTORY, run_process

pytestmark = pytest.mark.install

GIT_URL = PROJECT_DIRECTORY.as_uri()
PYTHON_VERSION = (PROJECT_DIRECTORY / ".python-version").read_text().strip()
DATA_OPTION = ("--data", "my table.csv")


@pytest.fixture
def work_directory(real_data, tmp_path):
    directory = tmp_path / "my work"
    directory.mkdir()
    shutil.copy(real_data / "rems" / "nightly_peak.csv", directory / "my table.csv")
    return directory


@pytest.fixture
def clone(tmp_path):
    run_process("git", "clone", GIT_URL, "clone", cwd=tmp_path)
    return tmp_path / "clone"


def assert_four_models_registered(output):
    names = re.findall(r"Registered mars-rh-(\w+) version", output)
    assert sorted(names) == ["linear", "mlp", "vsn", "xgboost"], output


def run_every_command(scripts, directory):
    def run_command(*arguments):
        return run_process(scripts / "marsrh", *arguments, cwd=directory)

    assert_four_models_registered(run_command("train", *DATA_OPTION))
    (directory / "grid.yaml").write_text("max_depth: [1, 2]")
    run_command("tune", *DATA_OPTION, "--model", "xgboost", "--grid", "grid.yaml")
    run_command("prepare", "--rems", "my table.csv")
    run_command("evaluate", *DATA_OPTION)
    run_command("backtest", *DATA_OPTION, "--model", "linear")
    for command in ("predict", "fill", "summary", "forecast"):
        run_command(command, *DATA_OPTION, "--output", f"{command}.nc")
        assert (directory / f"{command}.nc").stat().st_size


def install_with_uv(*arguments, cwd):
    run_process("uv", "venv", "--python", PYTHON_VERSION, cwd=cwd)
    run_process("uv", "pip", "install", "--python", ".venv", "--compile-bytecode", *arguments, cwd=cwd)
    return cwd / ".venv" / "bin"


def test_readme_command_registers_four_models_in_a_fresh_clone(clone, real_data):
    command = re.findall(r"```sh\n(.*?)\n```", (clone / "README.md").read_text(), re.DOTALL)[0]
    own_scripts = str(Path(sys.executable).parent)
    path = os.pathsep.join(entry for entry in os.environ["PATH"].split(os.pathsep) if entry != own_scripts)
    assert_four_models_registered(run_process("bash", "-ec", command, cwd=clone, PATH=path, VIRTUAL_ENV=""))
    train = (
        f". .venv/bin/activate; mlflow run . -e train -P data={real_data}/rems/hourly.csv --env-manager local"
    )
    assert_four_models_registered(run_process("bash", "-ec", train, cwd=clone, PATH=path))
    assert run_process("git", "status", "--porcelain", cwd=clone) == ""


def test_mlflow_run_with_conda_registers_four_models(clone, tmp_path):
    conda = shutil.which("conda")
    if not conda and not shutil.which("micromamba"):
        pytest.skip("neither conda nor micromamba is installed")
    variables = {"CONDA_ENVS_PATH": str(tmp_path / "envs"), "CONDA_REGISTER_ENVS": "false"}
    if not conda:
        prefix = tmp_path / "conda"
        channels = ("--override-channels", "--channel", "conda-forge")
        run_process("micromamba", "create", "--yes", "--prefix", prefix, *channels, "conda", cwd=tmp_path)
        variables |= {"MLFLOW_CONDA_HOME": str(prefix), "CONDA_CHANNELS": "conda-forge"}
    assert_four_models_registered(run_process("mlflow", "run", ".", "-e", "train", cwd=clone, **variables))


def test_mlflow_run_with_uv_registers_four_models(clone, tmp_path):
    command = ("mlflow", "run", ".", "-e", "train", "--env-manager", "uv")
    assert_four_models_registered(run_process(*command, cwd=clone, MLFLOW_ENV_ROOT=str(tmp_path / "envs")))


def test_mlflow_run_of_a_git_url_uses_the_working_directory(work_directory):
    command = ("mlflow", "run", GIT_URL, "--env-manager", "local", "-P", "data=my table.csv")
    assert_four_models_registered(run_process(*command, cwd=work_directory))
    assert (work_directory / "mlflow.db").exists()


def test_wheel_runs_every_command(work_directory, tmp_path):
    run_process("uv", "build", "--out-dir", tmp_path, PROJECT_DIRECTORY, cwd=tmp_path)
    run_every_command(install_with_uv(*tmp_path.glob("*.whl"), cwd=tmp_path), work_directory)


def test_lowest_dependency_versions_run_every_command(work_directory, tmp_path):
    requirements = ("-r", PROJECT_DIRECTORY / "pyproject.toml", PROJECT_DIRECTORY)
    run_every_command(
        install_with_uv("--resolution", "lowest-direct", *requirements, cwd=tmp_path), work_directory
    )


def test_pip_install_from_git_trains(work_directory, tmp_path):
    run_process(sys.executable, "-m", "venv", ".venv", cwd=tmp_path)
    scripts = tmp_path / ".venv" / "bin"
    run_process(scripts / "pip", "install", f"git+{GIT_URL}", cwd=tmp_path)
    assert_four_models_registered(run_process(scripts / "marsrh", "train", *DATA_OPTION, cwd=work_directory))


def test_served_xgboost_model_builds_its_own_environment(work_directory, tmp_path):
    run_process("marsrh", "train", *DATA_OPTION, "--model", "xgboost", cwd=work_directory)
    arguments = (
        "-m",
        "models:/mars-rh-xgboost@champion",
        "-i",
        "my table.csv",
        "-t",
        "csv",
        "-o",
        "out.json",
    )
    command = ("mlflow", "models", "predict", *arguments, "--env-manager", "uv")
    run_process(*command, cwd=work_directory, MLFLOW_ENV_ROOT=str(tmp_path / "envs"))
    assert '"p90"' in (work_directory / "out.json").read_text()
