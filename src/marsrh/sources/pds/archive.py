"""Lookup and retrieval of a sol's products, in a directory or on an HTTP server."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urljoin

import requests

from ...exceptions import DownloadError, InputError
from .. import download
from .instrument import LMST_PATTERN, Instrument, parse_lmst

SOL_DIRECTORY_PATTERN = re.compile(r"SOL_?(\d{4,5})/", re.I)
MAX_DIRECTORY_DEPTH = 3  # above the sol directories; it also ends a cycle of links
CACHE_FORMAT = 3

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Product:
    """A table and its label. A location is a path or a URL."""

    name: str
    kind: str
    version: str
    table_location: str
    label_location: str | None


class LocalArchive:
    """Archive files at any depth below a directory, or a single humidity table of any name."""

    cache_directory = None  # a local file can change under the same name, and is quick to read

    def __init__(self, instrument: Instrument, path: Path) -> None:
        self.instrument = instrument
        self.source = str(path.resolve())
        self._paths_by_sol: dict[int, list[str]] = defaultdict(list)
        self._single_product: Product | None = None
        if path.is_dir():
            self._index_files(_iterate_files(path))
        else:
            self._index_single_table(path)
        self.sols = sorted(self._paths_by_sol)

    def find_product(self, sol: int, kind: str) -> Product | None:
        """Return the newest product of type `kind` for `sol`, if there is one."""
        if self._single_product and kind == self._single_product.kind:
            return self._single_product
        return _select_newest_product(self.instrument, self._paths_by_sol[sol], kind)

    def read_file[Parsed](
        self, location: str, parse: Callable[[bytes], Parsed], tail_bytes: int | None = None
    ) -> Parsed:
        """Parse the file at `location`, or only its last `tail_bytes`."""
        try:
            with Path(location).open("rb") as file:
                if tail_bytes:
                    file.seek(max(0, file.seek(0, os.SEEK_END) - tail_bytes))
                return parse(file.read())
        except OSError as error:
            raise InputError(f"cannot read {location}: {error.strerror}") from None

    def _index_files(self, paths: Iterable[Path]) -> None:
        humidity_markers = (self.instrument.humidity_kind, self.instrument.table_suffix)
        for path in paths:
            if match := self.instrument.file_name_pattern.fullmatch(path.name):
                self._paths_by_sol[int(match["sol"])].append(str(path))
            elif all(marker in path.name.upper() for marker in humidity_markers):
                logger.warning("Skipped %s: that is not the name of an archive table", path)

    def _index_single_table(self, path: Path) -> None:
        """Index a humidity table with its label, and the sol's other products in the same directory."""
        instrument = self.instrument
        kind = instrument.humidity_kind
        try:
            columns = self.read_file(str(path), lambda content: instrument.parse_table(content, kind, None))
            first_sols = [parse_lmst(lmst)[0] for lmst in columns["lmst"][:1]]
        except InputError as error:
            raise InputError(f"{path}: {error}. Give an unmodified archive table of type {kind}.") from None
        match = instrument.file_name_pattern.fullmatch(path.name)
        label_paths = map(path.with_suffix, (instrument.label_suffix, instrument.label_suffix.lower()))
        label_location = next((str(label) for label in label_paths if label.exists()), None)
        version = match["version"] if match else "unknown"
        self._single_product = Product(path.name, kind, version, str(path), label_location)
        self._index_files(other for other in path.parent.glob("*") if kind not in other.name.upper())
        sols = [int(match["sol"])] if match else first_sols
        self._paths_by_sol = {sol: self._paths_by_sol[sol] for sol in sols}


class RemoteArchive:
    """The PDS or a mirror. File names come from directory listings, because the archive's index is stale."""

    def __init__(self, instrument: Instrument, url: str, cache: Path, session: requests.Session) -> None:
        download.validate_url(url)
        self.instrument = instrument
        self.source = url
        self._session = session
        self._urls_by_sol: dict[int, list[str]] = defaultdict(list)  # files, and unlisted sol directories
        root_url = url.rstrip("/") + "/"
        namespace = f"{instrument.name.lower()}-{CACHE_FORMAT}"
        self.cache_directory = download.create_cache_directory(cache, namespace, root_url)
        try:
            self._index_directory(root_url, MAX_DIRECTORY_DEPTH)
        except InputError as error:
            raise DownloadError(f"Cannot list the archive: {error}. Check the URL, or try later.") from None
        self.sols = sorted(self._urls_by_sol)

    def find_product(self, sol: int, kind: str) -> Product | None:
        """Return the newest product of type `kind` for `sol`, if there is one."""
        file_urls = []
        for url in self._urls_by_sol[sol]:
            if url.endswith("/"):
                file_urls += [urljoin(url, name) for name in self._list_directory(url)]
            else:
                file_urls.append(url)
        self._urls_by_sol[sol] = file_urls
        return _select_newest_product(self.instrument, file_urls, kind)

    def read_file[Parsed](
        self, location: str, parse: Callable[[bytes], Parsed], tail_bytes: int | None = None
    ) -> Parsed:
        """Parse the file at `location`. The server may ignore `tail_bytes` and send the whole file."""
        # A range of a compressed response could not be decompressed.
        headers = {"Range": f"bytes=-{tail_bytes}", "Accept-Encoding": "identity"} if tail_bytes else None
        return download.fetch_url(self._session, location, parse, headers=headers)

    def _index_directory(self, url: str, remaining_depth: int) -> None:
        for name in self._list_directory(url):
            if match := self.instrument.file_name_pattern.fullmatch(name):
                self._urls_by_sol[int(match["sol"])].append(urljoin(url, name))
            elif match := SOL_DIRECTORY_PATTERN.fullmatch(name):
                self._urls_by_sol[int(match[1])].append(urljoin(url, name))
            elif remaining_depth and self.instrument.parent_directory_pattern.fullmatch(name):
                self._index_directory(urljoin(url, name), remaining_depth - 1)

    def _list_directory(self, url: str) -> list[str]:
        return self.read_file(url, lambda page: _parse_listing(self.instrument, page.decode("latin-1"), url))


