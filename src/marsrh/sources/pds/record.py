"""The humidity record and the rover's track, read sol by sol so that disk and memory use stay constant."""

import json
import logging
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from ...exceptions import DownloadError, InputError
from .. import download
from ..prepared_table import PreparedTable
from . import bursts
from .archive import Archive, Product, RemoteArchive
from .instrument import ProductColumns, parse_last_position

CONNECTION_COUNT = 4
MAX_CONSECUTIVE_FAILURES = 12  # the server is then assumed to be down
POSITION_TAIL_BYTES = 10_000  # about a minute of rows
MIDNIGHT_MARGIN_HOURS = 0.1  # slightly more than a sensor's idle period

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _SolResult:
    product_provenance: list[dict[str, Any]]  # the humidity product first
    reduced: bursts.ReducedSol


def read_record(archive: Archive, sols: range) -> PreparedTable:
    """Read the samples of `sols`. A sample depends neither on the range nor on the state of the cache."""
    instrument = archive.instrument
    requested_sols = [sol for sol in archive.sols if sol in sols]
    requested = _map_sols(_read_sol, archive, requested_sols, f"{instrument.name} humidity")
    adjacent_sols = [sol for sol in _iterate_adjacent_sols(requested, sols) if sol in archive.sols]
    results = requested | _map_sols(
        _read_sol, archive, adjacent_sols, "adjacent sols, for bursts at midnight"
    )

    reduced_sols = {sol: result.reduced for sol, result in results.items()}
    samples, counts = bursts.average_bursts(reduced_sols, sols, instrument.min_idle_seconds)
    track = read_track(archive, sols)
    samples["rover_height"] = samples["sol"].map(track["height"]).astype(float)

    products_by_sol = [result.product_provenance for result in requested.values()]
    counts["sols_read"] = len(requested)
    counts["sols_absent"] = len(sols) - len(requested)
    counts["sols_without_label"] = sum(
        not all(product["checked_by_label"] for product in products) for products in products_by_sol
    )
    if unlabelled_count := counts["sols_without_label"]:
        logger.warning(
            "%d sols have a table without a label, so truncation is not detected", unlabelled_count
        )
    if incomplete_count := sum(
        len(products) <= len(instrument.auxiliary_kinds) for products in products_by_sol
    ):
        kinds = ", ".join(instrument.auxiliary_kinds)
        logger.warning("%d sols lack one of %s, whose column is missing there", incomplete_count, kinds)
    products = [product for sol in sorted(results) for product in results[sol].product_provenance]
    provenance = {
        "source": archive.source,
        "credit": instrument.credit,
        "versions": ", ".join(sorted({product["version"] for product in products})),
        "products": json.dumps(products),
        "positions": json.dumps(track["product"].tolist()),
    }
    return PreparedTable(samples, provenance, counts)


def read_track(archive: Archive, sols: range, *, include_previous: bool = False) -> pd.DataFrame:
    """Read the rover's position at the end of each sol: `north`, `west` and `height` (m), and its `product`.

    One position a sol suffices: a drive is a tenth of a cell of the MCD's finest topography.
    `include_previous` adds the last position before `sols`, if their first sol has none.
    """
    requested_sols = [sol for sol in archive.sols if sol in sols]
    positions = _map_sols(_read_position, archive, requested_sols, "rover position")
    for sol in reversed([sol for sol in archive.sols if include_previous and sol < sols.start]):
        if min(positions, default=sols.stop) <= sols.start:
            break
        positions |= _map_sols(_read_position, archive, [sol], "rover position before the range")
    columns = ["north", "west", "height", "product"]
    return pd.DataFrame.from_dict(positions, orient="index", columns=columns).sort_index()


def _iterate_adjacent_sols(results: dict[int, _SolResult], sols: range) -> Iterator[int]:
    """Yield the sols before and after the range, if a burst at its edge can depend on them."""
    first, last = results.get(sols[0]), results.get(sols[-1])
    if first and (first.reduced.readings["lmst"] < MIDNIGHT_MARGIN_HOURS).any():
        yield sols[0] - 1
    if last and (last.reduced.readings["lmst"] > 24 - MIDNIGHT_MARGIN_HOURS).any():
        yield sols[-1] + 1


