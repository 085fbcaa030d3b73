import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="module")
def generator():
    return SimpleNamespace(**runpy.run_path(Path(__file__).parents[1] / "docs" / "generate_api.py"))


def test_api_reference_is_current(generator):
    is_current = generator.OUTPUT_PATH.read_text("utf-8") == generator.generate_reference()
    assert is_current, "docs/api.md is outdated. Run: python docs/generate_api.py"


def test_public_objects_have_docstrings(generator):
    assert [name for name, value in generator.iterate_public_objects() if not value.__doc__] == []


def test_format_fields_converts_numpydoc_entries_to_list(generator):
    section = "table : DataFrame\n    First line,\n    second line.\nFigure"
    assert (
        generator.format_fields(section) == "- `table` (DataFrame): First line,\n  second line.\n- `Figure`"
    )
