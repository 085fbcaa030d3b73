"""Reading and writing of delimited text files."""

import csv
import re
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, InvalidRow, ParseOptions, ReadOptions, read_csv

from ..data.numbers import NULL_TEXTS, TEXT, match_texts, parse_plain_numbers
from ..exceptions import InputError
from ..parallel import open_thread_pool
from .header import MAX_HEADER_ROW, get_column_names, is_unit_row, score_header, validate_header
from .limits import validate_shape, validate_size

_BLOCK_BYTES = 1 << 20
_CELLS_PER_WRITE = 1_000_000
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # by preference: a table has too few words to rank them by
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d*)?([eE][+-]?\d+)?")
_SIGNED_NUMBER = r"(?i)\s*[+-]([\d., ']*(e[+-]?\d+)?\s*%?|-|nan|inf)\s*"


class DelimitedFile(NamedTuple):
    table: pa.Table
    row_numbers: np.ndarray
    delimiter: str


class _FileStatistics(NamedTuple):
    encoding: str
    line_count: int
    has_quotes: bool


class _Layout(NamedTuple):
    delimiter: str
    names: list[str]
    skipped_line_count: int  # above the data
    numeric_names: list[str]  # the columns that start with plain numbers


def read_delimited(path: Path, *, parse_floats: bool) -> DelimitedFile:
    """Read the cells as text. With `parse_floats`, columns of plain numbers are floats."""
    statistics = _scan_file(path)
    layout = _detect_layout(path, statistics.encoding)
    names, delimiter = layout.names, layout.delimiter
    data_line_count = statistics.line_count - layout.skipped_line_count
    validate_shape(path, data_line_count, len(names))
    if data_line_count <= 0:
        return DelimitedFile(
            pa.table([pa.array([], pa.string())] * len(names), names), np.arange(0), delimiter
        )

    source: Path | pa.Buffer = path
    encoding = statistics.encoding
    if delimiter == " ":  # Arrow needs exactly one blank between cells
        with path.open(encoding=encoding) as file:
            source = pa.py_buffer(b"\n".join(" ".join(line.split()).encode() for line in file))
        encoding = "utf8"
    read_options = ReadOptions(
        block_size=4 * _BLOCK_BYTES,
        skip_rows=layout.skipped_line_count,
        column_names=names,
        encoding=encoding,
    )
    parse_options = ParseOptions(
        delimiter=delimiter, newlines_in_values=statistics.has_quotes, ignore_empty_lines=False
    )
    text_types = dict.fromkeys(names, pa.large_string())
    float_types = dict.fromkeys(
        layout.numeric_names if parse_floats and delimiter == "," else (), pa.float64()
    )
    skipped_rows: list[InvalidRow] = []

    def skip_row(row: InvalidRow) -> str:
        skipped_rows.append(row)
        return "skip"

    try:
        convert_options = ConvertOptions(column_types=text_types | float_types, null_values=NULL_TEXTS)
        table = read_csv(source, read_options, parse_options, convert_options)
    except pa.ArrowInvalid:  # again as text and without threads, which do not know their row number
        read_options.use_threads = False
        parse_options.invalid_row_handler = skip_row
        table = read_csv(source, read_options, parse_options, ConvertOptions(column_types=text_types))
    for row in skipped_rows:
        if row.text.strip(f" \t\x1a{delimiter}") and not row.text.lstrip().startswith("#"):
            raise InputError(
                f"{path}, row {row.number}: {row.text[:60]!r} has {row.actual_columns} cells, and the header "
                f"has {len(names)}. Correct the row, or start it with # if it is a comment."
            )
    row_numbers = layout.skipped_line_count + 1 + np.arange(len(table) + len(skipped_rows))
    row_numbers = np.setdiff1d(row_numbers, [row.number for row in skipped_rows], assume_unique=True)
    result = DelimitedFile(table, row_numbers, delimiter)
    if len(table) + len(skipped_rows) < data_line_count:
        _validate_quotes(result, path)
    return result