type Archive = LocalArchive | RemoteArchive


def open_archive(
    instrument: Instrument,
    source: object,
    mission: str | None,
    cache: Path,
    session: requests.Session,
) -> Archive | None:
    """Open "pds", a URL, a directory or a product. Return None for any other `source`, such as a table."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source).expanduser()
    is_remote = source == "pds" or download.is_url(source)
    if not (is_remote or path.is_dir() or _is_archive_table(instrument, path)):
        return None
    if mission not in (None, instrument.mission.name):
        raise InputError(
            f"The archive of {instrument.name} has the sols of {instrument.mission.name}, not {mission}."
        )
    archive: Archive
    if is_remote:
        archive = RemoteArchive(
            instrument, instrument.url if source == "pds" else str(source), cache, session
        )
    else:
        archive = LocalArchive(instrument, path)
    if not archive.sols:
        raise InputError(
            f"{archive.source} has no {instrument.name} files such as {instrument.example_file_name}."
        )
    return archive


def _is_archive_table(instrument: Instrument, path: Path) -> bool:
    """Recognise a product by its name, or a renamed `.tab` file by the LMST in its first row."""
    if (
        path.suffix.lower() == ".tab"
        and path.is_file()
        and not instrument.file_name_pattern.fullmatch(path.name)
    ):
        with path.open("rb") as file:
            return bool(LMST_PATTERN.search(file.readline(100)))
    return bool(instrument.file_name_pattern.fullmatch(path.name))


def _parse_listing(instrument: Instrument, page: str, url: str) -> list[str]:
    """Return a listing's entries. A truncated listing or a maintenance page must not read as absent sols."""
    links = re.findall(r"""href=["'](?:\./)?([\w.-]+/?)["']""", page, re.I)
    names = sorted({name for name in links if not name.startswith(".")})
    is_truncated = "<html" in page.lower() and "</html>" not in page.lower()
    patterns = (instrument.file_name_pattern, SOL_DIRECTORY_PATTERN, instrument.parent_directory_pattern)
    has_archive_entry = any(pattern.fullmatch(name) for name in names for pattern in patterns)
    has_directory_name = unquote(url.split("/")[-2]) in page
    if is_truncated or not (has_archive_entry or has_directory_name):
        raise download.IncompleteContentError(f"{url} is not a complete listing of {instrument.name} files")
    return names


def _select_newest_product(instrument: Instrument, locations: list[str], kind: str) -> Product | None:
    """Compare versions as text: those of REMS run from 1 to 9 and continue with A."""
    location_by_name = {Path(location).name.upper(): location for location in sorted(locations)}
    matches = filter(None, map(instrument.file_name_pattern.fullmatch, location_by_name))
    matches_of_kind = [match for match in matches if match["kind"] == kind]
    if not matches_of_kind:
        return None
    newest = max(matches_of_kind, key=lambda match: (match["version"], match[0]))
    table_name = Path(newest[0]).stem + instrument.table_suffix
    label_name = Path(newest[0]).stem + instrument.label_suffix
    if table_name not in location_by_name:
        raise InputError(f"the label {label_name} has no table")
    return Product(
        table_name, kind, newest["version"], location_by_name[table_name], location_by_name.get(label_name)
    )


def _iterate_files(root: Path) -> Iterator[Path]:
    """Follow symbolic links, and raise on an unreadable directory, whose sols would otherwise seem absent."""

    def raise_listing_error(error: OSError) -> None:
        raise InputError(f"Cannot list {error.filename}: {error.strerror}.")

    visited = set()
    for directory, subdirectories, names in os.walk(root, onerror=raise_listing_error, followlinks=True):
        if (resolved := Path(directory).resolve()) in visited:
            subdirectories.clear()
        visited.add(resolved)
        yield from (Path(directory, name) for name in names)
