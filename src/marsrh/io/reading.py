"""Reading of users' tables: delimited text, Parquet, xlsx and NetCDF."""

import csv
import json
import os
import zipfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ..data.columns import is_unnamed, validate_unique_names
from ..data.location import FILE_ROW
from ..data.numbers import NULL_TEXTS, TEXT, detect_decimal_mark
from ..data.validation import parse_table, validate_table
from ..exceptions import InputError
from .delimited import read_delimited
from .header import PDS_HINT
from .limits import validate_shape, validate_size

_FORMATS = {".parquet": "Parquet", ".pq": "Parquet", ".xlsx": "xlsx", ".nc": "NetCDF", ".nc4": "NetCDF"}
_TEXT_TYPES = {pa.string(): TEXT, pa.large_string(): TEXT}
_READ_ERRORS = (OSError, KeyError, SyntaxError, ValueError, csv.Error, zipfile.BadZipFile, pa.ArrowException)
# These describe the data. The other keys describe the run that wrote the file, and would be stale.
_INHERITED_PROVENANCE = ("credit", "references", "institution", "license")


@dataclass(frozen=True)
class TableFile:
    """The contents of a file, before parsing.

    Attributes
    ----------
    cells : DataFrame
        The columns as typed, without empty rows, indexed by the file's row number.
    provenance : dict
        The credit and references that a Parquet or NetCDF file carries.
    delimiter, decimal_mark : str
        Those to use for a CSV output, so that it matches the input.
    empty_row_count : int
        The number of empty rows that were dropped.
    """

    cells: pd.DataFrame
    provenance: dict[str, str] = field(default_factory=dict)
    delimiter: str = ","
    decimal_mark: str = "."
    empty_row_count: int = 0


def read_table(path: str | os.PathLike, target: str = "rh", mission: str | None = None) -> pd.DataFrame:
    """Read a file as the standard table.

    Parameters
    ----------
    path : path-like
        A Parquet, xlsx or NetCDF file. A file with any other extension is read as delimited text.
    target : str
        The column to predict. If present, it must hold numbers.
    mission : str, optional
        The mission whose sols the table counts. By default the column `mission`, or else Curiosity.

    Returns
    -------
    DataFrame
        The result of `validate_table`, in the file's row order and with a RangeIndex.
    """
    cells = read_cells(path, parse_floats=True).cells
    if {"statistic", "value"} <= set(cells):  # a summary's rows are groups, which need no time
        table = parse_table(cells, mission=mission, source=str(path), has_time=False)
    else:
        table = validate_table(cells, target=target, mission=mission, source=str(path))
    return table.reset_index(drop=True)


def read_cells(path: str | os.PathLike, *, parse_floats: bool = False) -> TableFile:
    """Read a file without validating its table.

    Parameters
    ----------
    path : path-like
        As for `read_table`.
    parse_floats : bool
        Whether a text file's columns of plain numbers may be floats. That halves the memory, and loses their
        spelling.

    Returns
    -------
    TableFile
    """
    path = Path(path)
    if not path.is_file():
        raise InputError(
            f"{path} is a directory, not a table." if path.is_dir() else f"{path} does not exist."
        )
    if path.suffix.lower() == ".lbl":
        raise InputError(f"{path} is the label of a PDS product, not a table. {PDS_HINT}")
    validate_size(path, "bytes", path.stat().st_size)
    file_format = _FORMATS.get(path.suffix.lower(), "CSV")
    try:
        file = _read_format(path, file_format, parse_floats)
    except InputError:
        raise
    except _READ_ERRORS as error:
        raise InputError(f"{path} cannot be read as {file_format}: {error}") from error
    validate_unique_names(file.cells.columns, str(path))
    cells = _drop_empty_rows_and_columns(file.cells).rename_axis(FILE_ROW)
    return replace(
        file,
        cells=cells.infer_objects() if file_format == "xlsx" else cells,
        provenance={
            key: str(file.provenance[key]) for key in _INHERITED_PROVENANCE if key in file.provenance
        },
        empty_row_count=len(file.cells) - len(cells),
    )


def _read_format(path: Path, file_format: str, parse_floats: bool) -> TableFile:
    if file_format == "xlsx":
        from .workbook import read_workbook  # openpyxl is slow to import

        return TableFile(read_workbook(path))
    if file_format == "NetCDF":
        from .netcdf import read_netcdf  # xarray is slow to import

        cells, attributes = read_netcdf(path)
        return TableFile(cells.set_axis(pd.RangeIndex(len(cells)) + 1), attributes)
    if file_format == "Parquet":
        with pyarrow.parquet.ParquetFile(path) as parquet_file:
            validate_shape(path, parquet_file.metadata.num_rows, len(parquet_file.schema_arrow))
            metadata = parquet_file.schema_arrow.metadata or {}
            cells = _convert_columns(_split_columns(parquet_file.read(), path))
        provenance = {}
        with suppress(ValueError, TypeError):  # another program's key of that name
            provenance = dict(json.loads(metadata.get(b"provenance", "{}")))
        return TableFile(cells.set_axis(pd.RangeIndex(len(cells)) + 1), provenance)

    table, row_numbers, delimiter = read_delimited(path, parse_floats=parse_floats)
    columns = _split_columns(table, path)
    del table
    cells = _convert_columns(columns).set_axis(row_numbers)
    default_mark = "," if delimiter == ";" else "."
    decimal_mark = detect_decimal_mark(cells.select_dtypes(exclude="number")) or default_mark
    return TableFile(cells, delimiter=delimiter.replace(" ", ","), decimal_mark=decimal_mark)


def _split_columns(table: pa.Table, path: Path) -> dict:
    validate_unique_names(table.column_names, str(path))
    return dict(zip(table.column_names, table.columns, strict=True))


def _convert_columns(columns: dict) -> pd.DataFrame:
    """Convert Arrow columns in place, which frees each one's memory. Integers with nulls stay integers."""
    for name in columns:
        columns[name] = (
            columns[name].to_pandas(types_mapper=_TEXT_TYPES.get, integer_object_nulls=True).copy()
        )
        pa.default_memory_pool().release_unused()
    return pd.DataFrame(columns, copy=False)


def _drop_empty_rows_and_columns(cells: pd.DataFrame) -> pd.DataFrame:
    """Drop the rows that hold nothing, and the columns that have neither name nor content."""
    cells = cells.drop(columns=[name for name in cells if is_unnamed(name) and _is_blank(cells[name]).all()])
    empty_positions = np.arange(len(cells))
    for _, column in cells.items():
        empty_positions = empty_positions[_is_blank(column.iloc[empty_positions])]
        if not len(empty_positions):
            return cells
    kept_count = len(cells) - len(empty_positions)
    if (empty_positions >= kept_count).all():  # trailing rows need no copy
        return cells.iloc[:kept_count]
    return cells.drop(index=cells.index[empty_positions])


def _is_blank(column: pd.Series) -> np.ndarray:
    if column.dtype.kind != "O":
        return column.isna().to_numpy()
    return column.astype(TEXT).fillna("").str.strip().isin(NULL_TEXTS).to_numpy(bool)
