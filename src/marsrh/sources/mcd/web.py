"""The MCD's web interface: one grid of season by local time for each variable, fetched once and cached."""

import html
import json
import logging
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import batched
from pathlib import Path
from urllib.parse import urljoin

import numpy as np
import pandas as pd
import requests
from tqdm import tqdm

from ...exceptions import DownloadError, InputError
from ...mars.missions import Mission
from .. import download
from ..download import IncompleteContentError
from ..interpolation import interpolate_grid
from . import settings
from .response import Block, find_variables_by_label, parse_response

DEFAULT_URL = "https://www-mars.lmd.jussieu.fr/mcd_python/cgi-bin/mcdcgi.py"
VARIABLES_PER_REQUEST = 4
REQUEST_INTERVAL_SECONDS = 2.0  # the service is for moderate use
CACHE_NAMESPACE = "mcd-1"  # the number changes with _FIXED_PARAMETERS

# If any of these is missing, the server can link to the file of another request.
_FIXED_PARAMETERS = {
    "datekeyhtml": 1,
    "ls": "all",
    "localtime": "all",
    "altitude": settings.HEIGHT_METRES,
    "zkey": settings.ZKEY_ABOVE_SURFACE,
    "hrkey": settings.HIRESKEY_HIGH_RESOLUTION,
    "isfixedlt": "off",
    "averaging": "off",
    "dpi": 80,
    "islog": "off",
    "colorm": "jet",
    "proj": "cyl",
    "iswind": "off",
}
_LOCATION_PATTERN = re.compile(r"Latitude (-?[\d.]+)N\W+Longitude (-?[\d.]+)E\W+Altitude ([\d.]+) m ALS")

logger = logging.getLogger(__name__)


class RequestRejectedError(DownloadError):
    """The server parsed the request and has no values for it."""


class WebClimate:
    """A `VariableSource` that interpolates the web interface's grids at the mission's landing site."""

    is_daily = False
    is_simulated = False

    def __init__(
        self, url: str, cache: Path, session: requests.Session, mission: Mission, *, is_yearly: bool
    ) -> None:
        download.validate_url(url)
        self.name = urljoin(url, "cgi-bin/mcdcgi.py") if url.endswith("/") else url
        self._cache_directory = download.create_cache_directory(cache, CACHE_NAMESPACE, self.name)
        self._session = session
        self._is_yearly = is_yearly
        self._delay_seconds = 0.0
        self._mission = mission
        latitude = round(mission.latitude, 2)
        longitude = round((mission.longitude + 180) % 360 - 180, 2)
        self._coordinates = {"latitude": latitude, "longitude": longitude}
        self.provenance = {
            "mcd_source": self.name,
            "mcd_credit": settings.CREDIT,
            "mcd_scenario": "yearly" if is_yearly else "climatology",
            "mcd_place": f"{latitude} N, {longitude} E, {settings.HEIGHT_METRES} m above the ground",
        }

    def evaluate_at(self, rows: pd.DataFrame) -> pd.DataFrame:
        scenarios = settings.get_scenario_numbers(rows, is_yearly=self._is_yearly)
        values = np.empty((len(rows), len(settings.REQUESTED_VARIABLES)), order="F")
        versions = set()
        for scenario in np.unique(scenarios)[::-1].tolist():  # the latest is the most likely to be rejected
            try:
                blocks = self._load_scenario(scenario)
            except InputError as error:
                is_rejected = isinstance(error, RequestRejectedError)
                hint = settings.format_scenario_hint(rows, scenario) if is_rejected else ""
                raise DownloadError(f"MCD: {error}.{hint}") from None
            indices = np.flatnonzero(scenarios == scenario)
            axes = (blocks["t"].row_coordinates, blocks["t"].column_coordinates)
            grids = {name: block.values for name, block in blocks.items()}
            interpolated = interpolate_grid(*axes, grids, rows[["ls", "ltst"]].iloc[indices])
            for column_index, column in enumerate(interpolated.values()):
                values[indices, column_index] = column
            versions |= {block.version for block in blocks.values()}
        if len(versions) > 1:
            raise DownloadError(
                f"The cache holds responses of MCD versions {' and '.join(sorted(versions))}. "
                f"Delete {self._cache_directory} to fetch them all from the current one."
            )
        self.provenance["mcd_version"] = versions.pop()
        self.provenance["mcd_labels"] = json.dumps({name: block.label for name, block in blocks.items()})
        return pd.DataFrame(values, columns=list(settings.REQUESTED_VARIABLES), copy=False)

    def _load_scenario(self, scenario: int) -> dict[str, Block]:
        blocks: dict[str, Block] = {}
        batches = list(batched(settings.REQUESTED_VARIABLES, VARIABLES_PER_REQUEST, strict=False))
        for names in tqdm(batches, "MCD", unit="request", delay=2):
            blocks |= zip(names, self._load_batch(names, scenario), strict=True)
        if len({block.label for block in blocks.values()}) < len(blocks):
            raise DownloadError(
                f"the server returned one variable under two names. Delete {self._cache_directory} and retry"
            )
        unknown_labels = [
            f"{name} as {block.label!r}"
            for name, block in blocks.items()
            if not find_variables_by_label(block.label)
        ]
        if unknown_labels:
            logger.warning("The MCD's labels have changed. Check these: %s", "; ".join(unknown_labels))
        return blocks

    def _load_batch(self, names: Sequence[str], scenario: int) -> list[Block]:
        """Read the blocks of `names` from the cache, or else download and cache them."""
        path = self._cache_directory / f"{self._mission.name}-{scenario}-{'-'.join(names)}.txt"
        coordinates = list(self._coordinates.values())
        parse = partial(_parse_expected_blocks, names=names, scenario=scenario, coordinates=coordinates)
        with suppress(OSError, InputError):  # an absent or damaged file is downloaded again
            return parse(path.read_bytes())
        time.sleep(self._delay_seconds)
        self._delay_seconds = REQUEST_INTERVAL_SECONDS
        padded_names = [*names, *["none"] * (VARIABLES_PER_REQUEST - len(names))]
        variables = {f"var{number}": name for number, name in enumerate(padded_names, 1)}
        query = {**variables, **_FIXED_PARAMETERS, **self._coordinates, "dust": scenario}
        params = {key: str(value) for key, value in query.items()}
        url = urljoin(self.name, download.fetch_url(self._session, self.name, _parse_link, params=params))
        content, blocks = download.fetch_url(self._session, url, lambda content: (content, parse(content)))
        download.write_cache_file(path, content)
        return blocks