def write_delimited(table: pd.DataFrame, path: Path, delimiter: str, decimal_mark: str) -> None:
    """Write UTF-8 text. Arrow's writer would quote every text cell, and pandas is several times slower."""
    names = ["" if name == f"Unnamed: {index}" else str(name) for index, name in enumerate(table.columns)]
    header = delimiter.join(_format_cells(pd.Series(names), delimiter, decimal_mark).to_pylist())
    block_row_count = _CELLS_PER_WRITE // len(names) + 1
    separator, line_end, empty = pa.array([delimiter, "\n", ""], pa.large_string())

    def format_block(start: int) -> pa.ChunkedArray:
        block = table.iloc[start : start + block_row_count]
        columns = [_format_cells(column, delimiter, decimal_mark) for _, column in block.items()]
        columns[-1] = pc.binary_join_element_wise(columns[-1].fill_null(""), empty, line_end)
        return pa.chunked_array(pc.binary_join_element_wise(*columns, separator, null_handling="replace"))

    with path.open("wb") as file, open_thread_pool() as pool:
        file.write(f"{header}\n".encode())
        for lines in pool.map(format_block, range(0, len(table), block_row_count), buffersize=4):
            for chunk in lines.chunks:  # its texts are contiguous in one buffer
                byte_count = pc.sum(pc.binary_length(chunk), min_count=0).as_py()
                file.write(chunk.buffers()[2][:byte_count])


def _format_cells(column: pd.Series, delimiter: str, decimal_mark: str) -> pa.Array:
    column = column.infer_objects() if column.dtype == object else column
    if column.dtype.kind in "fiub":  # Arrow gives the shortest text that reads back as the same number
        texts = pa.array(column.astype(float) if column.dtype.kind == "f" else column).cast(pa.large_string())
        texts = pc.ascii_capitalize(texts) if column.dtype.kind == "b" else texts
        if decimal_mark == ".":
            return texts
        column = pd.Series(pc.replace_substring(texts, ".", decimal_mark), dtype=TEXT)
    elif parse_plain_numbers(column := column.astype(TEXT), decimal_mark) is None:
        is_formula = match_texts(column, r"\s*[=+@-].*") & ~match_texts(column, _SIGNED_NUMBER)
        column = column.mask(is_formula, "'" + column)
    elif decimal_mark != delimiter:
        return pa.array(column)
    quoted = '"' + column.str.replace('"', '""') + '"'
    return pa.array(column.mask(match_texts(column, f'.*[{delimiter}"\r\n].*'), quoted))


def _validate_quotes(file: DelimitedFile, path: Path) -> None:
    """Raise InputError for an unclosed quotation mark, which takes the rows below it into its cell."""
    contains_row = rf".*\n([^\n{file.delimiter}]*[{file.delimiter}]){{{file.table.num_columns - 1}}}.*"
    for name, cells in zip(file.table.column_names, file.table.columns, strict=True):
        if cells.type != pa.float64():
            row_numbers = file.row_numbers[
                match_texts(cells, contains_row) & match_texts(cells, r".*\n.*\d.*")
            ]
            if len(row_numbers):
                raise InputError(
                    f"{path}, column '{name}', row {row_numbers[0]}: a quotation mark is not closed."
                )


