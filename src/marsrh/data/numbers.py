"""Parsing of numbers: missing values, decimal marks, and text among numbers."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .location import SourceLocation

TEXT = pd.StringDtype("pyarrow")
_NULL_WORDS = ("nan", "-nan", "na", "n/a", "n.a.", "#n/a", "<na>", "nat", "null", "none", "unk", "missing")
NULL_TEXTS = [
    *(spelling for word in _NULL_WORDS for spelling in (word, word.upper(), word.title())),
    *("", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", "."),
]
_NULL_NUMBERS = (-999, -9999, 999_999_999, 9_999_999_999)  # of REMS and the MCD, of many tools, of MEDA
_NUMERIC_KINDS = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}
_SAMPLE_ROW_COUNT = 100  # searched for the table's decimal mark

_DIGIT_SEPARATOR = (
    "[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}]"
)
_AMBIGUOUS_NUMBER = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"  # 1,234 and 1.234
_NUMBER_WITH_UNIT = r"[+-]?[\d.,]+ ?[^\d\s.,:/_-].*"
# These three are keyed by the decimal mark.
_THOUSANDS_MARK = {".": ",", ",": "."}
_PLAIN_NUMBER = {mark: rf"([+-]?((\d+[{mark}]?\d*|[{mark}]\d+)(e[+-]?\d+)?|inf|infinity))" for mark in ".,"}
_GROUPED_NUMBER = {
    mark: rf"[+-]?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+([{mark}]\d*)?"
    for mark, thousands in _THOUSANDS_MARK.items()
}


def is_text(cells: pd.Series) -> bool:
    """Return whether the cells are text, or a mix of text and other objects."""
    return cells.dtype.kind in "OU" and pd.api.types.infer_dtype(cells) not in _NUMERIC_KINDS


def factorize_texts(cells: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Return each row's index among the distinct cells, and those as lower-case text ('' if null)."""
    indices, distinct = pd.factorize(cells.astype(TEXT).fillna(""))
    return indices, pd.Series(distinct, dtype=TEXT).str.strip().str.lower()


def match_texts(texts: pd.Series, pattern: str) -> np.ndarray:
    """Return which texts match the whole regular expression, in which a dot matches a line break too."""
    return np.array(pc.match_substring_regex(pa.array(texts), f"(?s)^({pattern})$").fill_null(False))


def replace_pattern(texts: pd.Series, pattern: str, replacement: str) -> pd.Series:
    """Replace a regular expression with Arrow, also where pandas would fall back to a Python loop."""
    replaced = pc.replace_substring_regex(pa.array(texts), pattern, replacement)
    return pd.Series(replaced, texts.index, TEXT, texts.name)


