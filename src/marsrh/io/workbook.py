"""Reading of xlsx files. pandas would lose the percent format, and with it a factor of 100."""

import re
import zipfile
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import openpyxl
import pandas as pd

from ..exceptions import InputError
from .header import MAX_HEADER_ROW, get_column_names, is_unit_row, score_header, validate_header
from .limits import validate_shape, validate_size


class _SheetLayout(NamedTuple):
    sheet: Any
    header: list
    first_data_row: int
    is_table: bool


def read_workbook(path: Path) -> pd.DataFrame:
    """Read the sheet that holds the table, indexed by row number. Formulas give their values."""
    with zipfile.ZipFile(path) as archive:
        validate_size(path, "bytes of unpacked workbook", sum(part.file_size for part in archive.infolist()))
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook:
        layout = _select_sheet(workbook, path)
        validate_header(layout.header, path)
        rows = []
        for row in layout.sheet.iter_rows(min_row=layout.first_data_row):
            rows.append(_get_values(row))
            validate_shape(path, len(rows), max(len(layout.header), len(rows[-1])))
    while rows and not rows[-1]:  # formatted, but never filled
        rows.pop()
    column_count = max(map(len, [layout.header, *rows]))
    cells = [row + [None] * (column_count - len(row)) for row in rows]
    row_numbers = pd.RangeIndex(len(rows)) + layout.first_data_row
    return pd.DataFrame(cells, row_numbers, get_column_names(layout.header, column_count), object)


def _select_sheet(workbook: Any, path: Path) -> _SheetLayout:
    visible_sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
    layouts = [layout for sheet in visible_sheets if (layout := _detect_layout(sheet))]
    tables = [layout for layout in layouts if layout.is_table]
    if not layouts:
        raise InputError(f"{path} is empty.")
    if len(tables) > 1:
        titles = ", ".join(repr(layout.sheet.title) for layout in tables)
        raise InputError(f"{path} has a table on several sheets: {titles}. Save the one to use by itself.")
    return (tables or layouts)[0]


def _detect_layout(sheet: Any) -> _SheetLayout | None:
    sheet.reset_dimensions()  # some programs write wrong ones, and rows would be lost
    rows = [_get_values(row) for row in islice(sheet.iter_rows(), MAX_HEADER_ROW)]
    if not any(rows):
        return None
    header = max(rows, key=score_header)
    header_row = rows.index(header) + 1
    first_rows = rows[header_row : header_row + 10]
    unit_row_count = sum(map(is_unit_row, first_rows[:1]))
    # A sheet that explains the columns has `sol` in a cell too, but no number or date below it.
    has_numbers = any(re.match(r"\s*-?\d", str(cell)) for row in first_rows for cell in row)
    is_table = has_numbers and score_header(header).time_column_count > 0
    return _SheetLayout(sheet, header, header_row + unit_row_count + 1, is_table)


def _get_values(row: tuple) -> list:
    """Return the values up to the last filled cell, with 12 for a cell that holds 0.12 and shows 12%."""
    values = [cell.value for cell in row]
    for index, value in enumerate(values):
        number_format = row[index].number_format if type(value) in (int, float) else ""
        if "%" in number_format and "%" in re.sub(r'".*?"|\\.', "", number_format):  # not a literal sign
            values[index] = float(f"{value * 100:.15g}")
    while values and values[-1] is None:
        values.pop()
    return values
