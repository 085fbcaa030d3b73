"""Curiosity's REMS: file names, RMD tables (LABEL/MODRDR6.FMT) and PDS3 labels."""

import codecs
import re

import numpy as np
import pandas as pd

from ...exceptions import InputError
from ...mars.missions import CURIOSITY
from ..download import IncompleteContentError
from .instrument import Instrument, ProductColumns, parse_floats

ROW_BYTES = 372  # including CR LF
# Byte offsets in a row. The reader is fast because it slices only these fields.
TIMESTAMP_SLICE = slice(0, 10)
LMST_SLICE = slice(12, 30)
# The offset of each 7-byte number, and those of the flags in which a 0 invalidates it. X (unknown) is common.
# The other flags describe operating conditions, such as cold electronics or the oscillator in use.
VALUE_AND_FLAG_OFFSETS = {
    "rh": (287, ()),
    "hs_temp": (295, ()),
    "rh_uncertainty": (303, ()),
    "obs_air_temp": (157, (171, 176, 177)),  # power supply in range, error under 5 K, reliable
    "obs_ground_temp": (84, (113, 114, 115, 116)),  # power supply in range, well calibrated, still, no shadow
    "obs_pressure": (344, (368,)),  # no shadow effect
}
RH_FLAG_OFFSET = 335  # the second of the three characters of HS_CONFIDENCE_LEVEL
COMMA_OFFSETS = [10, 91, 118, 164, 179, 286, 294, 302, 310, 338, 351]  # after the fields above

# Lookup table from two ASCII bytes to their number. It is NaN except for digits and leading blanks.
_TWO_DIGIT_VALUES = np.full(2**16, np.nan)
for _number in range(100):
    _TWO_DIGIT_VALUES[np.frombuffer(b"%02d%2d" % (_number, _number), "<u2")] = _number
_TWO_DIGIT_VALUES[np.frombuffer(b"  ", "<u2")] = 0


def parse_label(content: bytes) -> int:
    """Return the row count that a PDS3 label states."""
    # The trailing whitespace shows that the number itself is not truncated.
    match = re.search(rb"^\s*FILE_RECORDS\s*=\s*(\d+)\s", content, re.MULTILINE)
    if not match:
        raise IncompleteContentError("its label has no FILE_RECORDS")
    return int(match[1])


def parse_table(content: bytes, kind: str, expected_row_count: int | None) -> ProductColumns:
    """Parse an RMD table, the only `kind` that has measurements."""
    rows = _split_rows(content, expected_row_count)
    product = {"timestamp": _parse_timestamps(rows), "lmst": rows[:, LMST_SLICE].view("S18")[:, 0]}
    for name, (value_offset, flag_offsets) in VALUE_AND_FLAG_OFFSETS.items():
        product[name] = _parse_number_field(rows, value_offset)
        for offset in flag_offsets:
            product[name][rows[:, offset] == ord("0")] = np.nan
    return product | {"is_flagged": rows[:, RH_FLAG_OFFSET] == ord("0")}


def _split_rows(content: bytes, expected_row_count: int | None) -> np.ndarray:
    """Check the size and layout of an RMD table, and return it as a matrix of bytes."""
    if len(content) % ROW_BYTES or content[ROW_BYTES - 1 :: ROW_BYTES].strip(b"\n"):
        content = _restore_line_endings(content)
    rows = np.frombuffer(content, np.uint8).reshape(-1, ROW_BYTES)
    is_misaligned = (rows[:, COMMA_OFFSETS] != ord(",")).any(axis=1)
    if is_misaligned.any():
        row_number = is_misaligned.argmax() + 1
        raise IncompleteContentError(f"row {row_number} does not have the layout of an RMD table")
    if expected_row_count is None and not len(rows):
        raise IncompleteContentError("it is empty")
    if expected_row_count not in (None, len(rows)):
        raise IncompleteContentError(
            f"truncated or damaged: {len(rows)} rows, and its label says {expected_row_count}"
        )
    return rows


def _restore_line_endings(content: bytes) -> bytes:
    """Undo the line endings, padding and byte order mark that git or an editor introduces."""
    lines = [line.rstrip() + b"\r\n" for line in content.removeprefix(codecs.BOM_UTF8).rstrip().splitlines()]
    for number, line in enumerate(lines, 1):
        if len(line) != ROW_BYTES:
            raise IncompleteContentError(
                f"truncated, damaged or not an RMD table: row {number} has {len(line)} bytes, not {ROW_BYTES}"
            )
    return b"".join(lines)


def _parse_timestamps(rows: np.ndarray) -> np.ndarray:
    field = np.ascontiguousarray(rows[:, TIMESTAMP_SLICE])
    digits = np.where(field == ord(" "), 0, field - ord("0"))  # unsigned, so any other character exceeds 9
    if (digits > 9).any():
        raise InputError(f"row {(digits > 9).any(axis=1).argmax() + 1} has no valid TIMESTAMP")
    return digits @ 10.0 ** np.arange(digits.shape[1] - 1, -1, -1)


def _parse_number_field(rows: np.ndarray, offset: int) -> np.ndarray:
    """Parse a 7-byte field, with NaN if missing. The usual format, dddd.dd, takes a lookup-table path."""
    packed = rows[:, offset : offset + 8].view("<i8")[:, 0] & (2**56 - 1)
    hundreds, units, hundredths = (_TWO_DIGIT_VALUES[packed >> shift & 0xFFFF] for shift in (0, 16, 40))
    values = (10_000 * hundreds + 100 * units + hundredths) / 100
    has_other_format = np.isnan(values) | (packed >> 32 & 0xFF != ord("."))
    if has_other_format.any():
        codes, tokens = pd.factorize(packed[has_other_format])
        values[has_other_format] = parse_floats(tokens.view("S8"))[codes]
    return values


REMS = Instrument(
    name="REMS",
    mission=CURIOSITY,
    url="https://atmos.nmsu.edu/PDS/data/mslrem_1001/",
    credit="Gómez-Elvira, J., Mars Science Laboratory REMS RDR Data V1.0, MSL-M-REMS-5-MODRDR-V1.0, "
    "NASA Planetary Data System, 2013",
    example_file_name="RME_398334213RMD00100000000_______P9.TAB",
    file_name_pattern=re.compile(
        r"RME_\d{9}(?P<kind>RMD|ADR)(?P<sol>\d{4})\w{14}P(?P<version>\w)\.(TAB|LBL)", re.I
    ),
    table_suffix=".TAB",
    label_suffix=".LBL",
    parent_directory_pattern=re.compile(r"(mslrem_1001|DATA|data_calibrated|SOL_\d{5}_\d{5})/", re.I),
    humidity_kind="RMD",
    auxiliary_kinds=(),
    position_kind="ADR",
    position_field_count=16,  # the file starts with another table, of 4 fields
    min_idle_seconds=300,
    parse_label=parse_label,
    parse_table=parse_table,
    min_reading_counts={"obs_ground_temp": 50},  # one reading has a std of 7 K, and their mean of 1 K
)
