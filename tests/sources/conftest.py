"""Loopback servers and synthetic archive files, written from the archive's documentation."""

import http.server
import os
import socket
import threading
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from marsrh.sources import download, preparation
from marsrh.sources.mcd import web

SOL_SECONDS = 88_775.244


@pytest.fixture(autouse=True)
def restrict_to_loopback(monkeypatch):
    """Replace the public URLs by invalid ones, and fail any lookup of a host other than loopback."""
    resolve = socket.getaddrinfo

    def resolve_loopback(host, *rest, **options):
        assert host == "127.0.0.1", f"a test requested {host}"
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)
    for name in ("REMS", "MEDA"):
        monkeypatch.setattr(preparation, name, replace(getattr(preparation, name), url="not in tests"))
    monkeypatch.setattr(web, "DEFAULT_URL", "not in tests")
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(download, "INITIAL_BACKOFF_SECONDS", 0.001)
    monkeypatch.setattr(web, "REQUEST_INTERVAL_SECONDS", 0)
    monkeypatch.setenv("NETRC", os.devnull)


@pytest.fixture
def prepare(tmp_path):
    """`build_prepared_table` with a temporary cache, and `rems` as a positional argument."""
    return lambda rems=None, **options: preparation.build_prepared_table(
        rems=rems, cache=tmp_path / "cache", **options
    )


@pytest.fixture
def write_csv(tmp_path):
    def write_csv(text, name="table.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write_csv


@pytest.fixture
def pds_directory(real_data):
    return real_data / "rems" / "pds"


@pytest.fixture
def start_server():
    """Start a server for a handler class. It has a `url`, and the handler fills `requested_paths`."""
    servers = []

    def start_server(handler):
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        server.url = f"http://127.0.0.1:{server.server_port}/"
        server.requested_paths = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start_server
    for server in servers:
        server.shutdown()
        server.server_close()


class FaultInjectingHandler(http.server.SimpleHTTPRequestHandler):
    """Serves a directory. `server.faults` maps a path suffix to the faults of its next requests."""

    def do_GET(self):
        self.server.requested_paths.append(self.path)
        self.server.authorization = self.headers["Authorization"]
        faults = next(
            (queue for suffix, queue in self.server.faults.items() if self.path.endswith(suffix)), None
        )
        fault = faults.pop(0) if faults else None
        if fault is None:
            super().do_GET()
        elif isinstance(fault, int):
            self.send_error(fault)
        elif isinstance(fault, tuple):  # a status and its Retry-After
            self.send_response(fault[0])
            self.send_header("Retry-After", fault[1])
            self.end_headers()
        elif callable(fault):
            fault()
        elif fault != "disconnect":
            self.send_truncated(fault)

    def send_truncated(self, fault):
        path = Path(self.translate_path(self.path))
        content = path.read_bytes() if path.is_file() else b"<html><body>"
        body = (
            fault if isinstance(fault, bytes) else content[: len(content) // 744 * 372]
        )  # ends between two rows
        self.send_response(200)
        self.send_header("Content-Length", str(len(content if fault == "drop" else body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve_directory(start_server):
    def serve_directory(directory):
        server = start_server(partial(FaultInjectingHandler, directory=str(directory)))
        server.faults = defaultdict(list)
        return server

    return serve_directory


class Volume:
    """A synthetic REMS volume."""

    def __init__(self, root):
        self.root = root

    def write_rmd(self, sol, readings, version="1"):
        """`readings` are (second of the sol, rh) or (second, rh, flag)."""
        return self._write_product(
            sol, "RMD", version, [self._format_rmd_row(sol, *reading) for reading in readings]
        )

    def write_adr(self, sol, north, west):
        start = self._format_times(sol, 0)
        position = f"{north:9.2f},{west:9.2f},    10.00"
        row = f'{start},  47.96, 165.50,{position},   0.00,  -3.62, 111.52,  -2.42,-179.00,  46.00,"1","0"'
        return self._write_product(sol, "ADR", "1", [f"{start},   1.00".ljust(150), *[row] * 100])

    def _write_product(self, sol, kind, version, rows):
        directory = self.root / "DATA" / "SOL_00001_09999" / f"SOL{sol:05d}"
        directory.mkdir(parents=True, exist_ok=True)
        path = (
            directory / f"RME_{self._compute_start_timestamp(sol)}{kind}{sol:04d}0000000_______P{version}.TAB"
        )
        path.write_bytes("".join(f"{row}\r\n" for row in rows).encode())
        path.with_suffix(".LBL").write_text(f"PDS_VERSION_ID = PDS3\nFILE_RECORDS = {len(rows)}\nEND\n")
        return path

    def _compute_start_timestamp(self, sol):
        return 397_446_468 + sol * 88_775

    def _format_times(self, sol, second):
        minutes, seconds = divmod(round(second / SOL_SECONDS * 86_400, 3), 60)
        clock = f"{int(minutes // 60):02d}:{int(minutes % 60):02d}:{seconds:06.3f}"
        return (
            f'{self._compute_start_timestamp(sol) + second:10d},"{sol:05d}M{clock}","{sol:05d} {clock[:8]}"'
        )

    def _format_rmd_row(self, sol, second, rh, flag="0X1"):
        def repeat_missing(count):
            return ["    UNK"] * count

        text = '"     UNK"'
        others = (
            [*repeat_missing(3), text] * 2
            + [" 207.18", text] * 2
            + [" 207.18", f'"{"UNK":>12}"', *repeat_missing(12), text]
        )
        rh = f"{rh:>7}" if isinstance(rh, str) else f"{rh:7.2f}"
        humidity = [rh, " 206.63", "  10.00", "   77.67", "   NULL", f'"{flag:>8}"']
        return ",".join(
            [self._format_times(sol, second), *others, *humidity, '"1L"', " 759.32", "   2.90", text]
        )


@pytest.fixture
def volume(tmp_path):
    return Volume(tmp_path / "volume")
