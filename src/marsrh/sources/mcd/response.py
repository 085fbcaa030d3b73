"""The parser of the MCD web interface's text files, and the mapping from their labels to variables."""

import re
from dataclasses import dataclass

import numpy as np

from ...data.variables import GASES
from ..download import IncompleteContentError
from .settings import ERROR_VALUE

# A response has a variable's long label but not its name, and the wording can change with the version.
# These patterns match the distinctive words, in lower case, of versions 6.1 and 6.2.
_LABEL_PATTERNS = {
    "p": r"^(air |atmospheric )?pressure \(pa",
    "rho": r"^(air )?density \(kg",
    "t": r"^(air )?temperature \(k",
    "u": r"^(w-e|eastward|zonal) wind (?!rms)",
    "v": r"^(s-n|northward|meridional) wind (?!rms)",
    "tsurf": r"^surface temperature \(k",
    "ps": r"^surface pressure \(pa",
    "ps_gcm": r"^gcm surface pressure",
    "potential_temp": r"potential temperature",
    "w_l": r"^(downward )?vertical wind (?!rms)",
    "zonal_slope_wind": r"zonal slope wind",
    "merid_slope_wind": r"meridional slope wind",
    "rmsps": r"surface pressure rms",
    "rmstsurf": r"surface temperature rms",
    "altrmsp": r"atmospheric pressure rms",
    "rmsrho": r"density rms",
    "rmst": r"^temperature rms",
    "rmsu": r"zonal wind rms",
    "rmsv": r"meridional wind rms",
    "rmsw": r"vertical wind rms",
    "fluxtop_dn_sw": r"incident solar.* top",
    "fluxtop_up_sw": r"solar.* reflected to space",
    "fluxsurf_dn_sw": r"incident solar.* horizontal",
    "fluxsurf_dn_sw_hr": r"incident solar.* slope",
    "fluxsurf_up_sw": r"reflected solar.* horizontal",
    "fluxtop_lw": r"thermal ir.* space",
    "fluxsurf_lw": r"thermal ir.* surface",
    "dod": r"monthly.* optical depth",
    "tauref": r"daily.* optical depth",
    "dust_mmr": r"dust mass",
    "dust_reff": r"dust effective",
    "dust_dep": r"dust deposition",
    "co2ice": r"surface co2 ice",
    "surf_h2o_ice": r"surface h2o",
    "col_h2ovapor": r"water vapou?r column",
    "vmr_h2o": r"water vapou?r.* mixing",
    "col_h2oice": r"water ice column",
    "vmr_h2oice": r"water ice.* mixing",
    "h2oice_reff": r"water ice effective",
    "zmax": r"(pbl\)?|boundary layer) height",
    "wstar_up": r"upward convective",
    "wstar_dn": r"downward convective",
    "vvv": r"wind variance",
    "vhf": r"eddy.* heat flux",
    "surfstress": r"wind stress",
    "sensib_flux": r"sensible heat",
    "Cp": r"heat capacity",
    "gamma": r"cp/cv",
    "Rgas": r"gas constant",
    "viscosity": r"viscosity",
    "pscaleheight": r"scale height",
    **{f"vmr_{gas}": rf"^\[{gas}\]" for gas in GASES},
    **{f"col_{gas}": rf"^{gas} column" for gas in GASES},
    "vmr_elec": r"electron number",
    "col_elec": r"total elect\w+ content",
    "a site variable": r"altitude|orograph|^local slope|roughness|inertia|albedo|gcm perennial",
    "a season or clock variable": r"distance|solar (longitude|time|zenith)|local mean time",
    "wind": r"wind speed",
}

_HEADER_PATTERN = re.compile(
    r"(?P<version>\S+) with (?P<scenario>[^\n]*?)\.?\s*\n(?P<location>.*?)"
    r"### Column 1 is (?P<row_axis>[^\n]*).*?"
    r"### Columns 2\+ are (?P<label>[^\n]*).*?"
    r"### Line 1 is (?P<column_axis>[^\n]*)",
    re.DOTALL,
)


@dataclass(frozen=True)
class Block:
    """One variable over two free axes."""

    version: str
    scenario: str
    location: str
    row_axis: str
    label: str
    column_axis: str
    row_coordinates: np.ndarray
    column_coordinates: np.ndarray
    values: np.ndarray  # NaN for a failed point


def parse_response(text: str) -> list[Block]:
    """Split a text file of the web interface into one block for each variable."""
    if not re.search(r"(\n|e[+-]\d\d|nan)\s*\Z", text[-20:]):
        raise IncompleteContentError("the response is truncated")
    return [_parse_block(block) for block in text.split("### MCD_v")[1:]]


def find_variables_by_label(label: str) -> list[str]:
    """Return the variables that `label` can denote. The list is empty for an unknown wording."""
    normalized = " ".join(label.lower().split())
    return [name for name, pattern in _LABEL_PATTERNS.items() if re.search(pattern, normalized)]


def _parse_block(text: str) -> Block:
    header = _HEADER_PATTERN.match(text)
    lines = [line.split("||") for line in text.splitlines() if "||" in line]
    if not header or len(lines) < 3:
        raise IncompleteContentError("a block of the response is not a table over two axes")
    try:
        numbers = np.array([values.split() for _, values in lines], dtype=float)
        labels = np.array([label for label, _ in lines[1:]], dtype=float)
    except ValueError:
        raise IncompleteContentError("a block of the response is truncated or not numeric") from None
    rows = np.linspace(labels[0], labels[-1], len(labels))  # the labels themselves are truncated to integers
    if np.abs(rows - labels).max() > 1:
        raise IncompleteContentError("the rows of a block are not evenly spaced")
    header_fields = {name: value.strip() for name, value in header.groupdict().items()}
    values = np.where(np.isinf(numbers[1:]) | (numbers[1:] == ERROR_VALUE), np.nan, numbers[1:])
    return Block(**header_fields, row_coordinates=rows, column_coordinates=numbers[0], values=values)
