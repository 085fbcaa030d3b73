"""Perseverance's MEDA: file names, CSV tables and PDS4 labels."""

import codecs
import hashlib
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ...mars.missions import PERSEVERANCE
from ..download import IncompleteContentError
from .instrument import Instrument, ProductColumns, mask_missing_codes

HUMIDITY_COLUMNS = {
    "rh": "LOCAL_RELATIVE_HUMIDITY",
    "rh_uncertainty": "LOCAL_RELATIVE_HUMIDITY_UNCERTAINTY",
    "hs_temp": "HUMIDITY_LOCAL_TEMP",
}
COLUMNS_BY_KIND = {
    "DER_RHS": ("LMST", *HUMIDITY_COLUMNS.values()),
    "DER_PS": ("PRESSURE",),
    "CAL_ATS": ("ATS_LOCAL_TEMP1", "ATS_LOCAL_TEMP2", "ATS_LOCAL_TEMP3"),  # the sensors on the mast
    "CAL_TIRS": ("GROUND_TEMP", "TIRS_GROUND_FOOTPRINT_NOT_IN_SHADOW"),  # other flags are always 0 or empty
}
MIN_RELIABLE_LMST = b"00063M"  # the sol of the humidity sensor's first regeneration


class Label(NamedTuple):
    """What a label states about its table. Its record count can include the header, so it is not used."""

    byte_count: int
    md5: str | None


def parse_label(content: bytes) -> Label:
    """Parse a PDS4 label."""
    size = re.search(rb"file_size[^>]*>\s*(\d+)\s*</", content)
    md5 = re.search(rb"md5_checksum[^>]*>\s*(\w+)\s*</", content)
    if not size:
        raise IncompleteContentError("its label has no file_size")
    return Label(int(size[1]), md5[1].decode().lower() if md5 else None)


def parse_table(content: bytes, kind: str, label: Label | None) -> ProductColumns:
    """Parse a table of product type `kind`, after checking it against its `label`."""
    if label:
        _verify_content(content, label)
    timestamps, *columns = _parse_columns(content, ("SCLK", *COLUMNS_BY_KIND[kind]))
    product = {"timestamp": timestamps}
    if kind == "DER_RHS":
        product |= zip(("lmst", *HUMIDITY_COLUMNS), columns, strict=True)
        product["is_flagged"] = product["lmst"] < MIN_RELIABLE_LMST
    elif kind == "DER_PS":
        product["obs_pressure"] = columns[0]
    elif kind == "CAL_ATS":  # the median, because the rover warms whichever sensor is downwind
        product["obs_air_temp"] = np.ma.median(np.ma.masked_invalid(columns), axis=0).filled(np.nan)
    else:
        ground_temperature, is_sunlit = columns
        product["obs_ground_temp"] = np.where(is_sunlit == 0, np.nan, ground_temperature)
    return {name: values[~np.isnan(timestamps)] for name, values in product.items()}


def _verify_content(content: bytes, label: Label) -> None:
    if len(content) != label.byte_count:  # git and editors change line endings and add a byte order mark
        content = b"\r\n".join([*content.removeprefix(codecs.BOM_UTF8).rstrip().splitlines(), b""])
    if len(content) != label.byte_count:
        raise IncompleteContentError(
            f"truncated or damaged: {len(content)} bytes, and its label says {label.byte_count}"
        )
    if label.md5 and label.md5 != hashlib.md5(content, usedforsecurity=False).hexdigest():
        raise IncompleteContentError("damaged: its MD5 is not that of its label")


def _parse_columns(content: bytes, names: tuple[str, ...]) -> list[np.ndarray]:
    types = {name: pa.binary() if name == "LMST" else pa.float64() for name in names}
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(use_threads=False),  # sols are already read in parallel
            convert_options=pyarrow.csv.ConvertOptions(column_types=types, include_columns=names),
        )
    except pa.ArrowException as error:
        raise IncompleteContentError(f"truncated, damaged or not a MEDA table ({str(error)[:200]})") from None
    columns = {name: table[name].to_numpy() for name in names}
    return [
        values.astype("S") if name == "LMST" else mask_missing_codes(values)
        for name, values in columns.items()
    ]


_KIND_PATTERN = "|".join([*COLUMNS_BY_KIND, "DER_ANCILLARY"])
MEDA = Instrument(
    name="MEDA",
    mission=PERSEVERANCE,
    url="https://atmos.nmsu.edu/PDS/data/PDS4/Mars2020/mars2020_meda/",
    credit="Mars 2020 MEDA bundle, NASA Planetary Data System, DOI 10.17189/1522849",
    example_file_name="WE__0300___________DER_RHS_________________P01.CSV",
    file_name_pattern=re.compile(
        rf"WE__(?P<sol>\d{{4}})_+(?P<kind>{_KIND_PATTERN})_+P(?P<version>\d\d)\.(CSV|XML)", re.I
    ),
    table_suffix=".CSV",
    label_suffix=".XML",
    parent_directory_pattern=re.compile(
        r"(mars2020_meda|data_derived_env|data_calibrated_env|sol_\d{4}_\d{4})/", re.I
    ),
    humidity_kind="DER_RHS",
    auxiliary_kinds=("DER_PS", "CAL_ATS", "CAL_TIRS"),
    position_kind="DER_ANCILLARY",
    position_field_count=14,
    min_idle_seconds=200,  # bursts of 10 s start 300 s apart
    parse_label=parse_label,
    parse_table=parse_table,
)
