import pytest

from marsrh.data.variables import VARIABLES, get_label
from marsrh.plotting.text import format_axis_label, format_number, format_quantity, truncate_middle


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (0, "0"),
        (8.654, "8.65"),
        (2, "2.00"),
        (99.96, "100"),
        (12345.6, "12,346"),
        (1.2e-7, "1.20e-07"),
        (float("nan"), "-"),
    ],
)
def test_format_number_keeps_three_significant_digits(value, expected):
    assert format_number(value) == expected


@pytest.mark.parametrize(
    ("target", "expected"), [("rh", "2.00 %²"), ("u", "2.00 (m s⁻¹)²"), ("unknown (x)", "2.00")]
)
def test_format_quantity_squares_known_unit(target, expected):
    assert format_quantity(2, target, squared=True) == expected


def test_truncate_middle_keeps_both_ends():
    assert truncate_middle("abcdefghijklmnop", 8) == "abcd…nop"


def test_labels_mark_exactly_the_climate_model_variables_as_modelled():
    for name, variable in VARIABLES.items():
        for label in (format_axis_label(name, width=26), truncate_middle(get_label(name), 48)):
            assert ("modelled" in label.split()) == (variable.source == "MCD"), label