def _read_sol(archive: Archive, sol: int) -> _SolResult | None:
    instrument = archive.instrument
    humidity = archive.find_product(sol, instrument.humidity_kind)
    if humidity is None:
        return None
    auxiliary = filter(None, (archive.find_product(sol, kind) for kind in instrument.auxiliary_kinds))
    products = [humidity, *auxiliary]

    def build_entry() -> dict[str, Any]:
        tables, checksums = zip(*(_read_product(archive, product) for product in products), strict=True)
        with _prefix_errors(humidity):
            reduced = bursts.reduce_sol(tables, instrument)
            if (abs(reduced.readings["sol"] - sol) > 1).any():
                raise InputError("it holds the times of another sol")
        return {"crc32": checksums, "reduction": vars(reduced) | {"readings": reduced.readings.tolist()}}

    entry = _get_cache_entry(archive, sol, products, build_entry)
    readings = np.array([tuple(reading) for reading in entry["reduction"]["readings"]], bursts.READING_DTYPE)
    provenance = [
        {
            "sol": sol,
            "file": product.name,
            "version": product.version,
            "crc32": crc32,
            "checked_by_label": bool(product.label_location),
        }
        for product, crc32 in zip(products, entry["crc32"], strict=True)
    ]
    return _SolResult(provenance, bursts.ReducedSol(**entry["reduction"] | {"readings": readings}))


def _read_product(archive: Archive, product: Product) -> tuple[ProductColumns, str]:
    """Return the columns and a CRC-32, which identifies a reissue. SHA-256 would double the time."""

    def parse_content(content: bytes) -> tuple[ProductColumns, str]:
        return archive.instrument.parse_table(content, product.kind, label), f"{zlib.crc32(content):08x}"

    with _prefix_errors(product):
        label = None
        if product.label_location:
            label = archive.read_file(product.label_location, archive.instrument.parse_label)
        return archive.read_file(product.table_location, parse_content)


def _read_position(archive: Archive, sol: int) -> list[Any] | None:
    product = archive.find_product(sol, archive.instrument.position_kind)
    if product is None:
        return None

    def build_entry() -> dict[str, Any]:
        parse = partial(parse_last_position, field_count=archive.instrument.position_field_count)
        return {"place": archive.read_file(product.table_location, parse, POSITION_TAIL_BYTES)}

    with _prefix_errors(product):
        position = _get_cache_entry(archive, sol, [product], build_entry)["place"]
    return [*position, product.name] if position else None


def _get_cache_entry(
    archive: Archive, sol: int, products: list[Product], build_entry: Callable[[], dict[str, Any]]
) -> dict[str, Any]:
    """Load or build an entry. A new product version invalidates it; unlabelled products are not cached."""
    if archive.cache_directory is None or not all(product.label_location for product in products):
        return build_entry()
    path = archive.cache_directory / f"{products[0].kind}{sol:05d}.json"
    file_names = [product.name for product in products]
    with suppress(OSError, ValueError):  # an absent or damaged entry is rebuilt
        if (entry := json.loads(path.read_bytes()))["files"] == file_names:
            return entry
    entry = {"files": file_names, **build_entry()}
    download.write_cache_file(path, json.dumps(entry, separators=(",", ":")).encode())
    return entry


@contextmanager
def _prefix_errors(product: Product) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{product.name}: {error}") from None


def _map_sols[Result](
    read: Callable[[Archive, int], Result | None], archive: Archive, sols: Sequence[int], description: str
) -> dict[int, Result]:
    """Apply `read` to each of `sols` in threads. Failures are collected and raised together at the end."""

    def try_read(sol: int) -> tuple[int, Result | None, str | None]:
        try:
            return sol, read(archive, sol), None
        except InputError as error:
            return sol, None, str(error)  # the traceback would keep the table's bytes in memory

    results: dict[int, Result] = {}
    failures: dict[int, str] = {}
    consecutive_failures = 0
    with ThreadPool(CONNECTION_COUNT) as pool:  # an executor would delay Ctrl-C until a slow server responds
        outcomes = pool.imap(try_read, sols)
        for sol, result, failure in tqdm(outcomes, description, len(sols), unit="sol", delay=2):
            consecutive_failures = consecutive_failures + 1 if failure else 0
            if failure:
                failures[sol] = failure
            elif result is not None:
                results[sol] = result
            if consecutive_failures == MAX_CONSECUTIVE_FAILURES:
                break
    if not failures:
        return results
    lines = [f"Could not read sol {', '.join(map(str, failures))} ({description})."]
    lines += [f"  sol {sol}: {reason}" for sol, reason in list(failures.items())[:5]]
    if consecutive_failures == MAX_CONSECUTIVE_FAILURES:
        lines.append(f"Stopped after {MAX_CONSECUTIVE_FAILURES} consecutive failures.")
    if isinstance(archive, RemoteArchive):
        raise DownloadError("\n".join([*lines, "Run again: the sols that were downloaded are cached."]))
    raise InputError("\n".join([*lines, "Replace the damaged files."]))
