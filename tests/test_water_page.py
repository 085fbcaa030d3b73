"""The examples of docs/water.md, on the real data."""

import re
import shutil

import pandas as pd
import pytest
from manual_examples import run_code_blocks
from subprocesses import PROJECT_DIRECTORY

PAGE = (PROJECT_DIRECTORY / "docs" / "water.md").read_text("utf-8")


def get_section(heading):
    return PAGE.partition(f"## {heading}")[2].partition("\n## ")[0]


@pytest.fixture
def jezero_directory(real_data, store, tmp_path):
    shutil.copy(real_data / "meda" / "minutes.csv", tmp_path)
    run_code_blocks(get_section("A filled record"))
    return tmp_path


def test_frost_example_prints_documented_values(real_data, store, tmp_path):
    (tmp_path / "raw").symlink_to(next((real_data / "rems" / "pds").rglob("SOL00010")))
    section = get_section("Frost on")
    printed = run_code_blocks(section)
    assert printed.splitlines() == re.findall("`(.*?)`", section.partition("This prints")[2])


def test_jezero_example_fills_and_summarizes_absent_sols(jezero_directory):
    record = pd.read_csv(jezero_directory / "filled.csv")
    assert record.rh_filled.notna().all() and (record.mission == "perseverance").all()
    assert record.ls.between(179, 207).all()
    assert record.is_filled[record.sol.between(391, 393)].tolist() == [True] * 3 * 24
    means = pd.read_csv(jezero_directory / "vapour.csv").query("statistic == 'mean'").set_index("sol").value
    assert means.median() == pytest.approx(record.vmr_ppm.median(), rel=0.2)
    assert means.loc[391:393].between(10, 50).all()
