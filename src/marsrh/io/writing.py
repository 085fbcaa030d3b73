"""Atomic writing of tables as CSV, Parquet or NetCDF."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ..data.columns import identify_time_column, validate_unique_names
from ..data.location import FILE_ROW, SourceLocation
from ..data.numbers import TEXT, detect_decimal_mark, is_text, match_texts, parse_numbers
from ..exceptions import InputError
from ..parallel import map_parallel
from .atomic import replace_atomically
from .delimited import write_delimited

OUTPUT_SUFFIXES = (".csv", ".parquet", ".nc")
_DELIMITERS = (",", ";", "\t", "|")
_IDENTIFIER = r"\s*(0\d+|\d{16,})\s*"  # as a number it would lose its leading zeros or its last digits


def write_table(
    table: pd.DataFrame,
    path: str | os.PathLike,
    *,
    provenance: Mapping[str, str] | None = None,
    dimensions: Sequence[str] | None = None,
    delimiter: str = ",",
    decimal_mark: str = ".",
) -> None:
    """Write a table, completely or not at all.

    Parameters
    ----------
    table : DataFrame
        The columns to write. Named index levels are written as columns too.
    path : path-like
        The extension selects the format: `.csv`, `.parquet` or `.nc`.
    provenance : mapping of str, optional
        Metadata for Parquet and NetCDF. In NetCDF, `target` gives predictions their unit, and `mission` (or
        the column of that name) gives the site.
    dimensions : sequence of str, optional
        The columns that a summary is grouped by, which NetCDF lays out as a grid. By default those before
        the column `statistic`.
    delimiter, decimal_mark : str
        For CSV.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in OUTPUT_SUFFIXES:
        raise InputError(f"path='{path}' must end in one of {', '.join(OUTPUT_SUFFIXES)}.")
    if not isinstance(table, pd.DataFrame) or not len(table.columns):
        raise InputError(f"table must be a DataFrame with at least one column, to write {path}.")
    if delimiter not in _DELIMITERS:
        raise InputError(f"delimiter={delimiter!r} must be one of {_DELIMITERS}.")
    if decimal_mark not in (".", ","):
        raise InputError(f"decimal_mark={decimal_mark!r} must be '.' or ','.")
    levels = [name for name in table.index.names if name not in (None, FILE_ROW, *table.columns)]
    table = (table.reset_index(levels) if levels else table).reset_index(drop=True).rename(columns=str)
    validate_unique_names(table.columns, "table")
    metadata = {key: str(value) for key, value in (provenance or {}).items()}
    target = metadata.get("target", "rh")
    try:
        with replace_atomically(path) as temporary_path:
            if suffix == ".csv":
                write_delimited(table, temporary_path, delimiter, decimal_mark)
            elif suffix == ".parquet":
                _write_parquet(convert_text_columns(table, target), temporary_path, metadata)
            else:
                from .netcdf import write_netcdf  # xarray is slow to import

                write_netcdf(convert_text_columns(table, target), temporary_path, metadata, dimensions)
    except (OSError, RuntimeError) as error:  # the NetCDF library raises RuntimeError on a full disk
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path} could not be written: {reason}") from error


def _write_parquet(table: pd.DataFrame, path: Path, provenance: dict[str, str]) -> None:
    columns = {name: pa.array(column) for name, column in table.items()}
    arrow_table = pa.table(columns, metadata={"provenance": json.dumps(provenance)})
    discrete_names = [field.name for field in arrow_table.schema if not pa.types.is_floating(field.type)]
    pyarrow.parquet.write_table(arrow_table, path, use_dictionary=discrete_names)


def convert_text_columns(table: pd.DataFrame, target: str = "rh") -> pd.DataFrame:
    """Parse the text columns that hold numbers. Names, the index and identifiers such as 007 are kept."""
    object_columns = [column for _, column in table.items() if column.dtype.kind in "OU"]
    decimal_mark = detect_decimal_mark(table) if object_columns else None
    converted = map_parallel(lambda column: _convert_column(column, decimal_mark, target), object_columns)
    table = table.copy(deep=False)
    for column, values in zip(object_columns, converted, strict=True):
        table[column.name] = values
    return table


def _convert_column(column: pd.Series, decimal_mark: str | None, target: str) -> pd.Series | np.ndarray:
    if not is_text(column):
        column = column.infer_objects()
        return column.to_numpy(float, na_value=np.nan) if column.dtype == object else column
    name = identify_time_column(str(column.name)) or str(column.name).strip().lower()
    texts = column.astype(TEXT)
    location = SourceLocation("table", column.index, is_quiet=True)
    try:
        numbers = parse_numbers(
            texts.rename(name), location, decimal_mark, is_required=name == target.lower()
        )
    except InputError:
        return texts
    if numbers is None:
        return texts
    if (numbers > np.floor(numbers)).any():
        return numbers
    if name == "utc" or (name not in ("sol", "lmst", "rh") and match_texts(texts, _IDENTIFIER).any()):
        return texts
    if match_texts(texts, r"(?i)\s*(true|false)\s*").all():
        return numbers > 0
    is_integer = (np.abs(numbers) < 2**53).all() and not match_texts(
        texts, f".*[eE{decimal_mark or '.'}].*"
    ).any()
    return numbers.astype(np.int64) if is_integer else numbers
