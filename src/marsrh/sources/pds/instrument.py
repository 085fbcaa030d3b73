"""The description of one instrument's archive, and parsers for the fields that both archives share."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...exceptions import InputError
from ...mars.missions import Mission
from ..download import IncompleteContentError

MISSING_VALUE_TOKENS = (b"UNK", b"NULL", b"")
MISSING_VALUE_CODES = (-999, 999_999_999, 9_999_999_999)
LMST_PATTERN = re.compile(rb"\s*(\d{4,5})M(\d\d):(\d\d):(\d\d(?:\.\d*)?)\s*")

# One product's columns: `timestamp` (s, spacecraft clock) and measured variables, NaN if missing or flagged.
# The humidity product also has `lmst` as bytes, and `is_flagged` for an invalid RH.
type ProductColumns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Instrument:
    """The layout and the parsers of an archive. A `kind` is a product type, such as RMD or DER_RHS."""

    name: str
    mission: Mission
    url: str
    credit: str
    example_file_name: str
    file_name_pattern: re.Pattern[str]  # of tables and labels, with the groups kind, sol and version
    table_suffix: str
    label_suffix: str
    parent_directory_pattern: re.Pattern[str]  # of the directories above a sol's directory
    humidity_kind: str
    auxiliary_kinds: tuple[str, ...]  # of the other measured variables
    position_kind: str
    position_field_count: int
    min_idle_seconds: float  # without a reading, after which the humidity sensor is not self-heated
    parse_label: Callable[[bytes], Any]
    parse_table: Callable[[bytes, str, Any], ProductColumns]  # content, kind, parsed label or None
    min_reading_counts: Mapping[str, int] = field(default_factory=dict)  # of a window's mean; by default 1


def parse_last_position(tail: bytes, field_count: int) -> list[float]:
    """Return the last position in `tail`: metres north, west and up from the landing site, or []."""
    if b"<html" in tail.lower():
        raise IncompleteContentError("the content is an HTML page, not a table")
    for line in reversed(tail.splitlines()[1:]):  # the first line can be a partial row or a header
        cells = line.split(b",")
        if len(cells) == field_count and np.isfinite(position := parse_floats(np.array(cells[5:8]))).all():
            return position.tolist()
    return []


def parse_floats(tokens: np.ndarray) -> np.ndarray:
    """Convert byte strings to floats, with NaN for the archives' missing values."""
    tokens = np.strings.strip(tokens)
    try:
        values = np.where(np.isin(tokens, MISSING_VALUE_TOKENS), b"nan", tokens).astype(float)
    except ValueError as error:
        raise InputError(f"a field is neither a number nor missing ({error})") from None
    return mask_missing_codes(values)


def mask_missing_codes(values: np.ndarray) -> np.ndarray:
    """Replace infinities and the archives' missing-value codes by NaN."""
    return np.where(np.isinf(values) | np.isin(values, MISSING_VALUE_CODES), np.nan, values)


def parse_lmst(lmst: bytes) -> tuple[int, float]:
    """Split an archive time into the sol and the LMST in Mars hours."""
    match = LMST_PATTERN.fullmatch(lmst)
    if not match:
        raise InputError(f"{bytes(lmst)!r} is not an LMST such as 00010M05:00:49.000")
    return int(match[1]), int(match[2]) + int(match[3]) / 60 + float(match[4]) / 3600