def _scan_file(path: Path) -> _FileStatistics:
    """Read the file once, without holding it in memory."""
    sample = bytearray()
    line_feed_count = carriage_return_count = 0
    is_last_line_ended = True
    has_quotes = False
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            is_sample_complete = (
                len(sample) > 2 * _BLOCK_BYTES and sample[-1:].isascii()
            )  # no split character
            if not is_sample_complete and not (sample and block.isascii()):
                sample += block
            line_feed_count += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            carriage_return_count += 0 if line_feed_count else block.count(b"\r")
            is_last_line_ended = block.rstrip(b"\0").endswith((b"\n", b"\r"))
            has_quotes = has_quotes or b'"' in block
    matches = charset_normalizer.from_bytes(bytes(sample), threshold=np.inf, cp_isolation=_ENCODINGS)
    encodings = [name for match in matches for name in match.could_be_from_charset]
    if not encodings:
        raise InputError(_format_encoding_error(path))
    line_count = (line_feed_count or carriage_return_count) + (not is_last_line_ended)
    return _FileStatistics(min(encodings, key=_ENCODINGS.index), line_count, has_quotes)


def _format_encoding_error(path: Path) -> str:
    return f'{path} is not text in a known encoding. Save it as "CSV UTF-8", .parquet, .xlsx or .nc.'


def _find_header(lines: list[str]) -> tuple[int, str]:
    """Return the header's index and delimiter: those that give time columns and the data's cell count."""
    scores = {}
    for delimiter in (*",;\t|", None):  # None splits at blanks
        rows = [line.replace('"', "").split(delimiter) for line in lines]
        data_width = mode([len(row) for row in rows if re.match(r"[^#]*\d", "".join(row))] or [1])
        for index, row in enumerate(rows[:MAX_HEADER_ROW]):
            if delimiter == "," or (len(row) > 1 and (delimiter or not re.search("[,;|]", lines[index]))):
                score = score_header(row)
                has_data_width = abs(len(row) - data_width) <= 1 and (data_width > 1) == (len(row) > 1)
                is_consistent = score.time_column_count > 0 and has_data_width
                time_column_count = score.time_column_count if is_consistent or delimiter else 0
                scores[index, delimiter or " "] = (
                    is_consistent,
                    time_column_count,
                    bool(delimiter),
                    *score[1:],
                )
    return max(scores, key=scores.__getitem__)


def _detect_layout(path: Path, encoding: str) -> _Layout:
    with path.open(encoding=encoding) as file:
        lines = file.read(_BLOCK_BYTES).removeprefix("\ufeff").split("\n")[: 3 * MAX_HEADER_ROW]
    if "".join(lines).count("\0") > len(lines):  # a binary format; a stray NUL in a cell is harmless
        raise InputError(_format_encoding_error(path))
    if any(line.startswith("### MCD_v") for line in lines[:5]):
        raise InputError(f"{path} is an MCD reply, not a table. `marsrh prepare --mcd web` reads those.")
    header_index, delimiter = _find_header(lines)
    lines = [" ".join(line.split()) if delimiter == " " else line for line in lines[header_index:]]
    lines[0] = re.sub(r"(?i)^#( +|(?=sol|lmst|utc))", "", lines[0])  # as numpy.savetxt writes it
    validate_size(path, "columns", lines[0].count(delimiter) + 1)
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    header = next(reader)
    skipped_line_count = header_index + reader.line_num
    rows = list(islice(reader, 100))
    if not any(name.strip() for name in header):
        raise InputError(f"{path} is empty.")
    validate_header(header if len(header) > 1 else re.split(r"[\s;|]+", header[0]), path)
    if rows and is_unit_row(rows[0]):
        skipped_line_count += 1
        del rows[0]

    # A delimiter may end the header but not the rows, or the other way round.
    first_row = next((row for row in rows if len(row) > 1), header)
    unmatched_cells = header[len(first_row) :] + first_row[len(header) :]
    column_count = len(header) if "".join(unmatched_cells).strip() else len(first_row)
    names = get_column_names(header, column_count)
    columns = zip(names, *(row for row in rows if len(row) == column_count), strict=True)
    numeric_names = [
        name
        for name, *cells in columns
        if all(cell in NULL_TEXTS or _PLAIN_NUMBER.fullmatch(cell) for cell in cells)
    ]
    return _Layout(delimiter, names, skipped_line_count, numeric_names)