def detect_decimal_mark(table: pd.DataFrame) -> str | None:
    """Return the decimal mark that a sample of the table's cells shows unambiguously, if any."""
    sample = table.iloc[:: len(table) // _SAMPLE_ROW_COUNT + 1].to_numpy(object).ravel()
    texts = pd.Series([cell.strip().lower() for cell in sample if isinstance(cell, str)], dtype=TEXT)
    has_floats = any(dtype.kind == "f" for dtype in table.dtypes)
    return _find_majority_mark(_normalize_texts(texts)) or ("." if has_floats else None)


def parse_numbers(
    cells: pd.Series, location: SourceLocation, decimal_mark: str | None, *, is_required: bool
) -> np.ndarray | None:
    """Convert a column to numbers.

    Parameters
    ----------
    cells : Series
        Numbers or text. The column counts as numeric if at least half of its non-null cells are numbers.
    location : SourceLocation
        Names the table and rows in messages.
    decimal_mark : str or None
        The table's decimal mark, for columns that do not show their own.
    is_required : bool
        Whether a column of text raises InputError.

    Returns
    -------
    ndarray or None
        float64 with NaN for missing values, or None for a column of text.
    """
    values: np.ndarray | None
    if cells.dtype.kind not in "mM" and not is_text(cells):
        values = (cells if cells.dtype == float else cells.astype("Float64")).to_numpy(float, na_value=np.nan)
    elif (values := parse_plain_numbers(cells.astype(TEXT), decimal_mark)) is None:
        values = _parse_formatted_numbers(cells, location, decimal_mark, is_required)
    if values is None:
        return None
    low = np.fmin.reduce(values, initial=0)
    high = np.fmax.reduce(values, initial=0)
    if np.isinf([low, high]).any():
        cause = "is not a finite number. Correct it or leave the cell empty"
        location.raise_if_any(cells, np.isinf(values), cause)
    null_numbers = [number for number in _NULL_NUMBERS if low <= number <= high]
    if null_numbers and str(cells.name).lower() != "sol":
        return np.where(np.isin(values, null_numbers), np.nan, values)
    return values


def parse_plain_numbers(cells: pd.Series, decimal_mark: str | None) -> np.ndarray | None:
    """Convert text that holds only plain numbers and missing values, quickly. Other text gives None."""
    texts = pa.array(cells)
    if decimal_mark == ",":
        texts = pc.replace_substring(pc.replace_substring(texts, ".", "?"), ",", ".")
    with suppress(pa.ArrowInvalid):
        return np.asarray(pc.cast(texts, pa.float64()))
    with suppress(pa.ArrowInvalid):
        texts = pc.ascii_trim_whitespace(texts)
        return np.asarray(
            pc.cast(pc.if_else(pc.is_in(texts, pa.array(NULL_TEXTS)), None, texts), pa.float64())
        )
    return None


def _parse_formatted_numbers(
    cells: pd.Series, location: SourceLocation, table_mark: str | None, is_required: bool
) -> np.ndarray | None:
    """Parse thousands marks, percent signs, Booleans and phrases for missing values."""
    indices, distinct = factorize_texts(cells)
    texts = _normalize_texts(distinct)
    mark = _find_majority_mark(texts) or table_mark or "."
    is_valid = match_texts(texts, _PLAIN_NUMBER[mark])
    is_grouped = match_texts(texts, _GROUPED_NUMBER[mark])
    # 1,234 has a thousands mark only in a count of sols, or beside a number such as 1,234.5.
    if (cells.name == "sol" and table_mark) or not match_texts(texts[is_grouped], _AMBIGUOUS_NUMBER).all():
        is_valid |= is_grouped
    is_word = ~(is_valid | is_grouped | texts.isin(NULL_TEXTS).to_numpy(bool))
    number_count = np.count_nonzero((is_valid | is_grouped)[indices])
    word_count = np.count_nonzero(is_word[indices])
    if not is_required and word_count > number_count:
        if number_count or match_texts(texts[:5], _NUMBER_WITH_UNIT).any():
            location.log_warning(cells, "is mostly text, so it is not a feature")
        return None

    # A single word can be a typing error. One phrase, or one recurring word, denotes missing values.
    words = distinct[is_word]
    is_one_word = len(words) == 1 and match_texts(words, r"\D+").all()
    if number_count and is_one_word and (word_count > 1 or " " in words.iloc[0]):
        location.log_gaps(cells, is_word[indices])
    else:
        location.raise_if_any(cells, is_word[indices], "is not a number. Correct it or leave the cell empty")
    cause = "could have a decimal mark or a thousands mark. Save it as 1234 or as 1.2340"
    location.raise_if_any(cells, (is_grouped & ~is_valid)[indices], cause)
    plain_texts = texts.where(is_valid).str.replace(_THOUSANDS_MARK[mark], "").str.replace(mark, ".")
    return np.asarray(pc.cast(pa.array(plain_texts), pa.float64()))[indices]


def _normalize_texts(texts: pd.Series) -> pd.Series:
    texts = texts.str.replace("\N{MINUS SIGN}", "-").str.removesuffix("%").str.rstrip()
    has_separators = match_texts(texts, rf"[+-]?\d{{1,3}}({_DIGIT_SEPARATOR}\d{{3}})+([.,]\d*)?")
    texts = texts.mask(has_separators, replace_pattern(texts, _DIGIT_SEPARATOR, ""))
    return texts.replace({"true": "1", "false": "0"})


def _find_majority_mark(texts: pd.Series) -> str | None:
    """Return the decimal mark under which more of `texts` are numbers."""
    marked = texts[match_texts(texts, ".*[.,].*") & ~match_texts(texts, _AMBIGUOUS_NUMBER)]
    counts = {
        mark: match_texts(marked, f"{_PLAIN_NUMBER[mark]}|{_GROUPED_NUMBER[mark]}").sum() for mark in ".,"
    }
    if counts[","] > counts["."]:
        return ","
    return "." if counts["."] else None