def _parse_link(content: bytes) -> str:
    """Return the link to the text file. A rejection and a crash both have status 200."""
    page = content.decode("latin-1")
    if "Ooops!" in page:
        reason = html.unescape(re.sub(r"<[^>]*>", " ", page.partition("Ooops!")[2]))
        raise RequestRejectedError(f"the server rejected the request: {' '.join(reason.split())[:300]!r}")
    if not (match := re.search(r"\.\./txt/\w+\.txt", page)):
        raise IncompleteContentError("the server's page has no link to a table. Check the URL, or try later")
    return match[0]


def _parse_expected_blocks(
    content: bytes, names: Sequence[str], scenario: int, coordinates: list[float]
) -> list[Block]:
    """Parse a response, and raise unless it answers the request."""
    blocks = parse_response(content.decode("latin-1"))
    for name, block in zip(names, blocks, strict=False):
        if mismatch := _find_header_mismatch(block, name, scenario, coordinates):
            raise DownloadError(f"the response for {name} is that of another request: it has {mismatch!r}")
        if not (_is_full_axis(block.row_coordinates, 360) and _is_full_axis(block.column_coordinates, 24)):
            raise IncompleteContentError(f"the response for {name} is not a grid over a whole year and sol")
        if np.isnan(block.values).all():
            raise RequestRejectedError(f"the server computed no value of {name}")
    if len(blocks) != len(names):
        raise IncompleteContentError(f"the response has {len(blocks)} variables, expected {len(names)}")
    return blocks


def _is_full_axis(axis: np.ndarray, period: float) -> bool:
    return len(axis) == 25 and np.allclose(axis, np.linspace(0, period, 25))


def _find_header_mismatch(block: Block, name: str, scenario: int, coordinates: list[float]) -> str | None:
    """Return the part of a block's header that contradicts the request, if any does."""
    is_climatology = scenario == settings.CLIMATOLOGY_SCENARIO
    expected_scenario = "climatology average solar" if is_climatology else f"Martian Year {scenario}"
    if block.scenario != f"{expected_scenario} scenario":
        return block.scenario
    location = _LOCATION_PATTERN.search(block.location)
    if not location or list(map(float, location.groups())) != [*coordinates, settings.HEIGHT_METRES]:
        return block.location.partition("\n")[0].strip("# ")
    if "areocentric" not in block.row_axis.lower() or "local time" not in block.column_axis.lower():
        return f"{block.row_axis} by {block.column_axis}"
    labelled_names = find_variables_by_label(block.label)
    return block.label if labelled_names and name not in labelled_names else None
