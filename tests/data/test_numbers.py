import numpy as np
import pandas as pd
import pytest

from marsrh import InputError, validate_table
from marsrh.data.numbers import TEXT


@pytest.fixture(params=[object, TEXT], ids=["frame", "file"])
def parse_column(request):
    def parse_cells(cells, **others):
        frame = pd.DataFrame(
            {"sol": list(map(str, range(len(cells)))), "x": cells} | others, dtype=request.param
        )
        return validate_table(frame, source="my.csv", mission="curiosity")

    return parse_cells


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ([" 1.5 ", "+2", "-.5E-3", "1.234"], [1.5, 2, -0.0005, 1.234]),
        (["1,5", "1,234", "-2,5e3"], [1.5, 1.234, -2500]),
        (["1,234.5", "1,234", "7"], [1234.5, 1234, 7]),
        (["1.234,5", "1.234", "0,5"], [1234.5, 1234, 0.5]),
        (["1 234,5", "1\N{NO-BREAK SPACE}234"], [1234.5, 1234]),
        (["12 %", "\N{MINUS SIGN}3"], [12, -3]),
        (["True", "FALSE"], [1, 0]),
        (["UNK", " null", "-999.00", "-9.990E+02", "n/a", "", None, "999999999", "1"], [np.nan] * 8 + [1]),
    ],
)
def test_parse_numbers_accepts_number_formats(parse_column, cells, numbers):
    np.testing.assert_array_equal(parse_column(cells)["x"], numbers)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("wet", "is not a number"),
        ("1_0", "is not a number"),
        ("2,5", "is not a number"),
        ("#DIV/0!", "is not a number"),
        ("12,345", "could have a decimal mark or a thousands mark"),
        ("inf", "is not a finite number"),
        ("-1e999", "is not a finite number"),
    ],
)
def test_parse_numbers_names_invalid_cell(parse_column, cell, cause):
    with pytest.raises(InputError, match=f"my.csv, column 'x', row 3: '{cell}' {cause}"):
        parse_column(["1.5", "2.5", cell, "4"])


def test_parse_numbers_infers_decimal_mark_from_other_columns(parse_column):
    assert parse_column(["1,234"], y=["0,5"])["x"].tolist() == [1.234]
    assert parse_column(["0,5"], sol=["1.234"])["sol"].tolist() == [1234]
    assert parse_column(["0.5"], sol=["1,234"])["sol"].tolist() == [1234]


def test_parse_numbers_raises_on_ambiguous_decimal_mark(parse_column):
    for cell, other in (("1,234", "5"), ("1.234", "0,5"), ("1,234", "0.5")):
        with pytest.raises(InputError, match="decimal mark or a thousands mark"):
            parse_column([cell], y=[other])


def test_parse_numbers_passes_text_column_through(parse_column, caplog):
    notes = [f"note {n}" for n in range(3000)]
    assert parse_column(notes)["x"].tolist() == notes
    assert not caplog.text


def test_parse_numbers_warns_about_mostly_text_column(parse_column, caplog):
    for cells in (["calm", "42", "dust"], ["200 K", "201 K"]):
        assert parse_column(cells)["x"].tolist() == cells
    assert caplog.text.count("'x' is mostly text") == 2


def test_parse_numbers_raises_on_text_target(parse_column):
    with pytest.raises(InputError, match="column 'rh', row 1: 'wet'"):
        parse_column(["1", "2"], rh=["wet", "dry"])


def test_parse_numbers_treats_lists_as_text():
    frame = pd.DataFrame({"sol": [1, 2], "x": [[1, 2], {"a": 1}]})
    assert validate_table(frame, source="")["x"].tolist() == frame["x"].tolist()
    with pytest.raises(InputError, match="row 1"):
        validate_table(frame, source="", columns=["x"])
