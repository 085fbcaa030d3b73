"""Parsing of UTC dates. The order of day and month is inferred from the column, never guessed."""

import warnings

import numpy as np
import pandas as pd

from .location import SourceLocation
from .numbers import TEXT, factorize_texts, match_texts, replace_pattern

_FORMAT_HINT = "Write it as 2012-08-06 05:17:57"
_YEAR_LAST_DATE = r"^(\d\d?)[-/](\d\d?)[-/](\d{4})"
# pandas would complete a partial date, and it ignores or reverses some time zones.
_COMPLETE_DATE = r"\d{4}([-/.]\d\d?[-/.]\d|\d{4}|[- ][A-Z]{3,}[- ]\d).*|[A-Z, ]*\d\d?\D+\d{4}\b.*"
_NAMED_TIME_ZONE = r".*(\d|[AP]M) ?([A-Z]{1,2}[A-Z]T|[A-Z]+[+-]\d.*)"


def parse_dates(cells: pd.Series, location: SourceLocation) -> np.ndarray:
    """Convert a column to datetime64 in UTC. A time without a zone is in UTC already."""
    if cells.dtype.kind == "M":
        instants = _convert_to_utc(cells, None)
    else:
        indices, texts = factorize_texts(cells.convert_dtypes() if cells.dtype.kind == "f" else cells)
        texts = _move_year_first(texts.str.upper(), indices, cells, location)
        texts = replace_pattern(texts, r" ?(UTC|GMT)([+-]\d\d:?\d\d)?$", r"\2")
        texts = texts.where(match_texts(texts, _COMPLETE_DATE) & ~match_texts(texts, _NAMED_TIME_ZONE))
        instants = _convert_to_utc(texts, "ISO8601")
        for date_format in (None, "mixed"):  # the first cell's format, which is fast; then cell by cell
            is_unparsed = np.isnat(instants)
            instants[is_unparsed] = _convert_to_utc(texts[is_unparsed], date_format)
        instants = instants[indices]
    location.raise_if_any(cells, np.isnat(instants), f"is not a date. {_FORMAT_HINT}")
    return instants


def _convert_to_utc(cells: pd.Series, date_format: str | None) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        instants = pd.to_datetime(cells, format=date_format, utc=True, errors="coerce")
    return instants.dt.tz_localize(None).to_numpy("M8[us]", copy=True)


def _move_year_first(
    texts: pd.Series, indices: np.ndarray, cells: pd.Series, location: SourceLocation
) -> pd.Series:
    """Rewrite 06/08/2012, 06.08.2012 and the PDS's 2012-219 as 2012-08-06."""
    fields = texts[match_texts(texts, f"{_YEAR_LAST_DATE}.*")].str.extract(_YEAR_LAST_DATE).astype(float)
    day_first_count = (fields[0] > 12).sum()
    month_first_count = (fields[1] > 12).sum()
    if not day_first_count and not month_first_count:
        is_ambiguous = np.isin(indices, fields.index[fields[0] != fields[1]])
        location.raise_if_any(cells, is_ambiguous, f"could have the day or the month first. {_FORMAT_HINT}")
    field_order = r"\3-\2-\1" if day_first_count >= month_first_count else r"\3-\1-\2"
    texts = replace_pattern(texts, _YEAR_LAST_DATE, field_order)
    texts = replace_pattern(texts, r"^(\d\d?)\. ?(\d\d?)\. ?(\d{4})", r"\3-\2-\1")
    ordinal = texts[match_texts(texts, r"\d{4}-\d{3}.*")]
    dates = pd.to_datetime(ordinal.str[:8], format="%Y-%j", errors="coerce").astype(TEXT)
    texts[ordinal.index] = dates.where(dates.str[:4] == ordinal.str[:4]) + ordinal.str[8:]
    return texts.mask(match_texts(texts, r"\d{4}-(1[3-9]|[23]\d)-.*"))  # pandas would swap day and month
